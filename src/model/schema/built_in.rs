//! The types of Kubernetes' own resources, for work without a cluster.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use super::Type;
use super::open_api::{Reader, as_resource};
use crate::model::resource::{self, Resource};

/// The API server lists the values of these fields, and the schemas of `k8s_openapi` do not.
const ENUMS: &[(&str, &str, &[&str])] = &[
    ("apps.v1.DeploymentStrategy", "type", &["Recreate", "RollingUpdate"]),
    ("batch.v1.CronJobSpec", "concurrencyPolicy", &["Allow", "Forbid", "Replace"]),
    ("batch.v1.JobSpec", "completionMode", &["Indexed", "NonIndexed"]),
    ("core.v1.Container", "imagePullPolicy", &["Always", "IfNotPresent", "Never"]),
    ("core.v1.NamespaceStatus", "phase", &["Active", "Terminating"]),
    ("core.v1.PersistentVolumeClaimSpec", "volumeMode", &["Block", "Filesystem"]),
    ("core.v1.PersistentVolumeClaimStatus", "phase", &["Bound", "Lost", "Pending"]),
    ("core.v1.PersistentVolumeSpec", "persistentVolumeReclaimPolicy", &["Delete", "Recycle", "Retain"]),
    ("core.v1.PersistentVolumeSpec", "volumeMode", &["Block", "Filesystem"]),
    ("core.v1.PersistentVolumeStatus", "phase", &["Available", "Bound", "Failed", "Pending", "Released"]),
    ("core.v1.PodSpec", "restartPolicy", &["Always", "Never", "OnFailure"]),
    ("core.v1.PodStatus", "phase", &["Failed", "Pending", "Running", "Succeeded", "Unknown"]),
    ("core.v1.PodStatus", "qosClass", &["BestEffort", "Burstable", "Guaranteed"]),
    ("core.v1.ServiceSpec", "type", &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]),
    ("core.v1.Taint", "effect", &["NoExecute", "NoSchedule", "PreferNoSchedule"]),
    ("storage.v1.StorageClass", "reclaimPolicy", &["Delete", "Recycle", "Retain"]),
    ("storage.v1.StorageClass", "volumeBindingMode", &["Immediate", "WaitForFirstConsumer"]),
];

pub static METADATA: LazyLock<Type> = LazyLock::new(type_of::<ObjectMeta>);

fn type_of<Kind: JsonSchema>() -> Type {
    let mut generator = SchemaGenerator::default();
    generator.subschema_for::<Kind>();
    let mut definitions = generator.take_definitions(false);
    for (owner, field, values) in ENUMS {
        if let Some(owner) = definitions.get_mut(&format!("io.k8s.api.{owner}")) {
            owner["properties"][field]["enum"] = (*values).into();
        }
    }
    let text = Value::Object(definitions).to_string();
    let definitions = serde_json::from_str(&text).expect("generated schemas are valid");
    Reader::new(&definitions).definition(&Kind::schema_name())
}

macro_rules! readers {
    ($($group:ident: $($kind:ident $($short:literal)?),+;)+) => {
        [$($({
            use k8s_openapi::Resource as Described;
            type Kind = k8s_openapi::api::$group::v1::$kind;
            (Kind::API_VERSION, Kind::KIND, type_of::<Kind> as fn() -> Type)
        }),+),+]
    };
}

/// `None` unless the binary knows this version of the resource.
pub fn built_in(resource: &Resource) -> Option<Type> {
    static READ: Mutex<BTreeMap<&str, Type>> = Mutex::new(BTreeMap::new());
    let mut readers = resource::built_in_kinds!(readers).into_iter();
    let (_, kind, read) =
        readers.find(|(version, kind, _)| *version == resource.api_version && *kind == resource.kind)?;
    Some(READ.lock().entry(kind).or_insert_with(|| as_resource(&read(), kind, Some(kind))).clone())
}

/// For a resource whose schema is not known.
pub fn only_metadata(name: &str) -> Type {
    as_resource(&Type::Dyn, name, None)
}
