//! `sexton once`: one sweep now.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::Instant;

use super::options::Global;
use super::{Failure, Outcome, interrupted, output};
use crate::cluster::Error;
use crate::job::Job;
use crate::observe::log::BARS;
use crate::runtime::engine::Engine;
use crate::runtime::engine::Runner;
use crate::sweep::{Mode, Report, sweep};

const BAR: &str = "{prefix} {wide_bar} {pos}/{len} objects, {rate}, {eta} left";

#[derive(clap::Args)]
pub struct Args {
    /// Job files, folders of them, or builtin:NAME
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    let jobs = global.jobs(&args.paths)?;
    let engine = global.engine(&jobs, true).await?;
    let interrupted = interrupted()?;
    let (runners, mut failures) = runnable(&engine, jobs).await?;
    let sweeps = async {
        engine.prune_archive().await;
        for runner in runners {
            let started = Instant::now();
            let report = with_progress(&runner).await;
            failures.extend(report.failure().map(|failure| format!("{}: {failure}", runner.job.name)));
            // A closed pipe must not stop the jobs that are still to run.
            let mut out = std::io::stdout().lock();
            let _ = writeln!(
                out,
                "{}: {} objects in {:.1}s",
                runner.job.name,
                report.tally.total(),
                started.elapsed().as_secs_f64()
            );
            let _ = output::counts(&mut out, &report.tally);
        }
    };
    let stopped = async {
        interrupted.await;
        engine.drain().await;
    };
    tokio::select! {
        () = sweeps => conclude(&failures),
        () = stopped => Err(Failure::Failed("interrupted; the sweep is incomplete".into())),
    }
}

/// The jobs to sweep, and what is wrong with those that cannot be. All are resolved before any
/// is swept, so that a bad job stops the command while nothing has been written.
pub async fn runnable(engine: &Arc<Engine>, jobs: Vec<Arc<Job>>) -> Result<(Vec<Arc<Runner>>, Vec<String>), Failure> {
    engine.cluster.catalog().await?;
    let (mut runners, mut failures) = (Vec::new(), Vec::new());
    for job in jobs {
        let (name, runner) = (job.name.clone(), Runner::standalone(engine, job));
        if passes_over(&runner.job) {
            continue;
        }
        match runner.targets().await {
            Ok(targets) if targets.is_empty() => {
                eprintln!("{name}: not applicable: {} is not installed", runner.job.target.resources.join(", "))
            }
            Ok(_) => runners.push(runner),
            Err(error @ (Error::Config(_) | Error::Resource(crate::model::resource::Error::Ambiguous { .. }))) => {
                return Err(Failure::Usage(format!("{name}: {error}")));
            }
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    Ok((runners, failures))
}

/// Whether the job is suspended, which is said aloud.
pub fn passes_over(job: &Job) -> bool {
    if job.suspend {
        eprintln!("{}: suspended, so not swept", job.name);
    }
    job.suspend
}

pub fn conclude(failures: &[String]) -> Outcome {
    if failures.is_empty() { Ok(()) } else { Err(Failure::Failed(failures.join("; "))) }
}

async fn with_progress(runner: &Arc<Runner>) -> Report {
    let rate =
        |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| _ = write!(out, "{:.0}/s", state.per_sec());
    let style = ProgressStyle::with_template(BAR).expect("the template is valid").with_key("rate", rate);
    let bar = BARS.add(ProgressBar::new(0).with_style(style).with_prefix(runner.job.name.clone()));
    let draw = async {
        loop {
            if let Some(progress) = runner.status.lock().sweep {
                bar.update(|state| {
                    state.set_len(progress.done + progress.left);
                    state.set_pos(progress.done);
                });
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let report = tokio::select! { report = sweep(runner, Mode::Once, &|_| {}) => report, never = draw => never };
    bar.finish_and_clear();
    report
}
