//! How fast `once` empties a backlog, what that does to another client, and what it asks for.

mod bare;
mod scene;

use std::collections::BTreeMap;
use std::time::Duration;

use testbed::{Options, User};

use self::scene::{Cleaner, Scene};
use crate::measure::Spread;
use crate::relay::Relay;
use crate::samples::Samples;
use crate::size;

const ROUND_TRIP: Duration = Duration::from_millis(20);
/// Requests a second to which the vSphere driver and Kyverno limit themselves.
const OTHERS_CAP: f64 = 100.0;
const CLEANERS: [Cleaner; 7] = [
    Cleaner::Unlimited,
    Cleaner::Serial,
    Cleaner::Kubectl,
    Cleaner::InFlight(8),
    Cleaner::InFlight(16),
    Cleaner::InFlight(32),
    Cleaner::InFlight(64),
];

pub async fn run() {
    let (records, rounds) = (size(3000, 30), size(3, 1));
    let scene = Scene::start(Options { no_audit: true, ..Options::default() }).await;
    let user = scene.cluster.user();
    // So that the first to be timed does not pay for a cold server.
    scene.rate(Cleaner::InFlight(16), &user, records / 3).await;

    println!("  loopback, deletes a second");
    let [serial, kubectl, ceiling] = race(&scene, &user, rounds, |_| records).await;
    println!("    sexton: {:.0}% of the best bare client (goal: 95%)", 100.0 * ceiling);
    println!("    sexton: {serial:.1}x the serial loop (goal: about 2x), {kubectl:.1}x kubectl (goal: about 2.5x)");

    println!("  {} ms added to each round trip, deletes a second", ROUND_TRIP.as_millis());
    let line = Relay::start(&user, ROUND_TRIP).await;
    // Those that wait on the network get 100 round trips of work, or they would take minutes.
    let share = |cleaner| match cleaner {
        Cleaner::Serial | Cleaner::Kubectl => records.min(100),
        Cleaner::InFlight(count) => records.min(100 * count),
        Cleaner::Unlimited | Cleaner::Defaults => records,
    };
    let [serial, kubectl, ceiling] = race(&scene, &line.user, rounds, share).await;
    println!("    sexton: {serial:.1}x the serial loop (goal: 10x), {kubectl:.1}x kubectl");
    println!("    sexton: {:.0}% of the best bare client", 100.0 * ceiling);

    let rate = scene.rate(Cleaner::Defaults, &user, records).await;
    println!("  default settings, one run of {records} records");
    println!("    {rate:.0} a second: {:.1}x a cap of {OTHERS_CAP} (goal: 2x)", rate / OTHERS_CAP);

    compare_bystanders(&scene, rounds, records).await;
    drop(scene);
    count_requests(records).await;
}

/// Prints each cleaner's rate. Returns Sexton's over the serial loop's, kubectl's and the best bare client's.
async fn race(scene: &Scene, user: &User, rounds: usize, records: impl Fn(Cleaner) -> usize) -> [f64; 3] {
    let mut rates = CLEANERS.map(|cleaner| (cleaner, Vec::new()));
    for _ in 0..rounds {
        for (cleaner, rates) in &mut rates {
            rates.push(scene.rate(*cleaner, user, records(*cleaner)).await);
        }
    }
    let [sexton, serial, kubectl, bare @ ..] = rates.map(|(cleaner, rates)| {
        let rates = Spread::new(rates);
        println!("    {cleaner:22} {:5} records  {rates:.0}", records(cleaner));
        rates.median
    });
    [serial, kubectl, bare.into_iter().fold(0.0, f64::max)].map(|baseline| sexton / baseline)
}

/// The rounds are pooled, since one has too few writes for a p99.
async fn compare_bystanders(scene: &Scene, rounds: usize, records: usize) {
    let mut delays = [Cleaner::Unlimited, Cleaner::InFlight(64)].map(|cleaner| (cleaner, Vec::new()));
    for _ in 0..rounds {
        for (cleaner, delays) in &mut delays {
            delays.extend(scene.bystander_delays(*cleaner, records).await);
        }
    }
    println!("  another client's writes during a drain");
    let [sexton, fixed] = delays.map(|(cleaner, delays)| {
        let delays = Samples::new(delays);
        println!("    {cleaner:22} {delays}");
        delays.percentile(99)
    });
    println!(
        "    p99 under sexton: {:.2} of that under 64 in flight (goal: at most 0.5)",
        sexton.div_duration_f64(fixed)
    );
}

/// On a control plane of its own, since the audit log slows the server.
async fn count_requests(records: usize) {
    let scene = Scene::start(Options::default()).await;
    let user = scene.cluster.user();
    scene.rate(Cleaner::Unlimited, &user, records).await;
    let deletes = || scene.cluster.audit(&user).verb("delete").code(200).len();
    testbed::eventually("every delete is in the audit log", async || deletes() >= records).await;
    let requests = scene.cluster.audit(&user);
    let mut counts = BTreeMap::<_, usize>::new();
    for request in requests.iter() {
        let resource = if request.resource.is_empty() { "(discovery)" } else { &request.resource };
        *counts.entry((&request.verb, resource)).or_default() += 1;
    }
    println!("  requests of one sweep of {records} records");
    for ((verb, resource), count) in counts {
        println!("    {count:5} {verb} {resource}");
    }
    // The flagship also reads claims, of which there is one empty page.
    let pages = records.div_ceil(bare::PAGE_SIZE) + 1;
    let beyond = requests.len().cast_signed() - (records + pages).cast_signed();
    println!("    {beyond} beyond {records} deletes and {pages} pages (goal: a constant)");
}
