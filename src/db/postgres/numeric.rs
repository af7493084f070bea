//! PostgreSQL's binary NUMERIC: a count of digits, the weight of the first, a sign, a scale, and digits in base 10,000.

use std::fmt::Write;

use crate::db::DbError;
use crate::record::{Decimal, Value};

const BASE: u16 = 10_000;
const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const SPECIAL: [(u16, &str); 3] = [(0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity")];

pub(super) fn decode(bytes: &[u8], slot: &mut Value) -> Option<()> {
    let ([_, weight, sign, scale], digits) = bytes.as_chunks::<2>().0.split_first_chunk()?;
    let (weight, sign, scale) = (i16::from_be_bytes(*weight), u16::from_be_bytes(*sign), u16::from_be_bytes(*scale));
    if let Some((_, name)) = SPECIAL.iter().find(|(special, _)| *special == sign) {
        slot.fill(Value::Opaque((*name).into()));
        return Some(());
    }
    // The digit that stands for 10,000 to this power.
    let digit = |power: i32| {
        let index = usize::try_from(i32::from(weight) - power).ok();
        index.and_then(|index| digits.get(index)).map_or(0, |digit| u16::from_be_bytes(*digit))
    };
    let (whole, fraction) = ((0..=i32::from(weight)).rev(), (1..=i32::from(scale.div_ceil(4))).map(|place| -place));
    let surplus = 10_u16.pow(u32::from(scale.next_multiple_of(4) - scale));
    let last = -i32::from(scale.div_ceil(4));
    let magnitude = whole.clone().chain(fraction.clone()).try_fold(0_u128, |sum, power| {
        let dropped = if power == last { surplus } else { 1 };
        sum.checked_mul((BASE / dropped).into())?.checked_add((digit(power) / dropped).into())
    });
    if let Some(magnitude) = magnitude.filter(|magnitude| *magnitude < 10_u128.pow(38) && scale <= 38) {
        let mantissa = if sign == NEGATIVE { -magnitude.cast_signed() } else { magnitude.cast_signed() };
        slot.fill(Value::Decimal(Decimal::new(mantissa, scale as u8)));
        return Some(());
    }
    let mut text = String::from(if sign == NEGATIVE { "-" } else { "" });
    write!(text, "{}", digit(i32::from(weight).max(0))).ok()?;
    whole.skip(1).try_for_each(|power| write!(text, "{:04}", digit(power))).ok()?;
    if scale > 0 {
        let end = text.len() + 1 + usize::from(scale);
        text.push('.');
        fraction.into_iter().try_for_each(|power| write!(text, "{:04}", digit(power))).ok()?;
        text.truncate(end);
    }
    slot.fill(Value::Opaque(text.into()));
    Some(())
}

pub(super) fn encode(decimal: Decimal, out: &mut Vec<u8>) {
    let scale = u16::from(decimal.scale());
    let padding = 10_u16.pow(u32::from(scale.next_multiple_of(4) - scale));
    let mut digits = [0_u16; 11];
    let mut first = digits.len() - 1;
    let (mut rest, lowest) = divide(decimal.mantissa().unsigned_abs(), BASE / padding);
    digits[first] = lowest * padding;
    while rest > 0 {
        first -= 1;
        (rest, digits[first]) = divide(rest, BASE);
    }
    put(out, decimal.mantissa() < 0, scale, &digits[first..]);
}

/// Division of 128 bits is slow, and most amounts fit in 64.
#[inline]
fn divide(number: u128, by: u16) -> (u128, u16) {
    match u64::try_from(number) {
        Ok(small) => ((small / u64::from(by)).into(), (small % u64::from(by)) as u16),
        Err(_) => (number / u128::from(by), (number % u128::from(by)) as u16),
    }
}

/// Encodes what is too wide for a [`Decimal`], or not finite.
pub(super) fn encode_text(text: &str, out: &mut Vec<u8>) -> Result<(), DbError> {
    if let Some((sign, _)) = SPECIAL.iter().find(|(_, name)| *name == text) {
        out.extend([0, 0, *sign, 0].map(u16::to_be_bytes).as_flattened());
        return Ok(());
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    if whole.is_empty() || before > 131_068 || fraction.len() > 16_383 {
        return Err(DbError::data("a number is out of range for type numeric"));
    }
    let aligned =
        format!("{}{whole}{fraction}{}", "0".repeat(before - whole.len()), "0".repeat(after - fraction.len()));
    if !aligned.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(DbError::data(format!("{text} is not a number")));
    }
    let digit = |group: &[u8]| group.iter().fold(0, |sum, byte| sum * 10 + u16::from(byte - b'0'));
    let digits: Vec<u16> = aligned.as_bytes().chunks(4).map(digit).collect();
    put(out, text.starts_with('-'), fraction.len() as u16, &digits);
    Ok(())
}

/// The digits end with the one that holds the last decimal place. The server strips zeros from both ends.
fn put(out: &mut Vec<u8>, negative: bool, scale: u16, digits: &[u16]) {
    let weight = (digits.len() as u16).wrapping_sub(scale.div_ceil(4) + 1);
    let sign = if negative { NEGATIVE } else { POSITIVE };
    out.extend_from_slice([digits.len() as u16, weight, sign, scale].map(u16::to_be_bytes).as_flattened());
    for digit in digits {
        out.extend(digit.to_be_bytes());
    }
}
