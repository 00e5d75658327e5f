//! Regular expressions, each compiled once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::types::{CelList, CelString, STRING_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};

use super::{Args, Declare, Outcome, boolean};
use crate::expr::cost::charge;
use crate::expr::failure::fail;
use crate::expr::value::text;

const MAX_CACHED: usize = 256;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const COMPILE_COST: u64 = 2_000;

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare.member("@matches", STRING_TYPE, vec![STRING_TYPE], matches)?;
    declare.global("@matches", vec![STRING_TYPE, STRING_TYPE], matches)?;
    declare.member("find", STRING_TYPE, vec![STRING_TYPE], |args| {
        let found = pattern(text(&*args[1])?)?.find(text(&*args[0])?).map_or("", |found| found.as_str());
        Ok(CowVal::owned(CelString::from(found.to_owned())))
    })?;
    declare.member("findAll", STRING_TYPE, vec![STRING_TYPE], |args| {
        let pattern = pattern(text(&*args[1])?)?;
        let string = |found: regex::Match| Box::new(CelString::from(found.as_str().to_owned())) as Box<dyn Val>;
        Ok(CowVal::owned(CelList::from(pattern.find_iter(text(&*args[0])?).map(string).collect::<Vec<_>>())))
    })
}

fn matches<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    boolean(pattern(text(&*args[1])?)?.is_match(text(&*args[0])?))
}

pub fn pattern(source: &str) -> Result<Arc<Regex>, ExecutionError> {
    static CACHE: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    if let Some(regex) = CACHE.lock().get(source) {
        return Ok(regex.clone());
    }
    charge(COMPILE_COST)?;
    let regex = RegexBuilder::new(source).size_limit(MAX_COMPILED_BYTES).build();
    let regex = Arc::new(regex.map_err(|_| fail("not a valid regular expression"))?);
    let mut cache = CACHE.lock();
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(source.to_owned(), regex.clone());
    Ok(regex)
}
