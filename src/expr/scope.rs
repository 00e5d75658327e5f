//! Evaluates a job's expressions on one object, and notes which facts they read.

use std::any::Any;
use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, Weak};

use cel::common::traits::Indexer;
use cel::common::types::{CelBool, CelList, CelString, CelTimestamp, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{Context, ExecutionError, Value};
use parking_lot::Mutex;

use super::cost::{self, Allowance};
use super::failure::{describe, fail};
use super::functions::{Args, ENV, Outcome};
use super::lazy::Data;
use super::library::{Expr, Library, Slot, Source};
use super::value::{self, expected, integer, items, present, text};
use crate::model::Document;
use crate::model::time::Time;

pub(super) const SCOPE: &str = "@scope";

/// One fact: a key of a related source, or a lookup with its query's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Question {
    pub source: Source,
    pub key: Vec<String>,
}

#[derive(Clone)]
pub enum Answer<T> {
    Known(T),
    /// Not read yet.
    Pending,
    /// Could not be read, for this cause if it is known. Never the same as empty.
    Unknown(Option<Arc<str>>),
}

pub trait Facts: Send + Sync {
    fn ask(&self, question: &Question) -> Answer<Data>;

    /// The scheduled time of the current run.
    fn slot(&self) -> Option<Time> {
        None
    }

    /// How the latest action of a rule has gone. With `again`, one that was sent for another value counts as none.
    fn outcome(&self, _rule: usize, _again: Option<&serde_json::Value>) -> &'static str {
        ""
    }
}

/// For expressions that read no facts.
pub struct NoFacts;

impl Facts for NoFacts {
    fn ask(&self, _: &Question) -> Answer<Data> {
        Answer::Unknown(None)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("a fact has not been read yet")]
    Pending(Question),
    #[error("a fact could not be read")]
    Unknown(Question),
    #[error("the expression is too costly: the limit is {} steps for one object", Allowance::Full.units())]
    Costly,
    /// Holds nothing of the object.
    #[error("{0}")]
    Failed(String),
}

pub struct Scope {
    shared: Handle,
    context: Arc<Context<'static, 'static>>,
    budget: Cell<Option<u64>>,
}

/// A variable that failed keeps its gaps, which count again each time that it is read.
type Evaluated = Result<Box<dyn Val>, Box<(ExecutionError, Vec<Gap>)>>;

struct Shared {
    library: Arc<Library>,
    object: Data,
    facts: Arc<dyn Facts>,
    variables: Box<[OnceLock<Evaluated>]>,
    trail: Mutex<Trail>,
    /// The scope's own, which holds this.
    context: OnceLock<Weak<Context<'static, 'static>>>,
}

#[derive(Clone)]
struct Gap {
    question: Question,
    /// It has not been read yet, as opposed to could not be read.
    is_pending: bool,
}

#[derive(Default)]
struct Trail {
    /// The facts that the decision rests on, each with its place in the order of asking.
    asked: HashMap<Question, usize>,
    /// The facts that the expression being evaluated has touched and found missing.
    gaps: Vec<Gap>,
}

impl Scope {
    pub fn new(library: &Arc<Library>, object: &Document, facts: Arc<dyn Facts>, allowance: Allowance) -> Self {
        let shared = Handle(Arc::new(Shared {
            library: library.clone(),
            object: Data::document(object),
            facts,
            variables: library.slots.iter().map(|_| OnceLock::new()).collect(),
            trail: Mutex::default(),
            context: OnceLock::new(),
        }));
        let context = Arc::new(shared.context());
        shared.0.context.get_or_init(|| Arc::downgrade(&context));
        Self { context, shared, budget: Cell::new(Some(allowance.units())) }
    }

    pub fn boolean(&self, expr: &Expr) -> Result<bool, Error> {
        self.evaluate(expr, |value| {
            value.downcast_ref::<CelBool>().map(|flag| *flag.inner()).ok_or_else(|| expected("true or false", value))
        })
    }

    pub fn time(&self, expr: &Expr) -> Result<Time, Error> {
        self.evaluate(expr, |value| {
            value
                .downcast_ref::<CelTimestamp>()
                .map(|time| time.inner().to_utc())
                .ok_or_else(|| expected("a timestamp", value))
        })
    }

