//! Values as JSON, in two forms.
//!
//! The plain form is for people and other programs: decimals are strings, so that no reader rounds them. The typed
//! form, such as `{"decimal": "1.50"}`, is what serde uses, and loses nothing: plans and checkpoints are stored in it.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Type, Value};

impl Value {
    /// The plain form. Long numbers inside a JSON value are rounded to doubles; [`Value::write_json`] keeps them.
    pub fn to_json(&self) -> serde_json::Value {
        let mut text = Vec::new();
        self.write_json(&mut text);
        serde_json::from_slice(&text).unwrap_or_else(|_| self.to_string().into())
    }

    /// Appends the plain form, on one line.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Boolean(_) | Self::Long(_) => self.write_text(out),
            Self::Double(number) if number.is_finite() => write_serialized(out, number),
            // In valid JSON, a line break can only be white space.
            Self::Json(text) => out.extend(text.bytes().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte })),
            Self::String(text) | Self::Opaque(text) => write_serialized(out, text.as_str()),
            _ => {
                out.push(b'"');
                match self {
                    Self::Timestamp(timestamp) => timestamp.write_text(out, b'T', b""),
                    Self::TimestampTz(timestamp) => timestamp.write_text(out, b'T', b"+00:00"),
                    Self::Binary(_) => {
                        out.push(b'\\');
                        self.write_text(out);
                    }
                    _ => self.write_text(out),
                }
                out.push(b'"');
            }
        }
    }
}

fn write_serialized(out: &mut Vec<u8>, scalar: impl Serialize) {
    serde_json::to_writer(out, &scalar).expect("a scalar can always be written to memory");
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.is_null()).then(|| BTreeMap::from([(self.kind(), self.to_string())])).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Some(mut typed) = Option::<BTreeMap<Type, String>>::deserialize(deserializer)? else {
            return Ok(Self::Null);
        };
        match typed.pop_first() {
            Some((kind, text)) if typed.is_empty() => Self::parse(&text, kind).map_err(D::Error::custom),
            _ => Err(D::Error::custom("a value has exactly one type")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::{Decimal, Timestamp};

    #[test]
    fn plain_json_has_decimals_as_strings_and_typed_json_names_the_type() {
        let price = Value::from(Decimal::new(150, 2));
        let row = [price.clone(), 7.into(), Value::Null, vec![1_u8].into(), Value::TimestampTz(Timestamp(0))];
        let plain = json!(row.map(|value| value.to_json()));
        assert_eq!(plain, json!(["1.50", 7, null, "\\x01", "1970-01-01T00:00:00+00:00"]));
        assert_eq!(json!([price, Value::Null]), json!([{"decimal": "1.50"}, null]));
    }
}
