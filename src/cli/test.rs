//! `sexton test`: runs a job's cases offline, through the real `decide`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::options::{self, Global};
use super::{Failure, Outcome, explain, files, output};
use crate::decide::{Decision, Verdict, reason};
use crate::facts::{Assumptions, Dump};
use crate::job::cases::{self, Case, Expectation, Sent, Suite};
use crate::job::yaml::{self, Document, MAX_JOB_FILE_BYTES};
use crate::job::{Error, Job, Setting, load, types};
use crate::model::Object;
use crate::model::nearest;
use crate::model::time::{self, Time};
use crate::sweep::Rehearsal;

#[derive(clap::Args)]
pub struct Args {
    /// Files of cases, job files with NAME.test.yaml beside them, or folders of both
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub async fn execute(args: &Args, global: &Global) -> Outcome {
    let (mut passed, mut failed) = (0, 0);
    for (path, document) in suites(&args.paths)? {
        if document.value["kind"] != cases::KIND {
            return Err(document
                .locate(Error::at("kind", format!("a file of cases has `kind: {}`", cases::KIND)))
                .into());
        }
        let suite: Suite = yaml::typed(&document.value).map_err(|error| document.locate(error))?;
        if suite.cases.is_empty() {
            return Err(document.locate(Error::at("cases", "there are no cases")).into());
        }
        if !suite.given.expect.is_empty() {
            return Err(document.locate(Error::at("given.expect", "write `expect` in each case")).into());
        }
        let mut trial = Trial {
            path: &path,
            document: &document,
            suite: &suite,
            settings: &global.settings,
            compiled: HashMap::new(),
        };
        let failed_before = failed;
        for (index, case) in suite.cases.iter().enumerate() {
            let differences = trial.run(index, case).await?;
            if differences.is_empty() {
                passed += 1;
                continue;
            }
            failed += 1;
            let place = document.locate(Error::at(format!("cases[{index}]"), ""));
            let mut out = std::io::stdout().lock();
            writeln!(out, "FAIL {}:{}: {}", place.file, place.line.unwrap_or(1), output::printable(&case.name))?;
            differences.iter().try_for_each(|line| writeln!(out, "  {}", output::printable(line)))?;
        }
        if failed == failed_before {
            writeln!(std::io::stdout(), "ok   {}: {} case(s)", path.display(), suite.cases.len())?;
        }
    }
    writeln!(std::io::stdout(), "{passed} passed, {failed} failed")?;
    if failed == 0 { Ok(()) } else { Err(Failure::Failed(format!("{failed} case(s) failed"))) }
}

fn suites(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Document)>, Error> {
    let mut suites = Vec::new();
    for path in paths {
        let beside = ["yaml", "yml", "json"].map(|extension| path.with_extension(format!("test.{extension}")));
        let before = suites.len();
        for file in files::data_files(path)?
            .into_iter()
            .chain(beside.into_iter().filter(|file| file.is_file() && path.is_file()))
        {
            let documents = files::parse(&file, files::MAX_DUMP_BYTES)?;
            suites.extend(documents.into_iter().filter(cases::is_suite).map(|document| (file.clone(), document)));
        }
        if suites.len() == before {
            return Err(Error::in_file(
                &path.display().to_string(),
                format!("there are no cases here; write them in NAME.test.yaml, with `kind: {}`", cases::KIND),
            ));
        }
    }
    Ok(suites)
}

struct Trial<'a> {
    path: &'a Path,
    document: &'a Document,
    suite: &'a Suite,
    settings: &'a [Setting],
    /// By params.
    compiled: HashMap<String, Vec<Arc<Job>>>,
}

