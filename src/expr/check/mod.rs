//! The type checker. It reads expressions that have compiled, so their names and numbers of arguments are right.

mod fields;
mod functions;
mod matching;
mod operators;
mod results;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::operators as op;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr as Ast, ListExpr, LiteralValue, MapExpr};
use serde_json::Value;

pub use results::Wanted;

use super::functions::ENV;
use super::library::Variable;
use super::tree::field_path;
use super::{CompileError, Library, Syntax};
use crate::model::schema::{Fields, Type};
use matching::{compare, join};

/// Variables that call each other can make types, and calls to check, that double at each level.
const MAX_TYPE_SIZE: usize = 5_000;
const MAX_STEPS: usize = 3_000_000;
const MAX_CALLS_REMEMBERED: usize = 64;

/// A type, or the cause of a mistake with its fix.
type Typed = Result<Type, String>;
type Checked = Result<Type, CompileError>;

/// Something that an expression reads, and whose type is not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unchecked {
    /// The fields of this part of a resource that its schema does not list.
    Fields(String),
    Lookup(String),
    Dyn,
}

pub struct Checker<'a> {
    library: &'a Library,
    object: Type,
    /// By name. The result is the type of one value.
    related: BTreeMap<&'a str, Signature>,
    /// What each variable gave, for this `object` and some arguments.
    calls: BTreeMap<&'a (bool, String), Vec<Signature>>,
    reached: BTreeSet<&'a (bool, String)>,
    steps: usize,
    pub unchecked: BTreeSet<Unchecked>,
}

struct Signature {
    arguments: Vec<Type>,
    result: Type,
}

/// The expression that is being checked.
struct Frame<'a> {
    syntax: &'a Syntax,
    is_prelude: bool,
    locals: Vec<(&'a str, Type)>,
}

/// Whether the items of a list that is written out here may differ in type, as they may in JSON.
#[derive(Clone, Copy, PartialEq)]
enum Items {
    Alike,
    Mixed,
}

impl Frame<'_> {
    fn mistake(&self, part: &IdedExpr, cause: String) -> CompileError {
        // Nobody can edit the prelude, so its caller gives the place.
        if self.is_prelude { cause } else { format!("at {} of the expression: {cause}", self.syntax.place(part)) }
            .into()
    }

    fn local(&self, name: &str) -> Option<&Type> {
        self.locals.iter().rev().find(|(local, _)| *local == name).map(|(_, found)| found)
    }

    fn global<'e>(&self, ast: &'e IdedExpr) -> Option<&'e str> {
        match &ast.expr {
            Ast::Ident(name) if self.local(name).is_none() => Some(name),
            _ => None,
        }
    }
}

impl<'a> Checker<'a> {
    pub fn new(library: &'a Library) -> Self {
        let (related, calls, reached, unchecked) = Default::default();
        Self { library, object: Type::Dyn, related, calls, reached, steps: 0, unchecked }
    }

    pub fn set_object(&mut self, object: Type) {
        self.object = object;
        self.calls.clear();
    }

    pub fn declare_related(&mut self, name: &'a str, arguments: Vec<Type>, value: Type) {
        self.related.insert(name, Signature { arguments, result: value });
    }

    /// Returns the type of what Sexton keeps of the result.
    pub fn check(&mut self, syntax: &'a Syntax, wanted: Wanted) -> Checked {
        let frame = &mut Frame { syntax, is_prelude: false, locals: Vec::new() };
        let items = if matches!(wanted, Wanted::Json | Wanted::Patch | Wanted::Texts | Wanted::Any) {
            Items::Mixed
        } else {
            Items::Alike
        };
        let found = self.visit_with(frame, &syntax.ast, items)?;
        let fits_the_target = |kept: Type| match wanted {
            Wanted::Patch => fields::check_patch(&self.object, &kept).map(|()| kept),
            _ => Ok(kept),
        };
        wanted.take(&found).and_then(fits_the_target).map_err(|cause| frame.mistake(&syntax.ast, cause))
    }

