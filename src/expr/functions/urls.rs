//! The URL functions of Kubernetes' CEL library.

use std::collections::HashMap;

use cel::common::types::{BOOL_TYPE, CelList, CelMap, CelMapKey, CelString, MAP_TYPE, STRING_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, ExecutionError};

use super::{Args, Declare, Outcome, boolean, string, takes};
use crate::expr::cost::charge;
use crate::expr::failure::fail;
use crate::expr::opaque::downcast;
use crate::expr::url::{URL_TYPE, Url};
use crate::expr::value::text;

pub fn declare(declare: &mut Declare) -> Result<(), DeclarationError> {
    declare
        .global("isURL", takes([STRING_TYPE]).returns(BOOL_TYPE), |args| boolean(Url::is_valid(text(&*args[0])?)))?;
    declare.global("url", takes([STRING_TYPE]).returns(URL_TYPE), |args| {
        let url = Url::parse(text(&*args[0])?);
        Ok(CowVal::owned(url.ok_or_else(|| fail("not a URL such as https://example.com/path or /path"))?))
    })?;
    let mut method = |name, result, function| declare.member(name, URL_TYPE, takes([]).returns(result), function);
    method("getScheme", STRING_TYPE, |args| string(&url(&args)?.scheme))?;
    method("getHost", STRING_TYPE, |args| string(&url(&args)?.host))?;
    method("getHostname", STRING_TYPE, |args| string(url(&args)?.hostname_and_port().0))?;
    method("getPort", STRING_TYPE, |args| string(url(&args)?.hostname_and_port().1))?;
    method("getEscapedPath", STRING_TYPE, |args| string(&url(&args)?.escaped_path))?;
    method("getQuery", MAP_TYPE, query)
}

fn url<'a>(args: &'a Args) -> Result<&'a Url, ExecutionError> {
    downcast(&*args[0])
}

fn query<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let mut lists: HashMap<String, Vec<Box<dyn Val>>> = HashMap::new();
    for (key, value) in url(&args)?.query_pairs() {
        charge(2)?;
        lists.entry(key).or_default().push(Box::new(CelString::from(value)));
    }
    let entries = lists.into_iter().map(|(key, list)| (CelMapKey::from(key), Box::new(CelList::from(list)) as _));
    Ok(CowVal::owned(CelMap::from(entries.collect::<HashMap<_, Box<dyn Val>>>())))
}
