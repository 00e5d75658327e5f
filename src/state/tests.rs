use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::ceiling::Ceiling;
use super::entry::{Entry, TIME_BYTES};
use super::loading::{Found, load};
use super::names::SHARDS;
use super::records::{JOB_BYTES, Records, SHARED_BYTES, SMALL_JOB_BYTES};
use super::*;
use crate::decide::{ActionResult, ActionState, Again, Memory, Occasion, Timer};
use crate::model::time::Time;

fn second(seconds: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
}

fn id(number: usize) -> Id {
    Id::of(&number.to_string())
}

fn timers(count: usize) -> Memory {
    Memory { timers: (0..count as u32).map(|rule| Timer { rule, since: second(1) }).collect(), ..Memory::default() }
}

/// Gives a job this many bytes of timers, in few objects.
fn fill(records: &mut Records, job: &str, bytes: usize) {
    (0..bytes / 1024).for_each(|number| records.remember(job, id(number), timers(1024 / TIME_BYTES)));
}

#[test]
fn an_entry_reads_back_the_same_with_timers_rounded_up() {
    let memory = |since| Memory {
        results: vec![ActionResult {
            occasion: Occasion { mark: [3; 6], again: Again([4; 6]), round: 300 },
            state: ActionState::Failed,
            since,
            job: [5; 6],
        }],
        timers: vec![Timer { rule: 7, since }],
        sent: vec![[1; 6], [2; 6]],
        left: Some(second(9)),
        warned: Vec::new(),
    };
    let entry = |since| Entry {
        progress: Some(Progress { last_slot: Some(second(5)), ..Progress::default() }),
        objects: [(id(1), memory(since)), (id(2), Memory::default())].into(),
    };
    assert_eq!(Entry::decode(&entry(second(3) + TimeDelta::nanoseconds(1)).encode()), Some(entry(second(4))));
}

#[test]
fn an_entry_that_is_cut_off_or_has_an_unknown_field_is_unreadable() {
    for text in [r#"{"sent":"AAAA"}"#, r#"{"sent":"!"}"#, r#"{"timers":{"x":""}}"#, r#"{"later":1}"#, "{"] {
        assert_eq!(Entry::decode(text), None, "{text}");
    }
}

/// Whichever shards were written when, the shards and the last log give what was in memory at that log, or newer.
#[test]
fn the_shards_and_the_log_always_add_up_to_the_records() {
    for seed in 0..50 {
        let (mut random, mut records) = (fastrand::Rng::with_seed(seed), Records::default());
        let mut shards: [BTreeMap<String, Entry>; SHARDS] = Default::default();
        for step in 0..300 {
            let job = ["a", "b"][random.usize(..2)];
            match random.u8(..20) {
                0 => records.forget_job(job),
                1..5 => records.edit_progress(job, |progress| progress.last_slot = Some(second(step))),
                5..10 => {
                    // A change can come while a shard is on its way, and its write can land and still seem to fail.
                    let (shard, edits) = (random.usize(..SHARDS), records.edits);
                    shards[shard] = records.shard(shard);
                    records.remember(job, id(random.usize(..40)), timers(random.usize(..3)));
                    if random.bool() {
                        records.shard_written(shard, edits);
                    }
                }
                _ => records.remember(job, id(random.usize(..40)), timers(random.usize(..3))),
            }
        }
        let mut read = Records::default();
        let log = records.log();
        let stored = |entry: &Entry| Entry::decode(&entry.encode()).unwrap();
        shards.iter().flatten().for_each(|(job, entry)| read.load_shard(job, stored(entry)));
        log.iter().for_each(|(job, entry)| read.load_changes(job, stored(entry)));
        assert_eq!(read.log(), log, "seed {seed}");
        assert!((0..SHARDS).all(|shard| read.shard(shard) == records.shard(shard)), "seed {seed}");
    }
}

#[test]
fn one_change_to_a_large_state_makes_a_small_log() {
    let mut records = Records::default();
    (0..20_000).for_each(|number| records.remember("job", id(number), timers(1)));
    (0..SHARDS).for_each(|shard| records.shard_written(shard, records.edits));
    records.remember("job", id(7), Memory::default());
    assert!(records.log()["job"].encode().len() < 40);
}

#[test]
fn the_size_of_the_log_is_known_also_for_objects_with_many_records() {
    let mut records = Records::default();
    (0..100).for_each(|number| records.remember("job", id(number), timers(40)));
    let estimate: usize = (0..SHARDS).map(|shard| records.bytes_in_log(shard)).sum();
    assert!(estimate.abs_diff(records.log()["job"].encode().len()) < 1000, "{estimate}");
}

#[test]
fn an_event_is_remembered_and_not_saved() {
    let mut records = Records::default();
    records.remember("job", id(1), Memory { warned: vec![([1; 6], None)], ..Memory::default() });
    assert_eq!((records.job("job").unwrap().objects.len(), records.edits), (1, 0));
}

