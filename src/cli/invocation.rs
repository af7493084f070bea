//! How the binary was called: as itself, as kubectl's plugin, or to complete a word for either.

use std::{ffi::OsString, path::Path};

use clap::{CommandFactory, FromArgMatches};

use super::{Arguments, Command};

/// kubectl runs a program of this name for `kubectl tranche`, and one of the next to complete its words.
const PLUGIN: &str = "kubectl-tranche";
const PLUGIN_COMPLETER: &str = "kubectl_complete-tranche";
/// kubectl takes these before the command as well as after it.
const LEADING_FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];

/// None if the call was for completion, and has been answered.
pub(super) fn parse() -> Option<Command> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let program = words.first().and_then(|path| Path::new(path).file_name()).unwrap_or_default().to_owned();
    if program == PLUGIN_COMPLETER {
        complete(&words[1..]).iter().for_each(|word| println!("{word}"));
        return None;
    }
    move_flags_after_command(&mut words);
    let grammar = Arguments::command().bin_name(if program == PLUGIN { "kubectl tranche" } else { "tranche" });
    Some(Arguments::from_arg_matches(&grammar.get_matches_from(words)).unwrap_or_else(|error| error.exit()).command)
}

fn move_flags_after_command(words: &mut [OsString]) {
    let mut command = 1;
    while let Some(word) = words.get(command).and_then(|word| word.to_str()) {
        match word.split_once('=') {
            Some((flag, _)) if LEADING_FLAGS.contains(&flag) => command += 1,
            None if LEADING_FLAGS.contains(&word) => command += 2,
            _ => return words[1..=command].rotate_right(1),
        }
    }
}

/// The commands or flags that begin with the last word.
fn complete(words: &[OsString]) -> Vec<String> {
    let grammar = Arguments::command();
    let Some((partial, before)) = words.split_last() else { return Vec::new() };
    let partial = partial.to_string_lossy();
    let mut choices: Vec<String> = match before.iter().find_map(|word| grammar.find_subcommand(word)) {
        None => grammar
            .get_subcommands()
            .filter(|it| !it.is_hide_set())
            .map(|command| command.get_name().to_owned())
            .collect(),
        Some(_) if !partial.starts_with('-') => Vec::new(),
        Some(command) => command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect(),
    };
    choices.retain(|choice| choice.starts_with(&*partial));
    choices
}

pub(super) fn completion_script(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tranche", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
