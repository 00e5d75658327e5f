//! Which faults a seed stands for.

use fastrand::Rng;

/// A spell of trouble on the network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Throttled,
    HtmlErrors,
    ResetBefore,
    ResetAfter,
    CutPages,
    Expired,
    Slow,
    Hung,
    SilentWatches,
    LeasePartition,
}

impl Weather {
    pub const ALL: [Self; 10] = [
        Self::Throttled,
        Self::HtmlErrors,
        Self::ResetBefore,
        Self::ResetAfter,
        Self::CutPages,
        Self::Expired,
        Self::Slow,
        Self::Hung,
        Self::SilentWatches,
        Self::LeasePartition,
    ];
}

/// Something that befalls a replica or the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Kill,
    CrashLoop,
    Freeze,
    Terminate,
    TokenRotated,
    RightsWithdrawn,
    CrdRemoved,
    ClockJump,
    ServerRestart,
}

impl Event {
    /// Those that leave other seeds alone.
    pub const OWN: [Self; 8] = [
        Self::Kill,
        Self::CrashLoop,
        Self::Freeze,
        Self::Terminate,
        Self::TokenRotated,
        Self::RightsWithdrawn,
        Self::CrdRemoved,
        Self::ClockJump,
    ];
}

/// A kind of request that fails several times in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Requests {
    WidgetWatches,
    /// The guards' watch, which is quiet, and the state's.
    ConfigMapWatches,
    Lists,
    Actions,
    StateWrites,
}

impl Requests {
    pub const ALL: [Self; 5] =
        [Self::WidgetWatches, Self::ConfigMapWatches, Self::Lists, Self::Actions, Self::StateWrites];
}

/// Which of the state's ConfigMaps are deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Main,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StateDeletion {
    pub extent: Extent,
    /// For a while nothing can be created, as under a quota. The leader may well be gone by then.
    pub is_blocked: bool,
}

impl StateDeletion {
    pub const ALL: [Option<Self>; 5] = [
        None,
        Some(Self { extent: Extent::Main, is_blocked: false }),
        Some(Self { extent: Extent::All, is_blocked: false }),
        Some(Self { extent: Extent::Main, is_blocked: true }),
        Some(Self { extent: Extent::All, is_blocked: true }),
    ];
}

/// The spells follow each other, and so do the events. The two series, the run of failures, the
/// deletion of the state and an outage of the archive all go on side by side.
pub struct Plan {
    pub seed: u64,
    pub weather: Vec<Weather>,
    pub events: Vec<Event>,
    /// Hung requests and silent watches are never reset, so Sexton has to notice them.
    pub unaided: bool,
    pub failing: Requests,
    pub failures_in_a_row: usize,
    pub state_deletion: Option<StateDeletion>,
    /// What triggers the jobs that work either way: `watch` or `sweep`.
    pub trigger: &'static str,
    /// How many sent actions a removed job has left in the state. Without them, all fits in the log.
    pub old_records: usize,
    /// The faults begin while the first leader is still reading and migrating the state.
    pub hits_the_start: bool,
}

impl Plan {
    pub fn of(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut weather = pick(&Weather::ALL, seed, &mut rng);
        let mut events = pick(&Event::OWN, seed, &mut rng);
        // These two are rare, because the first is slow and the second hits every running seed.
        let unaided = seed.is_multiple_of(10);
        if unaided {
            weather.extend([Weather::SilentWatches, Weather::Hung]);
        }
        if seed % 20 == 5 {
            events.push(Event::ServerRestart);
        }
        Self {
            seed,
            weather,
            events,
            unaided,
            failing: rotate(&Requests::ALL, seed, 1),
            failures_in_a_row: rng.usize(3..=8),
            state_deletion: rotate(&StateDeletion::ALL, seed, 2),
            trigger: if rng.bool() { "watch" } else { "sweep" },
            old_records: if seed.is_multiple_of(3) { 1500 } else { 0 },
            hits_the_start: seed.is_multiple_of(4),
        }
    }

    /// Random numbers for one purpose, which do not depend on how many another has drawn.
    pub fn rng(&self, purpose: u8) -> Rng {
        Rng::with_seed(self.seed << 8 | u64::from(purpose))
    }
}

/// Two in rotation, so that a few seeds in a row cover all, and one by chance.
fn pick<T: Copy>(all: &[T], seed: u64, rng: &mut Rng) -> Vec<T> {
    let turn = 2 * seed as usize;
    let mut picked = [turn, turn + 1, rng.usize(..)].map(|index| all[index % all.len()]);
    rng.shuffle(&mut picked);
    picked.into()
}

/// One in rotation. Each round starts `shift` further on, so that it meets other faults than the last.
fn rotate<T: Copy>(all: &[T], seed: u64, shift: usize) -> T {
    let turn = seed.saturating_sub(1) as usize;
    all[(turn + shift * (turn / all.len())) % all.len()]
}
