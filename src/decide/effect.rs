//! What an action would send for one object, or nothing when the object is already so.

use serde_json::{Map, Value, json};

use super::{Change, Input, Intent, Once};
use crate::expr::{Error, Expr, Scope};
use crate::job::selector::is_label_value;
use crate::job::{Action, Metadata, Rule, digest, hash};
use crate::model::Object;
use crate::model::time::{self, Time};

/// Fields that a patch may not name: removing a finalizer skips somebody's cleanup, and the rest
/// say which object is meant.
const UNPATCHABLE: [&str; 5] = ["finalizers", "name", "namespace", "uid", "resourceVersion"];

/// `upcoming` is when an earlier rule, which matches but waits, will be due.
pub fn intent(
    input: &Input,
    scope: &Scope,
    rule: &Rule,
    due: Option<Time>,
    upcoming: Option<Time>,
) -> Result<Option<Intent>, Error> {
    let Input { job, object, .. } = *input;
    let identity = [&*job.name, &rule.name, &object.uid];
    let once = match rule.action {
        Action::Report { event: true, .. } => Some(Once::Event(hash(&identity), due)),
        _ => rule.action.needs_a_record().then(|| Once::Action(hash(&identity))),
    };
    if once.is_some_and(|once| input.memory.has_sent(once)) {
        return Ok(None);
    }
    let change = match &rule.action {
        Action::Delete(delete) => Some(Change::Delete(delete.propagation, delete.grace_period_seconds)),
        Action::Evict(evict) => Some(Change::Evict(evict.grace_period_seconds)),
        Action::Report { event: false, .. } => None,
        Action::Report { reason, .. } => {
            let upcoming = upcoming.map(|due| format!("; the job acts on this object at {}", time::format(due)));
            let message = format!("Sexton job {}: {reason}{}", job.name, upcoming.unwrap_or_default());
            let occasion = due.map(|due| format!("-{}", digest(&[&time::format(due)], 8)));
            let id = digest(&identity, 12) + &occasion.unwrap_or_default();
            Some(Change::Event(event(input, rule, &id, &message)))
        }
        Action::Mark { field, set, remove } => if_changed(object, marks(scope, *field, set, remove)?)?,
        Action::Taint { add, key, value, effect } => {
            let mut taint = json!({"key": key, "effect": effect});
            if let Some(value) =
                value.as_ref().map(|value| label_value(scope, value)).transpose()?.filter(|value| !value.is_empty())
            {
                taint["value"] = value.into();
            }
            taints(object, &taint, *add)?
        }
        Action::Patch(merge) => if_changed(object, checked_patch(object, scope.json(merge)?)?)?,
        Action::CreateJob { namespace, env, template, .. } => {
            let namespace = namespace.as_deref().unwrap_or(&object.namespace);
            let environment = environment(input, rule, scope, env)?;
            let created = batch_job(input, rule, &digest(&identity, 12), namespace, template, &environment);
            Some(Change::CreateJob(created))
        }
        Action::CloudEvent { type_, data, .. } => {
            let event = json!({
                "specversion": "1.0",
                "id": digest(&identity, 32),
                "source": format!("/sexton/{}/{}", job.name, rule.name),
                "type": type_.clone().unwrap_or_else(|| format!("dev.sexton.{}.{}", job.name, rule.name)),
                "subject": object.to_string(),
                "time": time::format(input.now),
                "datacontenttype": "application/json",
                "data": data.as_ref().map_or_else(|| Ok(object.reference()), |data| scope.json(data))?,
            });
            Some(Change::CloudEvent(event))
        }
    };
    Ok(change.map(|change| Intent { object: object.detached(), change, takes_away: rule.action.takes_away(), once }))
}

fn failed<T>(message: &str) -> Result<T, Error> {
    Err(Error::Failed(message.to_owned()))
}

fn content(object: &Object) -> Result<Value, Error> {
    object.value().map_or_else(|| failed("the object nests too deeply to be changed"), Ok)
}

fn label_value(scope: &Scope, value: &Expr) -> Result<String, Error> {
    let value = scope.text(value)?;
    if is_label_value(&value) { Ok(value) } else { failed("the value is not a valid label value") }
}

fn marks(scope: &Scope, field: Metadata, set: &[(String, Expr)], remove: &[String]) -> Result<Value, Error> {
    let mut marks: Map<_, _> = remove.iter().map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in set {
        let value = if field == Metadata::Labels { label_value(scope, value)? } else { scope.text(value)? };
        marks.insert(key.clone(), value.into());
    }
    Ok(json!({"metadata": {if field == Metadata::Labels { "labels" } else { "annotations" }: marks}}))
}

