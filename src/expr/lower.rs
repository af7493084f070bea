//! From sqlparser's tree, which holds all of SQL, to [`Term`], which holds only what can be evaluated.

use std::cmp::Ordering;

use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, InTarget, TrimWhereField, UnaryOperator,
};

use super::ExprError;
use super::functions::Function;
use super::parse::{MAX_DEPTH, too_deep};
use super::target::Target;
use super::term::{Operation, Term};
use crate::record::{Type, Value};

type Lowered = Result<Term, ExprError>;

pub fn lower(expr: &Expr) -> Lowered {
    Lowering { depth: 0 }.expr(expr)
}

#[derive(Clone, Copy)]
struct Lowering {
    depth: usize,
}

impl Lowering {
    fn expr(self, expr: &Expr) -> Lowered {
        if self.depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        let inner = Self { depth: self.depth + 1 };
        match expr {
            Expr::Identifier(name) => Ok(Term::Column(name.value.clone())),
            Expr::Value(value) => literal(&value.value),
            Expr::TypedString(typed) => Ok(cast(literal(&typed.value.value)?, Target::of(&typed.data_type)?)),
            Expr::Interval(interval) => interval_literal(interval),
            Expr::Nested(nested) => inner.expr(nested),
            Expr::UnaryOp { op, expr } => inner.unary(op, expr),
            Expr::BinaryOp { left, op, right } => inner.binary(left, op, right),
            Expr::Cast { kind, expr, data_type, format: None } => match kind {
                CastKind::Cast | CastKind::DoubleColon => inner.apply(Operation::Cast(Target::of(data_type)?), [expr]),
                CastKind::TryCast | CastKind::SafeCast => {
                    inner.apply(Operation::TryCast(Target::of(data_type)?), [expr])
                }
            },
            Expr::Case { operand, conditions, else_result, .. } => {
                let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
                let mut operands = inner.all(operand.as_deref().into_iter().chain(branches))?;
                operands.push(else_result.as_ref().map_or(Ok(Term::Literal(Value::Null)), |it| inner.expr(it))?);
                Ok(Term::Apply(if operand.is_some() { Operation::CaseOf } else { Operation::Case }, operands))
            }
            Expr::Function(function) => inner.function(function),
            _ => inner.predicate(expr),
        }
    }

