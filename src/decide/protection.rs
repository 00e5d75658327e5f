//! What no rule can override.

use super::reason;
use crate::job::{Action, Job};
use crate::model::Object;

pub const KEEP: &str = "sexton.dev/keep";
pub const RESTORED: &str = "sexton.dev/restored-from";

const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

/// Why the object is held from this action, if it is.
pub fn hold(job: &Job, action: &Action, object: &Object) -> Option<&'static str> {
    let home = object.home();
    let is_system = SYSTEM_NAMESPACES.contains(&home);
    let asked_for = job.system_namespaces || job.target.namespaces.iter().any(|listed| listed == home);
    let deletes_a_namespace = action.removes_the_object() && object.resource.is_core("namespaces");
    if object.kept {
        Some(reason::KEEP)
    } else if (is_system && !asked_for) || (deletes_a_namespace && (is_system || home == "default")) {
        Some(reason::SYSTEM_NAMESPACE)
    } else if object.restored_from.as_ref() == Some(&job.name) {
        Some(reason::RESTORED)
    } else {
        None
    }
}
