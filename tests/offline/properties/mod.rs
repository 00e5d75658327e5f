//! Seeded random cases, each judged by a reference that shares no code with Sexton.

mod expressions;
mod keep;
mod parsers;
mod schedules;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs `case` once for each seed below `count`, and names the first seed that fails.
fn for_seeds(count: u64, mut case: impl FnMut(&mut Rng)) {
    for seed in 0..count {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}
