//! Generated expressions, against PostgreSQL's own answers and against the promise never to panic.
//!
//! `TRANCHE_EXPRESSION_CASES` sets how many, and `TRANCHE_EXPRESSION_SEED` which.

mod grammar;

use std::collections::BTreeSet;

use grammar::{COLUMNS, Grammar, columns};
use rand::prelude::*;
use tranche::expr::{ExprError, Expression, SelectList, Template, Variables};
use tranche::record::{Schema, Type, Value};

use crate::support::{Database, Kind, setting};

/// Gives an expression's type and its text, or `error` and the SQLSTATE with the message.
/// The built-in `convert_from` passes on the collation of its `name` argument, in which only ASCII has capitals.
const ORACLE: &str = "
    CREATE FUNCTION convert_from(bytea, text) RETURNS text RETURN pg_catalog.convert_from($1, $2::name);
    CREATE FUNCTION answer(expression text, OUT kind text, OUT result text) LANGUAGE plpgsql AS $$
    BEGIN
      EXECUTE format('SELECT pg_typeof(it)::text, ''='' || it::text FROM (SELECT %s AS it FROM sample) one', expression)
        INTO kind, result;
    EXCEPTION WHEN OTHERS THEN
      SELECT 'error', SQLSTATE || ' ' || SQLERRM INTO kind, result;
    END $$";

const CASES_PER_ROW: usize = 100;

fn grammar() -> Grammar {
    Grammar(StdRng::seed_from_u64(setting("TRANCHE_EXPRESSION_SEED", 1)))
}

fn case_count() -> usize {
    setting("TRANCHE_EXPRESSION_CASES", 10_000) as usize
}

fn schema() -> Schema {
    columns().map(|(name, _, _, kind)| (name, kind)).collect()
}

/// A row, and the same as a list of SQL literals.
fn sample_row(grammar: &mut Grammar) -> (Vec<Value>, String) {
    let (values, literals): (Vec<_>, Vec<_>) = columns()
        .map(|(_, sort, _, kind)| match grammar.value(sort) {
            _ if grammar.0.random_bool(0.08) => (Value::Null, "NULL".into()),
            text => (Value::parse(&text.replace("''", "'"), kind).unwrap(), format!("'{text}'")),
        })
        .unzip();
    (values, literals.join(", "))
}

fn evaluate(text: &str, expression: &Expression, schema: &Schema, row: &[Value]) -> Result<(Type, Value), ExprError> {
    let compiled = expression.compile(schema, &Variables::new())?;
    let value = compiled.evaluate(row)?;
    assert!(value.is_null() || [Type::Null, value.kind()].contains(&compiled.kind()), "{text} is of another type");
    Ok((compiled.kind(), value))
}

fn is_same_answer((kind, value): &(Type, Value), their_type: &str, their_text: &str) -> bool {
    let their_type = match their_type {
        "smallint" => "integer",
        "character varying" => "text",
        other => other,
    };
    let text = if value.is_null() { "NULL".into() } else { format!("={value}") };
    COLUMNS.iter().any(|(_, sql, ours)| *sql == their_type && ours == kind) && text == their_text
}

