//! XML: an element for each record, on a line of its own, with an element for each field.

use encoding_rs::Encoding;

use crate::{api::FileWriter, connectors::file::style::Style, record::Value};

pub struct Xml {
    root: String,
    record: String,
    names: Vec<String>,
}

impl Xml {
    pub fn new(spec: &FileWriter, names: &[String]) -> Result<Self, String> {
        let root = spec.root_element.clone().unwrap_or("records".to_owned());
        let record = spec.layout.record_element.clone().unwrap_or("record".to_owned());
        if let Some(name) = names.iter().chain([&root, &record]).find(|name| !is_name(name)) {
            return Err(format!("{name:?} cannot be the name of an XML element"));
        }
        Ok(Self { root, record, names: names.to_vec() })
    }

    pub fn prologue(&self, encoding: &'static Encoding, end: &str) -> String {
        let (encoding, root, xsi) = (encoding.name(), &self.root, "http://www.w3.org/2001/XMLSchema-instance");
        format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>{end}<{root} xmlns:xsi=\"{xsi}\">{end}")
    }

    pub fn epilogue(&self, end: &str) -> String {
        format!("</{}>{end}", self.root)
    }

    pub fn field(&self, column: usize, value: &Value, style: &Style, out: &mut Vec<u8>) -> Result<(), String> {
        if column == 0 {
            append(out, ["<", &self.record, ">"]);
        }
        let name = &self.names[column];
        if value.is_null() {
            append(out, ["<", name, " xsi:nil=\"true\"/>"]);
            return Ok(());
        }
        append(out, ["<", name, ">"]);
        let start = out.len();
        match value {
            // XML Schema wants the T between date and time that JSON has.
            Value::Timestamp(_) | Value::TimestampTz(_) if style.is_plain() => {
                value.write_json(out);
                out.pop();
                out.remove(start);
            }
            _ => style.write(value, out)?,
        }
        escape(start, out)?;
        append(out, ["</", name, ">"]);
        Ok(())
    }

    pub fn end_record(&self, out: &mut Vec<u8>) {
        append(out, ["</", &self.record, ">"]);
    }
}

fn append(out: &mut Vec<u8>, parts: [&str; 3]) {
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}

fn escape(start: usize, out: &mut Vec<u8>) -> Result<(), String> {
    if !out[start..].iter().any(|byte| matches!(byte, ..b' ' | b'&' | b'<' | b'>' | 0xef)) {
        return Ok(());
    }
    for letter in String::from_utf8_lossy(&out.split_off(start)).matches(|_| true) {
        out.extend_from_slice(match letter.as_bytes() {
            b"&" => b"&amp;",
            b"<" => b"&lt;",
            b">" => b"&gt;",
            // A parser would make it a line feed.
            b"\r" => b"&#13;",
            allowed @ (b"\t" | b"\n") => allowed,
            [..b' '] | [0xef, 0xbf, 0xbe | 0xbf] => return Err(format!("XML cannot hold the character {letter:?}")),
            allowed => allowed,
        });
    }
    Ok(())
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
}
