//! Exact decimal numbers of up to 38 digits: `mantissa / 10^scale`.
//!
//! Results have the scale that PostgreSQL gives them. One that does not fit is an error, and is never rounded to fit.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Neg;
use std::str::FromStr;

use ethnum::I256;

use super::{Type, ValueError};

/// Equality, order and hash go by the number, so `1.5` equals `1.50`.
// An i128 is aligned to 16 bytes, which would make every value half as large again.
#[derive(Debug, Clone, Copy)]
#[repr(Rust, packed(8))]
pub struct Decimal {
    mantissa: i128,
    scale: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Floor,
    Ceiling,
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

fn overflow() -> ValueError {
    ValueError::out_of_range(Type::Decimal)
}

/// `mantissa * 10^exponent` in 256 bits, which hold the product of any two mantissas.
fn widen(mantissa: i128, exponent: u32) -> Result<I256, ValueError> {
    I256::new(10).checked_pow(exponent).and_then(|power| power.checked_mul(mantissa.into())).ok_or_else(overflow)
}

/// Division of 128-bit numbers is a slow library call, and most amounts fit 64 bits.
#[inline]
fn divide(dividend: u128, divisor: u128) -> (u128, u128) {
    match (u64::try_from(dividend), u64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) => ((dividend / divisor).into(), (dividend % divisor).into()),
        _ => (dividend / divisor, dividend % divisor),
    }
}

impl Decimal {
    /// The most digits in a mantissa, and the largest scale.
    pub const MAX_DIGITS: u8 = 38;

    /// For parts that are known to fit. [`Decimal::try_new`] checks parts that come from outside.
    #[inline]
    pub const fn new(mantissa: i128, scale: u8) -> Self {
        assert!(Self::fits(mantissa, scale as u32), "a decimal has at most 38 digits");
        Self { mantissa, scale }
    }

    #[inline]
    pub fn try_new(mantissa: i128, scale: u32) -> Result<Self, ValueError> {
        if Self::fits(mantissa, scale) { Ok(Self { mantissa, scale: scale as u8 }) } else { Err(overflow()) }
    }

    #[inline]
    const fn fits(mantissa: i128, scale: u32) -> bool {
        scale <= Self::MAX_DIGITS as u32 && mantissa.unsigned_abs() < POWERS_OF_TEN[Self::MAX_DIGITS as usize] as u128
    }

    fn narrow(mantissa: I256, scale: u32) -> Result<Self, ValueError> {
        Self::try_new(mantissa.try_into().map_err(|_| overflow())?, scale)
    }

    #[inline]
    pub const fn mantissa(self) -> i128 {
        self.mantissa
    }

    #[inline]
    pub const fn scale(self) -> u8 {
        self.scale
    }

    /// The number of digits in the mantissa; none for zero.
    pub fn digits(self) -> u32 {
        self.mantissa.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
    }

    pub fn abs(self) -> Self {
        Self { mantissa: self.mantissa.abs(), ..self }
    }

    /// The same number without trailing zeros after the point.
    pub fn normalize(mut self) -> Self {
        while self.scale > 0 && self.mantissa % 10 == 0 {
            self = Self { mantissa: self.mantissa / 10, scale: self.scale - 1 };
        }
        self
    }

    /// The mantissa at a scale no smaller than its own, if that is cheap: the result stays below 2^127 by enough
    /// for two of them to be added.
    #[inline]
    fn small_at(self, scale: u8) -> Option<i128> {
        let power = i64::try_from(POWERS_OF_TEN[usize::from(scale - self.scale)]).ok()?;
        Some(i128::from(i64::try_from(self.mantissa).ok()?) * i128::from(power))
    }

    fn wide_at(self, scale: u8) -> I256 {
        I256::from(self.mantissa) * I256::from(POWERS_OF_TEN[usize::from(scale - self.scale)])
    }

    #[inline]
    pub fn checked_add(self, other: Self) -> Result<Self, ValueError> {
        let scale = self.scale.max(other.scale);
        match (self.small_at(scale), other.small_at(scale)) {
            (Some(left), Some(right)) => Self::try_new(left + right, scale.into()),
            _ => Self::narrow(self.wide_at(scale) + other.wide_at(scale), scale.into()),
        }
    }

