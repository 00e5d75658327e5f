//! Building and reading CEL syntax trees.

use std::mem::take;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr as Ast, LiteralValue, operators as op};

pub const MAX_HEIGHT: usize = 128;

pub fn field_path(ast: &IdedExpr, depth: usize) -> Option<Vec<&str>> {
    let (parent, field) = match &ast.expr {
        Ast::Ident(name) => return (name == "object").then(Vec::new),
        Ast::Call(CallExpr { func_name, args, .. }) if func_name == "dyn" && depth < MAX_HEIGHT => {
            return field_path(args.first()?, depth + 1);
        }
        Ast::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
        Ast::Call(called) if called.func_name == op::OPT_SELECT => match &called.args[..] {
            [parent, IdedExpr { expr: Ast::Literal(LiteralValue::String(field)), .. }] => (parent, field.inner()),
            _ => return None,
        },
        _ => return None,
    };
    let mut path = (depth < MAX_HEIGHT).then(|| field_path(parent, depth + 1))??;
    path.push(field);
    Some(path)
}

pub fn node(expr: Ast) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Ast::Call(CallExpr { func_name: name.to_owned(), target: None, args }))
}

pub fn index(position: usize) -> IdedExpr {
    node(Ast::Literal(LiteralValue::Int((position as i64).into())))
}

pub fn scope() -> IdedExpr {
    node(Ast::Ident(super::scope::SCOPE.to_owned()))
}

pub fn read_slot(slot: usize) -> IdedExpr {
    call(op::INDEX, vec![scope(), index(slot)])
}

pub fn weigh(ast: &mut IdedExpr) {
    let needed = match &ast.expr {
        // A param becomes a literal, so it can be long.
        Ast::Literal(LiteralValue::String(text)) => text.len() >= 64,
        Ast::Literal(_) => false,
        Ast::Call(called) => called.func_name != "@weigh",
        _ => true,
    };
    if needed {
        *ast = call("@weigh", vec![take(ast)]);
    }
}
