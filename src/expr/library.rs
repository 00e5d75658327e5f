//! A job's expressions as compiled.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::value::Val;

use super::lazy::Data;
use super::syntax::Syntax;
use crate::model::schema::Type;

/// A place in a job's list of related sources or of lookups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    Related(usize),
    Lookup(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Expr {
    pub(super) ast: IdedExpr,
    /// Reads `related`, `lookups`, `slot` or `outcome`, itself or through a variable.
    pub reads_facts: bool,
    pub reads_object: bool,
    pub reads_slot: bool,
    /// The place of the first rule whose outcome it reads.
    pub first_outcome: Option<usize>,
    /// Names a field of `object` that a metadata-only list lacks.
    pub reads_content: bool,
    /// The path of an expression that is only a field of `object`, such as `spec.nodeName`.
    pub field: Option<String>,
    pub(super) height: usize,
}

/// The slot that every library begins with.
pub(super) const OBJECT: usize = 0;

pub(super) enum Slot {
    Object,
    Constant(Box<dyn Val>),
    /// A constant that cannot be evaluated, behind a condition that may keep it from being needed.
    Failure(cel::ExecutionError),
    Variable {
        arguments: Vec<String>,
        body: Expr,
    },
}

/// A variable as it was written, for the type checker.
pub(super) struct Variable {
    /// Its name, with its arguments if it has any.
    pub key: String,
    pub arguments: Vec<String>,
    pub syntax: Arc<Syntax>,
}

/// What the expressions of one job share.
pub struct Library {
    pub(super) params: Data,
    pub(super) slots: Vec<Slot>,
    pub(super) sources: Vec<Source>,
    pub(super) words: HashSet<String>,
    /// Keyed by "is from the prelude" and name.
    pub(super) variables: BTreeMap<(bool, String), Variable>,
    pub(super) params_type: Type,
}
