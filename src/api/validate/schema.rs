//! The spec's schema, in the form that the CRD gives it.
//!
//! It is not taken from the CRD, because making that takes several times as long as all else in a short command.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value as Json, json};

use crate::api::BatchJobSpec;

pub static SPEC_SCHEMA: LazyLock<Json> = LazyLock::new(|| {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<BatchJobSpec>().to_value();
    simplify(&mut schema);
    schema
});

fn simplify(schema: &mut Json) {
    let Some(keywords) = schema.as_object_mut() else { return };
    // An optional field is its value or null, in that order.
    if let Some(Json::Object(value)) = keywords.remove("anyOf").map(|mut either| either[0].take()) {
        keywords.extend(value);
    }
    if let Some(Json::Array(types)) = keywords.get("type").cloned() {
        keywords.extend(types.into_iter().take(1).map(|first| ("type".to_owned(), first)));
    }
    hoist_variants(keywords);
    if let Some(Json::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    keywords.get_mut("items").map(simplify);
    if let Some(Json::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
}

/// Moves the values, or the fields, of an enum's variants up beside each other.
fn hoist_variants(keywords: &mut Map<String, Json>) {
    let Some(Json::Array(mut variants)) = keywords.remove("oneOf") else { return };
    for variant in variants.iter_mut().filter_map(Json::as_object_mut) {
        keywords.extend(variant.remove_entry("type"));
        if let Some(Json::Array(values)) = variant.remove("enum").or(variant.remove("const").map(|it| json!([it])))
            && let Json::Array(all) = keywords.entry("enum").or_insert(json!([]))
        {
            all.extend(values);
        }
        if let Some(Json::Object(fields)) = variant.remove("properties")
            && let Json::Object(all) = keywords.entry("properties").or_insert(json!({}))
        {
            all.extend(fields);
        }
    }
    keywords.insert("oneOf".to_owned(), variants.into());
}
