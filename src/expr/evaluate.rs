//! A compiled expression, and its evaluation on one row.
//!
//! Columns and constants are borrowed, and arguments are passed on the stack, so only long text allocates. A computed
//! value is stored in a slot that the caller gives: moving one that has just been written stalls the processor for
//! longer than most functions take.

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
    /// The results on either side of the one that is being computed.
    aliases: [&'a [Value]; 2],
    pub built_bytes: Cell<usize>,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(input: &'a [Value]) -> Self {
        Self::in_list(input, [&[], &[]], 0)
    }

    #[inline]
    pub fn in_list(input: &'a [Value], aliases: [&'a [Value]; 2], built_bytes: usize) -> Self {
        Self { input, aliases, built_bytes: Cell::new(built_bytes) }
    }

    #[inline]
    fn alias(&self, index: usize) -> &'a Value {
        let [before, after] = self.aliases;
        before.get(index).unwrap_or_else(|| &after[index - before.len() - 1])
    }

    #[inline]
    fn count(&self, built: &Value) -> Result<(), ValueError> {
        if matches!(built, Value::String(_) | Value::Binary(_) | Value::Json(_)) {
            self.built_bytes.set(self.built_bytes.get() + built.byte_size());
            if self.built_bytes.get() > MAX_BUILT_BYTES {
                return Err(ValueError::new(format!("the expression builds more than {} MiB", MAX_BUILT_BYTES >> 20)));
            }
        }
        Ok(())
    }
}

/// A column or a constant, or None for a value that is in the slot.
type Found<'a> = Result<Option<&'a Value>, ValueError>;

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

    /// Stores the value in `slot`, which is NULL.
    #[inline]
    pub fn evaluate_into(&self, row: &Row<'_>, slot: &mut Value) -> Result<(), ValueError> {
        if let Some(value) = self.find(row, slot)? {
            slot.fill_from(value);
        }
        Ok(())
    }

    pub fn value(&self, row: &Row<'_>) -> Result<Value, ValueError> {
        let mut value = Value::Null;
        self.evaluate_into(row, &mut value).map(|()| value)
    }

    pub fn truth(&self, row: &Row<'_>) -> Truth {
        match self.evaluate(row, &mut Value::Null)? {
            Value::Boolean(truth) => Ok(Some(*truth)),
            Value::Null => Ok(None),
            other => Err(unusable(other, Type::Boolean)),
        }
    }

    #[inline(always)]
    fn evaluate<'a>(&'a self, row: &Row<'a>, slot: &'a mut Value) -> Result<&'a Value, ValueError> {
        Ok(self.find(row, slot)?.unwrap_or(slot))
    }

    /// Most nodes are leaves, which this reads in place.
    #[inline(always)]
    fn find<'a>(&'a self, row: &Row<'a>, slot: &mut Value) -> Found<'a> {
        match self {
            Self::Constant(value) => Ok(Some(value)),
            Self::Input(index) => Ok(Some(&row.input[*index])),
            Self::Alias(index) => Ok(Some(row.alias(*index))),
            Self::Call { overload, pattern, arguments } => {
                call(arguments, row, slot, |values, slot| overload.call(pattern.as_deref(), values, slot))
            }
            Self::InSorted(subject, list) => store(slot, is_in_sorted(subject, list, row)?),
            Self::Apply(operation, operands) => apply(operation, operands, row, slot),
        }
    }
}

#[inline]
fn store<'a>(slot: &mut Value, value: impl Into<Value>) -> Found<'a> {
    slot.fill(value.into());
    Ok(None)
}

fn call<'a>(
    arguments: &'a [Node],
    row: &Row<'a>,
    slot: &mut Value,
    function: impl FnOnce(&[&Value], &mut Value) -> Result<(), ValueError>,
) -> Found<'a> {
    match arguments {
        [only] => function(&[only.evaluate(row, &mut Value::Null)?], slot),
        [first, second] => {
            function(&[first.evaluate(row, &mut Value::Null)?, second.evaluate(row, &mut Value::Null)?], slot)
        }
        [first, second, third] => {
            let [a, b, c] = &mut <[Value; 3]>::default();
            function(&[first.evaluate(row, a)?, second.evaluate(row, b)?, third.evaluate(row, c)?], slot)
        }
        _ => {
            let mut slots = vec![Value::Null; arguments.len()];
            let values = arguments.iter().zip(&mut slots).map(|(argument, slot)| argument.evaluate(row, slot));
            function(&values.collect::<Result<Vec<_>, _>>()?, slot)
        }
    }?;
    row.count(slot).map(|()| None)
}

