//! One pass over a parsed expression: checks every name, binds variables and facts, evaluates
//! what is constant, and meters what could be costly.

mod constants;

use std::mem::take;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr as Ast, ListExpr, LiteralValue, operators as op};

use super::{CompileError, Compiler, with_values};
use crate::expr::functions::{ENV, REPLACED};
use crate::expr::library::{Expr, OBJECT, Slot};
use crate::expr::tree::{MAX_HEIGHT, call, field_path, index, node, read_slot, weigh};
use crate::model::nearest;

const TYPE_NAMES: [&str; 11] =
    ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type", "optional_type"];
const QUADRATIC: [&str; 9] = [
    "replace",
    "join",
    "split",
    "indexOf",
    "lastIndexOf",
    "distinct",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
];
/// Their result can be far larger than the text that calls them.
const GROWING: [&str; 9] =
    [op::ADD, "replace", "join", "split", "findAll", "format", "lists.range", "strings.quote", "base64.encode"];
const PATTERNS: [&str; 3] = ["matches", "find", "findAll"];
/// Given no time zone, the API server answers in UTC, and the crate in the timestamp's own offset.
const CALENDAR: [&str; 8] =
    ["getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek", "getHours", "getMinutes"];

type Checked = Result<(), CompileError>;

pub struct Rewriter<'a> {
    compiler: &'a mut Compiler,
    prelude: bool,
    locals: Vec<String>,
    /// Inside a loop or a function, where a cheap step can run a great many times.
    repeated: bool,
    folding: bool,
    /// Behind a constant condition, which may be there to keep this part from running.
    guarded: bool,
    depth: usize,
    nodes: usize,
    found: Expr,
}

impl<'a> Rewriter<'a> {
    pub fn new(compiler: &'a mut Compiler, prelude: bool, locals: Vec<String>) -> Self {
        Self {
            compiler,
            prelude,
            repeated: !locals.is_empty(),
            locals,
            folding: true,
            guarded: false,
            depth: 0,
            nodes: 0,
            found: Expr::default(),
        }
    }

    pub fn run(mut self, mut ast: IdedExpr) -> Result<Expr, CompileError> {
        self.found.field = field_path(&ast, 0).map(|path| path.join(".")).filter(|path| !path.is_empty());
        self.visit(&mut ast)?;
        Ok(Expr { ast, ..self.found })
    }

    fn reach(&mut self, below: usize) -> Checked {
        self.found.height = self.found.height.max(self.depth + below);
        if self.found.height > MAX_HEIGHT {
            return Err(format!("an expression, with its variables, nests at most {MAX_HEIGHT} deep").into());
        }
        Ok(())
    }

