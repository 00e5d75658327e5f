//! Evaluation errors in words. The crate's own messages print values, which may be secret.

use std::collections::HashSet;

use cel::ExecutionError;

const OURS: &str = "sexton";

/// `message` is shown to users, so it must hold nothing read from an object.
pub fn fail(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error(OURS, message)
}

/// A missing key is named only if it is among the `words` that the job itself spells out.
pub fn describe(error: &ExecutionError, words: &HashSet<String>) -> String {
    use ExecutionError as E;
    match error {
        E::FunctionError { function, message } if function == OURS => message.clone(),
        E::FunctionError { function, .. } if function == "value" => "value() of an empty optional".into(),
        E::FunctionError { function, .. } => format!("{function}() cannot take this value"),
        E::NoSuchKey(key) if words.contains(key.as_str()) => format!("no such key: {key}"),
        E::NoSuchKey(_) => "no such key".into(),
        E::NoSuchOverload(overload) => overload.to_string().replace('@', ""),
        E::UnexpectedType { got, want } => format!("expected {want}, found {got}"),
        E::UnsupportedBinaryOperator(operator, ..) => format!("cannot {operator} values of these types"),
        E::ValuesNotComparable(..) => "cannot compare values of these types".into(),
        E::IndexOutOfBounds(_) => "index out of bounds".into(),
        E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".into(),
        E::Overflow(operator, ..) => format!("overflow in {operator}"),
        E::DuplicateKey(_) => "a map repeats a key".into(),
        _ => "the expression cannot be evaluated on these values".into(),
    }
}
