//! `sexton check`: validates jobs offline and shows when they run.

use std::io::Write;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};

use super::Outcome;
use super::options::{self, Global};
use crate::job::Job;
use crate::model::time::Time;

const SLOTS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Job files, folders of them, or builtin:NAME
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the runs after this time instead of now
    #[arg(long, value_name = "TIME", value_parser = options::instant)]
    at: Option<Time>,
}

pub fn execute(args: &Args, global: &Global) -> Outcome {
    let mut out = std::io::stdout().lock();
    for job in global.jobs(&args.paths)? {
        writeln!(out, "{}: ok", job.name)?;
        for line in describe(&job, args.at.unwrap_or_else(Utc::now)) {
            writeln!(out, "  {line}")?;
        }
    }
    Ok(())
}

fn describe(job: &Job, now: Time) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(schedule) = &job.schedule {
        // Counted from the first slot, so that a forgotten minute field shows as 60 runs.
        let day_ends = schedule.next_after(now).map(|first| first + TimeDelta::days(1));
        let runs = schedule.slots_after(now).take_while(|slot| Some(*slot) < day_ends).count();
        let times = if runs == 1 { "once".into() } else { format!("{runs} times") };
        lines.push(format!("schedule \"{}\" in {}: fires {times} in 24 hours", schedule.text, schedule.zone));
        let local = |slot: Time| slot.with_timezone(&schedule.zone).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        lines.extend(schedule.slots_after(now).take(SLOTS_SHOWN).map(|slot| format!("next: {}", local(slot))));
    }
    let notes = [
        (job.on_start, "sweeps on start"),
        (job.watch, "watches for changes and due times"),
        (job.schedule.is_none() && !job.on_start && !job.watch, "has no triggers: it runs only by `once` or `trigger`"),
        (job.dry_run, "is a dry run"),
        (job.suspend, "is suspended"),
    ];
    lines.extend(notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()));
    lines
}
