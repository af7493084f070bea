//! A compiled expression, and its evaluation on one row.
//!
//! Columns and constants are borrowed, and arguments are passed on the stack, so only long text allocates.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use super::functions::{Function, Operand, Overload, Pattern, Resolution, unusable};
use super::term::Operation;
use crate::record::{Type, Value, ValueError};

/// All the text and bytes that functions may build for one row.
const MAX_BUILT_BYTES: usize = 64 << 20;

#[derive(Debug, Clone)]
pub enum Node {
    Constant(Value),
    Input(usize),
    /// An earlier result of the same select list.
    Alias(usize),
    Call {
        overload: &'static Overload,
        pattern: Option<Box<Pattern>>,
        arguments: Vec<Node>,
    },
    /// `IN` with a list of constants, none of them NULL.
    InSorted(Box<Node>, Vec<Value>),
    /// A call in this form has arguments of unknown type, and its overload is chosen for each row.
    Apply(Operation, Vec<Node>),
}

pub struct Row<'a> {
    input: &'a [Value],
    aliases: &'a [Value],
    pub built_bytes: Cell<usize>,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(input: &'a [Value], aliases: &'a [Value]) -> Self {
        Self { input, aliases, built_bytes: Cell::new(0) }
    }

    #[inline]
    fn count(&self, built: Value) -> Evaluated<'a> {
        if matches!(built, Value::String(_) | Value::Binary(_) | Value::Json(_)) {
            self.built_bytes.set(self.built_bytes.get() + built.byte_size());
            if self.built_bytes.get() > MAX_BUILT_BYTES {
                return Err(ValueError::new(format!("the expression builds more than {} MiB", MAX_BUILT_BYTES >> 20)));
            }
        }
        Ok(Cow::Owned(built))
    }
}

type Evaluated<'a> = Result<Cow<'a, Value>, ValueError>;

/// True, false, or None for NULL.
type Truth = Result<Option<bool>, ValueError>;

impl Node {
    pub fn apply(operation: Operation, mut operands: Vec<Self>) -> Self {
        if let (Operation::In, [_, list @ ..]) = (operation, operands.as_slice())
            && let Some(mut list) = list.iter().map(|item| item.as_constant().cloned()).collect::<Option<Vec<_>>>()
            && list.iter().all(|item| item.kind() == list[0].kind() && !item.is_null())
        {
            list.sort_by(|left, right| left.compare(right).unwrap_or(Ordering::Equal));
            return Self::InSorted(Box::new(operands.swap_remove(0)), list);
        }
        Self::Apply(operation, operands)
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    /// Most nodes are leaves, which this reads in place.
    #[inline]
    pub fn evaluate<'a>(&'a self, row: &Row<'a>) -> Evaluated<'a> {
        match self {
            Self::Constant(value) => Ok(Cow::Borrowed(value)),
            Self::Input(index) => Ok(Cow::Borrowed(&row.input[*index])),
            Self::Alias(index) => Ok(Cow::Borrowed(&row.aliases[*index])),
            Self::Call { overload, pattern, arguments } => {
                call(arguments, row, |values| overload.call(pattern.as_deref(), values))
            }
            Self::InSorted(subject, list) => boolean(is_in_sorted(subject, list, row)),
            Self::Apply(operation, operands) => apply(operation, operands, row),
        }
    }

    pub fn truth<'a>(&'a self, row: &Row<'a>) -> Truth {
        match &*self.evaluate(row)? {
            Value::Boolean(truth) => Ok(Some(*truth)),
            Value::Null => Ok(None),
            other => Err(unusable(other, Type::Boolean)),
        }
    }
}

fn boolean<'a>(truth: Truth) -> Evaluated<'a> {
    truth.map(|truth| Cow::Owned(truth.into()))
}

fn call<'a>(
    arguments: &'a [Node],
    row: &Row<'a>,
    function: impl FnOnce(&[&Value]) -> Result<Value, ValueError>,
) -> Evaluated<'a> {
    row.count(match arguments {
        [only] => function(&[&*only.evaluate(row)?]),
        [first, second] => function(&[&*first.evaluate(row)?, &*second.evaluate(row)?]),
        [first, second, third] => function(&[&*first.evaluate(row)?, &*second.evaluate(row)?, &*third.evaluate(row)?]),
        _ => {
            let mut values = Vec::with_capacity(arguments.len());
            for argument in arguments {
                values.push(argument.evaluate(row)?);
            }
            function(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())
        }
    }?)
}

fn apply<'a>(operation: &Operation, operands: &'a [Node], row: &Row<'a>) -> Evaluated<'a> {
    match operation {
        Operation::Call(function) => call(operands, row, |values| call_by_values(function, operands, values)),
        Operation::Cast(target) => call(operands, row, |values| target.cast(values[0])),
        Operation::TryCast(target) => call(operands, row, |values| Ok(target.cast(values[0]).unwrap_or_default())),
        Operation::Compare(test) => call(operands, row, |values| Ok(order(values[0], values[1])?.map(test).into())),
        Operation::IsDistinct => call(operands, row, |values| is_distinct(values[0], values[1]).map(Value::from)),
        Operation::IsNull => call(operands, row, |values| Ok(values[0].is_null().into())),
        Operation::Between => call(operands, row, |values| is_between(values).map(Value::from)),
        Operation::In => call(operands, row, |values| is_in(values[0], values[1..].iter().copied()).map(Value::from)),
        Operation::NullIf => call(operands, row, |values| null_if(values[0], values[1])),
        Operation::Extreme(wanted) => call(operands, row, |values| extreme(values, *wanted)),
        Operation::And => boolean(decide(false, operands.iter().map(|operand| operand.truth(row)))),
        Operation::Or => boolean(decide(true, operands.iter().map(|operand| operand.truth(row)))),
        Operation::Case => choose(operands, row, |condition| condition.truth(row)),
        Operation::CaseOf => choose_by_value(&operands[0], &operands[1..], row),
        Operation::Coalesce => coalesce(operands, row),
    }
}