    pub fn text(&self, expr: &Expr) -> Result<String, Error> {
        self.evaluate(expr, plain_text)
    }

    /// One string, each of a list, or none for an empty optional.
    pub fn texts(&self, expr: &Expr) -> Result<Vec<String>, Error> {
        self.evaluate(expr, |value| match present(value) {
            Some(list) if value::kind(list) == Kind::List => items(list).filter_map(present).map(plain_text).collect(),
            one => one.into_iter().map(plain_text).collect(),
        })
    }

    pub fn json(&self, expr: &Expr) -> Result<serde_json::Value, Error> {
        self.evaluate(expr, value::to_json)
    }

    /// A text that sorts as the integer, timestamp or string does.
    pub fn rank(&self, expr: &Expr) -> Result<String, Error> {
        self.evaluate(expr, |value| {
            let time = value
                .downcast_ref::<CelTimestamp>()
                .map(|time| (time.inner().timestamp(), time.inner().timestamp_subsec_nanos()));
            match time.or(integer(value).ok().map(|number| (number, 0))) {
                Some((whole, nanos)) => Ok(format!("{:020}{nanos:010}", i128::from(whole) - i128::from(i64::MIN))),
                None => text(value).map(str::to_owned).map_err(|_| expected("a timestamp, an int or a string", value)),
            }
        })
    }

    /// Records a fact that the caller read for the same decision.
    pub fn note(&self, question: &Question) {
        self.shared.note(question);
    }

    /// The facts that were read, and the missing ones that an expression failed for, in order.
    pub fn asked(&self) -> Vec<Question> {
        let trail = self.shared.0.trail.lock();
        let mut asked = Vec::from_iter(&trail.asked);
        asked.sort_unstable_by_key(|(_, place)| **place);
        asked.into_iter().map(|(question, _)| question.clone()).collect()
    }

    fn evaluate<T>(&self, expr: &Expr, read: impl FnOnce(&dyn Val) -> Result<T, ExecutionError>) -> Result<T, Error> {
        let run = AssertUnwindSafe(|| read(&*Value::resolve_val(&expr.ast, &self.context)?));
        let result = cost::metered(&self.budget, || catch_unwind(run));
        // `missing || true` is true whatever is missing, so a gap is needed only if the expression fails.
        let gaps = std::mem::take(&mut self.shared.0.trail.lock().gaps);
        if self.budget.get().is_none() {
            return Err(Error::Costly);
        }
        result.unwrap_or_else(|_| Err(fail("the expression cannot be evaluated on these values"))).map_err(|error| {
            gaps.iter().for_each(|gap| self.note(&gap.question));
            // A fact that has not been read yet may still settle what an unknown one leaves open.
            match gaps.iter().find(|gap| gap.is_pending).or(gaps.first()).cloned() {
                Some(Gap { question, is_pending: true }) => Error::Pending(question),
                Some(Gap { question, is_pending: false }) => Error::Unknown(question),
                None => Error::Failed(describe(&error, &self.shared.0.library.words)),
            }
        })
    }
}

fn plain_text(value: &dyn Val) -> Result<String, ExecutionError> {
    let flag = value.downcast_ref::<CelBool>().map(|flag| flag.inner().to_string());
    match flag.or_else(|| integer(value).ok().map(|number| number.to_string())) {
        Some(shown) => Ok(shown),
        None => text(value).map(str::to_owned),
    }
}

/// The scope as a CEL value: `@scope[3]` is the variable or constant in slot 3.
#[derive(Clone)]
struct Handle(Arc<Shared>);

impl Handle {
    fn context<'v>(&self) -> Context<'static, 'v> {
        let mut context = Context::with_env(ENV.clone());

        context.add_variable_as_val(SCOPE, Box::new(self.clone()));
        context
    }

    fn note(&self, question: &Question) {
        let mut trail = self.0.trail.lock();
        if !trail.asked.contains_key(question) {
            let place = trail.asked.len();
            trail.asked.insert(question.clone(), place);
        }
    }
}

type Values<'v> = Vec<Box<dyn Val + 'v>>;

