//! What an execution runs: the spec with its parameters resolved, frozen when the execution begins.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::{
        BatchJobSpec, Parameter, PodTemplate, shorten,
        validate::{self, Mistake, Path, unknown},
    },
    expr::{Expression, Variables},
    record::Value,
};

/// Spring Batch's limit on JOB_NAME and STEP_NAME.
pub const NAME_LIMIT: usize = 100;
/// Its limit on PARAMETER_VALUE.
const PARAMETER_LIMIT: usize = 2500;
/// What identifies an instance beside its parameters, or for want of any.
pub const RUN_ID: &str = "run.id";
pub const SCHEDULE_TIME: &str = "schedule.time";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub namespace: String,
    /// The job's name: that of the BatchJob with the steps.
    pub name: String,
    /// With no passwords.
    pub spec: BatchJobSpec,
    pub parameters: Vec<ResolvedParameter>,
    /// `schedule.time`: the slot, or else when the instance was first asked for.
    pub time: Timestamp,
    pub only_steps: Vec<String>,
    /// What a run with `from` adds to its definition's pod templates.
    pub pod_template: Option<PodTemplate>,
    /// Set when nothing else identifies the instance.
    pub counter: Option<i64>,
    /// The workers' image. It is frozen too, so that an upgrade does not change a run under way.
    pub image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedParameter {
    pub name: String,
    pub value: Value,
    pub identifying: bool,
}

/// A run as a user asks for it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub spec: &'a BatchJobSpec,
    /// The spec that `spec.from` names.
    pub parent: Option<&'a BatchJobSpec>,
    /// When the run was asked for.
    pub created: Timestamp,
    pub image: Option<&'a str>,
}

impl Source<'_> {
    /// The spec that has the steps and connections.
    pub fn job(&self) -> &BatchJobSpec {
        self.parent.unwrap_or(self.spec)
    }
}

impl Definition {
    pub fn resolve(source: Source<'_>) -> Result<Self, Vec<Mistake>> {
        let mut mistakes = validate::spec(source.spec);
        match (&source.spec.from, source.parent) {
            (_, Some(parent)) => mistakes.extend(mismatches(source.spec, parent)),
            (Some(name), None) => {
                mistakes.push(Mistake {
                    path: Path::spec().field("from"),
                    message: format!("there is no definition {name:?}"),
                });
            }
            (None, None) => {}
        }
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let mut spec = source.job().with_implied_partitioners();
        for connection in &mut spec.connections {
            connection.url = connection.url_without_password();
        }
        let mut definition = Self {
            namespace: source.namespace.to_owned(),
            name: source.spec.from.as_deref().unwrap_or(source.name).to_owned(),
            spec,
            parameters: Vec::new(),
            time: source.spec.slot.unwrap_or(source.created),
            only_steps: source.spec.only_steps.clone(),
            pod_template: source.parent.and(source.spec.pod_template.clone()),
            counter: None,
            image: source.image.map(str::to_owned),
        };
        definition.resolve_parameters(source)?;
        if let (Some(slot), false) = (source.spec.slot, definition.is_identified()) {
            definition.identify_by(SCHEDULE_TIME, slot.into());
        }
        if let Some(run_id) = &source.spec.run_id {
            definition.identify_by(RUN_ID, run_id.as_str().into());
        }
        Ok(definition)
    }

    /// JOB_NAME in the repository.
    pub fn job_name(&self) -> String {
        job_name(&self.namespace, &self.name)
    }

