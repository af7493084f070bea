//! The command line's own habits.

use std::process::{Command, Stdio};

use crate::support::{Process, Workspace, copy, output_of};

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

#[test]
fn a_cluster_that_is_named_and_not_found_is_not_replaced_by_the_local_runs() {
    let workspace = Workspace::new();
    workspace.run(&copy::manifest("audit", "{name: done, end: {}}")).exits(0);
    workspace.write("empty", "{apiVersion: v1, kind: Config}");
    workspace.tranche(&["history"]).exits(0).says("audit");
    workspace.tranche(&["--kubeconfig", "mistyped", "history"]).exits(1).says("mistyped");
    let both = ["history", "--context", "staging", "--repository", "sqlite:other.db"];
    workspace.tranche(&both).exits(1).says("both a cluster and a repository");
    workspace.tranche(&["history", "--kubeconfig", "empty", "--context", "staging"]).exits(1).says("staging");
}

#[test]
fn a_reader_that_has_gone_changes_no_exit_code() {
    let workspace = Workspace::new();
    workspace.write("job.yaml", copy::manifest("audit", "{name: a, check: {rule: 1 = 2}}"));
    for (words, code) in [(&["crds"][..], 0), (&["run", "job.yaml"], 1), (&["history"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = workspace.command(words).stdout(writer).stderr(Stdio::null()).status().unwrap();
        assert_eq!(ended.code(), Some(code), "{words:?}");
    }
}

/// util-linux's `script` is the terminal.
#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_a_running_step_has_a_bar() {
    let workspace = Workspace::new();
    let hold = workspace.write("hold", "");
    let step = "{name: export, partition: {values: [{file: absent}, {file: hold}]}, container: {image: unused, \
        command: [sh, -c, 'while [ -e ${partition.file} ]; do sleep 0.05; done']}}";
    workspace.write("job.yaml", copy::manifest("slow", step));
    let mut terminal = Command::new("script");
    terminal.args(["-qefc", r#"stty cols 120 rows 24; exec "$TRANCHE" run job.yaml"#, "/dev/null"]);
    terminal.envs([("TRANCHE", env!("CARGO_BIN_EXE_tranche")), ("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    let mut run = Process::start(terminal.env_remove("NO_COLOR").current_dir(workspace.path("")));
    crate::support::wait_until("a bar that is half full", || {
        assert!(run.is_running(), "{}", run.stdout());
        ["1/2 partitions", "============>"].iter().all(|part| run.stdout().contains(part))
    });
    std::fs::remove_file(hold).unwrap();
    run.wait().exits(0).says("slow: Completed");
}