fn taints(node: &Object, taint: &Value, add: bool) -> Result<Option<Change>, Error> {
    let content = content(node)?;
    let existing = content["spec"]["taints"].as_array().into_iter().flatten();
    let (same, mut others): (Vec<_>, Vec<_>) =
        existing.partition(|other| other["key"] == taint["key"] && other["effect"] == taint["effect"]);
    let already_so = if add { same.iter().any(|other| other["value"] == taint["value"]) } else { same.is_empty() };
    others.extend(add.then_some(taint));
    Ok((!already_so).then(|| Change::MergePatch(json!({"spec": {"taints": others}}))))
}

fn checked_patch(object: &Object, patch: Value) -> Result<Value, Error> {
    let Some(fields) = patch.as_object() else {
        return failed("a merge patch is a map");
    };
    let metadata_is_safe = |metadata: &Value| {
        metadata.as_object().is_some_and(|metadata| !UNPATCHABLE.iter().any(|field| metadata.contains_key(*field)))
    };
    if !fields.get("metadata").is_none_or(metadata_is_safe) {
        return failed("a patch may not touch finalizers, name, namespace, uid or resourceVersion");
    }
    if object.metadata_only && fields.keys().any(|field| field != "metadata") {
        return failed("only metadata was listed (metadataOnly), but the patch changes another field");
    }
    Ok(patch)
}

fn if_changed(object: &Object, patch: Value) -> Result<Option<Change>, Error> {
    Ok(changes(&content(object)?, &patch).then_some(Change::MergePatch(patch)))
}

fn changes(current: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(fields) if current.is_object() || current.is_null() => {
            fields.iter().any(|(key, value)| changes(&current[key], value))
        }
        _ => current != patch,
    }
}

fn event(input: &Input, rule: &Rule, id: &str, message: &str) -> Value {
    let Input { job, object, now, .. } = *input;
    json!({
        "metadata": {"name": format!("{}.{id}", job.name), "namespace": if object.namespace.is_empty() { "default" } else { &object.namespace }},
        "involvedObject": object.reference(),
        "type": "Warning",
        "reason": rule.name,
        "message": message,
        "source": {"component": "sexton"},
        "count": 1,
        "firstTimestamp": time::format(now),
        "lastTimestamp": time::format(now),
    })
}

fn environment(input: &Input, rule: &Rule, scope: &Scope, extra: &[(String, Expr)]) -> Result<Vec<Value>, Error> {
    let Input { job, object, .. } = *input;
    let resource = &object.resource;
    let own = [
        ("JOB", &job.name),
        ("RULE", &rule.name),
        ("API_VERSION", &resource.api_version),
        ("KIND", &resource.kind),
        ("NAMESPACE", &object.namespace),
        ("NAME", &object.name),
        ("UID", &object.uid),
    ];
    let mut variables: Vec<_> =
        own.into_iter().map(|(name, value)| (format!("SEXTON_{name}"), value.clone())).collect();
    for (name, value) in extra {
        let value = scope.json(value)?;
        variables.push((name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    }
    // The kubelet would expand `$(OTHER)` in a value; `$$` keeps it text.
    Ok(variables.into_iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")})).collect())
}

fn batch_job(input: &Input, rule: &Rule, id: &str, namespace: &str, template: &Value, environment: &[Value]) -> Value {
    let Input { job, object, .. } = *input;
    let stem = format!("{}-{}", job.name, rule.name).to_ascii_lowercase().replace(['.', '_'], "-");
    let mut created =
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"], "spec": template["spec"]});
    let metadata = &mut created["metadata"];
    metadata["name"] = format!("{}-{id}", &stem[..stem.len().min(50)]).into();
    metadata["namespace"] = namespace.into();
    for (label, value) in [("job", &job.name), ("rule", &rule.name), ("uid", &object.uid)] {
        metadata["labels"][format!("sexton.dev/{label}")] = value.as_str().into();
    }
    for list in ["initContainers", "containers"] {
        let containers = created["spec"]["template"]["spec"].get_mut(list).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten().filter(|container| container.is_object()) {
            let own = container["env"].as_array().into_iter().flatten();
            container["env"] = environment.iter().chain(own).cloned().collect();
        }
    }
    created
}
