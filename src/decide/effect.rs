//! What an action would send for one object.

use serde_json::{Value, json};

use super::memory::mark;
use super::{Again, Change, Input, Intent, Occasion, Once, batch_job, patch};
use crate::expr::{Error, Scope};
use crate::job::spec::{API_VERSION, KIND};
use crate::job::{Action, Job, Message, Rule, digest};
use crate::model::Object;
use crate::model::time::{self, Time};

/// What is remembered of the action, if it leaves no trace on the object.
pub fn once(input: &Input, scope: &Scope, rule: &Rule, due: Option<Time>) -> Result<Option<Once>, Error> {
    let own = || mark(&input.job.name, &rule.name, &input.object.uid);
    Ok(match rule.action {
        Action::Report { event: true, .. } => Some(Once::Event(own(), due)),
        _ if rule.has_results() => Some(Once::WithResult(occasion(input, scope, rule)?)),
        _ => rule.action.needs_a_record().then(|| Once::Action(own())),
    })
}

/// The one that the rule would be sent for now, if it has not been sent for this value of `again`.
pub fn occasion(input: &Input, scope: &Scope, rule: &Rule) -> Result<Occasion, Error> {
    let mark = mark(&input.job.name, &rule.name, &input.object.uid);
    let again = rule.again.as_ref().map(|again| scope.json(again)).transpose()?;
    let latest = input.memory.latest_result(mark).filter(|_| !rule.is_sent_each_slot);
    let round = latest.map_or(0, |latest| latest.occasion.round.wrapping_add(1));
    Ok(Occasion { mark, again: again.as_ref().map(Again::of).unwrap_or_default(), round })
}

/// Nothing if the object is already so. `upcoming` is when an earlier rule, which matches but waits, will be due.
pub fn intent(
    input: &Input,
    scope: &Scope,
    rule: &Rule,
    once: Option<Once>,
    upcoming: Option<Time>,
) -> Result<Option<Intent>, Error> {
    let Input { job, object, now, .. } = *input;
    let repeat = match once {
        Some(Once::WithResult(occasion)) => batch_job::describe_repeat(occasion),
        _ => None,
    };
    let id = |digits| {
        digest(&Vec::from_iter([&*job.name, &rule.name, &object.uid].into_iter().chain(repeat.as_deref())), digits)
    };
    let change = match &rule.action {
        // Only `force` gets here with an object that is terminating.
        Action::Delete(delete) if object.terminating => Some(Change::Delete(delete.propagation, Some(0))),
        Action::Delete(delete) => Some(Change::Delete(delete.propagation, delete.grace_period_seconds)),
        Action::Evict(evict) => Some(Change::Evict(evict.grace_period_seconds)),
        Action::Report { event: false, .. } => None,
        Action::Report { reason, .. } => {
            let upcoming = upcoming.map(|due| format!("; the job acts on this object at {}", time::format(due)));
            let message = format!("Sexton job {}: {reason}{}", job.name, upcoming.unwrap_or_default());
            let due = match once {
                Some(Once::Event(_, Some(due))) => format!("-{}", digest(&[&time::format(due)], 8)),
                _ => String::new(),
            };
            let mut warning = event(job, rule, object, "Warning", &message, now);
            warning["metadata"]["name"] = format!("{}.{}{due}", job.name, id(12)).into();
            Some(Change::Event(warning))
        }
        Action::Mark { field, set, remove } => patch::if_changed(object, patch::marks(scope, *field, set, remove)?)?,
        Action::Taint { add, key, value, effect } => {
            let mut taint = json!({"key": key, "effect": effect});
            let value = value.as_ref().map(|value| patch::label_value(scope, value)).transpose()?;
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                taint["value"] = value.into();
            }
            patch::taints(object, &taint, *add)?
        }
        Action::Patch(merge) => patch::if_changed(object, patch::checked_patch(object, scope.json(merge)?)?)?,
        Action::CreateJob { namespace, env, template, .. } => {
            let mut created = batch_job::build(input, rule, &id(12), repeat.as_deref(), template);
            created["metadata"]["namespace"] = namespace.as_deref().unwrap_or(&object.namespace).into();
            batch_job::add_variables(&mut created, &batch_job::variables(input, rule, scope, env)?);
            Some(Change::CreateJob(created))
        }
        Action::Post(post) => {
            Some(Change::Post { body: body(input, scope, rule, &post.message, &id(32))?, id: id(32) })
        }
    };
    Ok(change.map(|change| Intent { object: object.detached(), change, takes_away: rule.action.takes_away(), once }))
}

fn body(input: &Input, scope: &Scope, rule: &Rule, message: &Message, id: &str) -> Result<Value, Error> {
    let Input { job, object, now, slot, .. } = *input;
    let (type_, data) = match message {
        Message::Webhook { body } => return scope.json(body),
        Message::CloudEvent { type_, data } => (type_, data),
    };
    let data = match data {
        Some(data) => scope.json(data)?,
        None if job.has_target() => object.reference(),
        None => json!({"slot": time::format(slot)}),
    };
    Ok(json!({
        "specversion": "1.0",
        "id": id,
        "source": format!("/sexton/{}/{}", job.name, rule.name),
        "type": type_.clone().unwrap_or_else(|| format!("dev.sexton.{}.{}", job.name, rule.name)),
        "subject": object.to_string(),
        "time": time::format(now),
        "datacontenttype": "application/json",
        "data": data,
    }))
}

/// The Event that says that a rule's action was carried out.
pub fn event_of_action(job: &Job, rule: &Rule, object: &Object, now: Time) -> Value {
    let message = format!("Sexton job {}, rule {}: {}", job.name, rule.name, rule.action.key());
    let mut event = event(job, rule, object, "Normal", &message, now);
    event["metadata"]["generateName"] = format!("{}-", job.name).into();
    event
}

fn event(job: &Job, rule: &Rule, object: &Object, type_: &str, message: &str, now: Time) -> Value {
    let the_job = || json!({"apiVersion": API_VERSION, "kind": KIND, "name": job.name});
    json!({
        "metadata": {"namespace": if object.namespace.is_empty() { "default" } else { &object.namespace }},
        "involvedObject": if job.has_target() { object.reference() } else { the_job() },
        "type": type_,
        "reason": rule.name,
        "message": message,
        "source": {"component": "sexton"},
        "count": 1,
        "firstTimestamp": time::format(now),
        "lastTimestamp": time::format(now),
    })
}