    #[inline]
    pub fn checked_sub(self, other: Self) -> Result<Self, ValueError> {
        self.checked_add(-other)
    }

    #[inline]
    pub fn checked_mul(self, other: Self) -> Result<Self, ValueError> {
        let product = match (i64::try_from(self.mantissa), i64::try_from(other.mantissa)) {
            (Ok(left), Ok(right)) => i128::from(left) * i128::from(right),
            _ => self.mantissa.checked_mul(other.mantissa).ok_or_else(overflow)?,
        };
        Self::try_new(product, u32::from(self.scale + other.scale))
    }

    /// The quotient, rounded to at least 16 significant digits and to no fewer decimals than either operand has.
    pub fn checked_div(self, divisor: Self) -> Result<Self, ValueError> {
        let ((weight, lead), (divisor_weight, divisor_lead)) = (self.leading_group(), divisor.leading_group());
        let quotient_weight = weight - divisor_weight - i32::from(lead <= divisor_lead);
        let scale = (16 - 4 * quotient_weight).max(self.scale.max(divisor.scale).into());
        self.divide_at(divisor, scale.unsigned_abs())
    }

    /// The whole part of the quotient.
    pub fn checked_div_whole(self, divisor: Self) -> Result<Self, ValueError> {
        let scale = self.scale.max(divisor.scale);
        let quotient = self.wide_at(scale).checked_div(divisor.wide_at(scale));
        Self::narrow(quotient.ok_or_else(ValueError::division_by_zero)?, 0)
    }

    fn divide_at(self, divisor: Self, scale: u32) -> Result<Self, ValueError> {
        if divisor.mantissa == 0 {
            return Err(ValueError::division_by_zero());
        }
        let dividend = widen(self.mantissa.abs(), scale + u32::from(divisor.scale) - u32::from(self.scale))?;
        let magnitude = I256::from(divisor.mantissa.abs());
        let (quotient, remainder) = dividend.div_rem(magnitude);
        let quotient = Self::narrow(quotient + I256::from(remainder * 2 >= magnitude), scale)?;
        Ok(if (self.mantissa < 0) == (divisor.mantissa < 0) { quotient } else { -quotient })
    }

    /// The position and value of the first group of four digits, counted from the point. PostgreSQL stores numbers
    /// in such groups and estimates the size of a quotient from them.
    fn leading_group(self) -> (i32, i128) {
        if self.mantissa == 0 {
            return (0, 0);
        }
        let weight = (self.digits() as i32 - 1 - i32::from(self.scale)).div_euclid(4);
        let shift = i32::from(self.scale) + 4 * weight;
        let power = POWERS_OF_TEN[shift.unsigned_abs() as usize];
        (weight, if shift < 0 { self.mantissa.abs() * power } else { self.mantissa.abs() / power })
    }

    /// The remainder, with the sign of the dividend.
    pub fn checked_rem(self, divisor: Self) -> Result<Self, ValueError> {
        let scale = self.scale.max(divisor.scale);
        let remainder = self.wide_at(scale).checked_rem(divisor.wide_at(scale));
        Self::narrow(remainder.ok_or_else(ValueError::division_by_zero)?, scale.into())
    }

    /// Rounds half away from zero, or pads with zeros, to `places` after the point; negative places lie before it.
    #[inline]
    pub fn round(self, places: i32) -> Result<Self, ValueError> {
        self.round_with(places, Rounding::HalfAwayFromZero)
    }

    pub fn round_with(self, places: i32, rounding: Rounding) -> Result<Self, ValueError> {
        let power = |exponent: u32| POWERS_OF_TEN.get(exponent as usize).copied();
        let shifted = |mantissa: i128, exponent| match mantissa {
            0 => Ok(0),
            _ => power(exponent).and_then(|power| mantissa.checked_mul(power)).ok_or_else(overflow),
        };
        let distance = places.abs_diff(self.scale.into());
        if places >= self.scale.into() {
            return Self::try_new(shifted(self.mantissa, distance)?, places.unsigned_abs());
        }
        let unit = power(distance).map_or(u128::MAX, i128::unsigned_abs);
        let (kept, dropped) = divide(self.mantissa.unsigned_abs(), unit);
        let away = match rounding {
            Rounding::HalfAwayFromZero => dropped >= unit - dropped,
            Rounding::TowardZero => false,
            Rounding::Floor => dropped > 0 && self.mantissa < 0,
            Rounding::Ceiling => dropped > 0 && self.mantissa > 0,
        };
        let magnitude = kept as i128 + i128::from(away);
        let mantissa = if self.mantissa < 0 { -magnitude } else { magnitude };
        match u32::try_from(places) {
            Ok(scale) => Self::try_new(mantissa, scale),
            Err(_) => Self::try_new(shifted(mantissa, places.unsigned_abs())?, 0),
        }
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        // Both operands are exact as doubles here, so the one division rounds correctly.
        if self.mantissa.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && self.scale <= 22 {
            return self.mantissa as f64 / POWERS_OF_TEN[usize::from(self.scale)] as f64;
        }
        format!("{}e-{}", self.mantissa(), self.scale).parse().expect("digits and an exponent are a valid double")
    }

