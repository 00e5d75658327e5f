//! What a leader leaves for the next one, in the ConfigMap `<lease name>-state`.

mod format;
mod saver;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

pub use format::{Controls, JobState, Saved, Unfinished, Window, address, blank};
pub(crate) use saver::Saver;

use crate::decide::Memory;
use crate::job::Job;
use crate::model::time::Time;

pub struct Store {
    jobs: Mutex<BTreeMap<String, JobState>>,
    /// Counts edits; `saved` is the count that has reached the cluster.
    edits: watch::Sender<u64>,
    saved: watch::Sender<u64>,
    hurry: Notify,
    /// Set when what must not be dropped fills the ConfigMap.
    full: std::sync::atomic::AtomicBool,
    /// What `trigger`, `pause` and `resume` have asked for.
    pub(crate) controls: watch::Sender<Controls>,
}

impl Store {
    fn new(saved: Saved, count: u64) -> Arc<Self> {
        Arc::new(Self {
            jobs: Mutex::new(saved.jobs),
            edits: watch::Sender::new(0),
            saved: watch::Sender::new(count),
            hurry: Notify::new(),
            full: false.into(),
            controls: watch::Sender::new(saved.controls),
        })
    }

    /// Starts empty, and counts everything as saved.
    pub fn in_memory() -> Arc<Self> {
        Self::new(Saved::default(), u64::MAX)
    }

    pub(crate) fn read<T>(&self, job: &str, read: impl FnOnce(&JobState) -> T) -> T {
        match self.jobs.lock().get(job) {
            Some(state) => read(state),
            None => read(&JobState::default()),
        }
    }

    /// The change is saved within about a second.
    pub(crate) fn edit<T>(&self, job: &str, edit: impl FnOnce(&mut JobState) -> T) -> T {
        let result = edit(self.jobs.lock().entry(job.to_owned()).or_default());
        self.edits.send_modify(|count| *count += 1);
        result
    }

    pub(crate) fn retain(&self, keep: impl FnMut(&String, &mut JobState) -> bool) {
        self.jobs.lock().retain(keep);
        self.edits.send_modify(|count| *count += 1);
    }

    pub(crate) fn memory(&self, job: &str, uid: &str) -> Memory {
        self.read(job, |state| state.objects.get(uid).cloned().unwrap_or_default())
    }

    pub(crate) fn remember(&self, job: &str, uid: &str, change: impl FnOnce(&mut Memory)) {
        let before = self.memory(job, uid);
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            self.edit(job, |state| {
                if after == Memory::default() {
                    state.objects.remove(uid)
                } else {
                    state.objects.insert(uid.to_owned(), after)
                }
            });
        }
    }

    /// For an object that is no longer listed. Under a selector it may only have changed, and
    /// must not fire again if it comes back.
    pub(crate) fn forget(&self, job: &Job, uid: &str, now: Time) {
        let may_return = job.target.labels.is_some() || job.target.fields.is_some();
        self.remember(&job.name, uid, |memory| {
            memory.timers.clear();
            memory.absent_since.get_or_insert(now);
            if memory.fired.is_empty() || !may_return {
                *memory = Memory::default();
            }
        });
    }

    pub(crate) fn has_timers(&self, job: &str) -> bool {
        self.read(job, |state| state.objects.values().any(|memory| !memory.timers.is_empty()))
    }

    pub(crate) fn stop_timers(&self, job: &str) {
        if self.has_timers(job) {
            self.edit(job, JobState::stop_timers);
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.full.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(crate) fn save_soon(&self) {
        self.hurry.notify_one();
    }

    /// Returns once every edit so far is in the cluster. Callers at the same time share one write.
    pub(crate) async fn save(&self) {
        let wanted = *self.edits.borrow();
        self.save_soon();
        let _ = self.saved.subscribe().wait_for(|saved| *saved >= wanted).await;
    }
}