fn unpack<'b, 'v>(mut args: Args<'b, 'v>) -> Result<(Handle, usize, Values<'v>), ExecutionError> {
    let list = args.pop().expect("declared with three arguments").into_owned();
    let handle = args[0].downcast_ref::<Handle>().expect("the compiler passes the scope").clone();
    let values = Vec::try_from(list).unwrap_or_default();
    Ok((handle, integer(&*args[1])? as usize, values))
}

/// `@apply(@scope, slot, [arguments])` calls a variable that takes arguments.
pub(super) fn apply<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let (handle, slot, values) = unpack(args)?;
    cost::charge(2 + values.iter().map(|value| cost::weight(&**value)).sum::<u64>())?;
    let Slot::Variable { arguments, body } = &handle.0.library.slots[slot] else {
        unreachable!("the compiler applies only variables");
    };
    let mut context = handle.context();
    for (name, value) in arguments.iter().zip(values) {
        context.add_variable_as_val(name, value);
    }
    Ok(CowVal::Owned(Value::resolve_val(&body.ast, &context)?.into_owned()))
}

/// `@ask(@scope, source, [key])` reads a fact.
pub(super) fn ask<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let (handle, source, values) = unpack(args)?;
    cost::charge(4 + values.iter().map(|value| cost::weight(&**value)).sum::<u64>())?;
    let key = values.iter().map(|value| plain_text(&**value)).collect::<Result<_, _>>()?;
    let question = Question { source: handle.0.library.sources[source], key };
    let answer = handle.0.facts.ask(&question);
    if let Answer::Known(data) = answer {
        handle.note(&question);
        return Ok(CowVal::Owned(data.0));
    }
    handle.0.trail.lock().gaps.push(Gap { question, is_pending: matches!(answer, Answer::Pending) });
    Err(fail("a fact is missing"))
}

/// `@slot(@scope, 0, [])` is `slot`.
pub(super) fn slot<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let slot = unpack(args)?.0.0.facts.slot().ok_or_else(|| fail("there is no slot here"))?;
    Ok(CowVal::owned(CelTimestamp::from(slot.fixed_offset())))
}

/// `@outcome(@scope, rule, [again])` is `outcome('RULE')`. The list may be empty.
pub(super) fn outcome<'b, 'v>(args: Args<'b, 'v>) -> Outcome<'b, 'v> {
    let (handle, rule, values) = unpack(args)?;
    cost::charge(4 + values.iter().map(|value| cost::weight(&**value)).sum::<u64>())?;
    let again = values.first().map(|value| value::to_json(&**value)).transpose()?;
    Ok(CowVal::owned(CelString::from(handle.0.facts.outcome(rule, again.as_ref()).to_owned())))
}

impl Indexer for Handle {
    fn get<'b, 'v>(&'b self, slot: &dyn Val) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        let slot = integer(slot)? as usize;
        let body = match &self.0.library.slots[slot] {
            Slot::Object => return Ok(CowVal::Borrowed(self.0.object.0.as_ref())),
            Slot::Failure(error) => return Err(error.clone()),
            Slot::Constant(value) => return Ok(CowVal::Borrowed(value.as_ref())),
            Slot::Variable { body, .. } => body,
        };
        let evaluate = || {
            let context = self.0.context.get().and_then(Weak::upgrade).expect("only a scope evaluates");
            let earlier = self.0.trail.lock().gaps.len();
            let value = Value::resolve_val(&body.ast, &context).map(CowVal::into_owned);
            let own = self.0.trail.lock().gaps.split_off(earlier);
            value.map_err(|error| Box::new((error, own)))
        };
        match self.0.variables[slot].get_or_init(evaluate) {
            Ok(value) => Ok(CowVal::Borrowed(value.as_ref())),
            Err(failure) => {
                let (error, gaps) = &**failure;
                cost::charge(gaps.len() as u64)?;
                self.0.trail.lock().gaps.extend_from_slice(gaps);
                Err(error.clone())
            }
        }
    }

    fn steal<'v>(self: Box<Self>, slot: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(slot).map(CowVal::into_owned)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(SCOPE)
    }
}

impl Val for Handle {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }
    fn cel_type() -> &'static Type {
        CelList::cel_type()
    }
    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }
    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Handle {}