#[test]
fn an_expression_gives_the_answer_of_postgresql_or_an_error() {
    let Some(db) = Database::fresh(Kind::Postgres) else { return };
    let definitions: Vec<_> = columns().map(|(name, _, sql, _)| format!("{name} {sql}")).collect();
    db.execute(&format!("SET timezone = 'UTC'; CREATE TEMP TABLE sample ({}); {ORACLE}", definitions.join(", ")));
    let (mut grammar, schema, rules) = (grammar(), schema(), Grammar::rules());
    let starts: Vec<_> = rules.iter().cycle().take(case_count()).collect();
    let mut untested: BTreeSet<_> = starts.iter().copied().collect();
    let (mut agreed, mut only_theirs, mut only_ours, mut different) = (0, Vec::new(), Vec::new(), Vec::new());

    for starts in starts.chunks(CASES_PER_ROW) {
        let (row, literals) = sample_row(&mut grammar);
        let cases: Vec<_> = starts.iter().map(|(sort, rule)| grammar.expand(sort, rule, 2)).collect();
        let quoted: Vec<_> = cases.iter().map(|case| format!("$case${case}$case$")).collect();
        let answers = db.query(&format!(
            "DELETE FROM sample; INSERT INTO sample VALUES ({literals});
             SELECT kind, result FROM unnest(ARRAY[{}]) WITH ORDINALITY cases(text, n), answer(text) ORDER BY n",
            quoted.join(", ")
        ));
        assert_eq!(answers.len(), cases.len());
        for ((start, case), answer) in starts.iter().zip(&cases).zip(&answers) {
            let used = schema.names().zip(&row).filter(|(name, _)| case.contains(name));
            let given: String = used.map(|(name, value)| format!(" {name}={:?}", value.to_string())).collect();
            let report = |ours: &str| format!("{case}\n   given{given}\n   ours {ours:?}, theirs {answer:?}");
            let parsed = Expression::parse(case);
            let ours = parsed.clone().and_then(|parsed| evaluate(case, &parsed, &schema, &row));
            if let Some(Err(error)) = ours.is_ok().then(|| parsed?.check(|_| None)) {
                different.push(report(&format!("it runs, but validation refuses it: {error}")));
            }
            match (ours, answer[0].as_str()) {
                (Err(_), "error") => {}
                // PostgreSQL has more types for an untyped literal to be, and so more often cannot choose.
                (Ok(_), "error") if answer[1].contains("is not unique") || answer[1].contains("polymorphic") => {}
                (Err(error), _) => only_theirs.push(report(&error.to_string())),
                (Ok((_, value)), "error") => only_ours.push(report(&value.to_string())),
                (Ok(ours), their_type) if is_same_answer(&ours, their_type, &answer[1]) => {
                    agreed += 1;
                    if !ours.1.is_null() {
                        untested.remove(start);
                    }
                }
                (Ok((kind, value)), _) => different.push(report(&format!("{kind} ={value}"))),
            }
        }
    }

    let total = starts.len();
    let (refused, lenient) = (only_theirs.len(), only_ours.len());
    println!("{total} cases: {agreed} same answers, {refused} errors only here, {lenient} only in PostgreSQL");
    println!("Errors only here:\n{}\nErrors only in PostgreSQL:\n{}", only_theirs.join("\n"), only_ours.join("\n"));
    assert!(different.is_empty(), "{} different answers:\n{}", different.len(), different.join("\n"));
    assert!(untested.is_empty(), "these never gave a value: {untested:?}");
    assert!(agreed > total * 3 / 4, "too few cases gave an answer");
    assert!(refused < total / 20, "too many errors where PostgreSQL answers");
    assert!(lenient < total / 200, "too many answers where PostgreSQL has none");
}

const DEBRIS: [&str; 24] = [
    "(",
    ")",
    ",",
    "'",
    "\"",
    ":",
    "::",
    ":steps.a-",
    "-",
    "--",
    "/*",
    "*",
    "\\",
    "é",
    "\0",
    "${",
    " AS ",
    " NOT ",
    "e",
    "9223372036854775807",
    "2147483648",
    "1e38",
    ".",
    " INTERVAL ",
];

fn mangle(text: &str, random: &mut StdRng) -> String {
    let mut letters: Vec<_> = text.chars().collect();
    for _ in 0..random.random_range(0..=2) {
        let start = random.random_range(0..=letters.len());
        let end = letters.len().min(start + random.random_range(0..4));
        let debris = if random.random_bool(0.7) { DEBRIS.choose(random).unwrap() } else { "" };
        letters.splice(start..end, debris.chars());
    }
    letters.into_iter().collect()
}

/// Values at the ends of their types, which a database can hold and a reader can deliver.
fn extreme(kind: Type, random: &mut StdRng) -> Value {
    let texts: &[&str] = match kind {
        Type::Long => &["9223372036854775807", "-9223372036854775808", "2147483647", "-2147483648"],
        Type::Decimal => &["1e-38", "-99999999999999999999999999999999999999"],
        Type::Date => &["5874897-12-31", "4714-11-24 BC"],
        Type::Timestamp | Type::TimestampTz => &["294247-01-10 04:00:54", "4714-11-24 00:00 BC"],
        Type::Interval => &[
            "2147483647 mons 2147483647 days 2562047788:00:54",
            "-2147483648 mons -2147483648 days -2562047788:00:54.775808",
        ],
        _ => return Value::Opaque("NaN".into()),
    };
    Value::parse(texts.choose(random).unwrap(), kind).unwrap()
}

#[test]
fn mangled_expressions_and_extreme_values_never_panic() {
    let (mut grammar, typed, rules) = (grammar(), schema(), Grammar::rules());
    let untyped: Schema = typed.names().map(|name| (name, Type::Null)).collect();
    let (mut answers, mut errors) = (0, 0);
    for (sort, rule) in rules.iter().cycle().take(case_count() / 2) {
        let (mut row, _) = sample_row(&mut grammar);
        for (value, column) in row.iter_mut().zip(&typed.columns) {
            if grammar.0.random_bool(0.3) {
                *value = extreme(column.kind, &mut grammar.0);
            }
        }
        let text = mangle(&grammar.expand(sort, rule, 1), &mut grammar.0);
        let _ = Template::parse(&text);
        let list = SelectList::parse(&format!("*, {text} AS result"));
        for schema in [&typed, &untyped] {
            let projection = list.clone().and_then(|list| list.compile(schema, &Variables::new()));
            match projection.and_then(|projection| projection.apply(&row, &mut Vec::new())) {
                Ok(()) => answers += 1,
                Err(_) => errors += 1,
            }
        }
    }
    assert!(answers > errors / 5 && errors > answers / 5, "{answers} answers and {errors} errors");
}
