//! The ConfigMap's keys and values. Every later release must read what this one writes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Address;
use crate::decide::{KEEP, Memory};
use crate::model::resource::built_in;
use crate::model::time::Time;
use crate::status::Summary;

const FORMAT: &str = "1";
/// A ConfigMap holds 1 MiB. The rest is room for writes that are already on their way.
const MAX_BYTES: usize = 900 * 1024;
const MAX_ABSENT: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobState {
    /// The latest slot that was begun, or else when the schedule was first seen.
    pub last_slot: Option<Time>,
    pub unfinished: Option<Unfinished>,
    /// The `trigger.JOB` value that the latest finished run answered.
    pub answered_trigger: Option<String>,
    /// The last time at which the timers are known to have been watched.
    pub watched_at: Option<Time>,
    /// Set while the job is not among the runner's jobs.
    pub absent_since: Option<Time>,
    /// By uid.
    pub objects: BTreeMap<String, Memory>,
    /// By rule name; the job's own cap is under `*hour` or `*sweep`.
    pub caps: BTreeMap<String, Window>,
    /// The reason of the `Ready` condition, and its message.
    pub readiness: (String, String),
    /// It is suspended, broken or without its target, so a trigger would not be answered.
    pub is_stopped: bool,
    pub summary: Summary,
}

impl JobState {
    /// Most objects that left a selector are in fact gone, so only the latest are remembered.
    pub fn drop_long_absent(&mut self) {
        let mut absent: Vec<_> =
            self.objects.iter().filter_map(|(uid, memory)| Some((memory.absent_since?, uid.clone()))).collect();
        absent.sort_unstable();
        absent.iter().rev().skip(MAX_ABSENT).for_each(|(_, uid)| _ = self.objects.remove(uid));
    }

    pub fn stop_timers(&mut self) {
        self.objects.retain(|_, memory| {
            memory.timers.clear();
            !memory.fired.is_empty()
        });
    }
}

/// A run that was begun, and was cut short or failed for a cause that may pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    /// Its slot, or when it began.
    pub since: Time,
    pub trigger: Option<String>,
}

/// Actions, by the Unix second at which their slice of the window ends.
pub type Window = BTreeMap<i64, u32>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controls {
    pub all_paused: bool,
    pub paused: BTreeSet<String>,
    pub triggers: BTreeMap<String, String>,
}

impl Controls {
    pub fn is_paused(&self, job: &str) -> bool {
        self.all_paused || self.paused.contains(job)
    }

    pub fn read(config_map: &Value) -> Self {
        Self {
            all_paused: config_map["data"]["pause"].is_string(),
            paused: entries(config_map, "pause.").map(|(job, _)| job.to_owned()).collect(),
            triggers: entries(config_map, "trigger.").map(|(job, value)| (job.to_owned(), value.to_owned())).collect(),
        }
    }
}

#[derive(Default)]
pub struct Saved {
    pub jobs: BTreeMap<String, JobState>,
    pub controls: Controls,
}

pub fn address(lease: &Address) -> Address {
    Address::new(&built_in("configmaps"), &lease.namespace, &format!("{}-state", lease.name))
}

pub fn blank(address: &Address) -> Value {
    let labels = json!({KEEP: "true", "app.kubernetes.io/name": "sexton"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": address.name, "namespace": address.namespace, "labels": labels}, "data": {"format": FORMAT}})
}

fn entries<'a>(config_map: &'a Value, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let data = config_map["data"].as_object().into_iter().flatten();
    data.filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str()?)))
}

impl Saved {
    pub fn read(config_map: &Value) -> Result<Self, String> {
        let name = config_map["metadata"]["name"].as_str().unwrap_or_default();
        if config_map["data"]["format"].as_str().is_some_and(|format| format != FORMAT) {
            return Err(format!("the ConfigMap {name} was written by a newer Sexton; this one reads format {FORMAT}"));
        }
        let job = |(job, text): (&str, &str)| match serde_json::from_str(text) {
            Ok(state) => Ok((job.to_owned(), state)),
            Err(_) => Err(format!(
                "the key job.{job} of the ConfigMap {name} cannot be read; remove it to start that job afresh"
            )),
        };
        Ok(Self {
            jobs: entries(config_map, "job.").map(job).collect::<Result<_, _>>()?,
            controls: Controls::read(config_map),
        })
    }
}

/// Replaces the jobs' keys and leaves the rest. Returns whether it is full even without timers.
pub fn write(config_map: &mut Value, jobs: &BTreeMap<String, JobState>) -> bool {
    let mut texts: BTreeMap<_, _> = jobs.iter().map(|(job, state)| (job, json!(state).to_string())).collect();
    let size = |texts: &BTreeMap<&String, String>| texts.values().map(String::len).sum::<usize>();
    // A timer that is not saved only starts again, so timers give way, those of the largest job first.
    let mut largest_first: Vec<_> = jobs.iter().collect();
    largest_first.sort_by_key(|(job, _)| std::cmp::Reverse(texts[job].len()));
    for (job, state) in largest_first {
        let mut excess = size(&texts).saturating_sub(MAX_BYTES);
        if excess == 0 {
            break;
        }
        let mut trimmed = state.clone();
        trimmed.objects.retain(|uid, memory| {
            if excess > 0 && !memory.timers.is_empty() {
                let freed = json!(std::mem::take(&mut memory.timers)).to_string().len();
                excess = excess.saturating_sub(freed + if memory.fired.is_empty() { uid.len() } else { 0 });
            }
            *memory != Memory::default()
        });
        texts.insert(job, json!(trimmed).to_string());
    }
    let mut data = config_map["data"].as_object().cloned().unwrap_or_default();
    data.retain(|key, _| !key.starts_with("job."));
    let full = size(&texts) > MAX_BYTES;
    data.extend(texts.into_iter().map(|(job, text)| (format!("job.{job}"), text.into())));
    data.insert("format".into(), FORMAT.into());
    config_map["data"] = data.into();
    full
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_give_way_when_the_state_does_not_fit_and_fired_marks_do_not() {
        let memory = |n: u32| Memory {
            timers: [("12345678".into(), Time::UNIX_EPOCH)].into(),
            fired: (n < 100).then(|| "mark".to_owned()).into_iter().collect(),
            absent_since: None,
        };
        let state =
            JobState { objects: (0..30_000).map(|n| (format!("{n:036}"), memory(n))).collect(), ..JobState::default() };
        let mut config_map = json!({"data": {"pause.other": "now"}});
        assert!(!write(&mut config_map, &[("big".to_owned(), state)].into()));
        assert!(config_map["data"]["job.big"].as_str().unwrap().len() <= MAX_BYTES);
        let saved = Saved::read(&config_map).unwrap();
        let objects = || saved.jobs["big"].objects.values();
        assert_eq!(objects().filter(|memory| !memory.fired.is_empty()).count(), 100);
        assert!(objects().filter(|memory| !memory.timers.is_empty()).count() > 5_000);
        assert!(saved.controls.is_paused("other"));
    }
}