impl Trial<'_> {
    /// How the outcome differs from what the case expects, in lines.
    async fn run(&mut self, index: usize, case: &Case) -> Result<Vec<String>, Error> {
        let (document, given) = (self.document, &self.suite.given);
        let wrong = |key: &str, message: String| document.locate(Error::at(format!("cases[{index}]{key}"), message));
        if case.expect.is_empty() {
            return Err(wrong("", "the case expects nothing".into()));
        }
        let at = case
            .at
            .as_ref()
            .or(given.at.as_ref())
            .ok_or_else(|| wrong("", "give the time to decide `at`, here or under `given`".into()))?;
        let now = options::instant(&at.0).map_err(|message| match case.at {
            Some(_) => wrong(".at", message.into()),
            None => document.locate(Error::at("given.at", message)),
        })?;
        let jobs = self
            .jobs(case)
            .map_err(|error| if error.file == "--set" { wrong(".params", error.message) } else { error })?;
        let dump = self.dump(index, case, now)?;
        let read_sent = |(rule, sent): (&String, _)| {
            Ok((rule.clone(), Sent::read(sent).map_err(|message| wrong(&format!(".sent.{rule}"), message))?))
        };
        let assumptions = Assumptions {
            sent: given.sent.iter().chain(&case.sent).map(read_sent).collect::<Result<_, Error>>()?,
            answers: given
                .lookups
                .iter()
                .chain(&case.lookups)
                .map(|(name, answer)| (name.clone(), answer.clone()))
                .collect(),
            unreadable: [&given.unreadable[..], &case.unreadable].concat(),
            watched_for: case.watched_for.or(given.watched_for).map(|span| span.delta()).unwrap_or_default(),
            // A case is about the job, not about the flags that it is run with.
            archives_secrets: true,
        };
        let related = jobs.iter().flat_map(|job| &job.related).map(|related| related.name.as_str());
        let lookups = jobs.iter().flat_map(|job| &job.lookups).map(|lookup| lookup.name.as_str());
        check_names(&assumptions.unreadable, related).map_err(|message| wrong(".unreadable", message))?;
        check_names(assumptions.answers.keys(), lookups).map_err(|message| wrong(".lookups", message))?;
        let senders = jobs.iter().flat_map(|job| &job.rules).filter(|rule| rule.action.needs_a_record());
        check_names(assumptions.sent.keys(), senders.map(|rule| rule.name.as_str()))
            .map_err(|message| wrong(".sent", format!("among its rules that send, {message}")))?;

        let mut outcomes = Vec::new();
        let rehearsals =
            jobs.iter().map(|job| Rehearsal::new(job, &dump, &assumptions, now)).collect::<Result<Vec<_>, _>>();
        let rehearsals = rehearsals.map_err(|error| wrong("", error.to_string()))?;
        for (job, rehearsal) in jobs.iter().zip(&rehearsals) {
            outcomes.extend(rehearsal.plan().await.into_iter().map(|decided| (job, rehearsal, decided, false)));
        }

        let mut differences = Vec::new();
        for (name, expected) in &case.expect {
            let wrong = |message| wrong(&format!(".expect.{name}"), message);
            let expected = Expectation::read(expected).map_err(wrong)?;
            let (only, object) =
                name.split_once(": ").map_or((None, name.as_str()), |(job, object)| (Some(job), object));
            let object =
                find(&dump, object, &outcomes.iter().map(|(_, _, decided, _)| &decided.object).collect::<Vec<_>>())
                    .map_err(wrong)?;
            check_names(only.map(str::to_owned).as_ref(), jobs.iter().map(|job| job.name.as_str())).map_err(wrong)?;
            let mut found = outcomes.iter_mut().filter(|(job, _, decided, _)| {
                decided.object.to_string() == object && only.is_none_or(|only| job.name == only)
            });
            match (found.next(), found.next()) {
                (Some(_), Some(_)) => {
                    return Err(wrong("several jobs look at this object; write \"JOB: OBJECT\"".into()));
                }
                (Some((job, rehearsal, decided, is_expected)), None) => {
                    *is_expected = true;
                    let mismatches = compare(&expected, Some(job), &decided.decision);
                    differences.extend(mismatches.iter().map(|mismatch| format!("{object}: {mismatch}")));
                    if !mismatches.is_empty() {
                        differences.extend(
                            explain::rehearse(job, rehearsal, &decided.object)
                                .into_iter()
                                .map(|line| format!("  {line}")),
                        );
                    }
                }
                (None, _) => {
                    let unselected = Decision::new(Verdict::Skip, None, Some(reason::NOT_SELECTED.into()));
                    differences.extend(
                        compare(&expected, None, &unselected)
                            .iter()
                            .map(|mismatch| format!("{object}: {mismatch} (the target does not select it)")),
                    );
                }
            }
        }
        // A write or an error that nobody foresaw is what cases are there to catch.
        for (job, _, decided, _) in outcomes.iter().filter(|(_, _, decided, is_expected)| {
            !is_expected && matches!(decided.decision.verdict, Verdict::Act | Verdict::Error)
        }) {
            differences.push(format!(
                "{}: not under `expect`, but got {}",
                decided.object,
                explain::verdict(job, &decided.decision)
            ));
        }
        Ok(differences)
    }

    fn beside(&self, name: &str) -> PathBuf {
        if name.starts_with(files::BUILTIN) { name.into() } else { self.path.with_file_name(name) }
    }

    fn jobs(&mut self, case: &Case) -> Result<Vec<Arc<Job>>, Error> {
        let params: serde_json::Map<_, _> = self
            .suite
            .given
            .params
            .iter()
            .chain(&case.params)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let key = Value::from(params.clone()).to_string();
        if let Some(jobs) = self.compiled.get(&key) {
            return Ok(jobs.clone());
        }
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy().replacen(cases::INFIX, ".", 1);
        let documents = files::jobs_among(files::parse(
            &self.beside(self.suite.job.as_ref().unwrap_or(&own_name)),
            MAX_JOB_FILE_BYTES,
        )?);
        if documents.is_empty() {
            return Err(self.document.locate(Error::at("job", "name the job's file here")));
        }
        let settings =
            params.into_iter().map(|(name, value)| Setting { job: None, name, text: value.to_string(), value });
        let jobs = load::jobs(documents, &self.settings.iter().cloned().chain(settings).collect::<Vec<_>>())?;
        let jobs: Vec<_> = jobs.into_iter().map(Arc::new).collect();
        types::check_offline(&jobs, Vec::new())?;
        Ok(self.compiled.entry(key).or_insert(jobs).clone())
    }

    fn dump(&self, index: usize, case: &Case, now: Time) -> Result<Dump, Error> {
        let mut documents = Vec::new();
        for (part, path) in [(&self.suite.given, "given".to_owned()), (case, format!("cases[{index}]"))] {
            for file in &part.files {
                documents.extend(files::parse_dump(&self.beside(file))?);
            }
            for (key, objects) in [("objects", &part.objects), ("related", &part.related)] {
                documents.extend(
                    objects
                        .iter()
                        .enumerate()
                        .map(|(place, object)| self.document.part(&format!("{path}.{key}[{place}]"), object.clone())),
                );
            }
        }
        for metadata in documents.iter_mut().filter_map(|document| document.value.get_mut("metadata")?.as_object_mut())
        {
            let uid = format!("uid-{}", metadata.get("name").and_then(Value::as_str).unwrap_or_default());
            metadata.entry("uid").or_insert(uid.into());
            metadata.entry("creationTimestamp").or_insert(time::format(now).into());
        }
        Dump::new(documents)
    }
}

