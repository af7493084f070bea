//! The CustomResourceDefinition, with the rules that the API server checks at apply.

use std::sync::LazyLock;

use kube::{CustomResourceExt, Resource};
use serde_json::{Map, Value as Json, json};

use super::BatchJob;

const ROOT: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// Each is a path under the root schema, a CEL rule and its message.
const RULES: &[(&str, &str, &str)] = &[
    ("spec", "has(self.steps) != has(self.from)", "a BatchJob needs either steps or from"),
    (
        "spec",
        "has(self.from) == has(oldSelf.from) && (!has(self.from) || self.from == oldSelf.from)",
        "from cannot change",
    ),
    ("spec/steps", "self.all(a, self.exists_one(b, a.name == b.name))", "step names must be unique"),
    ("spec/parameters", "self.all(a, self.exists_one(b, a.name == b.name))", "parameter names must be unique"),
    ("spec/connections", "self.all(a, self.exists_one(b, a.name == b.name))", "connection names must be unique"),
    ("spec/connections/[]", "has(self.url) != has(self.urlFrom)", "a connection needs either url or urlFrom"),
];

/// The schema as the types give it.
pub(super) static SCHEMA: LazyLock<Json> = LazyLock::new(|| json!(BatchJob::crd()).pointer(ROOT).cloned().into());

pub fn crd() -> Json {
    let mut crd = json!(BatchJob::crd());
    let Some(root) = crd.pointer_mut(ROOT) else { return crd };
    explain_choices(root);
    for (path, rule, message) in RULES {
        let parts = path.split('/').filter(|part| !part.is_empty());
        let schema = parts.fold(&mut *root, |schema, part| match part {
            "[]" => &mut schema["items"],
            field => &mut schema["properties"][field],
        });
        add_rule(schema, rule, message);
    }
    keep_identity(root);
    // kstatus takes a resource with no status for healthy, and one with an old generation for in progress.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

/// The schema for editors. It refuses unknown fields, as Tranche does, though Kubernetes' own schemas cannot say so.
pub fn json_schema() -> Json {
    let mut root = SCHEMA.clone();
    close(&mut root);
    root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    root["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);
    root["properties"]["apiVersion"] = json!({"const": BatchJob::api_version(&())});
    root["properties"]["kind"] = json!({"const": BatchJob::kind(&())});
    root["properties"]["metadata"] = json!({"type": "object"});
    root
}

fn close(schema: &mut Json) {
    let Some(keywords) = schema.as_object_mut() else { return };
    drop_nulls(keywords);
    if keywords.contains_key("properties") && !keywords.contains_key("x-kubernetes-preserve-unknown-fields") {
        keywords.insert("additionalProperties".to_owned(), json!(false));
    }
    for_each_part(keywords, close);
}

/// Spelled out with `has` and `all`: the API server cannot bound the cost of comparing optionals or filtered lists.
fn keep_identity(root: &mut Json) {
    let kept = |[a, b]: [&str; 2]| {
        format!(
            "(!has({a}.runId) || has({b}.runId) && {a}.runId == {b}.runId) && \
             (!has({a}.slot) || has({b}.slot) && {a}.slot == {b}.slot) && \
             (!has({a}.parameters) || {a}.parameters.all(p, \
             !p.identifying || has({b}.parameters) && {b}.parameters.exists(q, q == p)))"
        )
    };
    let both_ways = [["self.spec", "oldSelf.spec"], ["oldSelf.spec", "self.spec"]].map(kept).join(" && ");
    add_rule(
        root,
        &format!("!has(oldSelf.status) || !has(oldSelf.status.instanceId) || {both_ways}"),
        "the identifying parameters of a started run cannot change; give the new run another name, or delete this one",
    );
}

/// The fields of which `schema` wants exactly one.
pub(super) fn choices(schema: &Json) -> Vec<&str> {
    let variants = schema["oneOf"].as_array().into_iter().flatten();
    variants.filter_map(|variant| variant["required"][0].as_str()).collect()
}

/// Replaces each `oneOf` with a rule whose message names the choices, and lets the API server drop nulls.
fn explain_choices(schema: &mut Json) {
    let choices = choices(schema);
    if !choices.is_empty() {
        // `dyn`, because the type checker does not see a field that holds untyped values.
        let given: Vec<String> = choices.iter().map(|field| format!("(has(dyn(self).{field}) ? 1 : 0)")).collect();
        let message = format!("needs exactly one of: {}", choices.join(", "));
        add_rule(schema, &format!("{} == 1", given.join(" + ")), &message);
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("oneOf");
    drop_nulls(keywords);
    for_each_part(keywords, explain_choices);
}

fn drop_nulls(keywords: &mut Map<String, Json>) {
    keywords.retain(|keyword, value| keyword != "nullable" && !value.is_null());
    if let Some(Json::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Json::Object(default)) = keywords.get_mut("default") {
        default.retain(|_, value| !value.is_null());
    }
}

fn for_each_part(keywords: &mut Map<String, Json>, visit: fn(&mut Json)) {
    keywords.get_mut("items").map(visit);
    if let Some(Json::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(visit);
    }
}

fn add_rule(schema: &mut Json, rule: &str, message: &str) {
    let rule = json!({"rule": rule, "message": message});
    match &mut schema["x-kubernetes-validations"] {
        Json::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}
