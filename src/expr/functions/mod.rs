//! The closed list of functions and operators.
//!
//! A [`Function`] is a name with overloads. Each overload is written as a closure over Rust types, and the `overload!`
//! macro derives its signature from those types, so the check and the code cannot drift apart.

/// An overload that is NULL if any argument is. With `pattern` first, its second argument is a regular expression.
macro_rules! overload {
    (|| -> $result:ty $body:block) => {
        overload!(@signature => $result, Strict(|_, slot| <$result as super::convert::Output>::store($body, slot)))
    };
    (|$($name:ident: $kind:ty),*| -> $result:ty $body:block) => {
        overload!(@signature $($kind),* => $result, Strict(|values, slot| overload!(@run values, slot, $($name: $kind),* => $result $body)))
    };
    ($purpose:ident($pattern:ident, flags: $flags:expr) |$($name:ident: $kind:ty),*| -> $result:ty $body:block) => {
        overload!(@signature $($kind),* => $result, Matching {
            purpose: super::pattern::Purpose::$purpose,
            flags: $flags,
            run: |$pattern, values, slot| overload!(@run values, slot, $($name: $kind),* => $result $body),
        })
    };
    (variadic($($kind:ty),*) |$values:ident| -> $result:ty $body:block) => {
        overload!(@signature $($kind),* => $result, Variadic(|$values, slot| <$result as super::convert::Output>::store($body, slot)))
    };
    (refuse($($kind:ty),*) $reason:expr) => {
        overload!(@signature $($kind),* => bool, Refused($reason))
    };
    (@signature $($kind:ty),* => $result:ty, $($body:tt)*) => {
        super::Overload {
            parameters: &[$(super::overload::Parameter {
                kind: <$kind as super::convert::Argument>::KIND,
                check: |value| <$kind as super::convert::Argument>::read(value).map(drop),
            }),*],
            result: <$result as super::convert::Output>::KIND,
            body: super::overload::Body::$($body)*,
        }
    };
    (@run $values:ident, $slot:ident, $($name:ident: $kind:ty),* => $result:ty $body:block) => {{
        let [$($name),*] = $values else { unreachable!("an overload is chosen by its number of arguments") };
        $(let $name = <$kind as super::convert::Argument>::read($name)?;)*
        <$result as super::convert::Output>::store($body, $slot)
    }};
}

mod calendar;
mod convert;
mod date_format;
mod encoding;
mod json;
mod like;
mod number_format;
mod numbers;
mod operators;
mod overload;
mod pattern;
mod regexp;
mod shift;
mod strings;

pub use convert::unusable;
pub use json::normalize_json;
pub use overload::{Operand, Overload, Resolution};
pub use pattern::Pattern;
pub use strings::prefix;

use super::ExprError;

#[derive(Debug)]
pub struct Function {
    /// Operators go by their symbols, or by their keywords in upper case.
    names: &'static [&'static str],
    overloads: &'static [Overload],
}

const fn function(names: &'static [&'static str], overloads: &'static [Overload]) -> Function {
    Function { names, overloads }
}

/// Functions that are operations of their own, with how many arguments each takes.
const BUILT_IN: [(&str, &str); 6] = [
    ("coalesce", "at least 1"),
    ("greatest", "at least 1"),
    ("least", "at least 1"),
    ("nullif", "2"),
    ("date", "1"),
    ("now", "0"),
];

/// What other databases call things.
const FOREIGN: [(&[&str], &str); 7] = [
    (&["ifnull", "isnull", "nvl"], "coalesce"),
    (&["if", "iif"], "CASE"),
    (&["len"], "length"),
    (&["instr", "locate", "charindex"], "strpos"),
    (&["date_format", "strftime"], "to_char"),
    (&["str_to_date"], "to_date"),
    (&["year", "month", "day", "hour"], "extract"),
];

impl Function {
    fn all() -> impl Iterator<Item = &'static Self> {
        let modules = [
            operators::FUNCTIONS,
            numbers::FUNCTIONS,
            strings::FUNCTIONS,
            like::FUNCTIONS,
            regexp::FUNCTIONS,
            encoding::FUNCTIONS,
            calendar::FUNCTIONS,
            date_format::FUNCTIONS,
            json::FUNCTIONS,
        ];
        modules.into_iter().flatten()
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().flat_map(|function| function.names.iter().copied()).chain(BUILT_IN.map(|(name, _)| name))
    }

    pub fn find(name: &str, arguments: usize) -> Result<&'static Self, ExprError> {
        let wrong_count =
            |takes: &str| ExprError::new(format!("{name} was given {arguments} arguments, and takes {takes}"));
        match Self::all().find(|function| function.names.contains(&name)) {
            Some(function) if function.overloads.iter().any(|overload| overload.takes(arguments)) => Ok(function),
            Some(function) => Err(wrong_count(&function.signatures())),
            None => Err(match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
                Some((_, takes)) => wrong_count(takes),
                None => Self::unknown(name),
            }),
        }
    }

    fn unknown(name: &str) -> ExprError {
        match FOREIGN.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, ours)) => ExprError::new(format!("unknown function {name:?}; use {ours}")),
            None if is_operator(name) => ExprError::new(format!("the operator {name} is not supported")),
            None => ExprError::unknown("function", name, Self::names().filter(|name| !is_operator(name))),
        }
    }
}

fn is_operator(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}
