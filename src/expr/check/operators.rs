//! The types of CEL's operators.

use cel::common::ast::{CallExpr, operators as op};

use super::matching::{compare, could_be_equal, fix, join, require};
use super::{Items, Typed, fields};
use crate::model::schema::Type;
use crate::model::time;

/// `None` if the call is not that of an operator.
pub(super) fn apply(called: &CallExpr, operands: &[Type], items: Items) -> Option<Typed> {
    let is_written_out = |operand: usize| fields::written_out(&called.args[operand]).is_some();
    let truth = |checked: Result<(), String>| checked.map(|()| Type::Bool);
    Some(match (called.func_name.as_str(), operands) {
        (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => {
            truth(operands.iter().try_for_each(|operand| require(&Type::Bool, operand)))
        }
        (op::CONDITIONAL, [condition, first, second]) => require(&Type::Bool, condition).and_then(|()| {
            // A related key may be one string or several.
            let has_a_list = [first, second].iter().any(|result| matches!(result, Type::List(_)));
            match items == Items::Mixed && has_a_list {
                true => Ok(Type::union([first.clone(), second.clone()])),
                false => join(first, second, "the two results of `? :`"),
            }
        }),
        (op::EQUALS | op::NOT_EQUALS, [left, right]) => truth(compare(left, right)),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [left, right]) => truth(order(left, right)),
        (op::IN, [needle, collection]) => truth(fields::search(collection, needle, is_written_out(0))),
        (op::INDEX, [operand, key]) => fields::index(operand, key, is_written_out(1)),
        (op::OPT_INDEX, [operand, key]) => fields::index(operand, key, is_written_out(1)).map(fields::as_optional),
        (op::OPT_SELECT, [operand, Type::Literal(field)]) => fields::select(operand, field).map(fields::as_optional),
        (op::NEGATE, [operand]) => {
            require(&Type::union([Type::Int, Type::Duration]), operand).map(|()| operand.clone())
        }
        (op::ADD, [Type::List(left), Type::List(right)]) => join(left, right, "the items of a list").map(Type::list),
        (op::ADD, [list @ Type::List(_), other] | [other, list @ Type::List(_)]) if other.fits_anything() => {
            Ok(Type::union([list.clone(), Type::list(other.clone())]))
        }
        (name @ (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO), [left, right]) => {
            arithmetic(name, left, right)
        }
        _ => return None,
    })
}

fn order(left: &Type, right: &Type) -> Result<(), String> {
    if !could_be_equal(left, right) {
        return compare(left, right);
    }
    let is_no_time =
        |member: &Type| matches!(member, Type::Literal(text) if !text.is_empty() && time::parse(text).is_none());
    for (own, other) in [(left.members(), right.members()), (right.members(), left.members())] {
        if own.contains(&Type::QuantityText) {
            return Err(
                "a quantity in an object is a string, and '1Gi' is less than '2Mi'; read both sides with quantity()"
                    .into(),
            );
        }
        if own.contains(&Type::TimeText) && other.iter().any(is_no_time) {
            return Err("this compares a time with a string that is none; for an age, give the rule a `due`".into());
        }
    }
    let has_none = |member: &Type| {
        matches!(member, Type::Null | Type::List(_) | Type::Map(..) | Type::Object(_) | Type::Optional(_))
    };
    match [left, right].into_iter().find(|side| side.members().iter().all(has_none)) {
        Some(side) => Err(format!("values of the type {side} have no order{}", fix(side, &Type::Int))),
        None => Ok(()),
    }
}

fn arithmetic(operator: &str, left: &Type, right: &Type) -> Typed {
    use Type::{Bytes, Double, Duration, Int, Timestamp, Uint};
    if left.fits_anything() && right.fits_anything() {
        return Ok(Type::Dyn);
    }
    let same = |own: Type| [own.clone(), own.clone(), own];
    let mut forms = vec![same(Int), same(Uint)];
    forms.extend((operator != op::MODULO).then(|| same(Double)));
    match operator {
        op::ADD => forms.extend([
            same(Type::String),
            same(Bytes),
            same(Duration),
            same(Type::list(Type::Dyn)),
            [Timestamp, Duration, Timestamp],
            [Duration, Timestamp, Timestamp],
        ]),
        op::SUBSTRACT => {
            forms.extend([same(Duration), [Timestamp, Duration, Timestamp], [Timestamp, Timestamp, Duration]])
        }
        _ => {}
    }
    forms.retain(|[first, second, _]| is_exactly(first, left) && is_exactly(second, right));
    if forms.is_empty() {
        let fix = match (left, right) {
            _ if left.is_number() && right.is_number() => "; convert one with int() or double()".into(),
            (text, Duration) if could_be_equal(text, &Type::String) => fix(text, &Timestamp),
            (Timestamp, other) if *other != Type::TimeText => fix(other, &Duration),
            _ => fix(left, right),
        };
        return Err(format!("`{}` cannot take {left} and {right}{fix}", operator.trim_matches('_')));
    }
    Ok(Type::union(forms.into_iter().map(|[_, _, result]| result)))
}

/// Numbers of different types compare with each other, but do not stand in for each other.
pub fn is_exactly(wanted: &Type, found: &Type) -> bool {
    found.members().iter().any(|member| {
        could_be_equal(wanted, member) && (!member.is_number() || !wanted.is_number() || member == wanted)
    })
}
