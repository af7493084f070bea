//! `tranche validate`, and what `tranche run` refuses before it starts.

use crate::support::{Workspace, settlement::MANIFEST};

/// Makes each edit to the settlement, and expects its message on the line that was edited.
#[track_caller]
fn assert_found_together(edits: &[(&str, &str, &str)]) {
    let line_of = |text: &str| MANIFEST[..MANIFEST.find(text).unwrap()].lines().count();
    let outcome = Workspace::new()
        .validate(edits.iter().fold(MANIFEST.to_owned(), |text, (from, to, _)| text.replacen(from, to, 1)))
        .exits(2);
    for (from, _, message) in edits {
        let place = format!("job.yaml:{}: ", line_of(from));
        let is_found = outcome.stderr.lines().any(|line| line.starts_with(&place) && line.contains(message));
        assert!(is_found, "expected {place}... {message}, in:\n{}", outcome.stderr);
    }
}

#[test]
fn every_wrong_field_and_type_is_reported_with_its_line() {
    assert_found_together(&[
        ("type: date", "type: day", "unknown value \"day\""),
        ("parallelism: 4", "paralelism: 4", "did you mean \"parallelism\"?"),
        ("gridSize: 8", "gridSize: 0", "must be at least 1"),
        ("size: 1000", "size: many", "must be a whole number"),
        ("key: [order_id]", "key: order_id", "must be a list"),
        ("name: settlement, ", "", "needs the field \"name\""),
    ]);
}

#[test]
fn every_wrong_name_value_and_expression_is_reported_with_its_line() {
    assert_found_together(&[
        ("\"2026-12-31\"", "\"2026-02-31\"", "parameter \"until\""),
        ("connection: shop\n", "connection: shpo\n", "did you mean \"shop\"?"),
        ("query: |", "query: |\n              SELECT :untill,", "did you mean \"until\"?"),
    ]);
    assert_found_together(&[("select: |", "select: |\n              rond(amount) AS x,", "rond")]);
    assert_found_together(&[("size: 1000", "timeout: 5 minutes", "is not a duration")]);
}

#[test]
fn a_flow_that_cannot_work_is_refused_by_name() {
    let check = "check: {rule: 'true'}";
    let reader = "chunk: {reader: {sql: {connection: a, query: SELECT 1 AS k, key: [k]}}";
    let (to_a, to_b) = ("{table: {connection: a, name: t}}", "{table: {connection: b, name: t}}");
    for (steps, message) in [
        (format!("{{name: a, after: [b], {check}}}, {{name: b, {check}}}"), "in a cycle: a, b"),
        (format!("{{name: a, after: [z], {check}}}"), "unknown step \"z\""),
        (format!("{{name: a, {check}}}, {{name: a, {check}}}"), "\"a\" is used twice"),
        (
            format!("{{name: a, when: ':steps.b.read > 0', {check}}}, {{name: b, {check}}}"),
            "step \"b\", which cannot have run yet",
        ),
        (format!("{{name: a, when: ':context.x > 0', {check}}}"), "no step before this one exports"),
        (
            format!("{{name: a, {check}}}, {{name: b, after: [], undoes: [a], {check}}}"),
            "step \"a\" cannot have run yet",
        ),
        (format!("{{name: a, when: 1 + 1, {check}}}"), "must be true or false"),
        (format!("{{name: a, pause: {{}}, {check}}}"), "needs exactly one of"),
        (
            format!("{{name: a, partition: {{values: [{{k: 1}}]}}, {reader}, writers: [{to_a}]}}}}"),
            "uses no `partition` variable",
        ),
        (format!("{{name: a, {reader}, writers: [{to_b}]}}}}"), "is readOnly"),
        (format!("{{name: a, {reader}, writers: [{to_a}, {to_b}]}}}}"), "delivery: atLeastOnce"),
        (format!("{{name: a, podTemplate: {{spec: {{nodeSelektor: {{}}}}}}, {check}}}"), "nodeSelektor"),
        (
            format!("{{name: a, podTemplate: {{spec: {{containers: [{{name: main}}]}}}}, {check}}}"),
            "is named \"worker\"",
        ),
    ] {
        let connections = "[{name: a, url: 'sqlite:a'}, {name: b, url: 'sqlite:b', readOnly: true}]";
        let head = "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {name: job}";
        Workspace::new()
            .validate(format!("{head}\nspec: {{connections: {connections}, steps: [{steps}]}}"))
            .exits(2)
            .says(message);
    }
}

