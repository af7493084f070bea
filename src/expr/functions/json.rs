//! Reading from and building JSON, as PostgreSQL's `json` type does it.
//!
//! A part of a document is a slice of its text, so no number is ever rounded.

use std::collections::BTreeMap;

use compact_str::ToCompactString;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::convert::{Argument, Json, Text, check_size};
use super::{Function, function};
use crate::record::{Decimal, Type, Value, ValueError};

const MAX_NORMALIZED_DEPTH: usize = 64;

type Built = Json<Text>;

pub const FUNCTIONS: &[Function] = &[
    function(
        &["->"],
        &[
            overload!(|json: Json<&str>, key: &str| -> Option<Built> { as_json(member(json.0, key)?) }),
            overload!(|json: Json<&str>, index: i64| -> Option<Built> { as_json(element(json.0, index)?) }),
        ],
    ),
    function(
        &["->>"],
        &[
            overload!(|json: Json<&str>, key: &str| -> Option<Text> { as_text(member(json.0, key)?)? }),
            overload!(|json: Json<&str>, index: i64| -> Option<Text> { as_text(element(json.0, index)?)? }),
        ],
    ),
    function(&["#>"], &[overload!(|json: Json<&str>, path: Path| -> Option<Built> { as_json(path.follow(json.0)?) })]),
    function(&["#>>"], &[overload!(|json: Json<&str>, path: Path| -> Option<Text> { as_text(path.follow(json.0)?)? })]),
    function(
        &["json_extract_path", "jsonb_extract_path"],
        &[overload!(variadic(Json<&str>, &str, &str) |values| -> Option<Built> { as_json(extract_path(values)?) })],
    ),
    function(
        &["json_extract_path_text", "jsonb_extract_path_text"],
        &[overload!(variadic(Json<&str>, &str, &str) |values| -> Option<Text> { as_text(extract_path(values)?)? })],
    ),
    function(&["json_typeof", "jsonb_typeof"], &[overload!(|json: Json<&str>| -> &str { type_of(json.0) })]),
    function(
        &["json_array_length", "jsonb_array_length"],
        &[overload!(|json: Json<&str>| -> usize {
            match type_of(json.0) {
                "array" => elements(json.0)?.len(),
                other => return Err(ValueError::new(format!("a JSON {other} has no array length"))),
            }
        })],
    ),
    function(&["to_json"], &[overload!(|value: &Value| -> Built { Json(to_json(value)?) })]),
    function(&["to_jsonb"], &[overload!(|value: &Value| -> Built { Json(normalize_json(&to_json(value)?)?) })]),
    function(&["json_build_array"], &[overload!(variadic(&Value) |values| -> Built { Json(build_array(values)?) })]),
    function(&["json_build_object"], &[overload!(variadic(&Value) |values| -> Built { Json(build_object(values)?) })]),
    function(
        &["jsonb_build_array"],
        &[overload!(variadic(&Value) |values| -> Built { Json(normalize_json(&build_array(values)?)?) })],
    ),
    function(
        &["jsonb_build_object"],
        &[overload!(variadic(&Value) |values| -> Built { Json(normalize_json(&build_object(values)?)?) })],
    ),
];

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ValueError> {
    serde_json::from_str(json).map_err(|error| ValueError::new(format!("invalid JSON: {error}")))
}

fn type_of(json: &str) -> &'static str {
    match json.trim_ascii_start().bytes().next() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

fn elements(array: &str) -> Result<Vec<&RawValue>, ValueError> {
    parse(array)
}

/// Of members with one key, the last counts.
fn members(object: &str) -> Result<BTreeMap<String, &RawValue>, ValueError> {
    parse(object)
}

fn member<'a>(json: &'a str, key: &str) -> Result<Option<&'a str>, ValueError> {
    Ok(if type_of(json) == "object" { members(json)?.remove(key).map(RawValue::get) } else { None })
}

/// A negative index counts from the end.
fn element(json: &str, index: i64) -> Result<Option<&str>, ValueError> {
    let elements = if type_of(json) == "array" { elements(json)? } else { Vec::new() };
    let index = usize::try_from(if index < 0 { index + elements.len() as i64 } else { index });
    Ok(index.ok().and_then(|index| elements.get(index)).map(|element| element.get()))
}

fn as_json(part: Option<&str>) -> Option<Built> {
    part.map(|json| Json(json.into()))
}

fn as_text(part: Option<&str>) -> Result<Option<Text>, ValueError> {
    match part.map(|json| (type_of(json), json)) {
        None | Some(("null", _)) => Ok(None),
        Some(("string", json)) => Ok(Some(parse::<String>(json)?.into())),
        Some((_, json)) => Ok(Some(json.into())),
    }
}

