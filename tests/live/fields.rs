//! Changing a job's field changes what happens.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{ControlPlane, Fault, Gate, Objects, Output, Proxy, Request, Resource, scratch_file};

use crate::SEXTON;

/// Widgets of a kind that no other test uses, behind a proxy.
pub struct Shelf {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub kind: Resource,
    pub proxy: Proxy,
}

impl Shelf {
    /// The widgets are `w1`, `w2` and so on. Each has its number as `spec.size` and the label `size`.
    pub async fn with(count: u32) -> Self {
        let cluster = ControlPlane::shared().await;
        let (namespace, kind) = (cluster.namespace().await, cluster.widgets().await);
        let proxy = Proxy::start(&cluster, &cluster.user()).await;
        let shelf = Self { cluster, namespace, kind, proxy };
        shelf.stock(count).await;
        shelf
    }

    pub async fn stock(&self, count: u32) {
        let widget = |size: u32| {
            let fields = json!({"metadata": {"labels": {"size": size.to_string()}}, "spec": {"size": size}});
            self.kind.object(&format!("w{size}"), fields)
        };
        self.widgets().create_all((1..=count).map(widget)).await;
    }

    pub fn widgets(&self) -> Objects {
        self.kind.objects(&self.cluster).within(&self.namespace)
    }

    /// A job that deletes every widget, with `changes` (YAML) merged into its spec.
    pub fn job(&self, name: &str, changes: &str) -> String {
        let mut spec = json!({
            "target": {"resources": [self.kind.name()]},
            "rules": [{"name": "all", "when": "true", "action": {"delete": {}}}],
        });
        merge(&mut spec, serde_saphyr::from_str(&format!("{{{changes}}}")).unwrap());
        let job =
            json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": name}, "spec": spec});
        scratch_file("job.yaml", format!("{job:#}"))
    }

    pub async fn run(&self, command: &str, changes: &str, flags: &[&str]) -> Output {
        SEXTON.output(self.proxy.user(), &[&[command, &self.job("tidy", changes)], flags].concat()).await
    }

    pub async fn plan(&self, changes: &str, flags: &[&str]) -> Output {
        self.run("plan", changes, &[&["-o", "json"], flags].concat()).await
    }

    /// Runs `once`, and asserts that it took at least `least` to send its last delete.
    pub async fn sweep_takes(&self, least: Duration, changes: &str, flags: &[&str]) {
        // The clock starts while the list is held, so neither start-up nor a late first delete can distort it.
        let gate = Gate::default();
        self.proxy.inject(Fault::Hold(gate.clone()), |request| request.is_list_of("widgets"));
        let (output, started) = tokio::join!(self.run("once", changes, flags), async {
            gate.wait_for(1).await;
            let started = Instant::now();
            gate.open();
            started
        });
        output.exits(0);
        let took = self.proxy.requests(Request::is_delete).last().unwrap().arrived - started;
        assert!(took >= least, "{took:?}");
        assert!(self.widgets().list().await.is_empty());
    }

    async fn expect_plans(&self, cases: &[(&str, &str)]) {
        for (changes, expected) in cases {
            assert_eq!(verdicts(&self.plan(changes, &[]).await.exits(0)), *expected, "{changes}");
        }
    }
}

/// Merges maps by key and lists by position.
fn merge(base: &mut Value, change: Value) {
    match (base, change) {
        (Value::Object(base), Value::Object(change)) => {
            change.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(change)) => {
            base.resize(change.len(), Value::Null);
            base.iter_mut().zip(change).for_each(|(item, value)| merge(item, value));
        }
        (base, change) => *base = change,
    }
}

/// A JSON plan as sorted words: `NAME:VERDICT`, or `NAME:VERDICT:REASON`.
pub fn verdicts(plan: &Output) -> String {
    let word = |line: &Value| {
        Vec::from_iter(["name", "verdict", "reason"].into_iter().filter_map(|key| line[key].as_str())).join(":")
    };
    let mut words: Vec<_> = plan.json_lines().iter().map(word).collect();
    words.sort();
    words.join(" ")
}

#[tokio::test]
async fn params_reach_expressions_and_settings_and_are_checked() {
    let shelf = Shelf::with(2).await;
    let condition = "rules: [{when: object.spec.size >= params.min}]";
    let setting = "target: {labelSelector: {matchLabels: {size: '${params.size}'}}}";
    let require = "require: [{that: params.min > 0, message: min must be positive}]";
    let cases = [
        (&*format!("params: {{min: 1}}, {condition}, {require}"), "w1:act w2:act"),
        (&format!("params: {{min: 2}}, {condition}"), "w1:skip w2:act"),
        (&format!("params: {{size: '1'}}, {setting}"), "w1:act"),
        (&format!("params: {{size: '2'}}, {setting}"), "w2:act"),
    ];
    shelf.expect_plans(&cases).await;
    shelf.run("once", &format!("params: {{min: 0}}, {require}"), &[]).await.exits(2).says("min must be positive");
    assert_eq!(shelf.widgets().names().await, ["w1", "w2"]);
}

