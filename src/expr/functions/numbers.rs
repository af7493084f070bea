//! Functions of numbers. As in PostgreSQL, a long goes to the double overload where it has none of its own.

use super::{Function, Overload, function};
use crate::record::{Decimal, Rounding, Type, ValueError};

const INEXACT: &str = "the result cannot be an exact decimal; cast an argument to double";

const REMAINDER: &[Overload] = &[
    overload!(|a: i64, b: i64| -> i64 { a.wrapping_rem(divisor(b)?) }),
    overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_rem(b)? }),
];

const POWER: &[Overload] = &[
    overload!(|base: f64, exponent: f64| -> f64 { finite(base.powf(exponent), [base, exponent], base == 0.0)? }),
    overload!(refuse(Decimal, Decimal) INEXACT),
];

macro_rules! of_doubles {
    (|$x:ident| $result:expr, may_be_zero: $zero:expr) => {
        &[overload!(|$x: f64| -> f64 { finite($result, [$x], $zero)? }), overload!(refuse(Decimal) INEXACT)]
    };
}

pub const FUNCTIONS: &[Function] = &[
    function(&["%"], REMAINDER),
    function(&["mod"], REMAINDER),
    function(&["div"], &[overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_div_whole(b)? })]),
    function(
        &["abs"],
        &[
            overload!(|x: i64| -> i64 { long(x.checked_abs())? }),
            overload!(|x: Decimal| -> Decimal { x.abs() }),
            overload!(|x: f64| -> f64 { x.abs() }),
        ],
    ),
    function(
        &["sign"],
        &[
            overload!(|x: Decimal| -> Decimal { Decimal::new(x.mantissa().signum(), 0) }),
            overload!(|x: f64| -> f64 { f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)) }),
        ],
    ),
    function(
        &["round"],
        &[
            overload!(|x: Decimal, places: i64| -> Decimal { x.round(clamp(places))? }),
            overload!(|x: Decimal| -> Decimal { x.round(0)? }),
            overload!(|x: f64| -> f64 { x.round_ties_even() }),
        ],
    ),
    function(
        &["trunc"],
        &[
            overload!(|x: Decimal, places: i64| -> Decimal { x.round_with(clamp(places), Rounding::TowardZero)? }),
            overload!(|x: Decimal| -> Decimal { x.round_with(0, Rounding::TowardZero)? }),
            overload!(|x: f64| -> f64 { x.trunc() }),
        ],
    ),
    function(
        &["ceil", "ceiling"],
        &[
            overload!(|x: Decimal| -> Decimal { x.round_with(0, Rounding::Ceiling)? }),
            overload!(|x: f64| -> f64 { x.ceil() }),
        ],
    ),
    function(
        &["floor"],
        &[
            overload!(|x: Decimal| -> Decimal { x.round_with(0, Rounding::Floor)? }),
            overload!(|x: f64| -> f64 { x.floor() }),
        ],
    ),
    function(&["trim_scale"], &[overload!(|x: Decimal| -> Decimal { x.normalize() })]),
    function(&["^"], POWER),
    function(&["power", "pow"], POWER),
    function(&["sqrt"], of_doubles!(|x| x.sqrt(), may_be_zero: true)),
    function(&["exp"], of_doubles!(|x| x.exp(), may_be_zero: false)),
    function(&["ln"], of_doubles!(|x| x.ln(), may_be_zero: true)),
    function(&["log10", "log"], of_doubles!(|x| x.log10(), may_be_zero: true)),
];

fn clamp(places: i64) -> i32 {
    places.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline]
pub fn long(result: Option<i64>) -> Result<i64, ValueError> {
    result.ok_or_else(|| ValueError::out_of_range(Type::Long))
}

#[inline]
pub fn divisor<T: Default + PartialEq>(number: T) -> Result<T, ValueError> {
    if number == T::default() { Err(ValueError::division_by_zero()) } else { Ok(number) }
}

/// Refuses a result that finite operands have turned into infinity or NaN, or that has underflowed to zero.
#[inline]
pub fn finite<const N: usize>(result: f64, operands: [f64; N], may_be_zero: bool) -> Result<f64, ValueError> {
    let is_lost = !result.is_finite() || (result == 0.0 && !may_be_zero);
    if is_lost && operands.iter().all(|operand| operand.is_finite()) {
        return Err(ValueError::new("the result is undefined, or out of a double's range"));
    }
    Ok(result)
}
