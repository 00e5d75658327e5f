//! CEL: the environment, its functions, its values and their types. The only user of the `cel` crate.

mod bulk;
mod check;
mod compile;
mod cost;
mod failure;
mod functions;
mod lazy;
mod library;
mod opaque;
mod prelude;
mod quantity;
mod scope;
mod syntax;
mod tree;
mod url;
mod value;
mod version;

pub use check::{Checker, Unchecked, Wanted};
pub use compile::{CompileError, Compiler};
pub use cost::Allowance;
pub use lazy::Data;
pub use library::{Expr, Library, Source};
pub use scope::{Answer, Error, Facts, NoFacts, Question, Scope};
pub use syntax::Syntax;

#[cfg(test)]
mod tests;