#[tokio::test]
async fn resources_and_selectors_choose_the_objects() {
    let shelf = Shelf::with(2).await;
    let other = shelf.cluster.widgets().await;
    other.objects(&shelf.cluster).within(&shelf.namespace).create(other.object("other", json!({}))).await;
    let cases = [
        ("", "w1:act w2:act"),
        (&format!("target: {{resources: [{}]}}", other.name()), "other:act"),
        (&format!("target: {{resources: [{}, {}]}}", other.name(), shelf.kind.name()), "other:act w1:act w2:act"),
        ("target: {resources: [absent.example.test], optional: true}", ""),
        ("target: {labelSelector: {matchLabels: {size: '2'}}}", "w2:act"),
        ("target: {labelSelector: {matchExpressions: [{key: size, operator: NotIn, values: ['2']}]}}", "w1:act"),
        ("target: {labelSelector: {matchLabels: {size: '9'}}}", ""),
        ("target: {fieldSelector: metadata.name=w1}", "w1:act"),
        ("target: {fieldSelector: 'metadata.name!=w1'}", "w2:act"),
    ];
    shelf.expect_plans(&cases).await;
    shelf.run("once", "target: {resources: [absent.example.test]}", &[]).await.exits(1).says("absent.example.test");
}

#[tokio::test]
async fn namespace_fields_choose_the_namespaces() {
    let shelf = Shelf::with(0).await;
    let home = &shelf.namespace;
    let (red, blue) = (format!("{home}-red"), format!("{home}-blue"));
    for (name, namespace) in [("red", &*red), ("blue", &blue), ("system", "kube-system")] {
        if name != "system" {
            let metadata = json!({"name": namespace, "labels": {home: name}});
            shelf.cluster.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
        }
        shelf.widgets().within(namespace).create(shelf.kind.object(name, json!({}))).await;
    }
    let cases = [
        ("", "blue:act red:act system:hold:system-namespace"),
        ("target: {systemNamespaces: true}", "blue:act red:act system:act"),
        ("target: {namespaces: [kube-system]}", "system:act"),
        ("target: {namespaces: ['kube-*']}", "system:hold:system-namespace"),
        (&format!("target: {{namespaces: [{red}]}}"), "red:act"),
        (&format!("target: {{namespaces: ['{home}-*']}}"), "blue:act red:act"),
        (&format!("target: {{excludeNamespaces: [{red}, 'kube-*']}}"), "blue:act"),
        (&format!("target: {{namespaces: ['{home}-*'], excludeNamespaces: ['*-blue']}}"), "red:act"),
        (&format!("target: {{namespaceSelector: {{matchLabels: {{{home}: blue}}}}}}"), "blue:act"),
        (&format!("target: {{namespaceSelector: {{matchLabels: {{{home}: green}}}}}}"), ""),
    ];
    shelf.expect_plans(&cases).await;
}

#[tokio::test]
async fn metadata_only_lists_metadata_and_never_acts_on_another_field() {
    let shelf = Shelf::with(1).await;
    for only in [false, true] {
        let job = format!("target: {{metadataOnly: {only}}}, rules: [{{when: object.metadata.name == 'w1'}}]");
        shelf.expect_plans(&[(&job, "w1:act")]).await;
        let list = shelf.proxy.requests(|request| request.is_list_of("widgets")).pop().unwrap();
        let accept = list.headers.get("accept").map_or("", |accept| accept.to_str().unwrap());
        assert_eq!(accept.contains("PartialObjectMetadataList"), only);
    }
    let job = "target: {metadataOnly: true}, rules: [{when: '!has(object.spec)'}]";
    assert_ne!(shelf.run("once", job, &[]).await.says("metadataOnly").code, Some(0));
    assert_eq!(shelf.widgets().names().await, ["w1"]);
}

#[tokio::test]
async fn rules_and_variables_decide_the_verdict() {
    let flag = "{name: flag, when: 'true', action: {report: {}}}";
    let later = "due: \"timestamp('2999-01-01T00:00:00Z')\"";
    let variables = "variables: {weight: object.spec.size * 10, 'over(limit)': weight > limit}";
    let cases = [
        ("rules: [{when: object.spec.size == 1}]", "w1:act w2:skip"),
        ("rules: [{when: object.spec.size == 2}]", "w1:skip w2:act"),
        (&format!("{variables}, rules: [{{when: over(5)}}]"), "w1:act w2:act"),
        (&format!("{variables}, rules: [{{when: over(15)}}]"), "w1:skip w2:act"),
        ("rules: [{due: \"timestamp('2001-01-01T00:00:00Z')\"}]", "w1:act w2:act"),
        (&format!("rules: [{{{later}}}]"), "w1:wait w2:wait"),
        ("rules: [{unless: [{reason: small, when: object.spec.size < 2}]}]", "w1:hold:small w2:act"),
        (&format!("rules: [{{}}, {flag}]"), "w1:act w2:act"),
        (&format!("rules: [{{when: object.spec.size == 1}}, {flag}]"), "w1:act w2:report:flag"),
        (&format!("rules: [{{{later}}}, {flag}]"), "w1:report:flag w2:report:flag"),
        (
            "rules: [{when: 'false'}, {name: flag, when: 'true', action: {report: {reason: odd}}}, {name: last, when: 'true', action: {delete: {}}}]",
            "w1:report:odd w2:report:odd",
        ),
    ];
    Shelf::with(2).await.expect_plans(&cases).await;
}