    pub(super) fn write_text(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = match u64::try_from(self.mantissa.unsigned_abs()) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(self.mantissa.unsigned_abs()),
        };
        let scale = usize::from(self.scale);
        let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
        if self.mantissa < 0 {
            out.push(b'-');
        }
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if scale > 0 {
            out.push(b'.');
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}

impl FromStr for Decimal {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let invalid = || ValueError::invalid(text, Type::Decimal);
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mut magnitude, mut digits, mut point, mut exponent) = (0_i128, 0_i64, None, 0_i32);
        for (index, byte) in unsigned.bytes().enumerate() {
            match byte {
                b'0'..=b'9' if magnitude >= POWERS_OF_TEN[37] => return Err(overflow()),
                b'0'..=b'9' => (magnitude, digits) = (magnitude * 10 + i128::from(byte - b'0'), digits + 1),
                b'.' if point.is_none() => point = Some(digits),
                b'e' | b'E' => {
                    exponent = unsigned[index + 1..].parse().map_err(|_| invalid())?;
                    break;
                }
                _ => return Err(invalid()),
            }
        }
        if digits == 0 {
            return Err(invalid());
        }
        let mantissa = if text.starts_with('-') { -magnitude } else { magnitude };
        let scale = digits - point.unwrap_or(digits) - i64::from(exponent);
        let distance = u32::try_from(scale.unsigned_abs()).map_err(|_| overflow())?;
        if scale >= 0 { Self::try_new(mantissa, distance) } else { Self::narrow(widen(mantissa, distance)?, 0) }
    }
}

impl From<i64> for Decimal {
    #[inline]
    fn from(whole: i64) -> Self {
        Self { mantissa: whole.into(), scale: 0 }
    }
}

impl Neg for Decimal {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.small_at(scale), other.small_at(scale)) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => self.wide_at(scale).cmp(&other.wide_at(scale)),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let normal = self.normalize();
        (normal.mantissa, normal.scale).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    #[test]
    fn rounding_goes_half_away_from_zero() {
        let cases = [("2.5", 0, "3"), ("-2.5", 0, "-3"), ("1.005", 2, "1.01"), ("1.2", 3, "1.200"), ("150", -2, "200")];
        for (text, places, rounded) in cases {
            assert_eq!(number(text).round(places).unwrap().to_string(), rounded);
        }
        assert_eq!(number("99").round(i32::MIN).unwrap().to_string(), "0");
    }

    #[test]
    fn division_keeps_at_least_sixteen_significant_digits() {
        for (dividend, divisor, quotient) in [
            ("1", "3", "0.33333333333333333333"),
            ("-20", "3", "-6.6666666666666667"),
            ("100000.00", "7", "14285.714285714286"),
        ] {
            assert_eq!(number(dividend).checked_div(number(divisor)).unwrap().to_string(), quotient);
        }
    }

    #[test]
    fn the_thirty_ninth_digit_is_an_error() {
        let largest = number(&"9".repeat(38));
        assert_eq!(largest.checked_sub(number("1")).unwrap().digits(), 38);
        assert_eq!(largest.checked_add(number("1")), Err(overflow()));
        assert_eq!(largest.checked_mul(largest), Err(overflow()));
        assert_eq!(largest.round(1), Err(overflow()));
        assert_eq!("9".repeat(39).parse::<Decimal>(), Err(overflow()));
        assert!(number("1e-38") < largest);
    }
}
