//! The actions that change an object, and reports.

use serde_json::{Value, json};
use testbed::{Audit, ControlPlane, Fault, Gate, Objects, Output, Proxy, Replica, eventually, scratch_file, unique};

use crate::SEXTON;
use crate::fields::verdicts;

/// A namespace, and a user behind a proxy.
pub struct Desk {
    pub cluster: ControlPlane,
    pub namespace: String,
    pub proxy: Proxy,
}

impl Desk {
    /// With a ConfigMap for each name.
    pub async fn with(names: &[&str]) -> Self {
        let cluster = ControlPlane::shared().await;
        let (namespace, proxy) = (cluster.namespace().await, Proxy::start(&cluster, &cluster.user()).await);
        let desk = Self { cluster, namespace, proxy };
        desk.maps().create_all(names.iter().map(|name| json!({"metadata": {"name": name}}))).await;
        desk
    }

    pub fn core(&self, plural: &str) -> Objects {
        self.cluster.objects("v1", plural).within(&self.namespace)
    }

    pub fn maps(&self) -> Objects {
        self.core("configmaps")
    }

    pub async fn pod(&self, name: &str, labels: Value, status: Value) {
        let spec = json!({"nodeName": "elsewhere", "containers": [{"name": "main", "image": "none"}]});
        self.core("pods").create(json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).await;
        self.core("pods").patch_status(name, status).await;
    }

    /// The job `chore` on a resource of this namespace. `spec` is the rest, as the inside of a YAML map.
    pub fn job(&self, resource: &str, spec: &str) -> String {
        job_file(&format!("target: {{resources: [{resource}], namespaces: [{}]}}, {spec}", self.namespace))
    }

    /// A job whose rule `all` does `action` to every ConfigMap.
    pub fn doing(&self, action: &str) -> String {
        self.job("configmaps", &rule(action))
    }

    pub async fn once(&self, job: &str, flags: &[&str]) -> Output {
        SEXTON.output(self.proxy.user(), &[&["once", job], flags].concat()).await
    }

    pub async fn plan(&self, job: &str, flags: &[&str]) -> String {
        verdicts(&SEXTON.output(self.proxy.user(), &[&["plan", job, "-o", "json"], flags].concat()).await.exits(0))
    }

    /// A replica, once it leads. Its Lease and state are in `home`.
    pub async fn leader_in(&self, home: &str, job: &str, flags: &[&str]) -> Replica {
        let timings = ["lease-duration=6s", "renew-deadline=4s", "retry-period=300ms"];
        let timings = timings.map(|timing| format!("--leader-election-{timing}"));
        let args = [&[job, "-n", home], &timings.each_ref().map(String::as_str)[..], flags].concat();
        let replica = SEXTON.replica(self.proxy.user(), &args).await;
        replica.wait_until_leading().await;
        replica
    }

    pub async fn leader(&self, job: &str, flags: &[&str]) -> Replica {
        self.leader_in(&self.cluster.namespace().await, job, flags).await
    }

    pub fn writes(&self, plural: &str) -> Audit {
        self.cluster.audit(self.proxy.user()).writes().resource(plural)
    }

    /// Sweeps twice, and gives the object. Only the first sweep may write, and only on conditions.
    async fn settle(&self, job: &str, plural: &str, objects: &Objects, name: &str) -> Value {
        let sent = || self.proxy.requests(|request| request.method == "PATCH" && request.is_for(plural));
        let (before, earlier) = (objects.get(name).await.unwrap(), sent().len());
        self.once(job, &[]).await.exits(0);
        self.once(job, &[]).await.exits(0).says("unchanged");
        assert_eq!(sent().len(), earlier + 1);
        let patch: Value = serde_json::from_slice(&sent()[earlier].body).unwrap();
        for field in ["uid", "resourceVersion"] {
            assert_eq!(patch["metadata"][field], before["metadata"][field]);
        }
        objects.get(name).await.unwrap()
    }
}