#[test]
fn a_manifest_as_editors_save_it_is_as_valid_as_a_clean_one() {
    let beside_a_secret =
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: shop-db}}\n---\n{MANIFEST}\n---\n");
    let unquoted_date = MANIFEST.replace("\"2026-12-31\"", "2026-12-31");
    for saved in [format!("\u{feff}{MANIFEST}"), MANIFEST.replace('\n', "\r\n"), beside_a_secret, unquoted_date] {
        Workspace::new().validate(saved).exits(0);
    }
}

#[test]
fn what_is_not_a_manifest_is_refused_without_showing_its_passwords() {
    Workspace::new().validate("").exits(2).says("no document with `kind: BatchJob`");
    Workspace::new().validate(format!("a: {}", "[".repeat(100_000))).exits(2);
    Workspace::new().validate("#".repeat(5 << 20)).exits(2).says("larger than 4 MiB");
    let outcome = Workspace::new()
        .validate("kind: BatchJob\nurl: postgres://app:hunter2@db/shop\n\tspec: {")
        .exits(2)
        .says("job.yaml:");
    assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
}

#[test]
fn a_number_that_yaml_may_have_changed_must_be_quoted() {
    let with = |parameter: &str| {
        Workspace::new().validate(MANIFEST.replace("parameters:\n", &format!("parameters:\n    - {parameter}\n")))
    };
    with("{name: version, value: 1.10}").exits(2).says("put the value in quotes");
    with("{name: total, type: decimal, value: 12345678901234567.89}").exits(2).says("put the number in quotes");
    with("{name: total, type: decimal, value: 0.035}").exits(0);
}

#[test]
fn run_refuses_wrong_arguments_before_it_starts() {
    let workspace = Workspace::new();
    workspace.run(MANIFEST).exits(2).says("--connection shop=URL");
    let run = |arguments: &[&str]| {
        workspace.spawn(MANIFEST, &[&["--connection", "shop=sqlite:x"], arguments].concat()).wait()
    };
    run(&["-p", "untl=2026-01-01"]).exits(2).says("did you mean \"until\"?");
    run(&["-p", "until=tomorrow"]).exits(2).says("parameter \"until\"");
    run(&["--connection", "other=sqlite:x"]).exits(2).says("unknown connection \"other\"");
}

#[test]
fn manifests_are_held_to_the_same_schema_as_in_the_crd() {
    fn compare(ours: &serde_json::Value, theirs: &serde_json::Value, path: &str) {
        for keyword in ["minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"] {
            assert_eq!(ours[keyword].as_f64(), theirs[keyword].as_f64(), "{keyword} of {path}");
        }
        let described = |schema: &serde_json::Value| {
            let mut required =
                Vec::from_iter(schema["required"].as_array().into_iter().flatten().map(|it| it.to_string()));
            required.sort();
            let fields = Vec::from_iter(schema["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()));
            (["type", "pattern", "enum"].map(|keyword| schema[keyword].clone()), required, fields)
        };
        assert_eq!(described(ours), described(theirs), "{path}");
        let has_choices = theirs["x-kubernetes-validations"].to_string().contains("needs exactly one of");
        assert_eq!(ours["oneOf"][0]["required"].is_array(), has_choices, "{path}");
        for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
            compare(&ours["properties"][name], field, &format!("{path}.{name}"));
        }
        if let Some(items) = theirs.get("items") {
            compare(&ours["items"], items, &format!("{path}[]"));
        }
    }
    let crd = tranche::api::crd();
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    compare(&tranche::api::validate::SPEC_SCHEMA, spec, "spec");
}
