//! Records as text, a field at a time, straight into the output.

mod csv;
mod fixed;
mod xml;

use encoding_rs::{Encoding, UTF_8};

use self::{csv::Csv, fixed::Fixed, xml::Xml};
use crate::{
    api::{FileColumn, FileFormat, FileWriter, LineEnding},
    connectors::file::{style::Style, totals::ControlRecords},
    record::{Value, ValueError},
};

pub struct Text {
    /// What comes before the records if there is no `headerRecord`.
    pub usual_head: Vec<u8>,
    syntax: Syntax,
    names: Vec<String>,
    styles: Vec<Style>,
    encoding: &'static Encoding,
    line_ending: &'static str,
    has_byte_order_mark: bool,
}

enum Syntax {
    Csv(Box<Csv>),
    Fixed(Fixed),
    /// What comes before each field's value.
    Json {
        keys: Vec<String>,
        is_array: bool,
    },
    Xml(Xml),
}

impl Text {
    pub fn new(
        spec: &FileWriter,
        format: FileFormat,
        columns: &[FileColumn],
        styles: Vec<Style>,
    ) -> Result<Self, String> {
        let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
        let encoding = spec.layout.charset()?.unwrap_or(UTF_8);
        let line_ending = if spec.line_ending == Some(LineEnding::Crlf) { "\r\n" } else { "\n" };
        let syntax = match format {
            FileFormat::Csv | FileFormat::Tsv => Syntax::Csv(Box::new(Csv::new(spec, format)?)),
            FileFormat::Fixed => Syntax::Fixed(Fixed::new(columns, &styles, encoding)?),
            FileFormat::Xml => Syntax::Xml(Xml::new(spec, &names)?),
            FileFormat::Json | FileFormat::Jsonl | FileFormat::Parquet => {
                let is_array = format == FileFormat::Json;
                let opening = if is_array { format!(",{line_ending}{{") } else { "{".to_owned() };
                let key =
                    |(index, name)| format!("{}{}:", if index == 0 { &opening } else { "," }, serde_json::json!(name));
                Syntax::Json { keys: names.iter().enumerate().map(key).collect(), is_array }
            }
        };
        let (usual_head, has_byte_order_mark) = (Vec::new(), spec.byte_order_mark);
        let mut text = Self { usual_head, syntax, names, styles, encoding, line_ending, has_byte_order_mark };
        (text.usual_head, _) = text.surroundings(&ControlRecords { header: None, trailer: None })?;
        Ok(text)
    }

    /// Adds a field to the record that begins at `start`.
    #[inline]
    pub fn field(&self, column: usize, value: &Value, start: usize, out: &mut Vec<u8>) -> Result<(), String> {
        let style = &self.styles[column];
        match &self.syntax {
            Syntax::Csv(csv) => csv.field(column == 0, value, style, out),
            Syntax::Fixed(fixed) => fixed.field(column, value, style, start, out),
            Syntax::Xml(xml) => xml.field(column, value, style, out),
            Syntax::Json { keys, .. } => {
                out.extend_from_slice(keys[column].as_bytes());
                json_value(value, style, out)
            }
        }
    }

    #[inline]
    pub fn end_record(&self, start: usize, out: &mut Vec<u8>) -> Result<(), String> {
        match &self.syntax {
            Syntax::Csv(csv) => csv.end_record(start, out),
            Syntax::Fixed(_) => {
                out.extend_from_slice(self.line_ending.as_bytes());
                return Ok(());
            }
            Syntax::Xml(xml) => xml.end_record(out),
            Syntax::Json { .. } => out.push(b'}'),
        }
        if !matches!(self.syntax, Syntax::Json { is_array: true, .. }) {
            out.extend_from_slice(self.line_ending.as_bytes());
        }
        transcode(self.encoding, start, out)
    }

    /// What comes before the records, and what after.
    pub fn surroundings(&self, controls: &ControlRecords) -> Result<(Vec<u8>, Vec<u8>), String> {
        let (mut head, mut tail, end) = (Vec::new(), Vec::new(), self.line_ending);
        if self.has_byte_order_mark {
            head.extend_from_slice("\u{feff}".as_bytes());
        }
        self.control_record(controls.header.as_deref(), &mut head).map_err(|why| format!("headerRecord: {why}"))?;
        self.control_record(controls.trailer.as_deref(), &mut tail).map_err(|why| format!("trailerRecord: {why}"))?;
        match &self.syntax {
            Syntax::Csv(csv) if csv.has_header && !self.names.is_empty() => {
                csv.line(self.names.iter().map(Value::from), &mut head).map_err(|why| format!("the header: {why}"))?;
                head.extend(end.bytes());
            }
            Syntax::Json { is_array: true, .. } => (head, tail) = (b"[".into(), format!("{end}]{end}").into()),
            Syntax::Xml(xml) => {
                head.extend(xml.prologue(self.encoding, end).bytes());
                tail.extend(xml.epilogue(end).bytes());
            }
            _ => {}
        }
        transcode(self.encoding, 0, &mut head)?;
        transcode(self.encoding, 0, &mut tail)?;
        Ok((head, tail))
    }

    fn control_record(&self, values: Option<&[Value]>, out: &mut Vec<u8>) -> Result<(), String> {
        let (Some(values), start) = (values, out.len()) else { return Ok(()) };
        match &self.syntax {
            Syntax::Csv(csv) => csv.control_record(values, out)?,
            _ => {
                values.iter().for_each(|value| value.write_text(out));
                fixed::refuse_line_breaks(&out[start..])?;
            }
        }
        out.extend(self.line_ending.bytes());
        Ok(())
    }
}

fn json_value(value: &Value, style: &Style, out: &mut Vec<u8>) -> Result<(), String> {
    match value {
        Value::Decimal(_) | Value::Long(_) => return style.write(value, out),
        _ if style.is_plain() || value.is_null() => value.write_json(out),
        _ => {
            let mut text = Vec::new();
            style.write(value, &mut text)?;
            Value::from(&*String::from_utf8_lossy(&text)).write_json(out);
        }
    }
    Ok(())
}

/// Turns the UTF-8 from `start` on into the encoding.
#[inline]
fn transcode(encoding: &'static Encoding, start: usize, out: &mut Vec<u8>) -> Result<(), String> {
    if encoding == UTF_8 || out[start..].is_ascii() {
        return Ok(());
    }
    let written = out.split_off(start);
    let text = String::from_utf8_lossy(&written);
    // An encoder replaces some characters with others, and only reading back shows that.
    let exactly = |text: &str| {
        let bytes = encoding.encode(text).0;
        (encoding.decode_without_bom_handling(&bytes).0 == text).then(|| bytes.into_owned())
    };
    out.extend(exactly(&text).ok_or_else(|| {
        let foreign = text.matches(|_| true).find(|letter| exactly(letter).is_none()).unwrap_or(&text);
        format!("the encoding {} has no character {}", encoding.name(), ValueError::excerpt(foreign))
    })?);
    Ok(())
}

fn excerpt(text: &[u8]) -> String {
    ValueError::excerpt(&String::from_utf8_lossy(text))
}
