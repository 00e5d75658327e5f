//! How many writes a rule has in flight: enough to keep the API server busy, and few enough that
//! other clients do not queue behind them.
//!
//! A write that takes longer than the quickest recent one has waited somewhere. From that, as TCP
//! Vegas does, follows how many of ours are waiting; the window widens while that number is small.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Enough waiting writes for etcd to batch its commits. More adds latency and no throughput.
const QUEUE: f64 = 22.0;
const NARROWEST: f64 = 2.0;
/// A server that makes our writes wait this long is struggling, however few they are.
const MAX_WAIT: Duration = Duration::from_millis(100);
/// The quickest time is measured anew this often, with the queue emptied for one round.
const PROBE_EVERY: Duration = Duration::from_secs(10);
/// Room beyond the window for what a watch has just seen.
const URGENT_ROOM: usize = 4;
/// So many writes of a rule may hang without counting against its window.
const MAX_HUNG: usize = 256;

pub struct Window {
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    width: f64,
    widest: f64,
    in_flight: usize,
    hung: usize,
    quickest: Option<(Duration, Instant)>,
    round: Round,
}

/// About one window's worth of writes, all sent since the last adjustment.
struct Round {
    began: Instant,
    answers: u32,
    total: Duration,
    quickest: Duration,
    was_full: bool,
    is_probe: bool,
}

impl Round {
    fn new(is_probe: bool) -> Self {
        Self {
            began: Instant::now(),
            answers: 0,
            total: Duration::ZERO,
            quickest: Duration::MAX,
            was_full: false,
            is_probe,
        }
    }
}

/// A write's room in the window.
pub struct Slot<'a> {
    window: &'a Window,
    hangs: bool,
}

impl Window {
    pub fn new(widest: usize) -> Self {
        let widest = widest as f64;
        let state =
            State { width: QUEUE.min(widest), widest, in_flight: 0, hung: 0, quickest: None, round: Round::new(false) };
        Self { state: Mutex::new(state), freed: Notify::new() }
    }

    pub fn width(&self) -> usize {
        self.state.lock().width as usize
    }

    pub async fn enter(&self, is_urgent: bool) -> Slot<'_> {
        loop {
            let freed = self.freed.notified();
            {
                let mut state = self.state.lock();
                if state.in_flight < state.open() + if is_urgent { URGENT_ROOM } else { 0 } {
                    state.in_flight += 1;
                    return Slot { window: self, hangs: false };
                }
                state.round.was_full = true;
            }
            freed.await;
        }
    }

    /// For a write that the server carried out.
    pub fn answered(&self, sent: Instant) {
        let mut state = self.state.lock();
        let (took, open) = (sent.elapsed(), state.open());
        let round = &mut state.round;
        if sent >= round.began {
            round.answers += 1;
            round.total += took;
            round.quickest = round.quickest.min(took);
            if round.answers as usize >= open.max(8) {
                state.adjust();
            }
        }
    }

    /// For a 429. Those of one round count as one.
    pub fn throttled(&self, sent: Instant) {
        let mut state = self.state.lock();
        if sent >= state.round.began {
            state.resize(0.5, 0.0);
            state.round = Round::new(false);
        }
    }
}

impl State {
    fn open(&self) -> usize {
        (if self.round.is_probe { self.width.min(NARROWEST) } else { self.width }) as usize
    }

    fn resize(&mut self, factor: f64, step: f64) {
        self.width = (self.width * factor + step).max(NARROWEST).min(self.widest);
    }

    fn adjust(&mut self) {
        let Round { answers, total, quickest, was_full, is_probe, .. } = self.round;
        let earlier = self.quickest.filter(|(earlier, _)| !is_probe && *earlier < quickest);
        let (quickest, measured) = *self.quickest.insert(earlier.unwrap_or((quickest, Instant::now())));
        let usual = total / answers;
        let waited = usual.saturating_sub(quickest);
        let waiting = if usual.is_zero() { 0.0 } else { self.width * waited.div_duration_f64(usual) };
        if waited > MAX_WAIT.max(quickest) {
            self.resize(0.75, 0.0);
        } else if !is_probe && (was_full || waiting > QUEUE) {
            // Half the way to the goal, and slowly at first after having been throttled.
            self.resize(1.0, ((QUEUE - waiting) / 2.0).min(self.width / 4.0));
        }
        self.round = Round::new(was_full && measured.elapsed() > PROBE_EVERY);
    }
}

impl Slot<'_> {
    /// Gives the room to another write, so that a few hung ones stall nothing.
    pub fn hangs(&mut self) {
        let mut state = self.window.state.lock();
        if !self.hangs && state.hung < MAX_HUNG {
            self.hangs = true;
            state.in_flight -= 1;
            state.hung += 1;
            self.window.freed.notify_waiters();
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let state = &mut *self.window.state.lock();
        let count = if self.hangs { &mut state.hung } else { &mut state.in_flight };
        *count -= 1;
        self.window.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::Semaphore;
    use tokio::time::{sleep, timeout};

    use super::*;

    /// Drives the window for a minute against a server with some cores, and gives the writes a second.
    async fn drive(window: &Window, cores: usize, work_ms: u64, network_ms: u64) -> usize {
        let (server, done) = (Semaphore::new(cores), std::cell::Cell::new(0));
        let client = || async {
            loop {
                let (_slot, sent) = (window.enter(false).await, Instant::now());
                sleep(Duration::from_millis(network_ms)).await;
                let core = server.acquire().await;
                sleep(Duration::from_millis(work_ms)).await;
                drop(core);
                window.answered(sent);
                done.set(done.get() + 1);
            }
        };
        let _ = timeout(Duration::from_secs(60), futures::future::join_all((0..64).map(|_| client()))).await;
        done.get() / 60
    }

    #[tokio::test(start_paused = true)]
    async fn it_reaches_the_servers_limit_and_widens_only_as_far_as_that_takes() {
        for (network_ms, widths) in [(0, 20..=28), (40, 38..=48)] {
            let window = Window::new(64);
            assert!(drive(&window, 2, 4, network_ms).await >= 475, "{network_ms} ms");
            assert!(widths.contains(&window.width()), "{} at {network_ms} ms", window.width());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_stays_within_the_jobs_concurrency_and_narrows_when_the_server_slows_down() {
        let window = Window::new(32);
        drive(&window, 64, 10, 0).await;
        assert_eq!(window.width(), 32);
        drive(&window, 1, 60, 0).await;
        assert!(window.width() <= 6, "{}", window.width());
    }

    #[tokio::test(start_paused = true)]
    async fn the_429s_of_one_round_halve_it_once() {
        let (window, sent) = (Window::new(64), Instant::now());
        sleep(Duration::from_millis(1)).await;
        (0..10).for_each(|_| window.throttled(sent));
        assert_eq!(window.width(), 11);
    }
}
