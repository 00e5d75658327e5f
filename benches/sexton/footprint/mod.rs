//! The flagship job's memory, CPU and time as one population grows to 100,000 records.

pub mod bare;
mod population;

use population::Population;

use crate::measure::{Spread, Usage};
use crate::size;

pub async fn run() {
    let (small, usual, middle, large) = (size(1_500, 30), size(10_000, 100), size(30_000, 600), size(100_000, 1_000));
    let mut population = Population::empty().await;
    println!("  a claim for every ten records, a tenth of them Pending; figures are median (least to greatest)");
    let start_up = scan_cpu(&population).await;

    let small_peak = repeat(3, async || {
        population.grow_to(small).await;
        population.drain(None).await.peak_mb
    })
    .await;
    show(&format!("peak, draining {small}"), format!("{small_peak} MB"), "at most 30");

    population.grow_to(usual).await;
    let usual_plan = plan_seconds(&population).await;
    let usual_bytes = repeat(3, async || population.watcher_bytes().await).await;
    let usual_drain = population.drain(None).await;

    population.grow_to(middle).await;
    compare_cpu(scan_cpu(&population).await, start_up, middle);
    compare_with_kubectl(&mut population, middle).await;

    population.grow_to(large).await;
    let large_plan = plan_seconds(&population).await;
    println!("  {:36} {usual_plan:.2} s", format!("plan of {usual}"));
    let figure = format!("{large_plan:.2} s, {:.1}x", large_plan.median / usual_plan.median);
    show(&format!("plan of {large}"), figure, "at most 12x");

    let large_bytes = population.watcher_bytes().await;
    let each = (large_bytes - usual_bytes.median) / (large - usual) as f64;
    let figure = format!("{each:.0} bytes, from {:.1} to {:.1} MB", usual_bytes.median / 1e6, large_bytes / 1e6);
    show("watch, each waiting object (one run)", figure, "at most 300");

    let large_drain = population.drain(None).await;
    let growth = 100.0 * (large_drain.peak_mb / small_peak.median - 1.0);
    let figure = format!("{:.1} MB, {growth:+.0}%", large_drain.peak_mb);
    show(&format!("peak, draining {large} (one run)"), figure, "at most 30, within 15%");
    let pace = |drain: &Usage, records: usize| drain.wall.as_secs_f64() / records as f64;
    let (usual_pace, large_pace) = (pace(&usual_drain, usual), pace(&large_drain, large));
    let text = |seconds: f64| format!("{:.0} a second, {:.0} µs each", seconds.recip(), seconds * 1e6);
    println!("  {:36} {}", format!("drain of {usual} (one run)"), text(usual_pace));
    let figure = format!("{}, {:.2}x", text(large_pace), large_pace / usual_pace);
    show(&format!("drain of {large} (one run)"), figure, "at most 1.2x");
}

async fn plan_seconds(population: &Population) -> Spread {
    repeat(2, async || population.plan().await.wall.as_secs_f64()).await
}

/// CPU seconds of Sexton and of the bare client, interleaved.
async fn scan_cpu(population: &Population) -> [Vec<f64>; 2] {
    let (mut sexton, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..size(3, 1) {
        sexton.push(population.scan().await.cpu.as_secs_f64());
        bare.push(population.bare_scan().await.cpu.as_secs_f64());
    }
    [sexton, bare]
}

fn compare_cpu(scans: [Vec<f64>; 2], start_up: [Vec<f64>; 2], records: usize) {
    let start_up = start_up.map(|runs| Spread::new(runs).median);
    let [sexton, bare] =
        [0, 1].map(|side| Spread::new(scans[side].iter().map(|cpu| (cpu - start_up[side]) * 1e6 / records as f64)));
    println!("  {:36} {bare} µs", "CPU for each object, bare client");
    show("CPU for each object, sexton", format!("{sexton} µs, {:.2}x", sexton.median / bare.median), "at most 0.33x");
}

async fn compare_with_kubectl(population: &mut Population, records: usize) {
    let (mut sexton, mut kubectl, part) = (Vec::new(), Vec::new(), records / 10);
    for _ in 0..size(2, 1) {
        population.grow_to(records).await;
        kubectl.push(population.kubectl_get().await.peak_mb);
        sexton.push(population.drain(Some(part)).await.peak_mb);
    }
    let (sexton, kubectl) = (Spread::new(sexton), Spread::new(kubectl));
    println!("  {:36} {kubectl} MB", format!("peak, kubectl get -o json of {records}"));
    let figure = format!("{sexton} MB, {:.3}x", sexton.median / kubectl.median);
    show(&format!("peak, deleting {part} of {records}"), figure, "under 0.1x");
}

async fn repeat(rounds: usize, mut measure: impl AsyncFnMut() -> f64) -> Spread {
    let mut figures = Vec::new();
    for _ in 0..size(rounds, 1) {
        figures.push(measure().await);
    }
    Spread::new(figures)
}

fn show(label: &str, figure: String, goal: &str) {
    println!("  {label:36} {figure:42} goal: {goal}");
}
