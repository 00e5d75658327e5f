//! The control plane that seeds share, and each seed's own part of it.

use std::env;
use std::time::Duration;

use serde_json::{Map, Value, json};
use testbed::jiff::Timestamp;
use testbed::state::State;
use testbed::{ControlPlane, Objects, Options, Resource, Sexton, eventually, scratch_file};
use tokio::sync::RwLock;
use tokio::time::sleep;

use crate::archive::Archive;
use crate::inventory::{Inventory, LARGEST, REFRESH, TIMEOUT};
use crate::plan::Plan;
use crate::receiver::Receiver;

/// The jobs in `jobs.yaml`, and their settings.
pub const JOBS: [&str; 10] =
    ["swept", "watched", "fired", "timed", "asked", "ranked", "paused", "slotted", "repeated", "warned"];
pub const RATE: u32 = 4;
pub const CONCURRENCY: usize = 4;
pub const CAP: usize = 3;
pub const PERIOD: Duration = Duration::from_secs(3);
pub const NEWEST: usize = 2;
pub const WAIT: Duration = Duration::from_secs(2);

pub const MAIN_STATE: &str = "sexton-state";
pub const STATE_LOG: &str = "sexton-state-log";

pub struct Servers {
    pub cluster: ControlPlane,
    /// Read for the test's own requests and written for a restart, so that the two never meet.
    pub up: RwLock<()>,
}

impl Servers {
    pub async fn start() -> Self {
        let policy = scratch_file("policy.yaml", include_str!("audit-policy.yaml"));
        let flags = vec![format!("--audit-policy-file={policy}")];
        let cluster = ControlPlane::private(Options { short_history: true, flags, ..Options::default() }).await;
        Self { cluster, up: RwLock::default() }
    }

    pub async fn restart(&self) {
        let _down = self.up.write().await;
        // An audit event is written after its answer, and none of the writer's may be lost.
        sleep(Duration::from_millis(300)).await;
        self.cluster.restart_api_server().await;
    }
}

pub struct Stage<'a> {
    pub servers: &'a Servers,
    pub namespace: String,
    pub widget: Resource,
    pub state: State,
    pub inventory: Inventory,
    pub receiver: Receiver,
    pub archive: Archive,
    pub binary: String,
    pub job_file: String,
    least_permissions: Vec<Value>,
}

fn job_file(plan: &Plan, namespace: &str, widget: &Resource, inventory: &Inventory, receiver: &Receiver) -> String {
    let words = [
        ("GROUP", widget.group().to_owned()),
        ("NAMESPACE", namespace.to_owned()),
        ("RATE", RATE.to_string()),
        ("CONCURRENCY", CONCURRENCY.to_string()),
        ("CAP", CAP.to_string()),
        ("PERIOD", format!("{PERIOD:?}")),
        ("NEWEST", NEWEST.to_string()),
        ("TRIGGER", plan.trigger.to_owned()),
        ("INVENTORY", inventory.service.url()),
        ("TIMEOUT", format!("{TIMEOUT:?}")),
        ("REFRESH", format!("{REFRESH:?}")),
        ("LARGEST", LARGEST.to_string()),
        ("RECEIVER", receiver.service.url()),
        ("WAIT", format!("{WAIT:?}")),
    ];
    let jobs = words.iter().fold(include_str!("jobs.yaml").to_owned(), |jobs, (word, value)| jobs.replace(word, value));
    scratch_file("jobs.yaml", jobs)
}

/// The first leader has to migrate this. From then on the pause and the records are in Sexton's care.
fn first_state(plan: &Plan) -> Value {
    let record = |number| (format!("uid-{number}"), json!({"fired": [format!("{number:012x}")]}));
    let removed = json!({"objects": (0..plan.old_records).map(record).collect::<Map<_, _>>()});
    json!({"format": "1", "pause.paused": Timestamp::now().to_string(), "job.removed": removed.to_string()})
}

impl<'a> Stage<'a> {
    pub async fn new(servers: &'a Servers, plan: &Plan) -> Self {
        let _up = servers.up.read().await;
        let (namespace, widget) = (servers.cluster.namespace().await, servers.cluster.widgets().await);
        let config_maps = servers.cluster.objects("v1", "configmaps").within(&namespace);
        config_maps.create(json!({"metadata": {"name": MAIN_STATE}, "data": first_state(plan)})).await;

        let inventory = Inventory::start(plan.rng(4)).await;
        let receiver = Receiver::start(plan.rng(9)).await;
        let job_file = job_file(plan, &namespace, &widget, &inventory, &receiver);
        let binary = env::var("SEXTON_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_sexton").into());
        let manifests = Sexton::at(&binary).rbac(&[&job_file, "-n", &namespace, "--service-account=any:one"]).await;
        let rules = manifests.iter().filter_map(|manifest| manifest["rules"].as_array()).flatten();
        Self {
            servers,
            state: State::new(&servers.cluster, &namespace),
            namespace,
            widget,
            inventory,
            receiver,
            archive: Archive::new(),
            binary,
            job_file,
            least_permissions: rules.cloned().collect(),
        }
    }

    pub fn objects(&self, api_version: &str, plural: &str) -> Objects {
        self.servers.cluster.objects(api_version, plural).within(&self.namespace)
    }

    pub fn widgets(&self) -> Objects {
        self.objects(&self.widget.api_version, "widgets")
    }

    /// A replica's least permissions, but for one verb on one resource.
    pub fn permissions(&self, except: Option<(&str, &str)>) -> Vec<Value> {
        let mut rules = self.least_permissions.clone();
        let Some((verb, resource)) = except else { return rules };
        for rule in rules.iter_mut().filter(|rule| rule["resources"] == json!([resource])) {
            rule["verbs"].as_array_mut().expect("a rule has verbs").retain(|granted| granted != verb);
        }
        rules.retain(|rule| rule["verbs"] != json!([]));
        rules
    }

    /// Who holds the Lease.
    pub async fn holder(&self) -> Option<String> {
        let _up = self.servers.up.read().await;
        let lease = self.objects("coordination.k8s.io/v1", "leases").get("sexton").await?;
        lease["spec"]["holderIdentity"].as_str().map(str::to_owned)
    }

    pub async fn remove_crd(&self) {
        let _up = self.servers.up.read().await;
        let crds = self.servers.cluster.objects("apiextensions.k8s.io/v1", "customresourcedefinitions");
        crds.delete(&self.widget.name()).await;
        eventually("the CRD is gone", async || crds.get(&self.widget.name()).await.is_none()).await;
    }

    pub async fn restore_crd(&self) {
        let _up = self.servers.up.read().await;
        let crd = include_str!("../testbed/assets/widgets.yaml").replace("example.test", self.widget.group());
        self.servers.cluster.install_crd(&crd).await;
    }
}
