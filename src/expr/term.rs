//! An expression as it was written, before any types are known.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::functions::Function;
use super::target::Target;
use crate::record::Value;

#[derive(Debug, Clone)]
pub enum Term {
    Constant(Value),
    /// A quoted string or NULL, which takes its type from where it stands.
    Literal(Value),
    Column(String),
    Variable(String),
    Now,
    Apply(Operation, Vec<Term>),
}

/// What is done with a list of operands. All but `Call` have rules of their own for types, NULL or laziness.
#[derive(Debug, Clone, Copy)]
pub enum Operation {
    Call(&'static Function),
    Cast(Target),
    /// A cast that gives NULL where it cannot convert.
    TryCast(Target),
    /// True if the order of the two operands passes the test.
    Compare(fn(Ordering) -> bool),
    IsDistinct,
    IsNull,
    And,
    Or,
    /// The value, then the low and the high bound.
    Between,
    /// The value, then the list.
    In,
    /// Pairs of a condition and its result, then the result for `ELSE`.
    Case,
    /// The value, pairs of a candidate and its result, then the result for `ELSE`.
    CaseOf,
    Coalesce,
    NullIf,
    /// The operand that has this order against the others: `greatest` or `least`.
    Extreme(Ordering),
}

impl Term {
    /// Every part of the expression, in the order written.
    fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            if let Self::Apply(_, operands) = part {
                pending.extend(operands.iter().rev());
            }
            Some(part)
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.parts().filter_map(|part| if let Self::Variable(name) = part { Some(name) } else { None })
    }

    /// Whether it reads the clock, or calls a function that has no argument to go by, such as a random one.
    pub fn is_volatile(&self) -> bool {
        self.parts().any(|part| match part {
            Self::Apply(_, operands) => operands.is_empty(),
            part => matches!(part, Self::Now),
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.parts().filter_map(|part| if let Self::Column(name) = part { Some(name) } else { None })
    }
}

/// Each name once, in the order of first use.
pub fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).cloned().collect()
}