#[test]
fn a_timer_with_no_room_runs_unsaved_until_there_is_room() {
    let mut records = Records::default();
    fill(&mut records, "full", JOB_BYTES);
    let late = Id::of("late");
    records.remember("full", late, timers(1));
    assert!(records.job("full").unwrap().objects.contains_key(&late));
    assert!(!records.log()["full"].objects.contains_key(&late));
    assert!(!records.has_room("full", 1) && records.has_room("other", JOB_BYTES));

    records.remember("full", id(0), Memory::default());
    records.use_freed_room("full");
    assert_eq!(records.log()["full"].objects[&late], timers(1));
}

#[test]
fn large_jobs_leave_room_for_small_ones_and_a_removed_one_gives_its_room_up() {
    let mut records = Records::default();
    (0..SHARED_BYTES / JOB_BYTES).for_each(|job| fill(&mut records, &job.to_string(), JOB_BYTES));
    assert!(records.has_room("new", SMALL_JOB_BYTES) && !records.has_room("new", SMALL_JOB_BYTES + 1));

    records.edit_progress("0", |progress| progress.absent_since = Some(second(1)));
    fill(&mut records, "new", JOB_BYTES);
    assert_eq!(["new", "0"].map(|job| records.job(job).unwrap().bytes), [JOB_BYTES, 0]);
}

#[test]
fn only_the_latest_objects_that_left_are_remembered() {
    let mut records = Records::default();
    for number in 0..1500 {
        records.remember(
            "job",
            id(number),
            Memory { sent: vec![[1; 6]], left: Some(second(number as i64)), ..timers(0) },
        );
    }
    let objects = &records.job("job").unwrap().objects;
    assert!(objects.len() == 1000 && objects.contains_key(&id(500)));
}

#[test]
fn a_removed_job_keeps_what_it_sent_for_a_week_and_never_answers_an_old_trigger() {
    let store = Arc::new(Store::in_memory());
    let job = JobStore::new(&store, "job");
    store.set_jobs(&["job"], second(0));
    job.remember(id(1), |memory| *memory = Memory { sent: vec![[1; 6]], ..timers(1) });
    store.controls.send_replace(Controls::read(&json!({"data": {"trigger.job": "old"}})));

    store.set_jobs(&[], second(0));
    assert_eq!(job.memory(id(1)), Memory { sent: vec![[1; 6]], ..Memory::default() });
    store.set_jobs(&[], second(7 * 86_400));
    assert_eq!(job.memory(id(1)), Memory::default());

    store.set_jobs(&["job"], second(7 * 86_400));
    assert_eq!(job.progress(|progress| progress.answered_trigger.clone()).as_deref(), Some("old"));
}

fn found(control_map: serde_json::Value, shard: &Entry) -> Found {
    let shards = vec![Some(json!({"data": {"job.job": shard.encode()}}))];
    Found { control_map: Some(json!({"data": control_map})), log: None, shards }
}

#[test]
fn a_config_map_that_was_made_by_hand_to_pause_does_not_replace_the_shards() {
    let sent = Memory { sent: vec![[1; 6]], ..Memory::default() };
    let shard = Entry { progress: None, objects: [(id(1), sent.clone())].into() };
    let store = load(&found(json!({"pause": "now"}), &shard)).unwrap().store;
    assert_eq!(JobStore::new(&store, "job").memory(id(1)), sent);
}

#[test]
fn without_the_log_timers_start_again_and_an_answered_trigger_stays_answered() {
    let shard = Entry { progress: None, objects: [(id(1), timers(1))].into() };
    let controls = json!({"format": "2", "trigger.job": "old", "job.job": r#"{"answeredTrigger": "old"}"#});
    let job = JobStore::new(&load(&found(controls, &shard)).unwrap().store, "job");
    assert!(!job.has_timers());
    assert_eq!(job.progress(|progress| progress.answered_trigger.clone()).as_deref(), Some("old"));
}

#[tokio::test(start_paused = true)]
async fn small_writes_do_not_keep_a_large_one_from_its_turn() {
    let ceiling = Ceiling::new(Duration::from_secs(20));
    let small = async {
        loop {
            ceiling.admit(10_000).await;
        }
    };
    let large = timeout(Duration::from_secs(10), ceiling.admit(500_000));
    tokio::select! { biased; () = small => {}, admitted = large => assert!(admitted.is_ok()) }
}

#[tokio::test(start_paused = true)]
async fn no_minute_has_more_than_ten_megabytes_even_when_leaders_keep_changing() {
    let (mut ceiling, mut writes) = (Ceiling::new(Duration::ZERO), Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    let load = async {
        loop {
            let bytes = random.usize(..1_000_000);
            let hands_over = random.u8(..10) == 0;
            if hands_over {
                ceiling.allow_last_burst();
            }
            ceiling.admit(bytes).await;
            writes.push((Instant::now(), bytes));
            if hands_over {
                ceiling = Ceiling::new(ceiling.ahead_with(0));
            }
        }
    };
    let _ = timeout(Duration::from_secs(3600), load).await;
    let writes = &writes;
    let minute =
        |start: usize| writes[start..].iter().take_while(move |(at, _)| (*at - writes[start].0).as_secs() < 60);
    let most = (0..writes.len()).map(|start| minute(start).map(|(_, bytes)| bytes).sum::<usize>()).max().unwrap();
    assert!((6_000_000..=10_000_000).contains(&most), "{most}");
}
