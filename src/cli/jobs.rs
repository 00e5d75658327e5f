//! `sexton jobs`: the shipped jobs.

use std::io::Write;

use super::{Failure, Outcome, output};
use crate::job::{builtin, yaml};

#[derive(clap::Args)]
pub struct Args {
    /// Print this job's file instead of the list
    name: Option<String>,
}

pub fn execute(args: &Args) -> Outcome {
    let mut out = std::io::stdout().lock();
    if let Some(name) = &args.name {
        let text = builtin::text(name.trim_start_matches(super::files::BUILTIN)).map_err(Failure::Usage)?;
        return Ok(out.write_all(text.as_bytes())?);
    }
    let mut rows = vec![["NAME", "DOES"].map(str::to_owned)];
    for (name, text) in builtin::JOBS {
        let documents = yaml::parse(name, text.as_bytes())?;
        rows.push([name, documents[0].value["spec"]["description"].as_str().unwrap_or_default()].map(str::to_owned));
    }
    Ok(output::table(&mut out, &rows)?)
}
