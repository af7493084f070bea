//! The field reference, made from the schema so that it cannot fall behind.

use std::collections::VecDeque;

use serde_json::Value as Json;

use super::{crd::choices, duration, json_schema};

const INTRODUCTION: &str = "# Field reference

Every field of a BatchJob (`tranche.dev/v1alpha1`). `scripts/generate` writes this page from the source;
`kubectl explain batchjob.spec` shows the same text. A duration is written as `500ms`, `90s`, `15m`, `2h` or `7d`.
";

pub fn field_reference() -> String {
    let root = json_schema();
    let mut page = INTRODUCTION.to_owned();
    let mut sections = Sections::default();
    for part in ["spec", "status"] {
        sections.waiting.push_back((part.to_owned(), &root["properties"][part]));
        while let Some((path, object)) = sections.waiting.pop_front() {
            page += &sections.write(&path, object);
        }
    }
    page
}

/// An object that is used in several places gets one section, under the first of its paths.
#[derive(Default)]
struct Sections<'a> {
    waiting: VecDeque<(String, &'a Json)>,
    known: Vec<(String, &'a Json)>,
}

impl<'a> Sections<'a> {
    fn write(&mut self, path: &str, object: &'a Json) -> String {
        let mut text = format!("\n## `{path}`\n\n");
        if let choices @ [_, ..] = &choices(object)[..] {
            text += &format!("Exactly one of: `{}`.\n\n", choices.join("`, `"));
        }
        text += "| Field | Type | Default | Meaning |\n|---|---|---|---|\n";
        for (name, field) in object["properties"].as_object().into_iter().flatten() {
            let is_required = object["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
            let default = match &field["default"] {
                _ if is_required && path.starts_with("spec") => "required".to_owned(),
                Json::Null | Json::Object(_) => String::new(),
                Json::String(word) => format!("`{word}`"),
                other => format!("`{other}`"),
            };
            let meaning = field["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
            text += &format!("| `{name}` | {} | {default} | {meaning} |\n", self.kind(format!("{path}.{name}"), field));
        }
        text
    }

    fn kind(&mut self, path: String, field: &'a Json) -> String {
        if let Some(words) = field["enum"].as_array() {
            return format!("`{}`", words.iter().filter_map(Json::as_str).collect::<Vec<_>>().join("`, `"));
        }
        match field["type"].as_str() {
            Some("array") => format!("list of {}", self.kind(path + "[]", &field["items"])),
            Some("object") if field["properties"].is_object() => {
                let anchor = self.section_of(path, field).to_lowercase().replace(['.', '[', ']'], "");
                format!("[object](#{anchor})")
            }
            Some("string") if field["pattern"] == duration::PATTERN => "duration".to_owned(),
            kind => kind.unwrap_or("any").to_owned(),
        }
    }

    fn section_of(&mut self, path: String, object: &'a Json) -> String {
        if let Some((first, _)) = self.known.iter().find(|(_, known)| known["properties"] == object["properties"]) {
            return first.clone();
        }
        self.known.push((path.clone(), object));
        self.waiting.push_back((path.clone(), object));
        path
    }
}
