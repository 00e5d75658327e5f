//! Widgets in two namespaces, a folder of jobs, and what those jobs ask for.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::{Objects, Output, Replica, Request, Resource, eventually, scratch_dir};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch, with_rule};

pub const TARGETS: &str = "sexton_target_objects";
pub const REPORTED: &str = "sexton_reported_objects";
/// The [`scope`] of a read of all widgets, whole.
pub const EVERYTHING: &str = "all";

pub struct Scene {
    pub site: Site,
    pub other_namespace: String,
    folder: PathBuf,
}

impl Deref for Scene {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Scene {
    pub async fn empty() -> Self {
        let site = Site::new().await;
        Self { other_namespace: site.cluster.namespace().await, site, folder: scratch_dir() }
    }

    /// The site's namespace has three widgets of the set `a` and two of `b`, and the other has one of `a`. None is stale.
    pub async fn new() -> Self {
        let scene = Self::empty().await;
        scene.seed("a", 0..3, json!({"stale": false})).await;
        scene.seed("b", 0..2, json!({"stale": false})).await;
        let fields = json!({"metadata": {"labels": {"set": "a"}}, "spec": {"stale": false}});
        scene.elsewhere().create(scene.resource.object("a-far", fields)).await;
        scene
    }

    pub fn elsewhere(&self) -> Objects {
        self.widgets.within(&self.other_namespace)
    }

    /// Adds a job to the folder, and returns its file. It watches, unless it has other triggers.
    /// `plan` and `once` take the jobs in the order of their names.
    pub fn add(&self, name: &str, spec: Value) -> String {
        let file = self.folder.join(format!("{name}.yaml"));
        let spec = if spec["triggers"].is_null() { watch(spec) } else { spec };
        fs::rename(self.job(name, spec), &file).unwrap();
        file.display().to_string()
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.folder.join(format!("{name}.yaml"))).unwrap();
    }

    pub fn folder(&self) -> &str {
        self.folder.to_str().unwrap()
    }

    pub async fn start(&self, flags: &[&str]) -> Replica {
        SEXTON.replica(self.proxy.user(), &[&[ALONE, "-n", &self.namespace, self.folder()], flags].concat()).await
    }

    pub async fn sexton(&self, args: &[&str]) -> Output {
        SEXTON.output(self.proxy.user(), args).await
    }

    /// The scope of each list of widgets that was begun.
    pub fn listed(&self) -> Vec<String> {
        let is_first_page = |request: &Request| request.is_list_of("widgets") && request.param("continue").is_none();
        self.proxy.requests(is_first_page).iter().map(scope).collect()
    }

    /// The scopes of all lists and watches of widgets.
    pub fn scopes(&self) -> BTreeSet<String> {
        self.proxy.requests(|request| request.name() == "widgets").iter().map(scope).collect()
    }

    /// Watches are renewed, so the one that is open is sooner or later the last that was asked for.
    pub async fn wait_for_only_watch(&self, expected: &str) {
        eventually(&format!("the only watch is of {expected:?}"), async || {
            let watches = self.proxy.requests(|request| request.is_watch() && request.is_for("widgets"));
            self.proxy.open_watches("widgets") == 1 && watches.last().is_some_and(|last| scope(last) == expected)
        })
        .await;
    }

    /// A second kind, for related objects. The one named as a widget is its user.
    pub async fn users(&self) -> Users {
        let crd = include_str!("../../testbed/assets/widgets.yaml").replace("widget", "user").replace("Widget", "User");
        let resource = self.cluster.install_isolated_crd(&crd).await;
        Users { objects: resource.objects(&self.cluster).within(&self.namespace), resource }
    }
}

pub struct Users {
    pub resource: Resource,
    pub objects: Objects,
}

impl Users {
    pub async fn add(&self, widget: &str) {
        self.objects.create(self.resource.object(widget, json!({"spec": {"widget": widget}}))).await;
    }

    /// A job that deletes the widgets which match `rule` and have no user. A re-read lists the whole namespace.
    pub fn guard(&self, mut rule: Value) -> Value {
        let is_used = "size(related.users(object.metadata.namespace, object.metadata.name)) > 0";
        rule["unless"] = json!([{"reason": "in-use", "when": is_used}]);
        let mut spec = with_rule(rule);
        spec["related"]["users"] =
            json!({"resources": [self.resource.name()], "byNamespace": true, "key": "object.spec.widget"});
        spec
    }
}

/// What a list or a watch covers, such as `all set=a metadata`.
pub fn scope(request: &Request) -> String {
    let namespace = request.path.split_once("/namespaces/").and_then(|(_, rest)| rest.split('/').next());
    let accept = request.headers.get("accept").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let parts = [
        Some(namespace.unwrap_or(EVERYTHING).to_owned()),
        request.param("labelSelector"),
        request.param("fieldSelector"),
        accept.contains("PartialObjectMetadata").then(|| "metadata".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A job that reports every object of its target.
pub fn reports(target: Value) -> Value {
    aimed_at(target, json!({"action": {"report": {}}}))
}

/// A job with one rule, as [`with_rule`] makes it.
pub fn aimed_at(target: Value, rule: Value) -> Value {
    let mut spec = with_rule(rule);
    spec["target"] = target;
    spec
}

pub fn in_set(set: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"set": set}}})
}

/// Waits until the gauge has the given value for each job.
pub async fn wait_for_each(replica: &Replica, gauge: &str, expected: &[(&str, u32)]) {
    for (job, count) in expected {
        replica.wait_for_metric(gauge, &[("job_name", job)], f64::from(*count)).await;
    }
}
