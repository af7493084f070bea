//! The variables that a step sees.

use std::sync::LazyLock;

use regex::Regex;

use super::{Definition, Run, definition::evaluate};
use crate::{
    api::{KafkaStart, ParameterMatch, Reader, Step, StepPhase},
    expr::Variables,
    record::Value,
};

/// The most instances that one `through` may stand for.
const MAX_PARAMETER_SETS: usize = 1000;

static PREVIOUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"previous\.context\.[A-Za-z0-9_]+").expect("the pattern is a valid literal"));

/// Whether a new instance takes up its input where the last completed one ended. A rerun is taken to be meant.
pub fn follows_previous(definition: &Definition) -> bool {
    let steps = &definition.spec.steps;
    let follows_offsets = |step: &Step| {
        step.chunk().is_some_and(|chunk| matches!(&chunk.reader, Reader::Kafka(it) if it.from == KafkaStart::Previous))
    };
    definition.run_id().is_none()
        && (PREVIOUS.is_match(&serde_json::json!(steps).to_string()) || steps.iter().any(follows_offsets))
}

/// All but the `partition.*` ones.
pub fn variables(definition: &Definition, run: &Run, step: &Step) -> Variables {
    let mut variables = definition.variables();
    variables.insert("job.instance_id".to_owned(), run.instance_id.into());
    variables.insert("job.execution_id".to_owned(), run.execution.id.into());
    // A key that no earlier instance exported is NULL, wherever in the step it is named.
    let text = serde_json::json!(step).to_string();
    variables.extend(PREVIOUS.find_iter(&text).map(|name| (name.as_str().to_owned(), Value::Null)));
    for (prefix, context) in [("context", &run.context), ("previous.context", &run.previous_context)] {
        variables.extend(context.iter().map(|(key, value)| (format!("{prefix}.{key}"), value.clone())));
    }
    for name in definition.spec.ancestors(step) {
        let Some(earlier) = run.steps.get(name) else { continue };
        let otherwise = if earlier.phase == StepPhase::Skipped { "SKIPPED" } else { "NOT_RUN" };
        variables.insert(format!("steps.{name}.exit_code"), earlier.exit_code.as_deref().unwrap_or(otherwise).into());
        let counts = earlier.counts();
        let named = [
            ("read", counts.read),
            ("written", counts.written),
            ("filtered", counts.filtered),
            ("skipped", counts.skipped()),
        ];
        variables.extend(named.map(|(count, value)| (format!("steps.{name}.{count}"), Value::Long(value as i64))));
    }
    variables
}

/// The parameter values of each instance that `matches` stands for.
pub fn parameter_sets(matches: &[ParameterMatch], variables: &Variables) -> Result<Vec<Variables>, String> {
    let mut sets = vec![Variables::new()];
    for wanted in matches {
        let values = values_of(wanted, variables).map_err(|why| format!("parameter {:?}: {why}", wanted.name))?;
        if sets.len() * values.len() > MAX_PARAMETER_SETS {
            return Err(format!("the parameters stand for more than {MAX_PARAMETER_SETS} instances"));
        }
        let with = |set: &Variables, value: &Value| {
            set.clone().into_iter().chain([(wanted.name.clone(), value.clone())]).collect()
        };
        sets = sets.iter().flat_map(|set| values.iter().map(|value| with(set, value))).collect();
    }
    Ok(sets)
}

fn values_of(wanted: &ParameterMatch, variables: &Variables) -> Result<Vec<Value>, String> {
    let first = match &wanted.value {
        Some(value) => value.natural()?,
        None => evaluate(wanted.expr.as_deref().unwrap_or_default(), variables)?,
    };
    let Some(through) = &wanted.through else { return Ok(vec![first]) };
    let last = evaluate(through, variables)?;
    let mut value = first.cast(last.kind()).map_err(|error| error.to_string())?;
    if !matches!(value, Value::Date(_) | Value::Long(_)) || value.compare(&last).is_none_or(|order| order.is_gt()) {
        return Err(format!("`through` needs a later date or whole number, and {last} does not follow {first}"));
    }
    let mut values = vec![value.clone()];
    while value != last && values.len() <= MAX_PARAMETER_SETS {
        value = evaluate(":value + 1", &Variables::from([("value".to_owned(), value)]))?;
        values.push(value.clone());
    }
    Ok(values)
}