    fn all<'a>(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Term>, ExprError> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn apply<const N: usize>(self, operation: Operation, operands: [&Expr; N]) -> Lowered {
        Ok(Term::Apply(operation, self.all(operands)?))
    }

    fn unary(self, operator: &UnaryOperator, operand: &Expr) -> Lowered {
        match (operator, operand) {
            // PostgreSQL negates first, and sqlparser last.
            (UnaryOperator::Minus, Expr::BinaryOp { .. }) => Err(ExprError::new("write (-a) ^ b or -(a ^ b)")),
            (UnaryOperator::Minus, Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })) => {
                number(&format!("-{digits}"))
            }
            _ => call(&operator.to_string(), self.all([operand])?),
        }
    }

    fn binary(self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Lowered {
        use BinaryOperator::*;
        let operation = match operator {
            And => Operation::And,
            Or => Operation::Or,
            Eq => Operation::Compare(Ordering::is_eq),
            NotEq => Operation::Compare(Ordering::is_ne),
            Lt => Operation::Compare(Ordering::is_lt),
            LtEq => Operation::Compare(Ordering::is_le),
            Gt => Operation::Compare(Ordering::is_gt),
            GtEq => Operation::Compare(Ordering::is_ge),
            PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch => {
                // PostgreSQL reads `a ~ b || c` as `(a ~ b) || c`, which is never what was meant.
                if matches!(right, Expr::BinaryOp { .. }) {
                    return Err(ExprError::new(format!("put the pattern after {operator} in parentheses")));
                }
                let mut operands = self.all([left, right])?;
                operands.extend(matches!(operator, PGRegexIMatch | PGRegexNotIMatch).then(|| text("i")));
                return negate_if(
                    matches!(operator, PGRegexNotMatch | PGRegexNotIMatch),
                    call("regexp_like", operands),
                );
            }
            _ => return call(&operator.to_string(), self.all([left, right])?),
        };
        self.apply(operation, [left, right])
    }

    fn predicate(self, expr: &Expr) -> Lowered {
        let is_not = |operand: &Expr, truth: bool| {
            Ok(Term::Apply(Operation::IsDistinct, vec![self.expr(operand)?, Term::Constant(truth.into())]))
        };
        match expr {
            Expr::IsNull(operand) => self.apply(Operation::IsNull, [operand]),
            Expr::IsNotNull(operand) => negate_if(true, self.apply(Operation::IsNull, [operand])),
            Expr::IsTrue(operand) => negate_if(true, is_not(operand, true)),
            Expr::IsNotTrue(operand) => is_not(operand, true),
            Expr::IsFalse(operand) => negate_if(true, is_not(operand, false)),
            Expr::IsNotFalse(operand) => is_not(operand, false),
            Expr::IsDistinctFrom(left, right) => self.apply(Operation::IsDistinct, [left, right]),
            Expr::IsNotDistinctFrom(left, right) => negate_if(true, self.apply(Operation::IsDistinct, [left, right])),
            Expr::Between { expr, negated, low, high } => {
                negate_if(*negated, self.apply(Operation::Between, [expr, low, high]))
            }
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                negate_if(*negated, Ok(Term::Apply(Operation::In, self.all([&**expr].into_iter().chain(list))?)))
            }
            Expr::Like { negated, any: false, expr: subject, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr: subject, pattern, escape_char } => {
                let operands = self.all([&**subject, pattern].into_iter().chain(escape_char.as_deref()))?;
                negate_if(*negated, call(if matches!(expr, Expr::Like { .. }) { "LIKE" } else { "ILIKE" }, operands))
            }
            _ => self.keyword_function(expr),
        }
    }

    /// The functions for which SQL has a grammar of their own.
    fn keyword_function(self, expr: &Expr) -> Lowered {
        const PLAIN: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match expr {
            Expr::AtTimeZone { timestamp, time_zone } => call("timezone", self.all([&**time_zone, timestamp])?),
            Expr::Extract { field, expr, .. } => {
                call("extract", vec![text(field.to_string().trim_matches('\'')), self.expr(expr)?])
            }
            Expr::Ceil { expr, field } if *field == PLAIN => call("ceil", self.all([&**expr])?),
            Expr::Floor { expr, field } if *field == PLAIN => call("floor", self.all([&**expr])?),
            Expr::Position { expr, r#in } => call("strpos", self.all([&**r#in, expr])?),
            Expr::Substring { expr, substring_from: start, substring_for: length, shorthand, .. } => {
                let mut operands = self.all([&**expr].into_iter().chain(start.as_deref()).chain(length.as_deref()))?;
                if start.is_none() && length.is_some() {
                    operands.insert(1, Term::Constant(1.into()));
                }
                call(if *shorthand { "substr" } else { "substring" }, operands)
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "btrim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                call(name, self.all([&**expr].into_iter().chain(characters))?)
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let operands = [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref());
                call("overlay", self.all(operands)?)
            }
            _ => Err(unsupported(expr)),
        }
    }

    fn function(self, function: &ast::Function) -> Lowered {
        let name = function.name.to_string().to_lowercase();
        let operands = self.all(plain_arguments(function).ok_or_else(|| {
            ExprError::new(format!("{name}: aggregates, windows and named arguments are not supported"))
        })?)?;
        let operation = match (name.as_str(), operands.len()) {
            ("now" | "current_timestamp", 0) => return Ok(Term::Now),
            ("current_date", 0) => return Ok(cast(Term::Now, Type::Date.into())),
            ("localtimestamp", 0) => return Ok(cast(Term::Now, Type::Timestamp.into())),
            ("date", 1) => Operation::Cast(Type::Date.into()),
            ("coalesce", 1..) => Operation::Coalesce,
            ("greatest", 1..) => Operation::Extreme(Ordering::Greater),
            ("least", 1..) => Operation::Extreme(Ordering::Less),
            ("nullif", 2) => Operation::NullIf,
            _ if matches!(function.args, FunctionArguments::None) => {
                return Err(ExprError::new(format!("{name} is a reserved word; for a column, write \"{name}\"")));
            }
            _ => return call(&name, operands),
        };
        Ok(Term::Apply(operation, operands))
    }
}

