//! What is Tranche's own about expressions. The integration tests compare the rest with PostgreSQL.

use super::functions::Function;
use super::parse::MAX_DEPTH;
use super::*;
use crate::record::{Schema, Type, Value};

fn order() -> (Schema, Vec<Value>) {
    let fields = [
        ("id", Type::Long, "5"),
        ("amount", Type::Decimal, "100.10"),
        ("name", Type::String, " Ann "),
        ("ordered_at", Type::Timestamp, "2026-01-31 10:00:00"),
    ];
    let row = fields.iter().map(|(_, kind, text)| Value::parse(text, *kind).unwrap()).collect();
    (fields.iter().map(|(name, kind, _)| (*name, *kind)).collect(), row)
}

fn variables() -> Variables {
    let week = Value::parse("2026-01-12", Type::Date).unwrap();
    let entries = [("week", week), ("zero", 0.into()), ("steps.not-empty.exit_code", "COMPLETED".into())];
    entries.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn compile(text: &str) -> Result<Compiled, ExprError> {
    Expression::parse(text)?.compile(&order().0, &variables())
}

fn run(text: &str) -> Result<String, ExprError> {
    Ok(compile(text)?.evaluate(&order().1)?.to_string())
}

fn select(text: &str) -> Result<String, ExprError> {
    let (schema, row) = order();
    let projection = SelectList::parse(text)?.compile(&schema, &variables())?;
    let mut out = Vec::new();
    projection.apply(&row, &mut out)?;
    let fields: Vec<_> = projection.schema().names().zip(out).map(|(name, value)| format!("{name}={value}")).collect();
    Ok(fields.join("|"))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, ExprError>, reason: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(reason), "{message:?} does not say {reason:?}");
}

#[test]
fn a_select_list_sees_its_earlier_results() {
    let list = "id, CAST(ordered_at AS date), CASE id % 4 WHEN 0 THEN 0.0350 WHEN 1 THEN 0.0300 END AS rate,
                round(amount * rate, 2) AS fee, amount - fee AS net";
    assert_eq!(select(list).unwrap(), "id=5|ordered_at=2026-01-31|rate=0.0300|fee=3.00|net=97.10");
    assert_refused(select("fee + 1 AS more, 1 AS fee"), "column \"more\": unknown column \"fee\"");
}

#[test]
fn a_name_means_the_input_column_before_an_earlier_result() {
    assert_eq!(select("amount AS id, id AS amount").unwrap(), "id=100.10|amount=5");
}

#[test]
fn beside_a_star_a_result_replaces_the_input_column_of_its_name() {
    let replaced = select("1 AS one, trim(name) AS name, *, one + 1 AS two, two AS ID").unwrap();
    assert_eq!(replaced, "one=1|ID=2|amount=100.10|name=Ann|ordered_at=2026-01-31 10:00:00|two=2");
}

#[test]
fn a_select_list_names_each_column_once() {
    assert_refused(select("id,\namount + 1"), "line 2 of the list needs a name");
    assert_refused(select("id amount"), "a comma or AS");
    assert_refused(select("id, 1 AS id"), "two columns are named \"id\"");
    assert_refused(select("*, 1 AS id, 2 AS ID"), "two columns take the place");
    assert_refused(select("*, *"), "twice");
}

#[test]
fn a_row_that_fails_names_the_column_and_appends_nothing() {
    let (schema, row) = order();
    let projection = SelectList::parse("id, 1 / (id - 5) AS share").unwrap().compile(&schema, &variables()).unwrap();
    let mut out = vec![Value::from(1)];
    assert_refused(projection.apply(&row, &mut out), "column \"share\": division by zero");
    assert_eq!(out, [1.into()]);
}

#[test]
fn variables_are_found_outside_strings_comments_and_casts() {
    let text = "(:week-7)::text || 'é:a.b' /* :c */ ||\n:steps.not-empty.exit_code || :week::text -- :d";
    assert_eq!(Expression::parse(text).unwrap().variables(), ["week", "steps.not-empty.exit_code"]);
    assert_eq!(run(text).unwrap(), "2026-01-05é:a.bCOMPLETED2026-01-12");
}

#[test]
fn a_value_from_a_previous_run_that_never_was_goes_with_any_type() {
    assert_eq!(run(":previous.context.day + 1 < ordered_at").unwrap(), "NULL");
    assert_eq!(run("coalesce(:previous.context.day, '2026-01-01') < ordered_at").unwrap(), "true");
    assert_eq!(compile("coalesce(:previous.context.id, 0) + id").unwrap().kind(), Type::Long);
}

#[test]
fn mistakes_are_found_before_the_first_row() {
    for (text, reason) in [
        ("amont", "unknown column \"amont\"; did you mean \"amount\"?"),
        ("week", "the variable is written :week"),
        (":wek", "did you mean \"week\"?"),
        ("rond(amount)", "did you mean \"round\"?"),
        ("ifnull(id, 0)", "use coalesce"),
        ("upper(name, 1)", "upper was given 2 arguments, and takes (string)"),
        ("nullif(id)", "takes 2"),
        ("upper(id)", "cannot apply upper to id (long): it takes (string)"),
        ("name + 1", "cannot apply + to name (string) and long"),
        ("name = id", "cannot compare name (string) with id (long)"),
        ("CASE WHEN id THEN 1 END", "true or false, not id (long)"),
        ("coalesce(id, name)", "cannot mix"),
        ("ordered_at > '2026-02-30'", "not a valid timestamp"),
        ("CAST(ordered_at AS bigint)", "cannot cast ordered_at (timestamp) to long"),
        ("id::integr", "unknown type \"integr\""),
        ("sqrt(amount)", "cast an argument to double"),
        ("date_trunc('mnth', ordered_at)", "did you mean \"month\"?"),
        ("ordered_at AT TIME ZONE 'CET'", "unknown time zone"),
        ("to_char(ordered_at, 'YYYY-MM-DDTHH24')", "not understood at \"THH24\""),
        ("name ~ '(a'", "unclosed group"),
        ("name ~ '\\bAnn'", "a word boundary is \\y"),
        ("id + 1 / :zero", "division by zero"),
        ("-2 ^ 2", "write (-a) ^ b"),
        ("count(*)", "aggregates"),
        ("id IN (SELECT 1)", "use a lookup"),
        ("id +", "syntax error"),
    ] {
        assert_refused(compile(text), reason);
    }
    assert_refused(Expression::parse("id").unwrap().compile_condition(&order().0, &variables()), "true or false");
}

