//! The environment: CEL's standard library, its usual extensions and the functions written here.

mod internal;
mod lists;
mod patterns;
mod units;

use std::sync::{Arc, LazyLock};

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelOptional, Type};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, extensions};

pub use patterns::pattern;

pub type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(build().expect("no function is declared twice")));

/// The crate's versions are lenient or slow; calls go to `@NAME` instead.
pub const REPLACED: [&str; 2] = ["duration", "matches"];

fn build() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_library(extensions::Lists::default().with_max_range_size(100_000))?;
    env.add_extension(extensions::sets)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::encoders)?;
    env.add_extension(extensions::bindings)?;
    env.add_extension(extensions::two_var_comprehensions)?;
    let mut declare = Declare(&mut env);
    internal::declare(&mut declare)?;
    lists::declare(&mut declare)?;
    patterns::declare(&mut declare)?;
    units::declare(&mut declare)?;
    Ok(env)
}

struct Declare<'a>(&'a mut Env);

impl Declare<'_> {
    fn global(&mut self, name: &str, args: Vec<Type>, function: Function) -> Result<(), DeclarationError> {
        self.0.add_overload(name, &format!("{name}{args:?}"), args, function)
    }

    fn member(
        &mut self,
        name: &str,
        receiver: Type,
        args: Vec<Type>,
        function: Function,
    ) -> Result<(), DeclarationError> {
        self.0.add_member_overload(name, &format!("{receiver:?}.{name}{args:?}"), receiver, args, function)
    }
}

fn boolean<'b, 'v>(value: bool) -> Outcome<'b, 'v> {
    Ok(CowVal::Borrowed(if value { &CelBool::TRUE } else { &CelBool::FALSE }))
}

fn optional<'b, 'v>(value: Option<Box<dyn Val + 'v>>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(value.map_or_else(CelOptional::none, CelOptional::of)))
}
