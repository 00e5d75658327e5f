//! The parts of an expression that depend only on literals and params.

use std::cell::Cell;

use cel::common::ast::{EntryExpr, Expr as Ast, LiteralValue};
use cel::common::value::CowVal;
use cel::{Context, IdedExpr, Value};

use super::{Checked, Rewriter};
use crate::expr::cost::{self, Allowance};
use crate::expr::failure::describe;
use crate::expr::functions::{self, ENV};
use crate::expr::library::Slot;
use crate::expr::tree::{MAX_HEIGHT, node, read_slot};
use crate::expr::value::text;

const MAX_QUOTED_BYTES: usize = 200;

impl Rewriter<'_> {
    pub(super) fn check_pattern(&self, argument: Option<&IdedExpr>) -> Checked {
        let Some(IdedExpr { expr: Ast::Literal(LiteralValue::String(source)), .. }) = argument else {
            return Ok(());
        };
        let compiled = cost::metered(&Cell::new(Some(Allowance::Full.units())), || functions::pattern(source));
        compiled.map(drop).map_err(|_| format!("'{}' is not a valid regular expression", source.inner()).into())
    }

    pub(super) fn is_constant(&self, ast: &IdedExpr, depth: usize) -> bool {
        let constant = |ast: &IdedExpr| depth < MAX_HEIGHT && self.is_constant(ast, depth + 1);
        match &ast.expr {
            Ast::Literal(_) => true,
            Ast::Ident(_) => self.global(ast) == Some("params"),
            Ast::Select(select) => constant(&select.operand),
            Ast::List(list) => list.elements.iter().all(constant),
            Ast::Map(map) => map.entries.iter().all(|entry| matches!(&entry.expr, EntryExpr::MapEntry(entry) if constant(&entry.key) && constant(&entry.value))),
            Ast::Call(called) => {
                self.is_own_function(called).is_none()
                    && !self.is_outcome(called)
                    && (called.target.as_deref().is_none_or(constant) || self.qualified(called).is_some())
                    && called.args.iter().all(constant)
            }
            _ => false,
        }
    }

    /// Evaluates a constant now: it costs nothing for each object, and a mistake shows at load.
    pub(super) fn fold(&mut self, ast: &mut IdedExpr) -> Checked {
        let written = ast.clone();
        self.folding = false;
        self.descend(ast)?;
        self.folding = true;
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_as_val("params", self.compiler.library.params.0.clone());
        let evaluate = |ast: &IdedExpr| {
            cost::metered(&self.compiler.constant_budget, || {
                let value = Value::resolve_val(ast, &context)?;
                cost::charge(cost::weight(&*value)).map(|()| CowVal::into_owned(value))
            })
        };
        match evaluate(ast) {
            Ok(value) => {
                *ast = match text(&*value) {
                    Ok(text) => {
                        self.note(text);
                        node(Ast::Literal(LiteralValue::String(text.to_owned().into())))
                    }
                    Err(_) => read_slot(self.compiler.store(Slot::Constant(value))),
                };
                Ok(())
            }
            Err(error) if self.guarded => {
                *ast = read_slot(self.compiler.store(Slot::Failure(error)));
                Ok(())
            }
            Err(error) => {
                let culprit = culprit(&written, &|ast| Some(text(&*evaluate(ast).ok()?).ok()?.to_owned()));
                Err(format!("{}{}", culprit.unwrap_or_default(), describe(&error, &self.compiler.library.words)).into())
            }
        }
    }
}

/// For `duration(params.minAge)`, the words `params.minAge is '6months': `.
fn culprit(constant: &IdedExpr, text_of: &dyn Fn(&IdedExpr) -> Option<String>) -> Option<String> {
    let Ast::Call(called) = &constant.expr else { return None };
    match &called.args[..] {
        [argument] if let Some(value) = text_of(argument).filter(|value| value.len() <= MAX_QUOTED_BYTES) => {
            Some(match &argument.expr {
                Ast::Select(select) => format!("params.{} is '{value}': ", select.field),
                _ => format!("{}('{value}'): ", called.func_name),
            })
        }
        arguments => arguments.iter().find_map(|argument| culprit(argument, text_of)),
    }
}
