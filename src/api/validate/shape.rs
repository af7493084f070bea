//! Holds a document against the CRD's schema. Unlike deserializing, this goes on after the first mistake.

use kube::Resource;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Mistake, Path, SPEC_SCHEMA, unknown};
use crate::api::{BatchJob, NAME_PATTERN, VARIABLE_PATTERN, crd::choices, duration, schedule::TIME_OF_DAY_PATTERN};

/// The BatchJob, if enough of `document` is right to read it, and what is wrong with its shape.
pub fn document(document: &Json) -> (Option<BatchJob>, Vec<Mistake>) {
    let mut mistakes = Vec::new();
    let root = Path::default();
    let mut refuse = |path: Path, message: String| mistakes.push(Mistake { path, message });
    for (field, expected) in [("apiVersion", BatchJob::api_version(&())), ("kind", BatchJob::kind(&()))] {
        if document[field].as_str() != Some(&expected) {
            refuse(root.field(field), format!("must be {expected}"));
        }
    }
    if !document["metadata"]["name"].is_string() && !document["metadata"]["generateName"].is_string() {
        refuse(root.field("metadata"), "needs a name".to_owned());
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    for field in document.as_object().into_iter().flat_map(|fields| fields.keys()) {
        if !known.contains(&field.as_str()) {
            refuse(root.field(field), unknown("field", field, known));
        }
    }
    check(&SPEC_SCHEMA, &document["spec"], &Path::spec(), &mut refuse);

    let job = BatchJob::deserialize(without_nulls(document.clone()));
    if let (Err(error), true) = (&job, mistakes.is_empty()) {
        mistakes.push(Mistake { path: root, message: error.to_string() });
    }
    (job.ok(), mistakes)
}

/// The API server takes an empty field for a missing one.
fn without_nulls(mut value: Json) -> Json {
    match &mut value {
        Json::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(|field| *field = without_nulls(field.take()));
        }
        Json::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}

fn check(schema: &Json, value: &Json, path: &Path, refuse: &mut dyn FnMut(Path, String)) {
    if let Some(message) = wrong_type(schema, value).or_else(|| out_of_bounds(schema, value)) {
        return refuse(path.clone(), message);
    }
    match value {
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check(&schema["items"], item, &path.item(index), refuse);
            }
        }
        Json::Object(_) => check_fields(schema, value, path, refuse),
        _ => {}
    }
}

fn check_fields(schema: &Json, object: &Json, path: &Path, refuse: &mut dyn FnMut(Path, String)) {
    let (Some(properties), Some(fields)) = (schema["properties"].as_object(), object.as_object()) else { return };
    for (name, value) in fields {
        match properties.get(name) {
            Some(_) if value.is_null() => {}
            Some(schema) => check(schema, value, &path.field(name), refuse),
            None => refuse(path.field(name), unknown("field", name, properties.keys().map(String::as_str))),
        }
    }
    for required in schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str) {
        if object[required].is_null() {
            refuse(path.clone(), format!("needs the field {required:?}"));
        }
    }
    let choices = choices(schema);
    if !choices.is_empty() && choices.iter().filter(|choice| !object[**choice].is_null()).count() != 1 {
        refuse(path.clone(), format!("needs exactly one of: {}", choices.join(", ")));
    }
}

fn wrong_type(schema: &Json, value: &Json) -> Option<String> {
    let (fits, expected) = match schema["type"].as_str()? {
        "object" => (value.is_object(), "a map"),
        "array" => (value.is_array(), "a list"),
        "boolean" => (value.is_boolean(), "true or false"),
        "integer" => (value.is_i64(), "a whole number"),
        "number" => (value.is_number(), "a number"),
        _ => (value.is_string(), schema["pattern"].as_str().map_or("text", describe)),
    };
    let found = match value {
        Json::Object(_) => "a map".to_owned(),
        Json::Array(_) => "a list".to_owned(),
        Json::String(_) => "text".to_owned(),
        other => other.to_string(),
    };
    (!fits).then(|| format!("must be {expected}, not {found}"))
}

fn out_of_bounds(schema: &Json, value: &Json) -> Option<String> {
    let (size, [least, most], unit) = match value {
        Json::Number(number) => (number.as_f64()?, ["minimum", "maximum"], ""),
        Json::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " entries long"),
        Json::String(text) => {
            if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
                return Some(unknown("value", text, allowed.iter().filter_map(Json::as_str)));
            }
            let pattern = schema["pattern"].as_str();
            if let Some(pattern) = pattern.filter(|pattern| Regex::new(pattern).is_ok_and(|it| !it.is_match(text))) {
                return Some(format!("{text:?} is not {}", describe(pattern)));
            }
            (text.chars().count() as f64, ["minLength", "maxLength"], " characters long")
        }
        _ => return None,
    };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size < least => Some(format!("must be at least {least}{unit}")),
        (_, Some(most)) if size > most => Some(format!("must be at most {most}{unit}")),
        _ => None,
    }
}

fn describe(pattern: &str) -> &str {
    match pattern {
        duration::PATTERN => duration::HINT,
        NAME_PATTERN => "a name of letters and digits, with - or _ between them",
        VARIABLE_PATTERN => "a name of letters, digits and _ that does not start with a digit",
        TIME_OF_DAY_PATTERN => "a time of day such as 06:00 or 22:30",
        other => other,
    }
}