fn call_by_values(function: &'static Function, arguments: &[Node], values: &[&Value]) -> Result<Value, ValueError> {
    let kind = |(node, value): (&Node, &&Value)| match node {
        Node::Constant(Value::String(_)) => Operand::Literal,
        _ => value.kind().into(),
    };
    let kinds: Vec<_> = arguments.iter().zip(values).map(kind).collect();
    match function.resolve(&kinds, || values.iter().map(|value| value.kind().to_string()).collect())? {
        Resolution::Overload(overload) => {
            let read = |(index, value): (usize, &&Value)| match kinds[index] {
                Operand::Literal => value.cast(overload.parameter(index).kind),
                _ => Ok((*value).clone()),
            };
            let values = values.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
            overload.call(None, &values.iter().collect::<Vec<_>>())
        }
        // Only NULL has no type now.
        Resolution::ForEachRow(_) => Ok(Value::Null),
    }
}

/// None if either value is NULL.
#[inline]
fn order(left: &Value, right: &Value) -> Result<Option<Ordering>, ValueError> {
    match (left, right) {
        (Value::Long(left), Value::Long(right)) => Ok(Some(left.cmp(right))),
        (Value::Null, _) | (_, Value::Null) => Ok(None),
        _ => order_of_any(left, right).map(Some),
    }
}

fn order_of_any(left: &Value, right: &Value) -> Result<Ordering, ValueError> {
    let ordering = match (left, right) {
        (Value::Opaque(_) | Value::Json(_), _) | (_, Value::Opaque(_) | Value::Json(_)) => None,
        (Value::String(_), Value::String(_)) => left.compare(right),
        // A literal beside a column of unknown type learns its type only now.
        (Value::String(_), _) => left.cast(right.kind())?.compare(right),
        (_, Value::String(_)) => left.compare(&right.cast(left.kind())?),
        _ => left.compare(right),
    };
    ordering.ok_or_else(|| match left {
        Value::Opaque(_) => unusable(left, right.kind()),
        _ => unusable(right, left.kind()),
    })
}

fn equals(left: &Value, right: &Value) -> Truth {
    Ok(order(left, right)?.map(Ordering::is_eq))
}

fn is_distinct(left: &Value, right: &Value) -> Result<bool, ValueError> {
    Ok(equals(left, right)?.map_or(left.is_null() != right.is_null(), |equal| !equal))
}

fn null_if(value: &Value, marker: &Value) -> Result<Value, ValueError> {
    Ok(if equals(value, marker)? == Some(true) { Value::Null } else { value.clone() })
}

/// Three-valued AND or OR: stops at the first `decisive` truth, and is otherwise NULL if any operand is.
fn decide(decisive: bool, truths: impl Iterator<Item = Truth>) -> Truth {
    let mut outcome = Some(!decisive);
    for truth in truths {
        match truth? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn is_between(values: &[&Value]) -> Truth {
    let (low, high) = (order(values[0], values[1])?, order(values[0], values[2])?);
    decide(false, [Ok(low.map(Ordering::is_ge)), Ok(high.map(Ordering::is_le))].into_iter())
}

fn is_in<'a>(subject: &Value, list: impl Iterator<Item = &'a Value>) -> Truth {
    decide(true, list.map(|item| equals(subject, item)))
}

fn is_in_sorted<'a>(subject: &'a Node, list: &[Value], row: &Row<'a>) -> Truth {
    let subject = subject.evaluate(row)?;
    if list.first().is_none_or(|item| item.kind() != subject.kind()) {
        return is_in(&subject, list.iter());
    }
    Ok(Some(list.binary_search_by(|item| item.compare(&subject).unwrap_or(Ordering::Less)).is_ok()))
}

fn extreme(values: &[&Value], wanted: Ordering) -> Result<Value, ValueError> {
    let mut best = values[0];
    for value in &values[1..] {
        if best.is_null() || order(value, best)? == Some(wanted) {
            best = value;
        }
    }
    Ok(best.clone())
}

fn choose<'a>(operands: &'a [Node], row: &Row<'a>, holds: impl Fn(&'a Node) -> Truth) -> Evaluated<'a> {
    let (branches, otherwise) = operands.as_chunks();
    for [test, result] in branches {
        if holds(test)? == Some(true) {
            return result.evaluate(row);
        }
    }
    otherwise[0].evaluate(row)
}

fn choose_by_value<'a>(subject: &'a Node, branches: &'a [Node], row: &Row<'a>) -> Evaluated<'a> {
    let subject = subject.evaluate(row)?;
    choose(branches, row, |candidate| equals(&subject, &*candidate.evaluate(row)?))
}

fn coalesce<'a>(operands: &'a [Node], row: &Row<'a>) -> Evaluated<'a> {
    for operand in operands {
        let value = operand.evaluate(row)?;
        if !value.is_null() {
            return Ok(value);
        }
    }
    Ok(Cow::Owned(Value::Null))
}
