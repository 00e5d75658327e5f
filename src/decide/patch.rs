//! The merge patches of the actions that change an object.

use serde_json::{Map, Value, json};

use super::Change;
use crate::expr::{Error, Expr, Scope};
use crate::job::Metadata;
use crate::job::selector::is_label_value;
use crate::model::Object;

/// Fields that a patch may not name: removing a finalizer skips somebody's cleanup, and the rest
/// say which object is meant.
const UNPATCHABLE: [&str; 5] = ["finalizers", "name", "namespace", "uid", "resourceVersion"];

fn failed<T>(message: &str) -> Result<T, Error> {
    Err(Error::Failed(message.to_owned()))
}

fn content(object: &Object) -> Result<Value, Error> {
    object.value().map_or_else(|| failed("the object nests too deeply to be changed"), Ok)
}

pub fn label_value(scope: &Scope, value: &Expr) -> Result<String, Error> {
    let value = scope.text(value)?;
    if is_label_value(&value) { Ok(value) } else { failed("the value is not a valid label value") }
}

pub fn marks(scope: &Scope, field: Metadata, set: &[(String, Expr)], remove: &[String]) -> Result<Value, Error> {
    let mut marks: Map<_, _> = remove.iter().map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in set {
        let value = if field == Metadata::Labels { label_value(scope, value)? } else { scope.text(value)? };
        marks.insert(key.clone(), value.into());
    }
    Ok(json!({"metadata": {if field == Metadata::Labels { "labels" } else { "annotations" }: marks}}))
}

pub fn taints(node: &Object, taint: &Value, add: bool) -> Result<Option<Change>, Error> {
    let content = content(node)?;
    let existing = content["spec"]["taints"].as_array().into_iter().flatten();
    let (same, mut others): (Vec<_>, Vec<_>) =
        existing.partition(|other| other["key"] == taint["key"] && other["effect"] == taint["effect"]);
    let already_so = if add { same.iter().any(|other| other["value"] == taint["value"]) } else { same.is_empty() };
    others.extend(add.then_some(taint));
    Ok((!already_so).then(|| Change::MergePatch(json!({"spec": {"taints": others}}))))
}

pub fn checked_patch(object: &Object, patch: Value) -> Result<Value, Error> {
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

pub fn if_changed(object: &Object, patch: Value) -> Result<Option<Change>, Error> {
    Ok((!changed_paths(&content(object)?, &patch).is_empty()).then_some(Change::MergePatch(patch)))
}

/// A list counts as one field, since a merge patch replaces it whole.
pub fn changed_paths(current: &Value, patch: &Value) -> Vec<String> {
    match patch {
        Value::Object(fields) if current.is_object() || current.is_null() => {
            let below = |(key, value): (&String, &Value)| {
                let whole = |path: String| if path.is_empty() { key.clone() } else { format!("{key}.{path}") };
                Vec::from_iter(changed_paths(&current[key], value).into_iter().map(whole))
            };
            fields.iter().flat_map(below).collect()
        }
        _ => Vec::from_iter((current != patch).then(String::new)),
    }
}
