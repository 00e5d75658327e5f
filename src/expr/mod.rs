//! CEL: the environment, its functions and its values. The only user of the `cel` crate.

mod compile;
mod cost;
mod failure;
mod functions;
mod lazy;
mod library;
mod prelude;
mod quantity;
mod scope;
mod tree;
mod value;

pub use compile::{CompileError, Compiler};
pub use cost::Allowance;
pub use lazy::Data;
pub use library::{Expr, Library, Source};
pub use scope::{Answer, Error, Facts, NoFacts, Question, Scope};

#[cfg(test)]
mod tests;
