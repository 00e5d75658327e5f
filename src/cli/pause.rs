//! `sexton pause` and `resume`. A pause is kept in the state, where GitOps does not undo it.

use std::io::{Write, stdout};

use serde_json::Value;

use super::install::Running;
use super::options::{Global, Install};
use super::{Failure, Outcome};
use crate::model::time;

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
    let key = match &args.job {
        Some(job) => running.job(job).map(|_| format!("pause.{job}"))?,
        None => "pause".to_owned(),
    };
    running.request([(key, time::format(running.cluster.now()).into())].into_iter().collect()).await?;
    Ok(writeln!(stdout(), "{} of {running}: paused", args.job.as_deref().unwrap_or("all jobs"))?)
}

pub async fn resume(args: Args, global: &Global) -> Outcome {
    let running = Running::find(&args.install, global).await?;
    let controls = &running.saved.controls;
    let keys = match &args.job {
        Some(_) if controls.all_paused => {
            return Err(Failure::Usage("all jobs are paused; `sexton resume` with no job lifts that".into()));
        }
        Some(job) if controls.paused.contains(job) => vec![format!("pause.{job}")],
        Some(job) => {
            running.job(job)?;
            return Ok(writeln!(stdout(), "{job} of {running}: was not paused")?);
        }
        None => controls.paused.iter().map(|job| format!("pause.{job}")).chain(["pause".to_owned()]).collect(),
    };
    running.request(keys.into_iter().map(|key| (key, Value::Null)).collect()).await?;
    Ok(writeln!(stdout(), "{} of {running}: resumed", args.job.as_deref().unwrap_or("all jobs"))?)
}