    fn visit(&mut self, ast: &mut IdedExpr) -> Checked {
        self.depth += 1;
        self.nodes += 1;
        self.reach(0)?;
        if self.folding && !matches!(ast.expr, Ast::Literal(_)) && self.is_constant(ast, 0) {
            self.fold(ast)?;
        } else {
            self.descend(ast)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn descend(&mut self, ast: &mut IdedExpr) -> Checked {
        if let Some([first, ..]) = field_path(ast, 0).as_deref() {
            self.found.reads_content |= !self.is_local("object") && !["metadata", "apiVersion", "kind"].contains(first);
        }
        match &mut ast.expr {
            Ast::Literal(LiteralValue::String(literal)) => self.note(literal),
            Ast::Literal(_) => {}
            Ast::Ident(name) => {
                if let Some(bound) = self.identifier(name)? {
                    *ast = bound;
                }
            }
            Ast::Select(select) => match self.global(&select.operand) {
                Some("params") => self.param(&select.field)?,
                Some("lookups") if !select.test => *ast = self.lookup(&select.field)?,
                _ => {
                    self.note(&select.field);
                    self.visit(&mut select.operand)?;
                }
            },
            Ast::Call(called) => *ast = self.call(take(called))?,
            Ast::List(list) => {
                // Each item is paid for before it is copied.
                self.visit_weighed(&mut list.elements)?;
                weigh(ast);
            }
            Ast::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key)?;
                        self.visit(&mut entry.value)?;
                        weigh(&mut entry.key);
                        weigh(&mut entry.value);
                    }
                }
                weigh(ast);
            }
            Ast::Comprehension(fold) => {
                self.visit(&mut fold.iter_range)?;
                // The crate appends in place only to an empty literal.
                if !matches!(&fold.accu_init.expr, Ast::List(list) if list.elements.is_empty())
                    && !matches!(&fold.accu_init.expr, Ast::Map(map) if map.entries.is_empty())
                {
                    self.visit(&mut fold.accu_init)?;
                }
                let (locals, repeated, nodes) = (self.locals.len(), self.repeated, self.nodes);
                self.locals
                    .extend([fold.iter_var.clone(), fold.accu_var.clone()].into_iter().chain(fold.iter_var2.clone()));
                self.repeated = true;
                self.visit(&mut fold.loop_cond)?;
                self.step(&mut fold.loop_step, &fold.accu_var)?;
                self.repeated = repeated;
                fold.iter_range = call("@loop", vec![take(&mut fold.iter_range), index(1 + (self.nodes - nodes) / 16)]);
                self.visit(&mut fold.result)?;
                self.locals.truncate(locals);
            }
            Ast::Struct(_) | Ast::Unspecified => return Err("message literals are not supported".to_owned().into()),
        }
        Ok(())
    }

    /// Keeps the shapes by which the crate recognises `map` and `filter`, and runs them in linear time.
    fn step(&mut self, step: &mut IdedExpr, accumulator: &str) -> Checked {
        let is_accumulator = |ast: &IdedExpr| matches!(&ast.expr, Ast::Ident(name) if name == accumulator);
        let Ast::Call(called) = &mut step.expr else {
            return self.visit(step);
        };
        match (called.func_name.as_str(), &mut called.args[..]) {
            (op::CONDITIONAL, [guard, addition, otherwise]) if is_accumulator(otherwise) => {
                self.visit(guard)?;
                self.step(addition, accumulator)
            }
            (op::ADD, [sum, IdedExpr { expr: Ast::List(ListExpr { elements: added, .. }), .. }])
                if is_accumulator(sum) =>
            {
                self.visit_weighed(added)
            }
            ("cel.@mapInsert", [sum, added @ ..]) if is_accumulator(sum) => self.visit_weighed(added),
            _ => self.visit(step),
        }
    }

    fn visit_weighed(&mut self, asts: &mut [IdedExpr]) -> Checked {
        for ast in asts {
            self.visit(ast)?;
            weigh(ast);
        }
        Ok(())
    }

    fn note(&mut self, word: &str) {
        self.compiler.library.words.insert(word.to_owned());
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local == name)
    }

    fn global<'e>(&self, ast: &'e IdedExpr) -> Option<&'e str> {
        match &ast.expr {
            Ast::Ident(name) if !self.is_local(name) => Some(name),
            _ => None,
        }
    }

    fn identifier(&mut self, name: &str) -> Result<Option<IdedExpr>, CompileError> {
        match name {
            _ if self.is_local(name) => return Ok(None),
            "object" => {
                self.found.reads_object = true;
                return Ok(Some(read_slot(OBJECT)));
            }
            // It is a constant, so it is only ever read at load.
            "params" => return Ok(None),
            _ => {}
        }
        let message = match (name, self.compiler.arity(self.prelude, name)) {
            (_, Some(0)) => {
                let slot = self.compiler.variable(self.prelude, name)?;
                return self.use_slot(slot).map(|()| Some(read_slot(slot)));
            }
            (_, Some(_)) => format!("`{name}` is a function: call it with its arguments"),
            _ if TYPE_NAMES.contains(&name) => return Ok(None),
            ("slot", _) => {
                self.found.reads_facts = true;
                self.found.reads_slot = true;
                return Ok(Some(with_values("@slot", 0, Vec::new())));
            }
            ("outcome", _) => WRITE_OUTCOME.to_owned(),
            ("related", _) => "write `related.NAME(...)` to read related objects".to_owned(),
            ("lookups", _) => "write `lookups.NAME` to read a lookup".to_owned(),
            ("variables", _) => "unknown variable `variables`: a variable is used by its name alone".to_owned(),
            ("now", _) => NO_CLOCK.to_owned(),
            _ => format!("unknown variable `{name}`{}", nearest(name, self.compiler.variable_names())),
        };
        Err(message.into())
    }

    fn use_slot(&mut self, slot: usize) -> Checked {
        let Slot::Variable { body, .. } = &self.compiler.library.slots[slot] else {
            return Ok(());
        };
        self.found.reads_facts |= body.reads_facts;
        self.found.first_outcome = self.found.first_outcome.into_iter().chain(body.first_outcome).min();
        self.found.reads_slot |= body.reads_slot;
        self.found.reads_object |= body.reads_object;
        self.found.reads_content |= body.reads_content;
        self.reach(body.height)
    }

    fn param(&self, name: &str) -> Checked {
        let known = || self.compiler.param_names.iter().map(String::as_str);
        if known().any(|known| known == name) {
            return Ok(());
        }
        Err(format!("unknown param `{name}`{}", nearest(name, known())).into())
    }

    fn lookup(&mut self, name: &str) -> Result<IdedExpr, CompileError> {
        let known = &self.compiler.lookups;
        let slot = *known
            .get(name)
            .ok_or_else(|| format!("unknown lookup `{name}`{}", nearest(name, known.keys().map(String::as_str))))?;
        self.use_slot(slot).map(|()| read_slot(slot))
    }

    fn is_outcome(&self, called: &CallExpr) -> bool {
        called.func_name == "outcome" && called.target.is_none()
    }

    fn outcome(&mut self, called: &CallExpr) -> Result<IdedExpr, CompileError> {
        let [IdedExpr { expr: Ast::Literal(LiteralValue::String(rule)), .. }] = &called.args[..] else {
            return Err(WRITE_OUTCOME.to_owned().into());
        };
        let (rule, known) = (rule.inner(), self.compiler.outcomes.as_ref());
        let known = known.ok_or_else(|| "`outcome` cannot be read in `again`, `related` or `lookups`".to_owned())?;
        let hint = || nearest(rule, known.keys().map(String::as_str));
        let slot = *known
            .get(rule)
            .ok_or_else(|| format!("no rule with a createJob, cloudEvent or webhook is named `{rule}`{}", hint()))?;
        self.compiler.outcomes_read.insert(rule.to_owned());
        self.use_slot(slot).map(|()| read_slot(slot))
    }

    fn related(&mut self, called: CallExpr) -> Result<IdedExpr, CompileError> {
        let (name, known) = (&called.func_name, &self.compiler.related);
        let hint = || nearest(name, known.keys().map(String::as_str));
        let (source, arity) =
            *known.get(name).ok_or_else(|| format!("`{name}` is not declared under `related`{}", hint()))?;
        self.found.reads_facts = true;
        self.with_scope("@ask", source, arity, called)
    }

    fn with_scope(
        &mut self,
        function: &str,
        target: usize,
        arity: usize,
        mut called: CallExpr,
    ) -> Result<IdedExpr, CompileError> {
        if called.args.len() != arity {
            return Err(format!("`{}` takes {arity} argument(s), not {}", called.func_name, called.args.len()).into());
        }
        self.visit_weighed(&mut called.args)?;
        Ok(with_values(function, target, called.args))
    }

    /// `sets.contains(a, b)` parses as a method of `sets`.
    fn qualified(&self, called: &CallExpr) -> Option<String> {
        let name = format!("{}.{}", self.global(called.target.as_ref()?)?, called.func_name);
        ENV.function(&name).map(|_| name)
    }

    fn is_own_function(&self, called: &CallExpr) -> Option<usize> {
        self.compiler.arity(self.prelude, &called.func_name).filter(|arity| *arity > 0 && called.target.is_none())
    }

    fn call(&mut self, mut called: CallExpr) -> Result<IdedExpr, CompileError> {
        if called.target.as_ref().and_then(|target| self.global(target)) == Some("related") {
            return self.related(called);
        }
        if let Some(arity) = self.is_own_function(&called) {
            let slot = self.compiler.variable(self.prelude, &called.func_name)?;
            self.use_slot(slot)?;
            return self.with_scope("@apply", slot, arity, called);
        }
        if self.is_outcome(&called) {
            return self.outcome(&called);
        }
        // It speaks only to the type checker.
        if let ("dyn", None, [operand]) = (called.func_name.as_str(), &called.target, &mut called.args[..]) {
            return self.visit(operand).map(|()| take(operand));
        }
        if let Some(name) = self.qualified(&called) {
            (called.func_name, called.target) = (name, None);
        }
        let name = called.func_name.clone();
        let is_operator = name.contains('@') || !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator {
            self.check_function(&called)?;
        }
        if let (
            op::INDEX | op::OPT_INDEX | op::OPT_SELECT,
            [map, IdedExpr { expr: Ast::Literal(LiteralValue::String(key)), .. }],
        ) = (name.as_str(), &called.args[..])
            && self.global(map) == Some("params")
        {
            self.param(key)?;
        }
        let guarded = self.guarded;
        let guards = matches!(name.as_str(), op::LOGICAL_AND | op::LOGICAL_OR | op::CONDITIONAL)
            && self.is_constant(&called.args[0], 0);
        let has_literal = called.args.iter().any(|argument| matches!(argument.expr, Ast::Literal(_)));
        let walks = !is_operator && !matches!(name.as_str(), "size" | "hasValue")
            || name == op::IN
            || !has_literal && matches!(name.as_str(), op::EQUALS | op::NOT_EQUALS);
        for operand in called.target.as_deref_mut().into_iter().chain(&mut called.args) {
            let is_field = field_path(operand, 0).is_some();
            self.visit(operand)?;
            self.guarded |= guards;
            if walks && (self.repeated || !is_field) {
                weigh(operand);
            }
        }
        self.guarded = guarded;
        if PATTERNS.contains(&name.as_str()) {
            self.check_pattern(called.args.get(usize::from(called.target.is_none())))?;
        }
        if CALENDAR.contains(&name.as_str()) {
            called.target = called.target.map(|time| Box::new(call("@utc", vec![*time])));
        }
        let mut ast = match name.as_str() {
            op::EQUALS => call("@equal", called.args),
            op::NOT_EQUALS => call(op::LOGICAL_NOT, vec![call("@equal", called.args)]),
            op::IN => call("@among", called.args),
            name if QUADRATIC.contains(&name) => {
                let name = node(Ast::Literal(LiteralValue::String(name.to_owned().into())));
                call(
                    "@quadratic",
                    [name].into_iter().chain(called.target.map(|target| *target)).chain(called.args).collect(),
                )
            }
            name if REPLACED.contains(&name) => node(Ast::Call(CallExpr { func_name: format!("@{name}"), ..called })),
            _ => node(Ast::Call(called)),
        };
        if GROWING.contains(&name.as_str()) {
            weigh(&mut ast);
        }
        Ok(ast)
    }

    fn check_function(&self, called: &CallExpr) -> Checked {
        let name = called.func_name.as_str();
        let replacement = REPLACED.contains(&name).then(|| format!("@{name}"));
        let Some(function) = ENV.function(replacement.as_deref().unwrap_or(name)) else {
            return Err(match name {
                "now" | "time_now" | "time_since" => NO_CLOCK.to_owned(),
                _ => {
                    let usual = [
                        "duration",
                        "timestamp",
                        "quantity",
                        "size",
                        "matches",
                        "contains",
                        "startsWith",
                        "endsWith",
                        "exists",
                        "filter",
                        "orValue",
                        "hasValue",
                    ];
                    format!("unknown function `{name}`{}", nearest(name, self.compiler.variable_names().chain(usual)))
                }
            }
            .into());
        };
        let member = called.target.is_some();
        if function.overloads().any(|overload| {
            overload.is_member_function() == member
                && overload.arg_types().len() == called.args.len() + usize::from(member)
        }) {
            return Ok(());
        }
        let form = if member { "method" } else { "function" };
        Err(format!("there is no {form} `{name}` with {} argument(s)", called.args.len()).into())
    }
}

const WRITE_OUTCOME: &str = "write `outcome('RULE')`, with the rule's name in quotes";
const NO_CLOCK: &str = "conditions have no clock: put the instant in the rule's `due`, or use `for`";
