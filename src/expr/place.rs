//! Filling a template so that no value can change the text around it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{ExprError, Template, template::Placeholder};
use crate::record::Value;

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What kind of text a template makes, and so how its values are escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A value at the very start is the base address, and is taken as it is.
    Url,
    /// Between quotes a value is part of that string. Elsewhere it is a JSON value of its own type.
    Json,
    Form,
    Xml,
    Text,
}

impl Template {
    pub fn fill<'a>(&self, place: Place, lookup: impl Fn(&str) -> Option<&'a Value>) -> Result<String, ExprError> {
        match place {
            Place::Url => self.fill_url(lookup),
            Place::Json => self.fill_json(lookup),
            Place::Form => self.render(lookup, percent_encode),
            Place::Xml => self.render(lookup, |text| quick_xml::escape::escape(text).into_owned()),
            Place::Text => self.render(lookup, str::to_owned),
        }
    }

    /// The literal text, with `stand_in` for each name. It shows the shape before there are values.
    pub fn outline(&self, stand_in: impl Fn(&str) -> &'static str) -> String {
        let parts = self.parts.iter().flat_map(|(literal, placeholder)| [literal, stand_in(&placeholder.name)]);
        parts.collect::<String>() + &self.tail
    }

    fn fill_url<'a>(&self, lookup: impl Fn(&str) -> Option<&'a Value>) -> Result<String, ExprError> {
        let (mut url, mut in_path) = (String::new(), Vec::new());
        for (index, (literal, placeholder)) in self.parts.iter().enumerate() {
            url.push_str(literal);
            let text = placeholder.render(lookup(&placeholder.name))?;
            if index == 0 && url.is_empty() {
                url = text;
                continue;
            }
            in_path.extend((!url.contains(['?', '#'])).then_some((url.len(), &placeholder.name)));
            url.push_str(&percent_encode(&text));
        }
        url.push_str(&self.tail);
        // No escaping helps here: "%2E%2E" also means the parent.
        for (at, name) in in_path {
            let start = url[..at].rfind('/').map_or(0, |slash| slash + 1);
            if let Some(segment @ ("" | "." | "..")) = url[start..].split(['/', '?', '#']).next() {
                return Err(ExprError::new(format!("${{{name}}} would make {segment:?} a part of the URL's path")));
            }
        }
        Ok(url)
    }

    fn fill_json<'a>(&self, lookup: impl Fn(&str) -> Option<&'a Value>) -> Result<String, ExprError> {
        let (mut json, mut is_quoted) = (String::new(), false);
        for (literal, placeholder) in &self.parts {
            json.push_str(literal);
            is_quoted ^= has_odd_quotes(literal);
            let value = lookup(&placeholder.name);
            if is_quoted {
                let quoted = json_text(&placeholder.render(value)?.into());
                json.push_str(&quoted[1..quoted.len() - 1]);
            } else {
                json.push_str(&json_value(placeholder, value)?);
            }
        }
        Ok(json + &self.tail)
    }
}

fn json_value(placeholder: &Placeholder, value: Option<&Value>) -> Result<String, ExprError> {
    Ok(match value {
        Some(Value::Null) => "null".to_owned(),
        Some(Value::Decimal(number)) if placeholder.strftime.is_none() => number.to_string(),
        Some(value) if placeholder.strftime.is_none() => json_text(value),
        _ => json_text(&placeholder.render(value)?.into()),
    })
}

fn json_text(value: &Value) -> String {
    let mut text = Vec::new();
    value.write_json(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn has_odd_quotes(literal: &str) -> bool {
    let (mut is_odd, mut is_escaped) = (false, false);
    for byte in literal.bytes() {
        is_odd ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    is_odd
}

fn percent_encode(text: &str) -> String {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string()
}