fn plain_arguments(function: &ast::Function) -> Option<Vec<&Expr>> {
    let ast::Function { parameters: FunctionArguments::None, filter: None, null_treatment: None, over: None, .. } =
        function
    else {
        return None;
    };
    match &function.args {
        _ if !function.within_group.is_empty() => None,
        FunctionArguments::None => Some(Vec::new()),
        FunctionArguments::List(list) if list.duplicate_treatment.is_none() && list.clauses.is_empty() => {
            let arguments = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
                _ => None,
            });
            arguments.collect()
        }
        _ => None,
    }
}

fn call(name: &str, operands: Vec<Term>) -> Lowered {
    Ok(Term::Apply(Operation::Call(Function::find(name, operands.len())?), operands))
}

fn cast(operand: Term, target: Target) -> Term {
    Term::Apply(Operation::Cast(target), vec![operand])
}

fn negate_if(negated: bool, condition: Lowered) -> Lowered {
    if negated { call("NOT", vec![condition?]) } else { condition }
}

fn text(text: &str) -> Term {
    Term::Constant(text.into())
}

fn number(digits: &str) -> Lowered {
    Ok(Term::Constant(digits.parse().map(Value::Long).or_else(|_| Value::parse(digits, Type::Decimal))?))
}

fn literal(value: &ast::Value) -> Lowered {
    match value {
        ast::Value::Null => Ok(Term::Literal(Value::Null)),
        ast::Value::Boolean(truth) => Ok(Term::Constant((*truth).into())),
        ast::Value::Number(digits, false) => number(digits),
        ast::Value::SingleQuotedString(text)
        | ast::Value::EscapedStringLiteral(text)
        | ast::Value::UnicodeStringLiteral(text)
        | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => Ok(Term::Literal(text.into())),
        ast::Value::Placeholder(name) if name.starts_with(':') => Ok(Term::Variable(name[1..].into())),
        _ => Err(ExprError::new(format!("{value} is not supported; a variable is written :name"))),
    }
}

fn interval_literal(interval: &ast::Interval) -> Lowered {
    let refusal = || ExprError::new("write an interval as INTERVAL '3 days', INTERVAL '3' DAY or n * INTERVAL '1 day'");
    let ast::Interval { leading_precision: None, last_field: None, fractional_seconds_precision: None, .. } = interval
    else {
        return Err(refusal());
    };
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) = &*interval.value else {
        return Err(refusal());
    };
    let text = match &interval.leading_field {
        Some(unit) => format!("{} {unit}", text.parse::<i64>().map_err(|_| refusal())?),
        None => text.clone(),
    };
    Ok(Term::Constant(Value::parse(&text, Type::Interval)?))
}

/// Never prints the expression, whose depth is not known yet.
fn unsupported(expr: &Expr) -> ExprError {
    ExprError::new(match expr {
        Expr::CompoundIdentifier(words) => {
            let name = words.iter().map(|word| word.value.as_str()).collect::<Vec<_>>().join(".");
            format!("{name} has a dot: a variable is written :{name}, and a column \"{name}\"")
        }
        Expr::SimilarTo { .. } | Expr::RLike { .. } => "to match a regular expression, use ~ or regexp_like".into(),
        Expr::AnyOp { .. } | Expr::AllOp { .. } | Expr::In { .. } => "to test against a list, write IN (a, b)".into(),
        Expr::Tuple(_) => "rows such as (a, b) are not supported".into(),
        Expr::Collate { .. } => "COLLATE is not supported: text is ordered by code point".into(),
        Expr::Convert { .. } | Expr::Cast { .. } => "write a cast as CAST(value AS type)".into(),
        _ => "this kind of SQL is not supported in an expression".into(),
    })
}
