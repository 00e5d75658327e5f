//! `sexton approve`: lets one revision of a job go ahead.

use std::io::{Write, stdout};

use super::install::Running;
use super::options::{Global, Install};
use super::{Failure, Outcome, output};
use crate::state::Controls;

#[derive(clap::Args)]
pub struct Args {
    job: String,
    /// Approve only if this is still the job's revision
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    #[command(flatten)]
    install: Install,
}

pub async fn execute(Args { job, revision: meant, install }: Args, global: &Global) -> Outcome {
    let running = Running::find(&install, global).await?;
    let report = running.job(&job)?;
    let (reason, message) = &report.readiness;
    let Some(revision) = &report.revision else {
        return Err(Failure::Failed(format!("{job} has no revision to approve ({reason}): {message}")));
    };
    if let Some(meant) = meant.filter(|meant| meant != revision) {
        return Err(Failure::Usage(format!("{job} is now at revision {revision}, not {meant}; see `sexton status`")));
    }
    let (key, value) = Controls::approval_entry(&job, revision, running.cluster.now());
    running.request([(key, value.into())].into_iter().collect()).await?;
    Ok(writeln!(stdout(), "{job} of {running}: approved revision {}", output::printable(revision))?)
}
