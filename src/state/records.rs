//! The records of all jobs in memory: how much room each job takes, and what has changed since each shard was written.

use std::collections::{BTreeMap, BTreeSet};

use super::Progress;
use super::entry::{Entry, Id, RESULT_BYTES, SENT_BYTES, TIME_BYTES};
use super::names::SHARDS;
use crate::decide::Memory;
use crate::model::time::Time;

pub const JOB_BYTES: usize = 2 << 20;
/// Three quarters of what the shards can hold, since they do not fill quite evenly.
pub const TOTAL_BYTES: usize = 12 << 20;
/// The room beyond this is kept for small jobs, so that a few large ones cannot take it all.
pub const SHARED_BYTES: usize = 10 << 20;
pub const SMALL_JOB_BYTES: usize = 64 << 10;
/// Most objects that left a selector are in fact gone, so only the latest are remembered.
const MAX_LEFT: usize = 1000;

#[derive(Default)]
pub struct Records {
    jobs: BTreeMap<String, JobRecords>,
    /// By shard and job. This is what the log holds.
    changes: [BTreeMap<String, Changes>; SHARDS],
    bytes: usize,
    /// Counts the changes that need saving.
    pub edits: u64,
}

#[derive(Default)]
pub struct JobRecords {
    pub progress: Progress,
    pub objects: BTreeMap<Id, Memory>,
    pub bytes: usize,
    pub timers: usize,
    /// The objects whose timers run but are not saved, for lack of room.
    pub unsaved: BTreeSet<Id>,
    left: BTreeSet<(Time, Id)>,
}

/// Each change has the number of its edit, which tells whether it came before or after a shard was read.
#[derive(Default)]
struct Changes {
    progress: Option<u64>,
    /// Each also with what it takes in the log.
    objects: BTreeMap<Id, (u64, usize)>,
    bytes: usize,
}

impl Changes {
    fn add(&mut self, id: Id, edit: u64, saved: &Memory) {
        // An object of which nothing is saved is named as forgotten.
        let bytes = size(saved).max(TIME_BYTES);
        self.bytes = self.bytes + bytes - self.objects.insert(id, (edit, bytes)).map_or(0, |(_, bytes)| bytes);
    }
}

impl JobRecords {
    /// The part of an object's memory that is saved.
    fn saved(&self, id: Id) -> Memory {
        let mut memory = self.objects.get(&id).cloned().unwrap_or_default();
        memory.warned.clear();
        if self.unsaved.contains(&id) {
            memory.timers.clear();
        }
        memory
    }
}

fn size(memory: &Memory) -> usize {
    (memory.timers.len() + usize::from(memory.left.is_some())) * TIME_BYTES
        + memory.sent.len() * SENT_BYTES
        + memory.results.len() * RESULT_BYTES
}

fn of_job<'a, V: Default>(map: &'a mut BTreeMap<String, V>, job: &str) -> &'a mut V {
    if !map.contains_key(job) {
        map.insert(job.to_owned(), V::default());
    }
    map.get_mut(job).expect("it was just added")
}

impl Records {
    pub fn job(&self, job: &str) -> Option<&JobRecords> {
        self.jobs.get(job)
    }

    pub fn names(&self) -> Vec<String> {
        self.jobs.keys().cloned().collect()
    }

    pub fn edit_progress(&mut self, job: &str, edit: impl FnOnce(&mut Progress)) {
        let progress = &mut of_job(&mut self.jobs, job).progress;
        let before = progress.clone();
        edit(progress);
        if *progress != before {
            self.edits += 1;
            of_job(&mut self.changes[Id::of(job).shard()], job).progress = Some(self.edits);
        }
    }

    /// A record of what was sent is always kept; the caller asked for room before it sent.
    pub fn remember(&mut self, job: &str, id: Id, memory: Memory) {
        let before = self.jobs.get(job).map(|records| records.saved(id)).unwrap_or_default();
        let growth = size(&memory).saturating_sub(size(&before));
        let saves_timers = memory.timers.is_empty() || growth == 0 || self.has_room(job, growth);
        self.insert(job, id, memory, saves_timers);
        let after = self.jobs[job].saved(id);
        if after != before {
            self.edits += 1;
            of_job(&mut self.changes[id.shard()], job).add(id, self.edits, &after);
        }
        if let Some(&(_, oldest)) = self.jobs[job].left.first().filter(|_| self.jobs[job].left.len() > MAX_LEFT) {
            self.remember(job, oldest, Memory::default());
        }
        while growth > 0
            && self.bytes > SHARED_BYTES
            && let Some(removed) = self.removed().into_iter().find(|(_, job)| self.jobs[job].bytes > 0)
        {
            self.edit_objects(&removed.1, |memory| *memory = Memory::default());
        }
    }

    fn insert(&mut self, job: &str, id: Id, memory: Memory, saves_timers: bool) {
        let records = of_job(&mut self.jobs, job);
        let freed = size(&records.saved(id));
        let earlier = records.objects.remove(&id).unwrap_or_default();
        records.timers = records.timers + memory.timers.len() - earlier.timers.len();
        if let Some(left) = earlier.left {
            records.left.remove(&(left, id));
        }
        records.left.extend(memory.left.map(|left| (left, id)));
        if saves_timers {
            records.unsaved.remove(&id);
        } else {
            records.unsaved.insert(id);
        }
        if memory != Memory::default() {
            records.objects.insert(id, memory);
        }
        let taken = size(&records.saved(id));
        records.bytes = records.bytes + taken - freed;
        self.bytes = self.bytes + taken - freed;
    }

