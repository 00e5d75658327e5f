//! CEL: the environment, its functions and its values. The only user of the `cel` crate.

mod compile;
mod cost;
pub mod duration;
mod failure;
mod functions;
mod lazy;
mod outline;
mod prelude;
pub mod quantity;
mod rewrite;
mod scope;
pub mod time;
mod tree;
mod value;

pub use compile::{CompileError, Compiler, Expr, Library, nearest};
pub use cost::Allowance;
pub use lazy::{Data, Document};
pub use outline::{Outline, Sketch};
pub use scope::{Answer, Error, Facts, NoFacts, Question, Scope, Source};

#[cfg(test)]
mod tests;
