//! The semver functions of Kubernetes' CEL library.

use cel::common::types::{BOOL_TYPE, CelBool, INT_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, int, takes};
use crate::expr::failure::fail;
use crate::expr::opaque::downcast;
use crate::expr::value::text;
use crate::expr::version::{VERSION_TYPE, Version};

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    for signature in [|| takes([STRING_TYPE]), || takes([STRING_TYPE, BOOL_TYPE])] {
        declare.global("isSemver", signature().returns(BOOL_TYPE), |args| boolean(read(&args).is_ok()))?;
        declare.global("semver", signature().returns(VERSION_TYPE), |args| Ok(CowVal::owned(read(&args)?)))?;
    }
    let mut method = |name, function| declare.member(name, VERSION_TYPE, takes([]).returns(INT_TYPE), function);
    method("major", |args| number(args, |version| version.major))?;
    method("minor", |args| number(args, |version| version.minor))?;
    method("patch", |args| number(args, |version| version.patch))?;
    declare.comparisons(&VERSION_TYPE)
}

fn read(args: &Args) -> Result<Version, ExecutionError> {
    let text = text(&*args[0])?;
    let normalize = args.get(1).and_then(|flag| flag.downcast_ref::<CelBool>()).is_some_and(|flag| *flag.inner());
    let version = if normalize { Version::normalize(text) } else { Version::parse(text) };
    version.ok_or_else(|| fail("not a version such as 1.2.3; semver(text, true) also reads v1.2"))
}

fn number<'b, 'v>(args: Args<'b, 'v>, pick: fn(&semver::Version) -> u64) -> Outcome<'b, 'v> {
    int(pick(&downcast::<Version>(&*args[0])?.0).try_into().map_err(|_| fail("the number is too large for an int"))?)
}
