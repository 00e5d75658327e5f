//! `sexton plan`: what `once` would do and why.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::once::{Sweep, conclude, in_order, passes_over, runnable};
use super::options::{self, Chosen, Format, Global};
use super::{Failure, Outcome, dump, output};
use crate::decide::{Impact, Intent, Tally, Verdict};
use crate::job::Job;
use crate::model::duration::relative;
use crate::model::time::{self, Time};
use crate::sweep::{Mode, Rehearsal, sweep};
use crate::write::{Decided, read_results};

const HEADER: [&str; 7] = ["VERDICT", "RESOURCE", "NAMESPACE", "NAME", "RULE", "DUE", "WHY"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    jobs: Chosen,
    /// Decide as of this time instead of now
    #[arg(long, value_name = "TIME", value_parser = options::instant)]
    at: Option<Time>,
    /// A table of the objects that a rule matches, or a JSON line for every object
    #[arg(long, short, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
    /// Take all objects from this output of `kubectl get -o yaml` instead of a cluster
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Line<'a> {
    job: &'a str,
    resource: String,
    namespace: &'a str,
    name: &'a str,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    /// The fields that a patch would change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    paths: Vec<String>,
}

pub async fn execute(args: Args, global: &Global) -> Outcome {
    if !args.from.is_empty() {
        return from_dump(&args, global, &args.jobs.among(global.offline_jobs(&args.jobs.paths)?)?).await;
    }
    let jobs = args.jobs.among(global.jobs(&args.jobs.paths)?)?;
    let engine = global.engine(&jobs, false).await?;
    let (writers, mut failures) = runnable(&engine, jobs).await?;
    for Sweep { writer, lists_from_here } in in_order(writers).await {
        engine.cluster.plan_lists(lists_from_here);
        read_results(&writer).await;
        let printer =
            Mutex::new(Printer::new(&writer.sources.job, args.output, args.at.unwrap_or_else(|| engine.cluster.now())));
        let report = sweep(&writer, Mode::Plan { at: args.at, show: &|decided| printer.lock().add(decided) }).await;
        printer.into_inner().finish(&report.tally, &report.impact)?;
        failures.extend(report.failure().map(|failure| format!("{}: {failure}", writer.sources.job.name)));
    }
    conclude(&failures)
}

async fn from_dump(args: &Args, global: &Global, jobs: &[Arc<Job>]) -> Outcome {
    let (dump, now) = (dump::read(&args.from, jobs)?, args.at.unwrap_or_else(chrono::Utc::now));
    let mut failures = Vec::new();
    for job in jobs.iter().filter(|job| !passes_over(job)) {
        let rehearsal = Rehearsal::new(job, &dump, &global.assumptions(), now)
            .map_err(|error| Failure::Usage(format!("{}: {error}", job.name)))?;
        let (mut printer, mut tally) = (Printer::new(job, args.output, now), Tally::default());
        for decided in rehearsal.plan().await {
            tally.add(decided.decision.verdict, decided.decision.reason.as_ref(), 1);
            printer.add(&decided);
        }
        printer.finish(&tally, &rehearsal.impact())?;
        failures.extend(tally.failure().map(|failure| format!("{}: {failure}", job.name)));
    }
    conclude(&failures)
}

struct Printer<'a> {
    job: &'a Job,
    format: Format,
    now: Time,
    rows: Vec<(Verdict, [String; 7])>,
    out: BufWriter<io::Stdout>,
    written: io::Result<()>,
}

impl<'a> Printer<'a> {
    fn new(job: &'a Job, format: Format, now: Time) -> Self {
        Self { job, format, now, rows: Vec::new(), out: BufWriter::new(io::stdout()), written: Ok(()) }
    }

    fn add(&mut self, Decided { object, decision, .. }: &Decided) {
        let rule = decision.rule.map(|rule| &self.job.rules[rule]);
        let line = Line {
            job: &self.job.name,
            resource: object.resource.to_string(),
            namespace: &object.namespace,
            name: &object.name,
            verdict: decision.verdict,
            rule: rule.map(|rule| rule.name.as_str()),
            action: rule.map(|rule| rule.action.key()),
            reason: decision.reason.as_deref(),
            due: decision.due.map(time::format),
            message: decision.message.as_deref(),
            paths: decision.intent.as_ref().map(Intent::paths).unwrap_or_default(),
        };
        match self.format {
            Format::Json if self.written.is_ok() => {
                self.written = output::json_line(&mut self.out, &line);
            }
            Format::Table if line.verdict != Verdict::Skip || line.message.is_some() => {
                let action = line.action.filter(|_| matches!(line.verdict, Verdict::Act | Verdict::Wait));
                let paths = Some(line.paths.join(", ")).filter(|paths| !paths.is_empty());
                let why = action
                    .into_iter()
                    .chain(line.reason)
                    .chain(line.message)
                    .chain(paths.as_deref())
                    .collect::<Vec<_>>()
                    .join(": ");
                let due = decision.due.map(|due| relative(due, self.now)).unwrap_or_default();
                let cells = [
                    line.verdict.name(),
                    &object.resource.plural,
                    line.namespace,
                    line.name,
                    line.rule.unwrap_or_default(),
                    &due,
                    &why,
                ];
                self.rows.push((line.verdict, cells.map(str::to_owned)));
            }
            _ => {}
        }
    }

    fn finish(mut self, tally: &Tally, impact: &Impact) -> io::Result<()> {
        self.written?;
        if self.format == Format::Table {
            self.rows.sort_by_key(|(verdict, _)| *verdict);
            if !self.rows.is_empty() {
                let rows: Vec<_> =
                    [HEADER.map(str::to_owned)].into_iter().chain(self.rows.into_iter().map(|(_, row)| row)).collect();
                output::table(&mut self.out, &rows)?;
                writeln!(self.out)?;
            }
            writeln!(self.out, "{}: {} objects; nothing was written", self.job.name, tally.total())?;
            output::counts(&mut self.out, tally)?;
        }
        let Job { name, revision, .. } = self.job;
        if let Some(excess) = impact.excess(self.job) {
            let note =
                format!("{name}: as a new job, revision {revision} needs approval, since it would affect {excess}");
            match self.format {
                Format::Table => writeln!(self.out, "{}", output::printable(&note))?,
                Format::Json => eprintln!("{}", output::printable(&note)),
            }
        }
        self.out.flush()
    }
}
