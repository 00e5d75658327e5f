//! What is wrong with a file, and where.

use std::fmt;

use crate::expr::CompileError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Error {
    /// Empty for a job that came from the cluster.
    pub file: String,
    pub line: Option<u64>,
    /// Such as `spec.rules[0].when`.
    pub path: String,
    pub message: String,
}

impl Error {
    pub fn at(path: impl Into<String>, message: impl ToString) -> Self {
        Self { file: String::new(), line: None, path: path.into(), message: message.to_string() }
    }

    /// The place is that of the variable at fault, or else `path`.
    pub(super) fn of_expression(error: CompileError, path: &str) -> Self {
        Self::at(error.variable.map_or_else(|| path.to_owned(), |key| format!("spec.variables.{key}")), error.message)
    }

    pub fn in_file(file: &str, message: impl ToString) -> Self {
        Self { file: file.to_owned(), ..Self::at("", message) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => {}
            (file, Some(line)) => write!(f, "{file}:{line}: ")?,
            (file, None) => write!(f, "{file}: ")?,
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}
