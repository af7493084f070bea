//! How one column's values are spelled in a text file.

use jiff::fmt::strtime::BrokenDownTime;

use crate::{
    api::{Align, FileColumn, FileLayout},
    db::{convert_exactly, parse_exactly},
    record::{Decimal, Type, Value, ValueError},
};

const SEPARATORS: [char; 6] = [',', '.', ' ', '\'', '\u{a0}', '\u{202f}'];

#[derive(Clone, Debug)]
pub struct Style {
    pub kind: Type,
    strftime: Option<String>,
    implied_decimals: Option<u8>,
    has_decimal_comma: bool,
    thousands_separator: Option<char>,
    /// None of the above applies, which is the usual and the fast case.
    is_plain: bool,
}

impl Style {
    pub fn new(layout: &FileLayout, column: &FileColumn, kind: Type, thousands_separator: Option<&str>) -> Self {
        let strftime = column.format.clone().or_else(|| layout.date_format.clone().filter(|_| kind == Type::Date));
        let has_decimal_comma = is_number(kind) && layout.decimal_separator.as_deref() == Some(",");
        let thousands_separator = thousands_separator.and_then(|text| text.chars().next()).filter(|_| is_number(kind));
        let implied_decimals = column.implied_decimals;
        let is_plain =
            strftime.is_none() && implied_decimals.is_none() && !has_decimal_comma && thousands_separator.is_none();
        Self { kind, strftime, implied_decimals, has_decimal_comma, thousands_separator, is_plain }
    }

    /// Text that is blank is NULL, unless the column holds text.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<Value, String> {
        match self.kind {
            Type::String => Ok(text.into()),
            _ if self.is_plain => self.parse_standard(text),
            _ if text.trim_ascii().is_empty() => Ok(Value::Null),
            _ => match &self.strftime {
                Some(pattern) => self.parse_time(text.trim_ascii(), pattern),
                None => self.parse_number(text.trim_ascii()),
            },
        }
    }

    /// Reads the standard spelling, whatever the file's settings are.
    #[inline]
    pub fn parse_standard(&self, text: &str) -> Result<Value, String> {
        parse_exactly(text, self.kind).or_else(|error| self.parse_unusual(text.trim_ascii(), &error.to_string()))
    }

    #[cold]
    fn parse_unusual(&self, text: &str, why: &str) -> Result<Value, String> {
        // Three zeros after a point may be a thousand.
        let whole = text.split_once('.').filter(|(_, zeros)| zeros.len() != 3 && zeros.bytes().all(|it| it == b'0'));
        let advice = match (self.kind, text) {
            (_, "") => return Ok(Value::Null),
            (Type::Long, "true" | "false") => return Ok(Value::Long((text == "true").into())),
            (Type::Long, _) if let Some(Ok(number)) = whole.map(|(digits, _)| digits.parse()) => {
                return Ok(Value::Long(number));
            }
            (_, "NULL" | "null" | "\\N" | "NA" | "N/A" | "n/a" | "NaN" | "None") => {
                "; if it stands for no value, set `nullValue`"
            }
            _ if !text.contains(|letter: char| letter.is_ascii_digit()) => "",
            (Type::Date, _) => "; if it is not written year-month-day, set `dateFormat`, as in %d/%m/%Y or %m/%d/%Y",
            (Type::Timestamp | Type::TimestampTz, _) => "; for another order, give the column a `format` in `columns`",
            (kind, _) if is_number(kind) && text.replace(SEPARATORS, "").parse::<i128>().is_ok() => {
                "; if its digits are set apart, say how with `decimalSeparator` and `thousandsSeparator`"
            }
            _ => "; to clean it in a `select`, list the column as a string in `columns`",
        };
        Err(format!("{why}{advice}"))
    }

    fn parse_time(&self, text: &str, pattern: &str) -> Result<Value, String> {
        let read = || -> Result<Option<Value>, jiff::Error> {
            let fields = BrokenDownTime::parse(pattern, text)?;
            let has_short_year = fields.year().is_some_and(|year| year < 1000) && !text.contains("000");
            Ok(Some(match self.kind {
                _ if has_short_year || fields.subsec_nanosecond().is_some_and(|nanos| nanos % 1000 != 0) => {
                    return Ok(None);
                }
                Type::Time => fields.to_time()?.into(),
                _ if fields.offset().is_some() || fields.timestamp().is_some() => fields.to_timestamp()?.into(),
                _ => fields.to_datetime()?.into(),
            }))
        };
        let invalid = || format!("{} in the format {pattern}", ValueError::invalid(text, self.kind));
        convert_exactly(&read().ok().flatten().ok_or_else(invalid)?, self.kind).map_err(|error| error.to_string())
    }

    fn parse_number(&self, text: &str) -> Result<Value, String> {
        let invalid = |with: &str| format!("{} with this {with}", ValueError::invalid(text, self.kind));
        if let Some(places) = self.implied_decimals {
            let digits = text.parse().map_err(|_| invalid("`impliedDecimals`"))?;
            let number = Decimal::try_new(digits, places.into()).map_err(|error| error.to_string())?;
            return convert_exactly(&number.into(), self.kind).map_err(|error| error.to_string());
        }
        let point = if self.has_decimal_comma { ',' } else { '.' };
        let (whole, fraction) = text.split_once(point).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
        let mut groups = whole.split(|letter| Some(letter) == self.thousands_separator);
        let mut standard = groups.next().unwrap_or_default().to_owned();
        let mut is_valid = !standard.contains('.');
        let may_lead = (1..=3).contains(&standard.trim_start_matches(['-', '+']).len());
        for group in groups {
            is_valid &= may_lead && group.len() == 3;
            standard += group;
        }
        standard.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        let parsed = self.parse_standard(&standard).ok().filter(|_| is_valid);
        parsed.ok_or_else(|| invalid("`decimalSeparator` and `thousandsSeparator`"))
    }

    /// Appends the value's text in UTF-8.
    #[inline]
    pub fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        match (&self.strftime, self.implied_decimals) {
            _ if self.is_plain || value.is_null() => value.write_text(out),
            (Some(pattern), _) => out.extend(value.format(pattern).map_err(|error| error.to_string())?.bytes()),
            (_, Some(places)) => {
                let scaled = with_scale(value, places)?;
                out.extend_from_slice(itoa::Buffer::new().format(scaled.mantissa()).as_bytes());
            }
            _ => {
                value.write_text(out);
                out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
            }
        }
        Ok(())
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The side that a fixed-width column keeps to, and what fills the rest.
    pub fn padding(&self, column: &FileColumn) -> (Align, u8) {
        let align = column.align.unwrap_or(if is_number(self.kind) { Align::Right } else { Align::Left });
        (align, column.pad.as_ref().and_then(|pad| pad.bytes().next()).unwrap_or(b' '))
    }
}

pub fn is_number(kind: Type) -> bool {
    matches!(kind, Type::Long | Type::Decimal | Type::Double)
}

pub fn to_decimal(value: &Value) -> Result<Decimal, String> {
    match convert_exactly(value, Type::Decimal).map_err(|error| error.to_string())? {
        Value::Decimal(number) => Ok(number),
        _ => Ok(Decimal::from(0)),
    }
}

/// The same number with exactly this many decimal places.
pub fn with_scale(value: &Value, places: u8) -> Result<Decimal, String> {
    let number = to_decimal(value)?;
    let scaled = number.round(places.into()).map_err(|error| error.to_string())?;
    let too_fine = || format!("\"{number}\" has more than {places} decimal places: round it in a `select`");
    (scaled == number).then_some(scaled).ok_or_else(too_fine)
}