fn job_file(spec: &str) -> String {
    let head = "apiVersion: sexton.dev/v1alpha1\nkind: SextonJob\nmetadata: {name: chore}";
    scratch_file("job.yaml", format!("{head}\nspec: {{{spec}}}\n"))
}

pub fn rule(action: &str) -> String {
    format!("triggers: {{watch: true}}, rules: [{{name: all, when: 'true', action: {{{action}}}}}]")
}

#[tokio::test]
async fn labels_and_annotations_are_set_and_removed_once_and_others_stay() {
    let desk = Desk::with(&["a"]).await;
    for (action, field) in [("label", "labels"), ("annotate", "annotations")] {
        desk.maps().patch("a", json!({"metadata": {field: {"old": "x", "other": "y"}}})).await;
        let job = desk.doing(&format!("{action}: {{set: {{own: object.metadata.name}}, remove: [old, absent]}}"));
        let map = desk.settle(&job, "configmaps", &desk.maps(), "a").await;
        assert_eq!(map["metadata"][field], json!({"own": "a", "other": "y"}));
    }
}

#[tokio::test]
async fn a_patch_merges_once_and_null_removes() {
    let desk = Desk::with(&["a"]).await;
    desk.maps().patch("a", json!({"data": {"old": "x", "other": "y"}})).await;
    let job = desk.doing(r#"patch: {merge: "{'data': {'own': object.metadata.name, 'old': null}}"}"#);
    assert_eq!(desk.settle(&job, "configmaps", &desk.maps(), "a").await["data"], json!({"own": "a", "other": "y"}));
}

#[tokio::test]
async fn a_taint_is_added_changed_and_removed_once_and_others_stay() {
    let desk = Desk::with(&[]).await;
    let (nodes, name) = (desk.cluster.objects("v1", "nodes"), unique("tainted"));
    let same_key = json!({"key": "ours", "effect": "PreferNoSchedule"});
    let node = nodes.create(json!({"metadata": {"name": name}, "spec": {"taints": [same_key]}})).await;
    for (taint, value) in [
        (r#"add: {key: ours, effect: NoSchedule, value: "'one'"}"#, Some("one")),
        (r#"add: {key: ours, effect: NoSchedule, value: "'two'"}"#, Some("two")),
        ("remove: {key: ours, effect: NoSchedule}", None),
    ] {
        let target = format!("target: {{resources: [nodes], fieldSelector: metadata.name={name}}}");
        let job = job_file(&format!("{target}, {}", rule(&format!("taint: {{{taint}}}"))));
        let mut expected = node["spec"]["taints"].as_array().unwrap().clone();
        expected.extend(value.map(|value| json!({"key": "ours", "effect": "NoSchedule", "value": value})));
        assert_eq!(desk.settle(&job, "nodes", &nodes, &name).await["spec"]["taints"], json!(expected));
    }
    nodes.delete(&name).await;
}

#[tokio::test]
async fn an_object_that_changes_under_a_write_is_decided_again() {
    let desk = Desk::with(&["a"]).await;
    let gate = Gate::default();
    desk.proxy.inject(Fault::Hold(gate.clone()), |request| request.method == "PATCH");
    let job = desk.doing(r#"label: {set: {copy: "object.?data.text.orValue('stale')"}}"#);
    let (output, ()) = tokio::join!(desk.once(&job, &[]), async {
        gate.wait_for(1).await;
        desk.maps().patch("a", json!({"data": {"text": "fresh"}})).await;
        gate.open();
    });
    output.exits(0);
    assert_eq!(desk.maps().get("a").await.unwrap()["metadata"]["labels"], json!({"copy": "fresh"}));
    assert_eq!(desk.writes("configmaps").code(409).len(), 1);
}

#[tokio::test]
async fn no_patch_removes_a_finalizer_and_no_bad_value_is_sent() {
    let desk = Desk::with(&["a"]).await;
    let before = desk.maps().patch("a", json!({"metadata": {"finalizers": ["example.test/wait"]}})).await;
    for (action, complaint) in [
        (r#"patch: {merge: "{'metadata': {'finalizers': null}}"}"#, "finalizers"),
        (r#"patch: {merge: "{'metadata': {'final' + 'izers': []}}"}"#, "finalizers"),
        (r#"patch: {merge: "{'metadata': null}"}"#, "finalizers"),
        (r#"patch: {merge: "{'metadata': {'resourceVersion': null}}"}"#, "resourceVersion"),
        (r#"patch: {merge: "dyn(object.metadata.name)"}"#, "map"),
        (r#"label: {set: {own: "object.metadata.name + ' b'"}}"#, "label value"),
    ] {
        desk.once(&desk.doing(action), &[]).await.exits(1).says(complaint);
    }
    assert!(desk.writes("configmaps").is_empty());
    assert_eq!(desk.maps().get("a").await.unwrap(), before);
}

#[tokio::test]
async fn a_disruption_budget_holds_an_eviction_until_it_has_room() {
    let desk = Desk::with(&[]).await;
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    desk.pod("web", json!({"app": "web"}), ready).await;
    let before = desk.core("pods").get("web").await.unwrap();
    let budgets = desk.cluster.objects("policy/v1", "poddisruptionbudgets").within(&desk.namespace);
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    budgets.create(json!({"metadata": {"name": "web"}, "spec": spec})).await;
    // There is no controller to count the Pods.
    let status = |room: u32| json!({"observedGeneration": 1, "disruptionsAllowed": room, "currentHealthy": 1 + room, "desiredHealthy": 1, "expectedPods": 1 + room});
    budgets.patch_status("web", status(0)).await;
    let job = desk.job("pods", &rule("evict: {gracePeriodSeconds: 77}"));
    desk.once(&job, &[]).await.exits(0).says("disruption-budget");

    let _leader = desk.leader(&job, &[]).await;
    eventually("the watch is refused too", async || desk.writes("pods").code(429).len() >= 2).await;
    assert_eq!(desk.core("pods").get("web").await.unwrap(), before);
    budgets.patch_status("web", status(1)).await;
    eventually("the Pod is evicted", async || !desk.writes("pods").code(201).is_empty()).await;
    assert_eq!(desk.core("pods").get("web").await.unwrap()["metadata"]["deletionGracePeriodSeconds"], 77);
    let conditions = &desk.writes("pods").code(201)[0].body["deleteOptions"]["preconditions"].clone();
    assert_eq!(conditions["uid"], before["metadata"]["uid"]);
    assert_eq!(conditions["resourceVersion"], before["metadata"]["resourceVersion"]);
    assert_eq!(desk.plan(&job, &[]).await, "web:skip:terminating");
}

#[tokio::test]
async fn a_report_leaves_one_event_for_each_due_time_and_only_if_asked() {
    let desk = Desk::with(&["a"]).await;
    let job = |due: &str, event: bool| {
        let action = format!("action: {{report: {{reason: dusty, event: {event}}}}}");
        desk.job("configmaps", &format!("rules: [{{name: old, when: 'true', due: \"timestamp('{due}')\", {action}}}]"))
    };
    let (first, second) = ("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z");
    for (due, event, count) in [(first, false, 0), (first, true, 1), (first, true, 1), (second, true, 2)] {
        desk.once(&job(due, event), &[]).await.exits(0).says("dusty");
        assert_eq!(desk.core("events").list().await.len(), count);
    }
    let event = desk.core("events").list().await.remove(0);
    assert_eq!(event["type"], "Warning");
    assert_eq!(event["involvedObject"]["uid"], desk.maps().get("a").await.unwrap()["metadata"]["uid"]);
    assert!(desk.writes("configmaps").is_empty());
}
