//! Making a row of a message.

use std::sync::Arc;

use rdkafka::{
    Message,
    message::{BorrowedMessage, Headers},
};

use crate::{
    api::{KafkaColumn, MessagePart},
    db::parse_exactly,
    record::{Members, Schema, Text, Type, Value},
};

pub struct Decoder {
    columns: Vec<KafkaColumn>,
    has_fields: bool,
    pub schema: Arc<Schema>,
}

impl Decoder {
    pub fn new(columns: &[KafkaColumn]) -> Self {
        let schema = Arc::new(columns.iter().map(|column| (&column.name, column.value_type())).collect());
        Self { columns: columns.to_vec(), has_fields: columns.iter().any(|it| it.from == MessagePart::Field), schema }
    }

    pub fn decode(&self, message: &BorrowedMessage<'_>, row: &mut Vec<Value>) -> Result<(), String> {
        let fields = message.payload().filter(|_| self.has_fields).map(serde_json::from_slice::<Members>).transpose();
        let fields = fields.map_err(|error| format!("the value is not a JSON object: {error}"))?;
        let field = |name: &str| fields.as_ref().and_then(|fields| fields.get(name)).unwrap_or("null");
        for column in &self.columns {
            let (kind, source) = (column.value_type(), column.source());
            let value = match column.from {
                MessagePart::Field => from_json(field(source), kind),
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
    parse_exactly(text, kind).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_exactly_or_not_at_all() {
        let read = |fraction: &str| from_json(&format!("\"2026-01-31T10:00:00.{fraction}Z\""), Type::TimestampTz);
        assert_eq!(read("123456000").unwrap(), read("123456").unwrap());
        assert!(read("123456789").unwrap_err().contains("finer than a microsecond"));
    }
}
