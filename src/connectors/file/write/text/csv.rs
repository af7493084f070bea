//! CSV and TSV, with quotes only where they are needed. NULL is an empty field, and an empty text is `""`.

use super::excerpt;
use crate::{
    api::{FileColumn, FileFormat, FileLayout, FileWriter, Formulas},
    connectors::file::style::Style,
    record::{Type, Value},
};

pub struct Csv {
    pub has_header: bool,
    delimiter: u8,
    needs_quotes: [bool; 256],
    /// No number or date, in its standard spelling, has the delimiter or reads as NULL.
    has_bare_numbers: bool,
    formulas: Formulas,
    null_value: Vec<u8>,
    layout: FileLayout,
}

impl Csv {
    pub fn new(spec: &FileWriter, format: FileFormat) -> Result<Self, String> {
        let layout = spec.layout.clone();
        let delimiter = layout.delimiter_byte()?.unwrap_or(if format == FileFormat::Tsv { b'\t' } else { b',' });
        Ok(Self {
            has_header: layout.header != Some(false),
            delimiter,
            needs_quotes: std::array::from_fn(|byte| [delimiter, b'"', b'\r', b'\n'].contains(&(byte as u8))),
            has_bare_numbers: b",;|\t".contains(&delimiter) && layout.null_value.is_none(),
            formulas: spec.formulas,
            null_value: layout.null_value.clone().unwrap_or_default().into(),
            layout,
        })
    }

    #[inline]
    pub fn field(&self, is_first: bool, value: &Value, style: &Style, out: &mut Vec<u8>) -> Result<(), String> {
        if !is_first {
            out.push(self.delimiter);
        }
        let is_number = matches!(value, Value::Long(_) | Value::Decimal(_) | Value::Date(_) | Value::Timestamp(_));
        if is_number && self.has_bare_numbers && style.is_plain() {
            value.write_text(out);
            return Ok(());
        }
        let start = out.len();
        match value.as_str().filter(|text| is_formula(text)).map(|text| (text, self.formulas)) {
            _ if value.is_null() => {
                out.extend_from_slice(&self.null_value);
                return Ok(());
            }
            Some((text, Formulas::Fail)) => {
                let advice = "set `formulas` to `escape` or `keep`";
                return Err(format!(
                    "a spreadsheet would run this as a formula, so {advice}: {}",
                    excerpt(text.as_bytes())
                ));
            }
            Some((_, Formulas::Escape)) => out.push(b'\''),
            Some((_, Formulas::Keep)) | None => {}
        }
        style.write(value, out)?;
        let text = &out[start..];
        if text.is_empty() || text == self.null_value || text.iter().any(|byte| self.needs_quotes[usize::from(*byte)]) {
            quote(start, out);
        }
        Ok(())
    }

    /// A record with nothing in it would be taken for a blank line.
    #[inline]
    pub fn end_record(&self, start: usize, out: &mut Vec<u8>) {
        if out[start..].iter().all(|byte| *byte == self.delimiter || byte.is_ascii_whitespace()) {
            let first = out[start..].iter().take_while(|byte| **byte != self.delimiter).count();
            let rest = out.split_off(start + first);
            quote(start, out);
            out.extend(rest);
        }
    }

    pub fn line(&self, values: impl Iterator<Item = Value>, out: &mut Vec<u8>) -> Result<(), String> {
        values.enumerate().try_for_each(|(index, value)| {
            let kind = if value.kind() == Type::Date { Type::String } else { value.kind() };
            self.field(index == 0, &value, &Style::new(&self.layout, &FileColumn::default(), kind, None), out)
        })
    }

    /// A list of one text is the whole line.
    pub fn control_record(&self, values: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let [Value::String(line)] = values else { return self.line(values.iter().cloned(), out) };
        let fields = line.split(char::from(self.delimiter));
        self.line(fields.map(|field| Some(field).filter(|field| !field.is_empty()).into()), out)
    }
}

/// Puts what follows `start` in quotes, in place.
fn quote(start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    let mut free = end + memchr::memchr_iter(b'"', &out[start..]).count() + 1;
    out.resize(free + 1, b'"');
    for at in (start..end).rev() {
        let byte = out[at];
        let copies = 1 + usize::from(byte == b'"');
        free -= copies;
        out[free..free + copies].fill(byte);
    }
    out[start] = b'"';
}

/// Whether a spreadsheet would run it. A signed number or a phone number names no function and no cell.
#[inline]
fn is_formula(text: &str) -> bool {
    let is_phone_number = |rest: &[u8]| rest.iter().all(|byte| byte.is_ascii_digit() || b" ()-./,".contains(byte));
    let is_number = || text.trim().parse::<f64>().is_ok();
    match text.as_bytes().trim_ascii_start() {
        [b'=' | b'@', ..] => true,
        [b'+' | b'-', rest @ ..] => !is_phone_number(rest) && !is_number(),
        _ => text.starts_with(['\t', '\r']),
    }
}
