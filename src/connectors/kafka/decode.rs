//! Making a row of a message.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use rdkafka::{
    Message,
    message::{BorrowedMessage, Headers},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    api::{KafkaColumn, MessagePart},
    record::{Schema, Type, Value},
};

pub struct Decoder {
    columns: Vec<KafkaColumn>,
    has_fields: bool,
    pub schema: Arc<Schema>,
}

/// Copied only if it has escapes.
#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Values stay as their text, so that no number passes through a double.
type Fields<'a> = HashMap<Text<'a>, &'a RawValue>;

impl Decoder {
    pub fn new(columns: &[KafkaColumn]) -> Self {
        let schema = Arc::new(columns.iter().map(|column| (&column.name, column.value_type())).collect());
        Self { columns: columns.to_vec(), has_fields: columns.iter().any(|it| it.from == MessagePart::Field), schema }
    }

    pub fn decode(&self, message: &BorrowedMessage<'_>, row: &mut Vec<Value>) -> Result<(), String> {
        let fields = message.payload().filter(|_| self.has_fields).map(serde_json::from_slice::<Fields>).transpose();
        let fields = fields.map_err(|error| format!("the value is not a JSON object: {error}"))?.unwrap_or_default();
        for column in &self.columns {
            let (kind, source) = (column.value_type(), column.source());
            let value = match column.from {
                MessagePart::Field => from_json(fields.get(&Text(source.into())).map_or("null", |it| it.get()), kind),
                MessagePart::Value => from_bytes(message.payload(), kind),
                MessagePart::Key => from_bytes(message.key(), kind),
                MessagePart::Header => {
                    let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
                    from_bytes(headers.filter(|header| header.key == source).last().and_then(|it| it.value), kind)
                }
                MessagePart::Partition => Ok(message.partition().into()),
                MessagePart::Offset => Ok(message.offset().into()),
                MessagePart::Timestamp => {
                    let time = message.timestamp().to_millis().map(jiff::Timestamp::from_millisecond).transpose();
                    time.map(Value::from).map_err(|error| error.to_string())
                }
            };
            row.push(value.map_err(|why| format!("{}: {why}", column.name))?);
        }
        Ok(())
    }
}

fn from_json(json: &str, kind: Type) -> Result<Value, String> {
    match json {
        "null" => Ok(Value::Null),
        _ if kind == Type::Json => Ok(Value::Json(json.into())),
        _ if json.starts_with('"') => {
            let Text(text) = serde_json::from_str(json).map_err(|error| error.to_string())?;
            from_text(&text, kind)
        }
        _ => from_text(json, kind),
    }
}

fn from_bytes(bytes: Option<&[u8]>, kind: Type) -> Result<Value, String> {
    match bytes {
        None => Ok(Value::Null),
        Some(bytes) if kind == Type::Binary => Ok(bytes.to_vec().into()),
        Some(bytes) => from_text(str::from_utf8(bytes).map_err(|_| "it is not UTF-8; read it as `binary`")?, kind),
    }
}

fn from_text(text: &str, kind: Type) -> Result<Value, String> {
    Value::parse(text, kind).map_err(|error| error.to_string())
}
