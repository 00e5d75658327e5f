//! One job's value in a shard or in the log. Every later release must read what this one writes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;
use serde::{Deserialize, Serialize};

use super::Progress;
use super::names::SHARDS;
use crate::decide::{ActionResult, ActionState, Again, Memory, Occasion, Timer};
use crate::job::hash;
use crate::model::time::Time;

/// What a record takes once it is encoded: an id with a time, with a mark, or with a result.
pub const TIME_BYTES: usize = 16;
pub const SENT_BYTES: usize = 19;
pub const RESULT_BYTES: usize = 44;

/// An object in the state: the start of the hash of its uid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id([u8; 8]);

impl Id {
    pub fn of(uid: &str) -> Self {
        Self(hash(&[uid]))
    }

    pub(super) fn shard(self) -> usize {
        usize::from(self.0[0]) * SHARDS / 256
    }

    pub(super) fn first_in(shard: usize) -> Self {
        Self([(shard * 256 / SHARDS) as u8, 0, 0, 0, 0, 0, 0, 0])
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Entry {
    pub progress: Option<Progress>,
    /// In the log, an empty memory says that the object is forgotten.
    pub objects: BTreeMap<Id, Memory>,
}

/// Each text is Base64 of records that begin with an id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Encoded {
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Progress>,
    /// By the rule's fingerprint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    timers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    sent: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    results: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    left: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    forgotten: String,
}

impl Entry {
    pub fn encode(&self) -> String {
        let mut timers = BTreeMap::<u32, Vec<u8>>::new();
        let [mut sent, mut results, mut left, mut forgotten] = [const { Vec::new() }; 4];
        for (Id(id), memory) in &self.objects {
            for timer in &memory.timers {
                timers.entry(timer.rule).or_default().extend(id.iter().chain(&seconds(timer.since)));
            }
            for mark in &memory.sent {
                sent.extend(id.iter().chain(mark));
            }
            for ActionResult { occasion: Occasion { mark, again, round }, state, since, job } in &memory.results {
                results.extend(
                    [id, &mark[..], &again.0, &round.to_be_bytes(), &seconds(*since), &[*state as u8], job].concat(),
                );
            }
            if let Some(time) = memory.left {
                left.extend(id.iter().chain(&seconds(time)));
            }
            if *memory == Memory::default() {
                forgotten.extend(id);
            }
        }
        let text = |records: Vec<u8>| BASE64_STANDARD.encode(records);
        let encoded = Encoded {
            progress: self.progress.clone(),
            timers: timers.into_iter().map(|(rule, records)| (format!("{rule:08x}"), text(records))).collect(),
            sent: text(sent),
            results: text(results),
            left: text(left),
            forgotten: text(forgotten),
        };
        serde_json::json!(encoded).to_string()
    }

    /// `None` if the text cannot be read.
    pub fn decode(text: &str) -> Option<Self> {
        let encoded: Encoded = serde_json::from_str(text).ok()?;
        let mut objects = BTreeMap::<Id, Memory>::new();
        for (rule, text) in &encoded.timers {
            let rule = u32::from_str_radix(rule, 16).ok()?;
            for (id, since) in records(text)? {
                objects.entry(id).or_default().timers.push(Timer { rule, since: time(since) });
            }
        }
        for (id, mark) in records(&encoded.sent)? {
            objects.entry(id).or_default().sent.push(mark);
        }
        for (id, bytes) in records(&encoded.results)? {
            objects.entry(id).or_default().results.push(result(bytes)?);
        }
        for (id, left) in records(&encoded.left)? {
            objects.entry(id).or_default().left = Some(time(left));
        }
        for (id, []) in records(&encoded.forgotten)? {
            objects.entry(id).or_default();
        }
        Some(Self { progress: encoded.progress, objects })
    }
}

fn records<const VALUE: usize>(text: &str) -> Option<Vec<(Id, [u8; VALUE])>> {
    let record = |bytes: &[u8]| {
        let (id, value) = bytes.split_first_chunk()?;
        Some((Id(*id), value.try_into().ok()?))
    };
    BASE64_STANDARD.decode(text).ok()?.chunks(size_of::<Id>() + VALUE).map(record).collect()
}

fn result(bytes: [u8; 25]) -> Option<ActionResult> {
    let (mark, rest) = bytes.split_first_chunk()?;
    let (again, rest) = rest.split_first_chunk()?;
    let (round, rest) = rest.split_first_chunk()?;
    let (since, rest) = rest.split_first_chunk()?;
    let (state, job) = rest.split_first()?;
    Some(ActionResult {
        occasion: Occasion { mark: *mark, again: Again(*again), round: u16::from_be_bytes(*round) },
        state: *ActionState::ALL.get(usize::from(*state))?,
        since: time(*since),
        job: job.try_into().ok()?,
    })
}

/// Rounded up, so that no timer fires early for having been saved.
fn seconds(time: Time) -> [u8; 4] {
    let whole = time.timestamp() + i64::from(time.timestamp_subsec_nanos() > 0);
    u32::try_from(whole).unwrap_or(u32::MAX).to_be_bytes()
}

fn time(seconds: [u8; 4]) -> Time {
    DateTime::from_timestamp(u32::from_be_bytes(seconds).into(), 0).expect("every u32 is a time")
}
