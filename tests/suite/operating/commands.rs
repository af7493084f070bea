//! The command line's own habits.

use std::process::Command;

use crate::support::{Process, Workspace, output_of};

#[test]
fn bash_completes_commands_and_flags() {
    let workspace = Workspace::new();
    let script = workspace.write("completion.bash", workspace.tranche(&["completion", "bash"]).exits(0).stdout);
    let complete = |before: &str, word: &str| {
        let press_tab = format!(
            "source \"$0\"; COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _tranche tranche {word} \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        output_of(Command::new("bash").args(["-c", &press_tab]).arg(&script))
    };
    assert_eq!([complete("tranche", "st"), complete("tranche rerun", "--st")], ["start status stop\n", "--steps\n"]);
}

#[test]
fn under_kubectls_names_it_is_a_plugin_and_its_completer() {
    let workspace = Workspace::new();
    let call = |name: &str, words: &[&str]| {
        let link = workspace.path(name);
        let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tranche"), &link);
        Process::start(Command::new(link).args(words)).wait().exits(0)
    };
    call("kubectl-tranche", &["stop", "--help"]).says("Usage: kubectl tranche stop");
    assert_eq!(call("kubectl_complete-tranche", &["st"]).stdout, "start\nstatus\nstop\n");
    assert_eq!(call("kubectl_complete-tranche", &["logs", "--fo"]).stdout, "--follow\n");
}

#[test]
fn a_command_that_needs_a_cluster_says_so_and_bad_flags_are_refused() {
    let workspace = Workspace::new();
    workspace.tranche(&["--context=prod", "restart", "x"]).exits(1).says("cannot find the cluster");
    workspace.tranche(&["wait", "x", "--timeout", "soon"]).exits(2).says("is not a duration");
    workspace.tranche(&["history", "--operator", "a/b/c"]).exits(2).says("expected NAMESPACE/NAME");
    workspace.tranche(&["-n"]).exits(2);
}
