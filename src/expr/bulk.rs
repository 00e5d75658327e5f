//! Whether a job's expressions could see `managedFields` or the last-applied annotation.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr as Ast, LiteralValue, operators as op};

use super::{Library, Syntax};

/// These hold the bulk. Picking one key from them does not show it, unless the job spells that key out.
const HOLDERS: [&str; 2] = ["metadata", "annotations"];

impl Library {
    /// For a job that names neither of the two anywhere. A whole object that is sent somewhere is not noticed here.
    pub fn walks_metadata<'a>(&'a self, expressions: impl Iterator<Item = &'a Syntax>) -> bool {
        let variables = self.variables.values().map(|variable| &*variable.syntax);
        expressions.chain(variables).any(|syntax| walks(&syntax.ast, false))
    }
}

/// `is_picked_from` says that only one key of this part's value is used.
fn walks(ast: &IdedExpr, is_picked_from: bool) -> bool {
    let is_a_holder = |name: &str| HOLDERS.contains(&name) && !is_picked_from;
    match &ast.expr {
        Ast::Select(select) => (is_a_holder(&select.field) && !select.test) || walks(&select.operand, true),
        Ast::Call(called) => match (called.func_name.as_str(), called.target.as_deref(), &called.args[..]) {
            (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, _, [operand, key]) => {
                matches!(&key.expr, Ast::Literal(LiteralValue::String(name)) if is_a_holder(name))
                    || walks(operand, true)
                    || walks(key, false)
            }
            (op::IN, _, [key, map]) => walks(key, false) || walks(map, true),
            ("orValue", Some(value), [default]) => walks(value, is_picked_from) || walks(default, false),
            (_, target, arguments) => any_walks(target.into_iter().chain(arguments)),
        },
        Ast::List(list) => any_walks(list.elements.iter()),
        Ast::Map(map) => map.entries.iter().any(|entry| {
            matches!(&entry.expr, EntryExpr::MapEntry(entry) if any_walks([&entry.key, &entry.value].into_iter()))
        }),
        Ast::Comprehension(fold) => any_walks([&fold.iter_range, &fold.accu_init, &fold.loop_step, &fold.result].into_iter()),
        _ => false,
    }
}

fn any_walks<'a>(mut parts: impl Iterator<Item = &'a IdedExpr>) -> bool {
    parts.any(|part| walks(part, false))
}