    pub fn is_identified(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.identifying)
    }

    /// Identifies the instance by `run.id`, for want of anything else.
    pub fn count(&mut self, counter: i64) {
        self.counter = Some(counter);
        self.identify_by(RUN_ID, counter.into());
    }

    /// The `runId` that it was given.
    pub(super) fn run_id(&self) -> Option<&Value> {
        let given = self.parameters.iter().find(|parameter| parameter.name == RUN_ID && self.counter.is_none());
        given.map(|parameter| &parameter.value)
    }

    pub fn is_partial_rerun(&self) -> bool {
        self.run_id().is_some() && !self.only_steps.is_empty()
    }

    pub fn parameter_texts(&self) -> BTreeMap<String, String> {
        self.parameters.iter().map(|parameter| (parameter.name.clone(), parameter.value.to_string())).collect()
    }

    /// `schedule.date`.
    pub fn date(&self) -> jiff::civil::Date {
        self.spec.zone().to_datetime(self.time).date()
    }

    pub(super) fn variables(&self) -> Variables {
        let built_in = [
            ("job.name", Value::from(self.name.as_str())),
            (SCHEDULE_TIME, self.time.into()),
            ("schedule.date", self.date().into()),
        ];
        let parameters = self.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.value.clone()));
        parameters.chain(built_in).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn identify_by(&mut self, name: &str, value: Value) {
        self.parameters.push(ResolvedParameter { name: name.to_owned(), value, identifying: true });
    }

    fn resolve_parameters(&mut self, source: Source<'_>) -> Result<(), Vec<Mistake>> {
        let mistake = |parameter: &Parameter, why: String| {
            let list = Path::spec().field("parameters");
            let index = source.spec.parameters.iter().position(|given| given.name == parameter.name);
            let path = index.map_or(list.clone(), |index| list.item(index));
            Mistake { path, message: format!("parameter {:?}: {why}", parameter.name) }
        };
        let mut mistakes = Vec::new();
        for declared in &source.job().parameters {
            let given = source.spec.parameters.iter().find(|given| given.name == declared.name).unwrap_or(declared);
            match self.value_of(declared, given) {
                Ok(value) => {
                    let (name, identifying) = (declared.name.clone(), declared.identifying);
                    self.parameters.push(ResolvedParameter { name, value, identifying });
                }
                // What follows an earlier mistake is likely to be its echo.
                Err(_) if !mistakes.is_empty() && given.value.is_none() && declared.expr.is_some() => {}
                Err(why) => mistakes.push(mistake(declared, why)),
            }
        }
        if mistakes.is_empty() {
            let variables = self.variables();
            for parameter in &source.job().parameters {
                let Some(rule) = &parameter.rule else { continue };
                let value = &variables[&parameter.name];
                match holds(rule, &variables) {
                    Ok(true) => {}
                    Ok(false) => mistakes.push(mistake(parameter, format!("the value {value} breaks the rule {rule}"))),
                    Err(why) => mistakes.push(mistake(parameter, why)),
                }
            }
        }
        if mistakes.is_empty() { Ok(()) } else { Err(mistakes) }
    }

    fn value_of(&self, declared: &Parameter, given: &Parameter) -> Result<Value, String> {
        let kind = declared.value_type();
        let value = match (&given.value, &declared.expr) {
            (Some(value), _) => value.to_value(kind)?,
            (None, Some(text)) => evaluate(text, &self.variables())?.cast(kind).map_err(|error| error.to_string())?,
            (None, None) => return Err(format!("needs a value, of type {kind}")),
        };
        match value {
            Value::Null => Err("its expr gives NULL".to_owned()),
            value if value.to_string().len() > PARAMETER_LIMIT => {
                Err(format!("is longer than {PARAMETER_LIMIT} bytes"))
            }
            value => Ok(value),
        }
    }
}

pub fn job_name(namespace: &str, name: &str) -> String {
    shorten(&format!("{namespace}/{name}"), NAME_LIMIT)
}

pub(super) fn evaluate(expression: &str, variables: &Variables) -> Result<Value, String> {
    Expression::parse(expression).and_then(|parsed| parsed.evaluate(variables)).map_err(|error| error.to_string())
}

pub(super) fn holds(condition: &str, variables: &Variables) -> Result<bool, String> {
    match evaluate(condition, variables)? {
        Value::Null => Ok(false),
        Value::Boolean(truth) => Ok(truth),
        other => Err(format!("{condition} gives {other}, not true or false")),
    }
}

/// What is wrong between a run and the definition that it names.
fn mismatches(run: &BatchJobSpec, parent: &BatchJobSpec) -> Vec<Mistake> {
    let from = Path::spec().field("from");
    // A run that has its own steps is run again under its own name, so that it keeps its history and its context.
    let is_rerun = run.run_id.is_some() && parent.from.is_none();
    if !parent.is_definition() && !is_rerun {
        let message = "names a BatchJob that is not a definition; give that one `manual: true`".to_owned();
        return vec![Mistake { path: from, message }];
    }
    let in_parent = |mistake| Mistake { path: from.clone(), message: format!("in the definition, {mistake}") };
    let mut mistakes: Vec<Mistake> = validate::spec(parent).into_iter().map(in_parent).collect();
    let mut check = |field: &str, thing: &str, given: Vec<&str>, known: Vec<&str>| {
        for (index, name) in given.into_iter().enumerate().filter(|(_, name)| !known.contains(name)) {
            let message = unknown(thing, name, known.iter().copied());
            mistakes.push(Mistake { path: Path::spec().field(field).item(index), message });
        }
    };
    let [given, known] = [run, parent].map(|spec| spec.parameters.iter().map(|it| it.name.as_str()).collect());
    check("parameters", "parameter", given, known);
    let steps = parent.steps.iter().map(|step| step.name.as_str()).collect();
    check("onlySteps", "step", run.only_steps.iter().map(String::as_str).collect(), steps);
    mistakes
}
