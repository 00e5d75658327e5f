//! Finds and reads the files that a command's paths name.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::job::Error;
use crate::job::yaml::{self, Document, MAX_JOB_FILE_BYTES};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub fn job_documents(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        let (before, mut repeated) = (documents.len(), false);
        for file in expand(path)? {
            // A file that two paths lead to is one file.
            if seen.insert(fs::canonicalize(&file).unwrap_or_else(|_| file.clone())) {
                documents.extend(parse(&file, MAX_JOB_FILE_BYTES)?);
            } else {
                repeated = true;
            }
        }
        if documents.len() == before && !repeated {
            return Err(problem(path, "there is no job here"));
        }
    }
    Ok(documents)
}

/// A file itself, or the YAML and JSON files directly in a folder, by name. Hidden entries are
/// passed over, which leaves out the `..data` of a mounted ConfigMap.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut files = entries.map_err(|error| problem(path, error))?;
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden
            && !file.is_dir()
            && file
                .extension()
                .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    });
    files.sort();
    Ok(files)
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| problem(path, error))?;
    if bytes.len() > limit {
        return Err(problem(path, format!("the file is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

pub fn parse(path: &Path, limit: usize) -> Result<Vec<Document>, Error> {
    yaml::parse(&path.display().to_string(), &read(path, limit)?)
}

fn problem(path: &Path, message: impl ToString) -> Error {
    Error::in_file(&path.display().to_string(), message)
}
