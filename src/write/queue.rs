//! The work of a sweep or a watch that is waiting for one of the job's `limits.concurrency` places.
//!
//! Work starts in the order in which it came, and each piece belongs to a lane: a rule and a namespace. A lane whose
//! requests hang or keep failing is stalled, and its work no longer counts against that of other lanes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, timeout};

/// A request that takes longer than this stalls its lane, until a write in the lane succeeds.
const SLOW: Duration = Duration::from_secs(1);
/// With stalled lanes, a rule may have this many times the job's concurrency under way.
const MAX_OVERCOMMIT: usize = 16;
/// A stalled lane sends only so many writes at once, until one succeeds.
const WRITES_WHILE_STALLED: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    /// `None` for reading an object whose rule is not known yet.
    pub rule: Option<usize>,
    pub namespace: Arc<str>,
}

/// What has just changed goes before the backlog of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Urgent(u64),
    Bulk(u64),
}

pub struct Queue<T> {
    concurrency: usize,
    /// The places that a backlog leaves free, so that urgent work starts at once.
    reserved: usize,
    arrivals: u64,
    waiting: usize,
    lanes: HashMap<Lane, Waiting<T>>,
    /// By rule, the first piece of each lane that has any waiting.
    heads: BTreeMap<Option<usize>, BTreeSet<(Order, Lane)>>,
    /// The lanes that have work running, and how much.
    running: HashMap<Lane, (usize, Arc<Health>)>,
}

struct Waiting<T> {
    work: BTreeMap<Order, T>,
    health: Arc<Health>,
}

struct Health {
    stalled_since: watch::Sender<Option<Instant>>,
    /// The running pieces that have been slow.
    slow: AtomicUsize,
    writes_while_stalled: Semaphore,
}

impl Default for Health {
    fn default() -> Self {
        let writes_while_stalled = Semaphore::new(WRITES_WHILE_STALLED);
        Self { stalled_since: watch::Sender::default(), slow: 0.into(), writes_while_stalled }
    }
}

/// One rule's running work.
#[derive(Default)]
struct Load {
    all: usize,
    /// What is neither slow nor in a stalled lane.
    healthy: usize,
}

/// The permission to run one piece of work. It goes back through [`Queue::finish`].
pub struct Place {
    pub lane: Lane,
    pub order: Order,
    health: Arc<Health>,
    was_slow: AtomicBool,
}

impl Health {
    fn is_stalled(&self) -> bool {
        self.stalled_since.borrow().is_some()
    }
}

impl<T> Queue<T> {
    pub fn new(concurrency: usize, reserved: usize) -> Self {
        let (lanes, heads, running) = Default::default();
        Self { concurrency, reserved, arrivals: 0, waiting: 0, lanes, heads, running }
    }

    /// The order behind everything that is waiting.
    pub fn last(&mut self, is_urgent: bool) -> Order {
        self.arrivals += 1;
        if is_urgent { Order::Urgent(self.arrivals) } else { Order::Bulk(self.arrivals) }
    }

    pub fn push(&mut self, lane: &Lane, order: Order, work: T) {
        if !self.lanes.contains_key(lane) {
            self.lanes.insert(lane.clone(), Waiting { work: BTreeMap::new(), health: Arc::default() });
        }
        self.edit(lane, |waiting| waiting.insert(order, work));
    }

    pub fn remove(&mut self, lane: &Lane, order: Order) -> Option<T> {
        self.edit(lane, |waiting| waiting.remove(&order))
    }

    fn edit(&mut self, lane: &Lane, edit: impl FnOnce(&mut BTreeMap<Order, T>) -> Option<T>) -> Option<T> {
        let work = &mut self.lanes.get_mut(lane)?.work;
        let (head, length) = (work.keys().next().copied(), work.len());
        let result = edit(work);
        self.waiting = self.waiting + work.len() - length;
        let new_head = work.keys().next().copied();
        if new_head != head {
            let heads = self.heads.entry(lane.rule).or_default();
            if let Some(head) = head {
                heads.remove(&(head, lane.clone()));
            }
            heads.extend(new_head.map(|head| (head, lane.clone())));
        }
        if new_head.is_none() && !self.running.contains_key(lane) {
            self.lanes.remove(lane);
        }
        result
    }