    /// Checks what can be checked of the variables that no expression has used.
    pub fn check_unused_variables(&mut self) -> Result<(), CompileError> {
        for (name, variable) in self.library.variables.iter().filter(|((is_prelude, _), _)| !is_prelude) {
            if !self.reached.contains(name) {
                self.call_variable(name, variable, vec![Type::Dyn; variable.arguments.len()])?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, frame: &mut Frame<'a>, ast: &'a IdedExpr) -> Checked {
        self.visit_with(frame, ast, Items::Alike)
    }

    fn visit_with(&mut self, frame: &mut Frame<'a>, ast: &'a IdedExpr, items: Items) -> Checked {
        let found = match &ast.expr {
            Ast::Literal(literal) => type_of_literal(literal),
            Ast::Ident(name) => self.identifier(frame, ast, name)?,
            Ast::Select(select) if frame.global(&select.operand) == Some("lookups") => {
                self.unchecked.insert(Unchecked::Lookup(select.field.clone()));
                Type::Dyn
            }
            Ast::Select(select) => {
                let operand = self.visit(frame, &select.operand)?;
                let field = fields::select(&operand, &select.field).map_err(|cause| frame.mistake(ast, cause))?;
                self.note_unlisted(&operand, &select.field);
                if select.test { Type::Bool } else { field }
            }
            Ast::Call(called) => self.call(frame, ast, called, items)?,
            Ast::List(list) => self.list(frame, list, items)?,
            Ast::Map(map) => self.map(frame, map, items)?,
            Ast::Comprehension(fold) => self.comprehension(frame, fold)?,
            Ast::Struct(_) | Ast::Unspecified => unreachable!("these do not compile"),
        };
        let size = size(&found);
        self.steps += size;
        if self.steps > MAX_STEPS {
            return Err("the job's variables call each other in too many ways for their types to be checked"
                .to_owned()
                .into());
        }
        if size > MAX_TYPE_SIZE {
            self.unchecked.insert(Unchecked::Dyn);
            return Ok(Type::Dyn);
        }
        Ok(found)
    }

    fn note_unlisted(&mut self, operand: &Type, field: &str) {
        if let Type::Optional(inner) = operand {
            return self.note_unlisted(inner, field);
        }
        for member in operand.members() {
            if let Type::Object(fields) = member
                && let Some(name) = fields.name.as_ref().filter(|_| *member != self.library.params_type)
            {
                match fields.known.get(field) {
                    None if fields.is_open => self.unchecked.insert(Unchecked::Fields(name.clone())),
                    Some(Type::Dyn) => self.unchecked.insert(Unchecked::Fields(format!("{name}.{field}"))),
                    _ => false,
                };
            }
        }
    }

    fn identifier(&mut self, frame: &Frame<'a>, ast: &IdedExpr, name: &str) -> Checked {
        Ok(match (frame.local(name), name, self.variable(frame, name)) {
            (Some(local), ..) => local.clone(),
            (_, "object", _) => self.object.clone(),
            (_, "params", _) => self.library.params_type.clone(),
            (_, _, Some(variable)) => self.use_variable(frame, ast, variable, Vec::new())?,
            (_, "slot", _) => Type::Timestamp,
            _ => Type::Opaque("type".into()),
        })
    }

    fn variable(&self, frame: &Frame, name: &str) -> Option<(&'a (bool, String), &'a Variable)> {
        let find = |is_prelude| self.library.variables.get_key_value(&(is_prelude, name.to_owned()));
        find(frame.is_prelude).or_else(|| find(true))
    }

    fn use_variable(
        &mut self,
        frame: &Frame<'a>,
        ast: &IdedExpr,
        (name, variable): (&'a (bool, String), &'a Variable),
        arguments: Vec<Type>,
    ) -> Checked {
        let found = match (name.0, name.1.as_str()) {
            // It tries the fields of several kinds, and no kind has them all.
            (true, "podSpec") => fields::pod_spec(&arguments[0]).map_err(CompileError::from),
            (true, "matchesSelector") if let Err(cause) = fields::check_selector(&arguments[1]) => Err(cause.into()),
            _ => self.call_variable(name, variable, arguments),
        };
        found.map_err(|error| match name.0 && !frame.is_prelude {
            true => frame.mistake(ast, format!("in {}(), {}", name.1, error.message)),
            false => error,
        })
    }

    /// A variable with arguments is checked for each call, with the types of that call.
    fn call_variable(&mut self, name: &'a (bool, String), variable: &'a Variable, arguments: Vec<Type>) -> Checked {
        if let Some(known) = self.calls.entry(name).or_default().iter().find(|known| known.arguments == arguments) {
            return Ok(known.result.clone());
        }
        self.reached.insert(name);
        let locals = variable.arguments.iter().map(String::as_str).zip(arguments.iter().cloned()).collect();
        let frame = &mut Frame { syntax: &variable.syntax, is_prelude: name.0, locals };
        let found = self.visit(frame, &variable.syntax.ast).map_err(|error| CompileError {
            variable: error.variable.or_else(|| (!name.0).then(|| variable.key.clone())),
            ..error
        })?;
        let calls = self.calls.entry(name).or_default();
        if calls.len() < MAX_CALLS_REMEMBERED {
            calls.push(Signature { arguments, result: found.clone() });
        }
        Ok(found)
    }

    fn call(&mut self, frame: &mut Frame<'a>, ast: &'a IdedExpr, called: &'a CallExpr, items: Items) -> Checked {
        let (name, prefix) =
            (called.func_name.as_str(), called.target.as_ref().and_then(|target| frame.global(target)));
        let qualified = prefix.map(|prefix| format!("{prefix}.{name}")).filter(|name| ENV.function(name).is_some());
        let receiver = called.target.as_deref().filter(|_| qualified.is_none() && prefix != Some("related"));
        let items = match name {
            "format" | "dyn" | op::IN => Items::Mixed,
            op::CONDITIONAL => items,
            _ => Items::Alike,
        };
        let operands = receiver.into_iter().chain(&called.args);
        let operands = operands.map(|operand| self.visit_with(frame, operand, items)).collect::<Result<Vec<_>, _>>()?;
        let variable =
            self.variable(frame, name).filter(|(_, own)| called.target.is_none() && !own.arguments.is_empty());
        if let Some(variable) = variable {
            return self.use_variable(frame, ast, variable, operands);
        }
        match (name, &operands[..]) {
            ("dyn", _) if !frame.is_prelude => _ = self.unchecked.insert(Unchecked::Dyn),
            (op::OPT_SELECT | op::OPT_INDEX | op::INDEX, [operand, Type::Literal(field)]) => {
                self.note_unlisted(operand, field)
            }
            _ => {}
        }
        let found = if prefix == Some("related") {
            self.related(called, &operands)
        } else if name == "outcome" && called.target.is_none() {
            Ok(Type::Enum(["", "running", "succeeded", "failed"].map(str::to_owned).into()))
        } else if let Some(found) = operators::apply(called, &operands, items) {
            found
        } else {
            functions::call(qualified.as_deref().unwrap_or(name), receiver.is_some(), &operands)
        };
        found.map_err(|cause| frame.mistake(ast, cause))
    }

    fn related(&self, called: &CallExpr, arguments: &[Type]) -> Typed {
        let Some(source) = self.related.get(called.func_name.as_str()) else { return Ok(Type::list(Type::Dyn)) };
        let paths: Vec<_> = called.args.iter().map(|argument| field_path(argument, 0).unwrap_or_default()).collect();
        if paths == [["metadata", "name"], ["metadata", "namespace"]] {
            return Err("with byNamespace, the namespace is the first argument and the key the second".into());
        }
        for ((argument, key), written) in arguments.iter().zip(&source.arguments).zip(&called.args) {
            Wanted::Text.take(argument)?;
            // Keys are compared as text, so a number that is read from an object may well find a string.
            if matches!(written.expr, Ast::Literal(_)) {
                compare(key, argument)?;
            }
        }
        Ok(Type::list(source.result.clone()))
    }

    /// An item of a list, or a value of a map. With `?` before it, it is an optional that is left out if empty.
    fn item(&mut self, frame: &mut Frame<'a>, ast: &'a IdedExpr, is_optional: bool, items: Items) -> Checked {
        let found = self.visit_with(frame, ast, items)?;
        if is_optional { functions::inside(&found).map_err(|cause| frame.mistake(ast, cause)) } else { Ok(found) }
    }

    fn list(&mut self, frame: &mut Frame<'a>, list: &'a ListExpr, items: Items) -> Checked {
        let mut all = Type::Nothing;
        for (index, ast) in list.elements.iter().enumerate() {
            let item = self.item(frame, ast, list.optional_indices.contains(&index), items)?;
            self.steps += size(&all);
            all = match items {
                Items::Mixed => Type::union([all, item]),
                Items::Alike => join(&all, &item, "the items of a list").map_err(|cause| frame.mistake(ast, cause))?,
            };
        }
        Ok(Type::list(all))
    }

    /// A map whose keys are all written out is an object with those fields.
    fn map(&mut self, frame: &mut Frame<'a>, map: &'a MapExpr, items: Items) -> Checked {
        let (mut keys, mut values, mut known) = (Type::Nothing, Vec::new(), BTreeMap::new());
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let (key, value) = (self.visit(frame, &entry.key)?, self.item(frame, &entry.value, entry.optional, items)?);
            keys = join(&keys, &key, "the keys of a map").map_err(|cause| frame.mistake(&entry.key, cause))?;
            known.extend(fields::written_out(&entry.key).map(|name| (name.to_owned(), value.clone())));
            values.push(value);
        }
        Ok(match known.len() == values.len() {
            true => Type::Object(Arc::new(Fields { known, ..Fields::default() })),
            false => Type::map(keys, Type::union(values)),
        })
    }

    /// What `all`, `map`, `cel.bind` and the other macros expand to.
    fn comprehension(&mut self, frame: &mut Frame<'a>, fold: &'a ComprehensionExpr) -> Checked {
        let range = self.visit(frame, &fold.iter_range)?;
        let (keys, values) = fields::entries(&range).map_err(|cause| frame.mistake(&fold.iter_range, cause))?;
        let (start, outer) = (self.visit(frame, &fold.accu_init)?, frame.locals.len());
        frame.locals.push((&fold.accu_var, start.clone()));
        match &fold.iter_var2 {
            Some(second) => frame.locals.extend([(fold.iter_var.as_str(), keys), (second, values)]),
            None => frame.locals.push((&fold.iter_var, fields::elements(&range).unwrap_or(Type::Dyn))),
        }
        let step = self.visit(frame, &fold.loop_step)?;
        frame.locals.truncate(outer);
        frame.locals.push((&fold.accu_var, Type::union([start, step])));
        let result = self.visit(frame, &fold.result);
        frame.locals.truncate(outer);
        result
    }
}

fn type_of_literal(literal: &LiteralValue) -> Type {
    match literal {
        LiteralValue::Boolean(_) => Type::Bool,
        LiteralValue::Bytes(_) => Type::Bytes,
        LiteralValue::Double(_) => Type::Double,
        LiteralValue::Int(_) => Type::Int,
        LiteralValue::Null => Type::Null,
        LiteralValue::String(text) => Type::Literal(text.inner().into()),
        LiteralValue::UInt(_) => Type::Uint,
    }
}

pub(super) fn type_of_params(params: &serde_json::Map<String, Value>) -> Type {
    fn type_of(param: &Value) -> Type {
        match param {
            Value::Null => Type::Dyn,
            Value::Bool(_) => Type::Bool,
            Value::Number(number) if number.is_i64() => Type::Int,
            Value::Number(_) => Type::Double,
            Value::String(text) => Type::Literal(text.as_str().into()),
            Value::Array(items) => Type::list(Type::union(items.iter().map(type_of))),
            // It is open, since its keys are for whoever sets the param to choose.
            Value::Object(entries) => {
                let known = entries.iter().map(|(key, value)| (key.clone(), type_of(value))).collect();
                Type::Object(Arc::new(Fields { name: None, known, is_open: true }))
            }
        }
    }
    let known = params.iter().map(|(name, value)| (name.clone(), type_of(value))).collect();
    Type::Object(Arc::new(Fields { name: Some("params".into()), known, is_open: false }))
}

/// What it costs to walk a type. Nothing walks into the objects of a schema.
fn size(found: &Type) -> usize {
    1 + match found {
        Type::List(inner) | Type::Optional(inner) => size(inner),
        Type::Map(keys, values) => size(keys) + size(values),
        Type::Object(fields) if fields.name.is_none() => fields.known.values().map(size).sum(),
        Type::Union(members) => members.iter().map(size).sum(),
        _ => 0,
    }
}
