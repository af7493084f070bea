//! One signature of a function, and PostgreSQL's rules for choosing among signatures.

use super::pattern::{Pattern, Purpose};
use super::{Function, is_operator};
use crate::record::{Type, Value, ValueError};

/// The result itself is stored in the slot that comes last, which is NULL until then.
type Outcome = Result<(), ValueError>;

#[derive(Debug)]
pub struct Overload {
    pub(super) parameters: &'static [Parameter],
    pub result: Type,
    pub(super) body: Body,
}

#[derive(Debug)]
pub struct Parameter {
    /// [`Type::Null`] takes any type.
    pub kind: Type,
    /// Refuses a constant argument before the first row, such as an unknown unit or time zone.
    pub check: fn(&Value) -> Result<(), ValueError>,
}

#[derive(Debug)]
pub(super) enum Body {
    Strict(fn(&[&Value], &mut Value) -> Outcome),
    /// Sees NULL arguments, and takes its last parameter any number of times.
    Variadic(fn(&[&Value], &mut Value) -> Outcome),
    /// `flags` is the position of the flags, where the overload has that many arguments.
    Matching {
        purpose: Purpose,
        flags: usize,
        run: fn(&Pattern, &[&Value], &mut Value) -> Outcome,
    },
    /// PostgreSQL would choose this overload, so no other may stand in for it.
    Refused(&'static str),
}

/// What is known of an operand's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Known(Type),
    /// A quoted string or NULL, which takes the type that is needed.
    Literal,
    Unknown,
}

impl From<Type> for Operand {
    fn from(kind: Type) -> Self {
        if kind == Type::Null { Self::Unknown } else { Self::Known(kind) }
    }
}

impl Operand {
    /// Whether a value of one type stands for the other without a cast.
    pub fn widens(from: Type, to: Type) -> bool {
        use Type::*;
        from == to
            || matches!(
                (from, to),
                (Long, Decimal | Double)
                    | (Decimal, Double)
                    | (Date, Timestamp | TimestampTz)
                    | (Timestamp, TimestampTz)
            )
    }

    /// How poorly this fits a parameter. Exact matches count most, then the types that PostgreSQL prefers.
    fn cost(self, parameter: Type) -> Option<u32> {
        let unpreferred = u32::from(!matches!(parameter, Type::Double | Type::TimestampTz));
        match self {
            Self::Unknown => Some(0),
            Self::Literal => Some(if parameter == Type::String { 0 } else { 1 + unpreferred }),
            Self::Known(kind) if kind == parameter => Some(0),
            Self::Known(kind) => {
                (Self::widens(kind, parameter) || parameter == Type::Null).then_some(100 + 10 * unpreferred)
            }
        }
    }
}

pub enum Resolution {
    Overload(&'static Overload),
    /// An operand's type is unknown and several overloads fit. They all give this type, unless it is [`Type::Null`].
    ForEachRow(Type),
}

impl Function {
    /// `describe` names the operands for an error.
    pub fn resolve(
        &'static self,
        operands: &[Operand],
        describe: impl Fn() -> Vec<String>,
    ) -> Result<Resolution, ValueError> {
        let refusal = |reason: &str| {
            ValueError::new(format!("cannot apply {} to {}: {reason}", self.names[0], describe().join(" and ")))
        };
        let fitting = || self.overloads.iter().filter_map(|overload| Some((overload.cost(operands)?, overload)));
        let Some((least, best)) = fitting().min_by_key(|(cost, _)| *cost) else {
            return Err(refusal(&match is_operator(self.names[0]) {
                true => "add a cast".into(),
                false => format!("it takes {}", self.signatures()),
            }));
        };
        if operands.contains(&Operand::Unknown) && fitting().count() > 1 {
            let mut usable = fitting().filter(|(_, overload)| !matches!(overload.body, Body::Refused(_)));
            let agree = usable.all(|(_, overload)| overload.result == best.result);
            return Ok(Resolution::ForEachRow(if agree { best.result } else { Type::Null }));
        }
        let chosen = match self.same_on_both_sides(operands) {
            Some(overload) => overload,
            None if fitting().filter(|(cost, _)| *cost == least).count() == 1 => best,
            None => return Err(refusal("the literal could be of several types; add a cast")),
        };
        match chosen.body {
            Body::Refused(reason) => Err(refusal(reason)),
            _ => Ok(Resolution::Overload(chosen)),
        }
    }

    /// A literal beside an operator is first taken to be of the other operand's type.
    fn same_on_both_sides(&'static self, operands: &[Operand]) -> Option<&'static Overload> {
        let ([Operand::Known(kind), Operand::Literal] | [Operand::Literal, Operand::Known(kind)]) = operands else {
            return None;
        };
        let is_exact = |overload: &&Overload| overload.parameters.iter().map(|it| it.kind).eq([*kind, *kind]);
        self.overloads.iter().find(is_exact).filter(|_| is_operator(self.names[0]))
    }

    pub(super) fn signatures(&self) -> String {
        let usable = self.overloads.iter().filter(|overload| !matches!(overload.body, Body::Refused(_)));
        usable.map(Overload::signature).collect::<Vec<_>>().join(" or ")
    }
}

impl Overload {
    pub(super) fn takes(&self, arguments: usize) -> bool {
        match self.body {
            Body::Variadic(_) => arguments + 1 >= self.parameters.len(),
            _ => arguments == self.parameters.len(),
        }
    }

    pub fn parameter(&self, index: usize) -> &Parameter {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    fn cost(&self, operands: &[Operand]) -> Option<u32> {
        let costs = operands.iter().enumerate().map(|(index, operand)| operand.cost(self.parameter(index).kind));
        self.takes(operands.len()).then(|| costs.sum())?
    }

    fn signature(&self) -> String {
        let name = |it: &Parameter| if it.kind == Type::Null { "any".into() } else { it.kind.to_string() };
        let repeats = if matches!(self.body, Body::Variadic(_)) { "..." } else { "" };
        format!("({}{repeats})", self.parameters.iter().map(name).collect::<Vec<_>>().join(", "))
    }

    /// Compiles the regular expression, if there is one and it is the same for every row. `constants` has an entry
    /// for each argument.
    pub fn prepare(&self, constants: &[Option<&Value>]) -> Result<Option<Pattern>, ValueError> {
        let Body::Matching { purpose, flags, .. } = self.body else { return Ok(None) };
        let text = |constant: &Option<&Value>| constant.and_then(Value::as_str).map(str::to_owned);
        let (pattern, flags) = (text(&constants[1]), constants.get(flags).map_or(Some(String::new()), text));
        pattern.zip(flags).map(|(pattern, flags)| Pattern::new(&pattern, &flags, purpose)).transpose()
    }

    #[inline]
    pub fn call(&self, prepared: Option<&Pattern>, values: &[&Value], slot: &mut Value) -> Outcome {
        match self.body {
            Body::Variadic(run) => run(values, slot),
            _ if values.iter().any(|value| value.is_null()) => Ok(()),
            Body::Strict(run) => run(values, slot),
            Body::Matching { run, .. } => match prepared {
                Some(pattern) => run(pattern, values, slot),
                None => {
                    let pattern = self.prepare(&values.iter().copied().map(Some).collect::<Vec<_>>())?;
                    run(
                        &pattern.ok_or_else(|| ValueError::new("a pattern and its flags must be strings"))?,
                        values,
                        slot,
                    )
                }
            },
            Body::Refused(reason) => Err(ValueError::new(reason)),
        }
    }
}