/// Keys and indexes, written `{items,0,sku}`.
struct Path<'a>(Vec<&'a str>);

impl<'a> Argument<'a> for Path<'a> {
    const KIND: Type = Type::String;

    fn read(value: &'a Value) -> Result<Self, ValueError> {
        let inside = <&str>::read(value)?.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let steps = inside.map(|it| it.split(',').filter(|_| !it.is_empty()).map(str::trim_ascii).collect::<Vec<_>>());
        let is_plain = |step: &&str| {
            !step.is_empty() && !step.contains(['"', '\\', '{', '}']) && !step.eq_ignore_ascii_case("null")
        };
        steps.filter(|steps| steps.iter().all(is_plain)).map(Self).ok_or_else(|| {
            ValueError::new("a JSON path is written '{items,0,sku}'; for keys that need quotes, use json_extract_path")
        })
    }
}

impl Path<'_> {
    fn follow<'a>(&self, json: &'a str) -> Result<Option<&'a str>, ValueError> {
        self.0.iter().try_fold(Some(json.trim_ascii()), |part, step| match (part, step.trim_ascii_start().parse()) {
            (Some(json), Ok(index)) if type_of(json) == "array" => element(json, index),
            (Some(json), _) => member(json, step),
            (None, _) => Ok(None),
        })
    }
}

fn extract_path<'a>(values: &[&'a Value]) -> Result<Option<&'a str>, ValueError> {
    if values.iter().any(|value| value.is_null()) {
        return Ok(None);
    }
    let steps = values[1..].iter().map(|step| <&str>::read(step)).collect::<Result<_, _>>()?;
    Path(steps).follow(Json::read(values[0])?.0)
}

fn to_json(value: &Value) -> Result<Text, ValueError> {
    match value {
        Value::Json(json) => Ok(json.clone()),
        Value::Decimal(_) => Ok(value.to_compact_string()),
        Value::Double(number) if number.is_finite() => Ok(value.to_compact_string()),
        Value::Opaque(_) => Err(super::unusable(value, Type::Json)),
        _ => {
            let mut json = Vec::new();
            value.write_json(&mut json);
            Ok(Text::from_utf8_lossy(&json))
        }
    }
}

fn enclose(open: &str, items: impl Iterator<Item = Result<Text, ValueError>>, close: &str) -> Result<Text, ValueError> {
    let mut json = Text::from(open);
    for (index, item) in items.enumerate() {
        json.extend([if index > 0 { ", " } else { "" }, &item?]);
        check_size(json.len())?;
    }
    Ok(json + close)
}

fn build_array(values: &[&Value]) -> Result<Text, ValueError> {
    enclose("[", values.iter().map(|value| to_json(value)), "]")
}

fn build_object(values: &[&Value]) -> Result<Text, ValueError> {
    let (pairs, []) = values.as_chunks() else {
        return Err(ValueError::new("an object is built from keys and values in turn, and one value is missing"));
    };
    let member = |[key, value]: &[&Value; 2]| match key {
        Value::String(_) | Value::Long(_) => Ok(to_json(&key.cast(Type::String)?)? + " : " + &to_json(value)?),
        _ => Err(super::unusable(key, Type::String)),
    };
    enclose("{", pairs.iter().map(member), "}")
}

/// The text that `jsonb` gives back: one spacing, each key once and shorter keys first, numbers without exponents.
pub fn normalize_json(json: &str) -> Result<Text, ValueError> {
    normalize(json.trim_ascii(), 0)
}

fn normalize(json: &str, depth: usize) -> Result<Text, ValueError> {
    if depth > MAX_NORMALIZED_DEPTH {
        return Err(ValueError::new(format!("jsonb is limited to {MAX_NORMALIZED_DEPTH} levels of nesting")));
    }
    let inner = |part: &RawValue| normalize(part.get(), depth + 1);
    match type_of(json) {
        "object" => {
            let mut members: Vec<_> = members(json)?.into_iter().collect();
            members.sort_by_key(|(key, _)| key.len());
            enclose("{", members.into_iter().map(|(key, part)| Ok(to_json(&key.into())? + ": " + &inner(part)?)), "}")
        }
        "array" => enclose("[", elements(json)?.into_iter().map(inner), "]"),
        "string" => to_json(&parse::<String>(json)?.into()),
        "number" => Ok(json.parse::<Decimal>()?.to_compact_string()),
        _ => Ok(json.into()),
    }
}