    /// Returns how many objects it changed.
    pub fn edit_objects(&mut self, job: &str, edit: impl Fn(&mut Memory)) -> usize {
        let edited = |(id, before): (&Id, &Memory)| {
            let mut memory = before.clone();
            edit(&mut memory);
            (memory != *before).then_some((*id, memory))
        };
        let edited: Vec<_> =
            self.jobs.get(job).iter().flat_map(|records| &records.objects).filter_map(edited).collect();
        let count = edited.len();
        for (id, memory) in edited {
            self.remember(job, id, memory);
        }
        count
    }

    pub fn forget_job(&mut self, job: &str) {
        self.edit_objects(job, |memory| *memory = Memory::default());
        self.edit_progress(job, |progress| *progress = Progress::default());
        self.jobs.remove(job);
    }

    /// The jobs that no longer exist, the longest gone first.
    pub fn removed(&self) -> Vec<(Time, String)> {
        let removed = self.jobs.iter().filter_map(|(job, own)| Some((own.progress.absent_since?, job.clone())));
        BTreeSet::from_iter(removed).into_iter().collect()
    }

    /// What removed jobs still have counts as free, since it is dropped as soon as the room is needed.
    pub fn has_room(&self, job: &str, bytes: usize) -> bool {
        let own = self.jobs.get(job).map_or(0, |records| records.bytes) + bytes;
        let total = if own <= SMALL_JOB_BYTES { TOTAL_BYTES } else { SHARED_BYTES };
        let in_use = || self.jobs.values().filter(|job| job.progress.absent_since.is_none()).map(|job| job.bytes);
        own <= JOB_BYTES && (self.bytes + bytes <= total || in_use().sum::<usize>() + bytes <= total)
    }

    /// Saves the timers for which there was no room, as far as there is now.
    pub fn use_freed_room(&mut self, job: &str) {
        while let Some(records) = self.jobs.get(job)
            && let Some(&id) = records.unsaved.first()
            && self.has_room(job, records.objects[&id].timers.len() * TIME_BYTES)
        {
            self.remember(job, id, records.objects[&id].clone());
        }
    }

    pub fn load_shard(&mut self, job: &str, saved: Entry) {
        if let Some(progress) = saved.progress {
            of_job(&mut self.jobs, job).progress = progress;
        }
        saved.objects.into_iter().for_each(|(id, memory)| self.insert(job, id, memory, true));
    }

    /// For an entry that has yet to reach its shards.
    pub fn load_changes(&mut self, job: &str, saved: Entry) {
        if saved.progress.is_some() {
            of_job(&mut self.changes[Id::of(job).shard()], job).progress = Some(0);
        }
        saved.objects.iter().for_each(|(id, memory)| of_job(&mut self.changes[id.shard()], job).add(*id, 0, memory));
        self.load_shard(job, saved);
    }

    /// About how many bytes of the log are changes to this shard.
    pub fn bytes_in_log(&self, shard: usize) -> usize {
        let bytes = |(job, changes): (&String, &Changes)| {
            let progress =
                self.jobs.get(job).filter(|_| changes.progress.is_some()).map(|own| serde_json::json!(own.progress));
            job.len() + progress.map_or(0, |json| json.to_string().len()) + changes.bytes
        };
        self.changes[shard].iter().map(bytes).sum()
    }

    /// By job, the changes that are in no shard yet.
    pub fn log(&self) -> BTreeMap<String, Entry> {
        let (mut log, none) = (BTreeMap::<String, Entry>::new(), JobRecords::default());
        for (job, changes) in self.changes.iter().flatten() {
            let (records, logged) = (self.jobs.get(job).unwrap_or(&none), of_job(&mut log, job));
            if changes.progress.is_some() {
                logged.progress = Some(records.progress.clone());
            }
            logged.objects.extend(changes.objects.keys().map(|id| (*id, records.saved(*id))));
        }
        log
    }

    /// Takes the changes up to this edit out of the log.
    pub fn shard_written(&mut self, shard: usize, edits: u64) {
        self.changes[shard].retain(|_, changes| {
            changes.progress.take_if(|edit| *edit <= edits);
            changes.objects.retain(|_, (edit, _)| *edit > edits);
            changes.bytes = changes.objects.values().map(|(_, bytes)| bytes).sum();
            changes.progress.is_some() || !changes.objects.is_empty()
        });
    }

    /// By job, all of a shard.
    pub fn shard(&self, shard: usize) -> BTreeMap<String, Entry> {
        let whole = |(job, records): (&String, &JobRecords)| {
            let ids = records.objects.range(Id::first_in(shard)..).map(|(id, _)| *id);
            let objects = ids.take_while(|id| id.shard() == shard).map(|id| (id, records.saved(id)));
            let has_progress = Id::of(job).shard() == shard && records.progress != Progress::default();
            let entry = Entry {
                progress: has_progress.then(|| records.progress.clone()),
                objects: objects.filter(|(_, memory)| size(memory) > 0).collect(),
            };
            (entry != Entry::default()).then(|| (job.clone(), entry))
        };
        self.jobs.iter().filter_map(whole).collect()
    }
}