#[test]
fn validation_uses_the_types_that_it_knows_and_assumes_nothing_else() {
    let check = |text| Expression::parse(text).unwrap().check(|name| (name == "day").then_some(Type::Date));
    assert_eq!(check(":day - 7"), Ok(Some(Type::Date)));
    assert_eq!(check(":day - anything"), Ok(None));
    assert_eq!(check("upper(:context.key) = anything"), Ok(Some(Type::Boolean)));
    assert_refused(check("anything + upper(:day)"), ":day (date)");
    assert_refused(SelectList::parse("*, x ~ '[' AS y").unwrap().check(|_| None), "column \"y\"");
}

#[test]
fn a_branch_that_is_not_taken_cannot_fail() {
    assert_eq!(run("CASE WHEN :zero = 0 THEN id ELSE 1 / :zero END").unwrap(), "5");
    assert_eq!(run("id = 5 OR 1 / (id - 5) > 0").unwrap(), "true");
    assert_eq!(run("coalesce(TRY_CAST(name AS int), id)").unwrap(), "5");
}

#[test]
fn columns_of_unknown_type_go_by_their_values() {
    let (typed, row) = order();
    let schema = typed.names().map(|name| (name, Type::Null)).collect();
    let run = |text| Expression::parse(text)?.compile(&schema, &variables())?.evaluate(&row);
    assert_eq!(run("round(amount * id / 2, 1)").unwrap().to_string(), "250.3");
    assert_eq!(run("ordered_at + '1 day' > '2026-02-01' AND id IN ('10', '5')"), Ok(true.into()));
    assert_refused(run("name * 2"), "cannot apply * to string and long");
}

#[test]
fn an_opaque_value_is_carried_but_not_computed_with() {
    let (schema, mut row) = order();
    row[1] = Value::Opaque("NaN".into());
    let run = |text| Expression::parse(text)?.compile(&schema, &variables())?.evaluate(&row);
    assert_eq!(run("coalesce(amount, 0)"), Ok(row[1].clone()));
    assert_refused(run("amount + 1"), "the opaque value \"NaN\"");
    assert_refused(run("amount > 1"), "the opaque value \"NaN\"");
}

#[test]
fn the_time_is_fixed_for_a_step_and_random_values_are_not() {
    let twice = |text| compile(text).map(|it| [(); 2].map(|()| it.evaluate(&order().1).unwrap())).unwrap();
    let ([now, later], [one, another]) = (twice("now()"), twice("gen_random_uuid()::text"));
    assert!(now == later && one != another);
    assert_eq!(run("current_date = localtimestamp::date AND now() = current_timestamp").unwrap(), "true");
}

#[test]
fn text_cannot_grow_without_bound() {
    for text in
        ["repeat(name, 9999999999)", "lpad(name, 9999999999)", "replace(repeat('a', 9000), 'a', repeat('b', 9000))"]
    {
        assert_refused(run(text), "longer than 16 MiB");
    }
    let many: Vec<_> = (0..5).map(|index| format!("repeat(name, 3000000) AS copy{index}")).collect();
    assert_refused(select(&many.join(",")), "more than 64 MiB");
}

#[test]
fn the_deepest_expression_fits_a_small_stack_and_a_deeper_one_is_refused() {
    let shapes = [
        ("", "id", "+id"),
        ("(", "id", ")"),
        ("abs(", "id", ")"),
        ("- ", "id", ""),
        ("NOT ", "id = 5", ""),
        ("", "id", "::int"),
        ("", "id", " IS NOT NULL"),
        ("", "true", " NOT IN (id = 5)"),
        ("concat(1, 2, 3, ", "id", ")"),
        ("CASE id WHEN 5 THEN ", "id", " END"),
        ("CASE WHEN ", "id = 5", " THEN true END"),
    ];
    let check = move || {
        for (before, inner, after) in shapes {
            let nested = |depth: usize| [before.repeat(depth), inner.into(), after.repeat(depth)].concat();
            let deepest = nested(MAX_DEPTH - 2);
            assert!(format!("{:?}", Expression::parse(&deepest).unwrap().clone()).contains("id"));
            run(&deepest).unwrap();
            assert_refused(run(&nested(MAX_DEPTH + 1)), "deep");
            assert_refused(run(&nested(65_000 / (before.len() + after.len()))), "deep");
            assert_refused(run(&nested(100_000)), "the limit is 65536");
        }
    };
    std::thread::Builder::new().stack_size(1536 * 1024).spawn(check).unwrap().join().unwrap();
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../docs/expressions.md");
    let is_listed =
        |name: &&str| ["`{}(", "`{}`", " {} ", "`{} "].iter().any(|it| manual.contains(&it.replace("{}", name)));
    let escaped = |name: &&str| name.contains('|') && manual.contains(&name.replace('|', "\\|"));
    assert_eq!(Function::names().filter(|name| !is_listed(name) && !escaped(name)).collect::<Vec<_>>(), [""; 0]);
}
