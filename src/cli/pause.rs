//! `sexton pause` and `resume`. A pause is kept in the state, where GitOps does not undo it.

use std::io::{Write, stdout};

use serde_json::Value;

use super::install::Running;
use super::options::{Global, Install};
use super::{Failure, Outcome};
use crate::model::time;
use crate::state::Controls;

#[derive(clap::Args)]
pub struct Args {
    /// The job [default: all of the install's, also those added later]
    job: Option<String>,
    /// The same as naming no job
    #[arg(long, conflicts_with = "job")]
    all: bool,
    #[command(flatten)]
    install: Install,
}

pub async fn pause(args: Args, global: &Global) -> Outcome {
    let running = Running::find(&args.install, global).await?;
    args.job.as_ref().map(|job| running.job(job)).transpose()?;
    let key = Controls::pause_key(args.job.as_deref());
    running.request([(key, time::format(running.cluster.now()).into())].into_iter().collect()).await?;
    Ok(writeln!(stdout(), "{} of {running}: paused", args.job.as_deref().unwrap_or("all jobs"))?)
}

pub async fn resume(args: Args, global: &Global) -> Outcome {
    let running = Running::find(&args.install, global).await?;
    let controls = &running.state.controls;
    let keys: Vec<_> = match &args.job {
        Some(_) if controls.has(&Controls::pause_key(None)) => {
            return Err(Failure::Usage("all jobs are paused; `sexton resume` with no job lifts that".into()));
        }
        Some(job) => {
            let keys = [Controls::pause_key(Some(job)), Controls::unreadable_key(job)];
            if !keys.iter().any(|key| controls.has(key)) {
                running.job(job)?;
                return Ok(writeln!(stdout(), "{job} of {running}: was not paused")?);
            }
            keys.into()
        }
        None => controls.pause_keys().collect(),
    };
    running.request(keys.into_iter().map(|key| (key, Value::Null)).collect()).await?;
    for job in
        running.state.reports.keys().filter(|job| args.job.is_none() && controls.has(&Controls::unreadable_key(job)))
    {
        writeln!(
            stdout(),
            "{job} stays stopped, since its state could not be read; `sexton resume {job}` lets it go on"
        )?;
    }
    Ok(writeln!(stdout(), "{} of {running}: resumed", args.job.as_deref().unwrap_or("all jobs"))?)
}
