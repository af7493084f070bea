//! How a user's program is told about its work: by its arguments and its environment.

use std::{cell::Cell, collections::BTreeMap};

use crate::{
    api::environment_name,
    expr::{Template, Variables},
};

/// What a container is told besides its variables. The last two are for Spring Batch.
pub const ATTEMPT_VARIABLE: &str = "TRANCHE_ATTEMPT";
pub const STEP_NAME_VARIABLE: &str = "TRANCHE_STEP_NAME";
pub const STEP_EXECUTION_VARIABLE: &str = "TRANCHE_STEP_EXECUTION_ID";

const SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];
/// With or without a version after the name.
const INTERPRETERS: [&str; 4] = ["python", "perl", "ruby", "node"];

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Invocation {
    pub fn new(command: &[String], args: &[String], variables: &Variables) -> Result<Self, String> {
        let words: Vec<&str> = command.iter().chain(args).map(String::as_str).collect();
        let rendered = (0..words.len()).map(|index| render(words[index], is_script(&words[..index]), variables));
        let mut rendered = rendered.collect::<Result<Vec<_>, _>>()?;
        let args = rendered.split_off(command.len());
        Ok(Self { command: rendered, args, environment: environment(variables) })
    }
}

/// Whether the word that follows `earlier` is a script, as of `sh -c` or `perl -e`.
fn is_script(earlier: &[&str]) -> bool {
    let runs = |programs: &[&str]| {
        let names = earlier.iter().filter_map(|word| word.rsplit('/').next());
        names
            .map(|name| name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
            .any(|it| programs.contains(&it))
    };
    let flag = earlier.iter().rfind(|word| **word != "--").and_then(|word| word.strip_prefix('-'));
    flag.is_some_and(|flag| {
        let has_letter = |letter: char| !flag.starts_with('-') && flag.contains(letter);
        runs(&SHELLS) && has_letter('c')
            || runs(&INTERPRETERS) && (has_letter('c') || has_letter('e') || flag == "-eval")
    })
}

/// No quoting is right for every place in a script, so there a value may hold only what means nothing to a shell.
fn render(word: &str, is_script: bool, variables: &Variables) -> Result<String, String> {
    let is_plain = Cell::new(true);
    let inspect = |value: &str| {
        is_plain.set(is_plain.get() && value.chars().all(|it| it.is_alphanumeric() || "_.,:/@%+=-".contains(it)));
        value.to_owned()
    };
    let text = Template::parse(word).and_then(|template| template.render(|name| variables.get(name), inspect));
    if is_script && !is_plain.get() {
        return Err("a value in the script has characters that would be taken for code; \
                    read it from the environment, as in \"$TRANCHE_PARAM_NAME\", or pass it as an argument of its own"
            .to_owned());
    }
    text.map_err(|error| format!("in the command: {error}"))
}

/// The parameters and the partition's values. One that is NULL is left unset.
fn environment(variables: &Variables) -> BTreeMap<String, String> {
    let entries = variables.iter().filter(|(_, value)| !value.is_null()).filter_map(|(name, value)| {
        let name = match name.split_once('.') {
            None => format!("param.{name}"),
            Some(("partition", _)) => name.clone(),
            Some(_) => return None,
        };
        Some((format!("TRANCHE_{}", environment_name(&name)), value.to_string()))
    });
    entries.collect()
}
