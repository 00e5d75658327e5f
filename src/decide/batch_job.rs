//! The batch Jobs that rules create: how one is built, and what can be read back from it.

use serde_json::{Value, json};

use super::memory::mark;
use super::{ActionResult, ActionState, Again, Input, Occasion};
use crate::expr::{Error, Expr, Scope};
use crate::job::{Job, Rule, hash};
use crate::model::Object;
use crate::model::time::{self, Time};

pub const JOB_LABEL: &str = "sexton.dev/job";
pub const RULE_LABEL: &str = "sexton.dev/rule";
const UID_LABEL: &str = "sexton.dev/uid";
const AGAIN: &str = "sexton.dev/again";
const SLOT: &str = "sexton.dev/slot";

/// What tells this occasion from the others of its rule and object; nothing for a rule with no `again`.
pub(super) fn describe_repeat(Occasion { again, round, .. }: Occasion) -> Option<String> {
    let digits = String::from_iter(again.0.iter().map(|byte| format!("{byte:02x}")));
    (!again.is_none()).then(|| format!("{digits}-{round}"))
}

fn read_repeat(text: &str) -> Option<(Again, u16)> {
    let (digits, round) = text.split_once('-')?;
    Some((Again(*u64::from_str_radix(digits, 16).ok()?.to_be_bytes().last_chunk()?), round.parse().ok()?))
}

pub(super) fn build(input: &Input, rule: &Rule, id: &str, repeat: Option<&str>, template: &Value) -> Value {
    let Input { job, object, slot, .. } = *input;
    let stem = format!("{}-{}", job.name, rule.name).to_ascii_lowercase().replace(['.', '_'], "-");
    let mut created =
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"], "spec": template["spec"]});
    let metadata = &mut created["metadata"];
    metadata["name"] = format!("{}-{id}", &stem[..stem.len().min(50)]).into();
    for (label, value) in [(JOB_LABEL, &job.name), (RULE_LABEL, &rule.name), (UID_LABEL, &object.uid)] {
        metadata["labels"][label] = value.as_str().into();
    }
    metadata["annotations"][SLOT] = time::format(slot).into();
    if let Some(repeat) = repeat {
        metadata["annotations"][AGAIN] = repeat.into();
    }
    created
}

pub(super) fn variables(
    input: &Input,
    rule: &Rule,
    scope: &Scope,
    extra: &[(String, Expr)],
) -> Result<Vec<Value>, Error> {
    let (Input { job, object, .. }, slot) = (*input, time::format(input.slot));
    let mut own = vec![("JOB", &job.name), ("RULE", &rule.name)];
    if job.has_target() {
        own.extend([("API_VERSION", &object.resource.api_version), ("KIND", &object.resource.kind)]);
        own.extend([("NAMESPACE", &object.namespace), ("NAME", &object.name), ("UID", &object.uid)]);
    }
    own.extend(rule.again.as_ref().map(|_| ("SLOT", &slot)));
    let mut variables = Vec::from_iter(own.into_iter().map(|(name, value)| (format!("SEXTON_{name}"), value.clone())));
    for (name, value) in extra {
        let value = scope.json(value)?;
        variables.push((name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    }
    // The kubelet would expand `$(OTHER)` in a value; `$$` keeps it text.
    Ok(variables.into_iter().map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")})).collect())
}

pub(super) fn add_variables(created: &mut Value, variables: &[Value]) {
    for list in ["initContainers", "containers"] {
        let containers = created["spec"]["template"]["spec"].get_mut(list).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten().filter(|container| container.is_object()) {
            let own = container["env"].as_array().into_iter().flatten();
            container["env"] = variables.iter().chain(own).cloned().collect();
        }
    }
}

/// What Sexton keeps of a Job that a rule has created.
#[derive(Clone)]
pub struct BatchJob {
    /// It has only the metadata that says which Job it is.
    pub object: Object,
    /// A place among the job's rules.
    pub rule: usize,
    /// The uid of the object that it was created for.
    pub target_uid: String,
    pub result: ActionResult,
    pub slot: Option<Time>,
    pub created: Time,
    /// Somebody wants it to stay, or it is already going.
    pub is_left_alone: bool,
}

impl BatchJob {
    /// `None` unless its labels name this job, and a rule of it that creates Jobs.
    pub fn read(job: &Job, object: &Object) -> Option<Self> {
        let value = object.value()?;
        let (metadata, time) = (&value["metadata"], |value: &Value| time::parse(value.as_str()?));
        let (rule, target_uid) = (metadata["labels"][RULE_LABEL].as_str()?, metadata["labels"][UID_LABEL].as_str()?);
        let place = job.rules.iter().position(|own| own.name == rule && own.action.creates_a_job())?;
        if !object.resource.answers_to("jobs.batch") || metadata["labels"][JOB_LABEL] != *job.name {
            return None;
        }
        let (again, round) = metadata["annotations"][AGAIN].as_str().and_then(read_repeat).unwrap_or_default();
        let (created, (state, ended)) = (time(&metadata["creationTimestamp"])?, state_of(&value));
        let identity = json!({"metadata": {
            "namespace": object.namespace, "name": object.name, "uid": object.uid, "resourceVersion": object.resource_version,
        }});
        Some(Self {
            result: ActionResult {
                occasion: Occasion { mark: mark(&job.name, rule, target_uid), again, round },
                state,
                since: ended.unwrap_or(created),
                job: hash(&[&object.uid]),
            },
            object: Object::parse(&object.resource, identity.to_string().into(), true)?,
            rule: place,
            target_uid: target_uid.to_owned(),
            slot: time(&metadata["annotations"][SLOT]),
            created,
            is_left_alone: object.kept || object.terminating,
        })
    }

    /// Of the Jobs of one rule and object, the latest is the greatest.
    pub fn order(&self) -> (Time, u16, Option<Time>) {
        (self.created, self.result.occasion.round, self.slot)
    }
}

/// How a Job has gone, and when it ended.
pub fn state_of(job: &Value) -> (ActionState, Option<Time>) {
    let conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    let end = conditions.filter(|condition| condition["status"] == "True").find_map(|condition| {
        let state = match condition["type"].as_str()? {
            "Complete" => ActionState::Succeeded,
            "Failed" => ActionState::Failed,
            _ => return None,
        };
        let ended = job["status"]["completionTime"].as_str().or(condition["lastTransitionTime"].as_str());
        Some((state, ended.and_then(time::parse)))
    });
    end.unwrap_or((ActionState::Running, None))
}
