//! Real replicas under seeded faults, judged from the API server's audit log.
//!
//! `SEEDS` is a seed or a range such as `1..=100`, `SEEDS_AT_ONCE` is how many share the control
//! plane at a time, and `SEXTON_BINARY` is the binary to try. A seed fixes the faults and the
//! writer's choices, but not their timing.

mod archive;
mod containers;
mod fleet;
mod inject;
mod inventory;
mod judge;
mod plan;
mod receiver;
mod run;
mod stage;
mod widget;
mod writer;

use std::env;
use std::io::{Write, stdout};
use std::ops::RangeInclusive;

use futures::{StreamExt, stream};

use crate::plan::{Event, Plan, Requests, StateDeletion, Weather};
use crate::stage::Servers;

const SHORT_RUN: RangeInclusive<u64> = 1..=5;

fn seeds() -> RangeInclusive<u64> {
    let Ok(text) = env::var("SEEDS") else { return SHORT_RUN };
    let (first, last) = text.split_once("..=").unwrap_or((&text, &text));
    let number = |text: &str| text.parse().expect("SEEDS is a number, or a range such as 1..=100");
    number(first)..=number(last)
}

#[tokio::test(flavor = "multi_thread")]
async fn every_promise_holds_under_seeded_faults() {
    assert!(!seeds().is_empty(), "SEEDS names no seed");
    let at_once = env::var("SEEDS_AT_ONCE").map_or(6, |text| text.parse().expect("SEEDS_AT_ONCE is a number"));
    let servers = Servers::start().await;
    let plans: Vec<_> = seeds().map(Plan::of).collect();
    let runs = stream::iter(&plans).map(async |plan| (plan.seed, run::judged(&servers, plan).await));
    let runs: Vec<_> = runs.buffer_unordered(at_once).collect().await;
    let totals = run::totals(runs.iter().map(|(_, judgement)| judgement));
    writeln!(stdout(), "{} seeds: {totals}", runs.len()).expect("print");
    let failed: Vec<_> =
        runs.iter().filter(|(_, judgement)| !judgement.breaches.is_empty()).map(|(seed, _)| seed).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn the_short_run_has_every_kind_of_fault() {
    let plans: Vec<_> = SHORT_RUN.map(Plan::of).collect();
    for weather in Weather::ALL {
        assert!(plans.iter().any(|plan| plan.weather.contains(&weather)), "{weather:?}");
    }
    for event in Event::OWN.into_iter().chain([Event::ServerRestart]) {
        assert!(plans.iter().any(|plan| plan.events.contains(&event)), "{event:?}");
    }
    for requests in Requests::ALL {
        assert!(plans.iter().any(|plan| plan.failing == requests), "{requests:?}");
    }
    for deletion in StateDeletion::ALL {
        assert!(plans.iter().any(|plan| plan.state_deletion == deletion), "{deletion:?}");
    }
    for trigger in ["watch", "sweep"] {
        assert!(plans.iter().any(|plan| plan.trigger == trigger), "{trigger}");
    }
}
