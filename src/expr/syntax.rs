//! An expression as it was written.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::SourceInfo;

use super::functions::ENV;

const MAX_EXPRESSION_BYTES: usize = 16 * 1024;
const MAX_DEPTH: u16 = 48;

pub struct Syntax {
    pub(super) ast: IdedExpr,
    source: SourceInfo,
}

impl Syntax {
    pub fn parse(text: &str) -> Result<Arc<Self>, String> {
        if text.len() > MAX_EXPRESSION_BYTES {
            return Err(format!("an expression is at most {MAX_EXPRESSION_BYTES} bytes"));
        }
        if text.trim().is_empty() {
            return Err("the expression is empty".into());
        }
        let parser = ENV.parser().max_recursion_depth(MAX_DEPTH).error_recovery_limit(1);
        let parsed = catch_unwind(AssertUnwindSafe(|| parser.parse_with_source_info(text)));
        let (ast, source) = parsed.map_err(|_| "not valid CEL")?.map_err(|errors| match errors.errors.first() {
            Some(error) if error.msg.contains("Recursion limit") => {
                format!("an expression nests or chains at most {MAX_DEPTH} deep; move parts of it to variables")
            }
            Some(error) => {
                let cause = error.msg.split(" expecting {").next().unwrap_or_default();
                format!("not valid CEL at {}:{} of the expression: {cause}", error.pos.0, error.pos.1)
            }
            None => "not valid CEL".to_owned(),
        })?;
        Ok(Arc::new(Self { ast, source }))
    }

    /// The line and column of a part of the expression, as `1:15`.
    pub(super) fn place(&self, part: &IdedExpr) -> String {
        let (text, offset) = (&self.source.source, self.source.offset_for(part.id).map_or(0, |(start, _)| start));
        let before = &text[..text.floor_char_boundary(offset as usize)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count();
        format!("{}:{}", before.matches('\n').count() + 1, column + 1)
    }
}