    /// The first piece of work that there is room to start.
    pub fn take(&mut self) -> Option<(T, Place)> {
        if self.waiting == 0 {
            return None;
        }
        let loads = self.loads();
        let (order, lane) = self.heads.keys().filter_map(|rule| self.first_with_room(*rule, &loads)).min()?.clone();
        let health = self.lanes[&lane].health.clone();
        self.running.entry(lane.clone()).or_insert_with(|| (0, health.clone())).0 += 1;
        let work = self.remove(&lane, order)?;
        Some((work, Place { lane, order, health, was_slow: false.into() }))
    }

    fn loads(&self) -> BTreeMap<Option<usize>, Load> {
        let mut loads = BTreeMap::<_, Load>::new();
        for (lane, (running, health)) in &self.running {
            let load = loads.entry(lane.rule).or_default();
            load.all += running;
            if !health.is_stalled() {
                load.healthy += running.saturating_sub(health.slow.load(Relaxed));
            }
        }
        loads
    }

    fn first_with_room(&self, rule: Option<usize>, loads: &BTreeMap<Option<usize>, Load>) -> Option<&(Order, Lane)> {
        // The rest of a rule may be waiting behind its slow work, so it holds no places against other rules.
        let competing = loads.iter().filter(|(other, load)| **other == rule || load.healthy == load.all);
        let taken: usize = competing.map(|(_, load)| load.healthy).sum();
        if loads.get(&rule).is_some_and(|load| load.all >= MAX_OVERCOMMIT * self.concurrency) {
            return None;
        }
        let limit = |order: Order| self.concurrency - if matches!(order, Order::Bulk(_)) { self.reserved } else { 0 };
        let has_room = |(running, health): &(usize, Arc<Health>)| {
            *running < self.concurrency && (*running < WRITES_WHILE_STALLED || !health.is_stalled())
        };
        let mut heads = self.heads[&rule].iter().take_while(|(order, _)| taken < limit(*order));
        heads.find(|(_, lane)| self.running.get(lane).is_none_or(has_room))
    }

    pub fn finish(&mut self, place: &Place) {
        place.health.slow.fetch_sub(place.was_slow.load(Relaxed).into(), Relaxed);
        if let Some((running, health)) = self.running.remove(&place.lane).filter(|(running, _)| *running > 1) {
            self.running.insert(place.lane.clone(), (running - 1, health));
        }
        self.edit(&place.lane, |_| None);
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn stalled_since(&self, lane: &Lane) -> Option<Instant> {
        *self.lanes.get(lane)?.health.stalled_since.borrow()
    }

    pub fn has_a_stalled_lane(&self) -> bool {
        self.running.values().any(|(_, health)| health.is_stalled())
    }

    /// Whether enough is waiting, outside stalled lanes, to fill every place.
    pub fn has_enough_waiting(&self) -> bool {
        let healthy = self.lanes.values().filter(|lane| !lane.health.is_stalled());
        self.waiting >= self.concurrency && healthy.map(|lane| lane.work.len()).sum::<usize>() >= self.concurrency
    }
}

impl Place {
    /// Runs a read. While it is slow, the lane is stalled.
    pub async fn read<T>(&self, read: impl Future<Output = T>) -> T {
        self.stall_during(SLOW, read).await
    }

    /// The same for a wait that can take a second or two when all is well, such as that for the next save.
    pub async fn wait<T>(&self, wait: impl Future<Output = T>) -> T {
        self.stall_during(3 * SLOW, wait).await
    }

    async fn stall_during<T>(&self, limit: Duration, step: impl Future<Output = T>) -> T {
        let mut step = pin!(step);
        if let Ok(result) = timeout(limit, &mut step).await {
            return result;
        }
        let was_stalled = self.health.is_stalled();
        self.stall();
        let result = step.await;
        if !was_stalled {
            self.recover();
        }
        result
    }

    /// Runs a write. If it is slow, `on_slow` is called, and the lane is stalled until [`Self::recover`].
    pub async fn write<T>(&self, write: impl Future<Output = T>, on_slow: impl FnOnce()) -> T {
        let mut write = pin!(write);
        if let Ok(answer) = timeout(SLOW, &mut write).await {
            return answer;
        }
        self.stall();
        on_slow();
        write.await
    }

    pub fn stall(&self) {
        self.health.slow.fetch_add((!self.was_slow.swap(true, Relaxed)).into(), Relaxed);
        self.health.stalled_since.send_if_modified(|since| since.is_none() && since.replace(Instant::now()).is_none());
    }

