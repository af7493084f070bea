//! A program's answers as rows. No number passes through a double unless it was one.

use std::sync::{Arc, OnceLock};

use crate::{
    api::ErrorClass,
    connectors::{Error, Processed, Result, RowError},
    db::convert_exactly,
    record::{Chunk, Column, Members, Schema, Text, Type, Value, ValueError},
};

/// None is a record that was filtered.
pub fn parse<'a>(lines: &[&'a str]) -> Result<Vec<Option<Members<'a>>>> {
    let answers = lines.iter().zip(1..).map(|(line, number): (_, usize)| {
        serde_json::from_str(line).map_err(|_| {
            let line = ValueError::excerpt(line);
            Error::fatal(format!("printed {line} as line {number}, which is not a JSON object or null; log to stderr"))
        })
    });
    answers.collect()
}

/// There is one answer for each of the `records`. The first that are rows settle an unknown `schema`.
pub fn to_rows(answers: &[Option<Members<'_>>], records: &Chunk, schema: &OnceLock<Arc<Schema>>) -> Result<Processed> {
    let (mut objects, mut errors) = (Vec::new(), Vec::new());
    for (answer, &origin) in answers.iter().zip(records.origins()) {
        let Some(fields) = answer else { continue };
        match fields.refusal() {
            Some(message) => errors.push(RowError::new(origin, ErrorClass::Validation, message)),
            None if fields.0.is_empty() => return Err(Error::fatal("answered with {}; `null` filters a record")),
            None => objects.push((origin, fields)),
        }
    }
    if objects.is_empty() {
        return Ok(Processed { rows: Chunk::new(schema.get().cloned().unwrap_or_default()), errors });
    }
    let schema = schema.get_or_init(|| Arc::new(columns_of(objects.iter().map(|(_, fields)| *fields))));
    let sent = |column: &Column| records.schema().columns.iter().find(|it| it.name == column.name).map(|it| it.kind);
    let sent_as: Vec<Type> = schema.columns.iter().map(|column| sent(column).unwrap_or(Type::Null)).collect();

    let (mut rows, mut scratch) = (Chunk::with_capacity(schema.clone(), objects.len()), Vec::new());
    let mut cells = vec![None; schema.columns.len()];
    for (origin, fields) in objects {
        for (place, (Text(key), json)) in fields.0.iter().enumerate() {
            let is_in_place = schema.columns.get(place).is_some_and(|column| column.name == *key);
            let index = is_in_place.then_some(place).or_else(|| schema.names().position(|name| name == key));
            cells[index.ok_or_else(|| stray_key(key, schema))?] = Some(json.get());
        }
        let row = rows.push_with(origin, |values| {
            for ((json, column), sent_as) in cells.iter_mut().zip(&schema.columns).zip(&sent_as) {
                let value =
                    json.take().map_or(Ok(Value::Null), |json| value(json, column.kind, *sent_as, &mut scratch));
                values.push(value.map_err(|why| format!("column {:?}: {why}", column.name))?);
            }
            Ok::<_, String>(())
        });
        if let Err(message) = row {
            cells.fill(None);
            errors.push(RowError::new(origin, ErrorClass::Data, message));
        }
    }
    Ok(Processed { rows, errors })
}

/// They get no type, because later values may differ from the first.
fn columns_of<'a>(objects: impl Iterator<Item = &'a Members<'a>>) -> Schema {
    let mut schema = Schema::default();
    for (Text(key), _) in objects.flat_map(|fields| &fields.0) {
        if schema.names().all(|name| name != key) {
            schema.columns.push(Column::new(key.as_ref(), Type::Null));
        }
    }
    schema
}

fn stray_key(key: &str, schema: &Schema) -> Error {
    let known = schema.names().collect::<Vec<_>>().join(", ");
    Error::fatal(format!(
        "answered with the key {key:?}, and its columns are {known}; give every answer the same keys, or list them all in `columns`"
    ))
}

fn value(json: &str, declared: Type, sent_as: Type, scratch: &mut Vec<u8>) -> Result<Value, String> {
    let value = match json.as_bytes()[0] {
        b'n' => Value::Null,
        b'{' | b'[' => Value::Json(json.into()),
        _ if sent_as == Type::Json && declared == Type::Null => Value::Json(json.into()),
        b't' | b'f' => Value::Boolean(json == "true"),
        b'"' => {
            let Text(text) = serde_json::from_str(json).map_err(|error| error.to_string())?;
            // What went out as a string, such as a decimal or a date, gets its type back if it is still in that form.
            let is_in_form = |typed: &Value| {
                scratch.clear();
                typed.write_json(scratch);
                scratch == json.as_bytes()
            };
            let typed = (!matches!(sent_as, Type::String | Type::Null)).then(|| Value::parse(&text, sent_as).ok());
            typed.flatten().filter(is_in_form).unwrap_or_else(|| text.as_ref().into())
        }
        _ if [sent_as, declared].contains(&Type::Double) && declared != Type::Decimal => {
            Value::parse(json, Type::Double).map_err(|error| error.to_string())?
        }
        _ => (json.parse().map(Value::Long).ok())
            .or_else(|| Value::parse(json, Type::Decimal).ok())
            .unwrap_or_else(|| Value::Opaque(json.into())),
    };
    if declared == Type::Null {
        Ok(value)
    } else {
        convert_exactly(&value, declared).map_err(|error| error.to_string())
    }
}