/// As [`call`], for a function that returns its result.
#[inline]
fn compute<'a, T: Into<Value>>(
    arguments: &'a [Node],
    row: &Row<'a>,
    slot: &mut Value,
    function: impl FnOnce(&[&Value]) -> Result<T, ValueError>,
) -> Found<'a> {
    call(arguments, row, slot, |values, slot| function(values).map(|result| slot.fill(result.into())))
}

fn apply<'a>(operation: &Operation, operands: &'a [Node], row: &Row<'a>, slot: &mut Value) -> Found<'a> {
    match operation {
        Operation::Call(function) => {
            call(operands, row, slot, |values, slot| call_by_values(function, operands, values, slot))
        }
        Operation::Cast(target) => compute(operands, row, slot, |values| target.cast(values[0])),
        Operation::TryCast(target) => compute(operands, row, slot, |values| Ok(target.cast(values[0]).ok())),
        Operation::Compare(test) => compute(operands, row, slot, |values| Ok(order(values[0], values[1])?.map(test))),
        Operation::IsDistinct => compute(operands, row, slot, |values| is_distinct(values[0], values[1])),
        Operation::IsNull => compute(operands, row, slot, |values| Ok(values[0].is_null())),
        Operation::Between => compute(operands, row, slot, is_between),
        Operation::In => compute(operands, row, slot, |values| is_in(values[0], values[1..].iter().copied())),
        Operation::NullIf => compute(operands, row, slot, |values| null_if(values[0], values[1])),
        Operation::Extreme(wanted) => compute(operands, row, slot, |values| extreme(values, *wanted)),
        Operation::And => store(slot, decide(false, operands.iter().map(|operand| operand.truth(row)))?),
        Operation::Or => store(slot, decide(true, operands.iter().map(|operand| operand.truth(row)))?),
        Operation::Case => choose(operands, |condition| condition.truth(row))?.find(row, slot),
        Operation::CaseOf => choose_by_value(&operands[0], &operands[1..], row)?.find(row, slot),
        Operation::Coalesce => coalesce(operands, row, slot),
    }
}

fn call_by_values(
    function: &'static Function,
    arguments: &[Node],
    values: &[&Value],
    slot: &mut Value,
) -> Result<(), ValueError> {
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
            overload.call(None, &values.iter().collect::<Vec<_>>(), slot)
        }
        // Only NULL has no type now.
        Resolution::ForEachRow(_) => Ok(()),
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
    let slot = &mut Value::Null;
    let subject = subject.evaluate(row, slot)?;
    if list.first().is_none_or(|item| item.kind() != subject.kind()) {
        return is_in(subject, list.iter());
    }
    Ok(Some(list.binary_search_by(|item| item.compare(subject).unwrap_or(Ordering::Less)).is_ok()))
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

/// The result of the first branch whose test holds.
fn choose(operands: &[Node], holds: impl Fn(&Node) -> Truth) -> Result<&Node, ValueError> {
    let (branches, otherwise) = operands.as_chunks();
    for [test, result] in branches {
        if holds(test)? == Some(true) {
            return Ok(result);
        }
    }
    Ok(&otherwise[0])
}

fn choose_by_value<'a>(subject: &Node, branches: &'a [Node], row: &Row<'_>) -> Result<&'a Node, ValueError> {
    let slot = &mut Value::Null;
    let subject = subject.evaluate(row, slot)?;
    choose(branches, |candidate| equals(subject, candidate.evaluate(row, &mut Value::Null)?))
}

fn coalesce<'a>(operands: &'a [Node], row: &Row<'a>, slot: &mut Value) -> Found<'a> {
    for operand in operands {
        let found = operand.find(row, slot)?;
        if !found.unwrap_or(slot).is_null() {
            return Ok(found);
        }
    }
    Ok(None)
}