fn check_names<'a>(
    used: impl IntoIterator<Item = &'a String>,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), String> {
    match used.into_iter().find(|name| !known.clone().any(|known| known == *name)) {
        Some(name) => Err(format!("the job has no `{name}`{}", nearest(name, known))),
        None => Ok(()),
    }
}

/// `NAME`, `NAMESPACE/NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`. A target wins over a related object.
fn find(dump: &Dump, written: &str, targets: &[&Object]) -> Result<String, String> {
    let is_kind =
        |object: &Object, kind: &str| dump.catalog.resolve(kind).is_ok_and(|resource| resource.is(&object.resource));
    let parts: Vec<_> = written.split('/').collect();
    let fits = |object: &&Object| match parts[..] {
        [name] => object.name == name,
        [first, name] => object.name == name && (object.namespace == first || is_kind(object, first)),
        [kind, namespace, name] => object.name == name && object.namespace == namespace && is_kind(object, kind),
        _ => false,
    };
    let mut found: Vec<_> = targets.iter().copied().filter(fits).map(Object::to_string).collect();
    if found.is_empty() {
        found = dump.objects().filter(fits).map(Object::to_string).collect();
    }
    found.sort();
    found.dedup();
    match &found[..] {
        [one] => Ok(one.clone()),
        [] => Err(format!(
            "the case has no such object{}",
            nearest(written, dump.objects().chain(targets.iter().copied()).map(|object| object.name.as_str()))
        )),
        _ => Err(format!("this could be any of {}; write KIND/NAMESPACE/NAME", found.join(", "))),
    }
}

fn compare(expected: &Expectation, job: Option<&Job>, decision: &Decision) -> Vec<String> {
    let rule = job.zip(decision.rule).map(|(job, rule)| &job.rules[rule]);
    let due = expected.due.as_ref().map(|due| time::parse(due).map_or_else(|| due.clone(), time::format));
    let fields = [
        ("verdict", Some(&expected.verdict), Some(decision.verdict.name().to_owned())),
        ("reason", expected.reason.as_ref(), decision.reason.as_deref().map(str::to_owned)),
        ("rule", expected.rule.as_ref(), rule.map(|rule| rule.name.clone())),
        ("action", expected.action.as_ref(), rule.map(|rule| rule.action.key().to_owned())),
        ("due", due.as_ref(), decision.due.map(time::format)),
    ];
    let differs = |(field, wanted, got): (&str, Option<&String>, Option<String>)| {
        let wanted = wanted.filter(|wanted| Some(*wanted) != got.as_ref())?;
        Some(format!("expected {field} {wanted}, got {}", got.as_deref().unwrap_or("none")))
    };
    fields.into_iter().filter_map(differs).collect()
}
