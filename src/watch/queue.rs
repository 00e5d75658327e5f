//! The work of a watch that takes a request. An object has at most one piece, queued or running.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use tokio::task::JoinSet;

use crate::cluster::{Address, Error};
use crate::expr::Question;
use crate::facts::view::View;
use crate::model::Object;
use crate::write::budget::Budget;
use crate::write::writer::Decided;
use crate::write::writer::{self as pipeline, Handled};

/// Lookups bound their own requests; this bounds those that wait for a turn.
const MAX_ASKING: usize = 1024;

/// An object's feed, namespace and name in one allocation: `3 default/web`.
pub type Key = Arc<str>;

pub enum Work {
    /// Its content was not kept.
    Read(Address),
    Ask(Question),
    Act(Box<Decided>),
}

pub struct Done {
    pub key: Key,
    pub urgent: bool,
    pub finished: Finished,
}

pub enum Finished {
    Read(Result<Option<Object>, Error>),
    Asked,
    Acted(Box<Handled>),
}

/// What has just changed goes before the backlog of a list, and a slow service delays neither.
#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Urgent,
    Bulk,
    Asking,
}

impl Lane {
    fn of(work: &Work, urgent: bool) -> Self {
        match work {
            Work::Ask(_) => Self::Asking,
            _ if urgent => Self::Urgent,
            _ => Self::Bulk,
        }
    }
}

pub struct Queue {
    view: View,
    pub budget: Arc<Budget>,
    waiting: HashMap<Key, (Lane, Work)>,
    lanes: [VecDeque<Key>; 3],
    running: HashSet<Key>,
    /// A lookup in flight does not keep its object from being decided again.
    asking: HashSet<Key>,
    busy: [usize; 3],
    tasks: JoinSet<(Key, Lane, Finished)>,
}

impl Queue {
    pub fn new(view: &View) -> Self {
        let budget = Arc::new(Budget::new(&view.runner.job, &view.runner.store, true));
        Self {
            view: view.clone(),
            budget,
            waiting: HashMap::new(),
            lanes: Default::default(),
            running: HashSet::new(),
            asking: HashSet::new(),
            busy: [0; 3],
            tasks: JoinSet::new(),
        }
    }

    /// Replaces what was queued for the object, which keeps its place if the lane is the same.
    pub fn put(&mut self, key: &Key, work: Work, urgent: bool) {
        let lane = Lane::of(&work, urgent);
        if lane == Lane::Asking && self.asking.contains(key) {
            return self.cancel(key);
        }
        if self.waiting.insert(key.clone(), (lane, work)).is_none_or(|(earlier, _)| earlier != lane) {
            self.lanes[lane as usize].push_back(key.clone());
        }
    }

    /// For an object that has had its turn to be read.
    pub fn move_to_front(&mut self, key: &Key) {
        if let Some((lane, _)) = self.waiting.get(key) {
            self.lanes[*lane as usize].push_front(key.clone());
        }
    }

    pub fn cancel(&mut self, key: &Key) {
        self.waiting.remove(key);
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.running.contains(key)
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.tasks.is_empty()
    }

    /// The next piece of work that there is room to start.
    pub fn take(&mut self) -> Option<(Key, Work, bool)> {
        let concurrency = self.view.runner.job.concurrency;
        let writing = self.busy[Lane::Urgent as usize] + self.busy[Lane::Bulk as usize];
        // A backlog leaves a little room, so that a fresh change starts at once.
        let room = [
            writing < concurrency,
            writing < concurrency - concurrency / 8,
            self.busy[Lane::Asking as usize] < MAX_ASKING,
        ];
        for lane in [Lane::Urgent, Lane::Bulk, Lane::Asking].into_iter().filter(|lane| room[*lane as usize]) {
            while let Some(key) = self.lanes[lane as usize].pop_front() {
                if self.waiting.get(&key).is_some_and(|(own, _)| *own == lane) {
                    return self.waiting.remove(&key).map(|(_, work)| (key, work, lane == Lane::Urgent));
                }
            }
        }
        None
    }

    pub fn start(&mut self, key: Key, work: Work, urgent: bool) {
        let lane = Lane::of(&work, urgent);
        self.busy[lane as usize] += 1;
        self.in_lane(lane).insert(key.clone());
        let (view, budget) = (self.view.in_lane(urgent), self.budget.clone());
        self.tasks.spawn(async move {
            let finished = match work {
                Work::Read(address) => Finished::Read(view.runner.reread(&address).await),
                Work::Act(decided) => Finished::Acted(Box::new(pipeline::act(&view, &budget, *decided).await)),
                Work::Ask(question) => {
                    view.fetch(&question).await;
                    Finished::Asked
                }
            };
            (key, lane, finished)
        });
    }

    pub async fn next_finished(&mut self) -> Option<Done> {
        let (key, lane, finished) = self.tasks.join_next().await?.expect("a piece of work does not panic");
        self.busy[lane as usize] -= 1;
        self.in_lane(lane).remove(&key);
        Some(Done { key, urgent: lane != Lane::Bulk, finished })
    }

    fn in_lane(&mut self, lane: Lane) -> &mut HashSet<Key> {
        if lane == Lane::Asking { &mut self.asking } else { &mut self.running }
    }
}