#[tokio::test]
async fn propagation_chooses_the_finalizer_that_a_delete_leaves() {
    let shelf = Shelf::with(3).await;
    for (name, options, left) in [
        ("w1", "", None),
        ("w2", "propagation: Foreground", Some(json!(["foregroundDeletion"]))),
        ("w3", "propagation: Orphan", Some(json!(["orphan"]))),
    ] {
        let job = format!("rules: [{{when: object.metadata.name == '{name}', action: {{delete: {{{options}}}}}}}]");
        shelf.run("once", &job, &[]).await.exits(0);
        assert_eq!(shelf.widgets().get(name).await.map(|widget| widget["metadata"]["finalizers"].clone()), left);
    }
}

#[tokio::test]
async fn a_grace_period_overrides_the_pods_own() {
    let shelf = Shelf::with(0).await;
    let pods = shelf.cluster.objects("v1", "pods").within(&shelf.namespace);
    let target = format!("target: {{resources: [pods], namespaces: [{}]}}", shelf.namespace);
    for (name, options, seconds) in [("own", "", 30), ("given", "gracePeriodSeconds: 7", 7)] {
        let spec = json!({"nodeName": shelf.namespace, "containers": [{"name": "main", "image": "none"}]});
        pods.create(json!({"metadata": {"name": name}, "spec": spec})).await;
        shelf.run("once", &format!("{target}, rules: [{{action: {{delete: {{{options}}}}}}}]"), &[]).await.exits(0);
        assert_eq!(pods.get(name).await.unwrap()["metadata"]["deletionGracePeriodSeconds"], seconds);
    }
}

#[tokio::test]
async fn a_jobs_rate_spaces_its_writes() {
    Shelf::with(4).await.sweep_takes(Duration::from_millis(1400), "limits: {rate: 2}", &[]).await;
}

#[tokio::test]
async fn concurrency_bounds_the_writes_in_flight() {
    const DELAY: Duration = Duration::from_millis(300);
    let shelf = Shelf::with(4).await;
    shelf.proxy.inject(Fault::Delay(DELAY), Request::is_delete);
    shelf.run("once", "limits: {concurrency: 1}", &[]).await.exits(0);
    let deletes = shelf.proxy.requests(Request::is_delete);
    assert_eq!(deletes.len(), 4);
    assert!(deletes.windows(2).all(|pair| pair[1].arrived - pair[0].arrived >= DELAY));

    shelf.stock(4).await;
    let gate = Gate::default();
    shelf.proxy.inject(Fault::Hold(gate.clone()), Request::is_delete);
    let (output, ()) = tokio::join!(shelf.run("once", "limits: {concurrency: 4}", &[]), async {
        gate.wait_for(4).await;
        gate.open();
    });
    output.exits(0);
}

#[tokio::test]
async fn page_size_is_the_limit_of_each_list() {
    let shelf = Shelf::with(3).await;
    let all = "w1:act w2:act w3:act";
    shelf.expect_plans(&[("", all), ("limits: {pageSize: 2}", all)]).await;
    let lists = shelf.proxy.requests(|request| request.is_list_of("widgets"));
    assert_eq!(Vec::from_iter(lists.iter().filter_map(|list| list.param("limit"))), ["500", "2", "2"]);
}

#[tokio::test]
async fn caps_dry_run_and_suspend_bound_what_once_deletes() {
    let shelf = Shelf::with(6).await;
    for (changes, says, left) in [
        ("dryRun: true", "dry-run", 6),
        ("suspend: true", "suspended", 6),
        ("limits: {maxActions: 1}", "5  hold    max-actions", 5),
        ("rules: [{maxActions: {count: 2, per: 1h}}]", "3  hold    max-actions", 3),
        ("dryRun: false, suspend: false", "3  act", 0),
    ] {
        shelf.run("once", changes, &[]).await.exits(0).says(says);
        assert_eq!(shelf.widgets().list().await.len(), left, "{changes}");
        assert_eq!(shelf.proxy.requests(Request::is_delete).len(), 6 - left, "{changes}");
    }
}
