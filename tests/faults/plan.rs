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

/// The spells follow each other, and so do the events; the two series run side by side.
pub struct Plan {
    pub seed: u64,
    pub weather: Vec<Weather>,
    pub events: Vec<Event>,
    /// Hung requests and silent watches are never reset, so Sexton has to notice them.
    pub unaided: bool,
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
        Self { seed, weather, events, unaided }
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