    pub fn recover(&self) {
        self.health.stalled_since.send_if_modified(|since| since.take().is_some());
    }

    /// Runs `enter`, but in a stalled lane only as one of its few writes. It begins again if the lane stalls or recovers.
    pub(super) async fn when_the_lane_allows<F: Future>(
        &self,
        enter: impl Fn() -> F,
    ) -> (F::Output, Option<SemaphorePermit<'_>>) {
        let mut stalls = self.health.stalled_since.subscribe();
        loop {
            let is_stalled = stalls.borrow_and_update().is_some();
            let attempt = async {
                let permit = if is_stalled { self.health.writes_while_stalled.acquire().await.ok() } else { None };
                (enter().await, permit)
            };
            tokio::select! {
                biased;
                _ = stalls.changed() => {}
                entered = attempt => return entered,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(queue: &mut Queue<String>, rule: usize, namespace: &str, count: usize, is_urgent: bool) {
        for _ in 0..count {
            let order = queue.last(is_urgent);
            queue.push(&Lane { rule: Some(rule), namespace: namespace.into() }, order, format!("{rule}{namespace}"));
        }
    }

    fn start_all(queue: &mut Queue<String>) -> (Vec<String>, Vec<Place>) {
        std::iter::from_fn(|| queue.take()).unzip()
    }

    #[test]
    fn without_a_stall_the_order_and_the_concurrency_are_exact() {
        let mut queue = Queue::new(3, 0);
        fill(&mut queue, 0, "a", 1, false);
        fill(&mut queue, 1, "b", 3, false);
        fill(&mut queue, 0, "c", 1, false);
        let (started, places) = start_all(&mut queue);
        assert_eq!(started, ["0a", "1b", "1b"]);
        places.iter().for_each(|place| queue.finish(place));
        let (started, places) = start_all(&mut queue);
        assert_eq!(started, ["1b", "0c"]);
        places.iter().for_each(|place| queue.finish(place));
        assert!(queue.is_idle());
    }

    #[test]
    fn a_backlog_leaves_room_for_urgent_work() {
        let mut queue = Queue::new(3, 1);
        fill(&mut queue, 0, "old", 5, false);
        assert_eq!(start_all(&mut queue).0, ["0old", "0old"]);
        fill(&mut queue, 0, "new", 2, true);
        assert_eq!(start_all(&mut queue).0, ["0new"]);
    }

    #[test]
    fn a_stalled_namespace_takes_no_place_from_another() {
        let mut queue = Queue::new(2, 0);
        fill(&mut queue, 0, "hung", 5, false);
        fill(&mut queue, 0, "well", 3, false);
        let (_, hung) = start_all(&mut queue);
        hung[0].stall();
        assert_eq!(start_all(&mut queue).0, ["0well", "0well"]);
    }

    #[test]
    fn work_that_waits_behind_a_slow_piece_of_its_rule_takes_no_place_from_another_rule() {
        let mut queue = Queue::new(2, 0);
        for namespace in ["a", "b", "c", "d"] {
            fill(&mut queue, 0, namespace, 1, false);
        }
        fill(&mut queue, 1, "a", 3, false);
        let (_, slow) = start_all(&mut queue);
        slow[0].stall();
        assert_eq!(start_all(&mut queue).0, ["0c", "1a", "1a"]);
    }

    #[test]
    fn a_lane_that_stalls_for_a_moment_does_not_wait_for_one_that_hangs() {
        let mut queue = Queue::new(2, 0);
        fill(&mut queue, 0, "hung", 5, false);
        fill(&mut queue, 0, "well", 3, false);
        let (_, hung) = start_all(&mut queue);
        hung[0].stall();
        let (_, well) = start_all(&mut queue);
        well[0].stall();
        well.iter().for_each(|place| queue.finish(place));
        assert_eq!(start_all(&mut queue).0, ["0well"]);
    }

    #[test]
    fn stalled_lanes_cannot_start_work_without_end() {
        let mut queue = Queue::new(2, 0);
        (0..100).for_each(|namespace| fill(&mut queue, 0, &namespace.to_string(), 5, false));
        let started = std::iter::from_fn(|| queue.take()).inspect(|(_, place)| place.stall());
        assert_eq!(started.count(), 2 * MAX_OVERCOMMIT);
    }
}
