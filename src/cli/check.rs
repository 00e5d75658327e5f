//! `sexton check`: validates jobs offline and shows when they run.

use std::io::Write;
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};

use super::options::{self, Global};
use super::{Outcome, files, output};
use crate::job::{Error, Job, Rule, types};
use crate::model::resource::Resource;
use crate::model::schema::{self, Type};
use crate::model::time::Time;

const SLOTS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Job files, folders of them, or builtin:NAME
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also check the fields of the custom resources that this file, or folder, defines
    #[arg(long, value_name = "FILE")]
    crd: Vec<PathBuf>,
    /// Show the runs after this time instead of now
    #[arg(long, value_name = "TIME", value_parser = options::instant)]
    at: Option<Time>,
}

pub fn execute(args: &Args, global: &Global) -> Outcome {
    let jobs = global.jobs(&args.paths)?;
    let custom = args.crd.iter().map(|path| custom_resources(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let mut out = std::io::stdout().lock();
    for (job, unchecked) in jobs.iter().zip(types::check_offline(&jobs, custom)?) {
        writeln!(out, "{}: ok", job.name)?;
        let unchecked = unchecked.iter().map(|what| format!("not checked: {}", output::printable(what)));
        let revision = format!("revision {}", job.revision);
        for line in describe(job, args.at.unwrap_or_else(Utc::now)).into_iter().chain([revision]).chain(unchecked) {
            writeln!(out, "  {line}")?;
        }
    }
    Ok(())
}

/// Other objects are passed over, since CRDs often come with an operator's other manifests.
fn custom_resources(path: &Path) -> Result<Vec<(Resource, Type)>, Error> {
    let mut found = Vec::new();
    for file in files::data_files(path)? {
        let documents = files::parse(&file, files::MAX_DUMP_BYTES)?;
        for crd in documents.iter().filter(|document| document.value["kind"] == "CustomResourceDefinition") {
            let read = schema::of_crd(&crd.value);
            found.extend(read.map_err(|error| crd.locate(Error::at(error.path().to_string(), error.inner())))?);
        }
    }
    if found.is_empty() {
        return Err(Error::in_file(&path.display().to_string(), "there is no CustomResourceDefinition here"));
    }
    Ok(found)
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
    let fires_once = |rule: &&Rule| job.schedule.is_some() && rule.action.needs_a_record() && rule.again.is_none();
    lines.extend(job.rules.iter().filter(fires_once).map(|rule| {
        format!("rule {} fires only once for each object; to repeat it on every slot, add `again: slot`", rule.name)
    }));
    for (place, rule) in job.rules.iter().enumerate().filter(|(_, rule)| job.has_target() && rule.after.is_none()) {
        if let Some(earlier) = rule.when.first_outcome.filter(|earlier| *earlier < place) {
            let (own, earlier) = (&rule.name, &job.rules[earlier].name);
            lines.push(format!(
                "rule {own} is not reached while {earlier} matches and has been sent; put it above {earlier}"
            ));
        }
    }
    lines
}
