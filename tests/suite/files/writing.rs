//! The bytes that writers write, and the values that they refuse.

use std::{fs, process::Command};

use super::{convert, copy, dead_letters, files_in, job, sample};
use crate::support::{Process, Workspace};

#[test]
fn settings_shape_the_bytes() {
    let workspace = Workspace::new();
    workspace.write("in.csv", "name,amount,day\n김,-1.5,2026-04-03\n,,\"\"\n");
    let reader = "path: in.csv, columns: [{name: name}, {name: amount, type: decimal}, {name: day, type: date}]";
    let xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<all xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\n\
               <one><name>김</name></one>\n<one><name xsi:nil=\"true\"/></one>\n</all>\n";
    let cases: [(&str, &str, &[u8]); 6] = [
        ("a.csv", "", "name,amount,day\n김,-1.5,2026-04-03\n\"\",,\n".as_bytes()),
        (
            "b.csv",
            "header: false, delimiter: ;, decimalSeparator: ',', dateFormat: '%d.%m.%Y', nullValue: NA, \
             lineEnding: crlf, byteOrderMark: true",
            "\u{feff}김;-1,5;03.04.2026\r\nNA;NA;NA\r\n".as_bytes(),
        ),
        (
            "c.txt",
            "encoding: EUC-KR, headerRecord: \"'H', count(name)\", columns: [{name: name, range: 1-4, align: right, pad: '*'}, \
             {name: amount, range: 6-11, pad: '0', impliedDecimals: 2}, {name: day, range: 12-17, format: '%y%m%d'}]",
            b"H1\n**\xb1\xe8 -00150260403\n                 \n",
        ),
        ("d.json", "lineEnding: lf, columns: [{name: amount}]", b"[\n{\"amount\":-1.5},\n{\"amount\":null}\n]\n"),
        ("e.xml", "rootElement: all, recordElement: one, columns: [{name: name}]", xml.as_bytes()),
        (
            "f.gz",
            "format: tsv, compression: none, columns: [{name: day}, {name: amount}]",
            b"day\tamount\n2026-04-03\t-1.5\n\"\"\t\n",
        ),
    ];
    let step =
        |(path, settings, _): &(&str, &str, _)| copy(&path[..1], reader, &format!("path: {path}, {settings}"), "", "");
    workspace.run(&job(&cases.iter().map(step).collect::<Vec<_>>())).exits(0);
    for (path, _, expected) in cases {
        assert_eq!(
            fs::read(workspace.path(path)).unwrap().escape_ascii().to_string(),
            expected.escape_ascii().to_string()
        );
    }
}

#[test]
fn no_formula_is_planted_unless_the_job_says_so() {
    let workspace = Workspace::new();
    let harmless = "a\n-5.20\n+82 (10) 1234-5678\n-1e-5\nx=1\n";
    let formulas = "=1+1\n@SUM(A1)\n-2+3+cmd|x\n +A1\n";
    workspace.write("in.csv", format!("{harmless}{formulas}"));
    workspace.run(&convert("path: in.csv", "path: out.csv", "")).exits(1).says("in.csv line 6").says("`formulas`");
    assert!(!workspace.path("out.csv").exists());
    let skipping = copy("skip", "path: in.csv", "path: skip.csv", "skip: {limit: 4, errors: [data]}", "");
    let step = |how| copy(how, "path: in.csv", &format!("path: {how}.csv, formulas: {how}"), "", "");
    workspace.run(&job(&[skipping, step("escape"), step("keep")])).exits(0);
    assert_eq!(workspace.read("skip.csv"), harmless);
    assert_eq!(workspace.read("escape.csv"), format!("{harmless}'=1+1\n'@SUM(A1)\n'-2+3+cmd|x\n' +A1\n"));
    assert_eq!(workspace.read("keep.csv"), format!("{harmless}{formulas}"));
}

#[test]
fn a_value_that_a_file_cannot_hold_is_a_data_error() {
    let workspace = Workspace::new();
    workspace.write("in.csv", "a,b\nfine,1.5\ntoo wide,1\n김,1\n\"x\ny\",1\nfine,1.234\n\u{1},1\n");
    let fixed = "path: out.txt, encoding: windows-1252, columns: [{name: a, range: 1-4}, {name: b, range: 5-8, impliedDecimals: 2}]";
    let manifest =
        convert("path: in.csv", fixed, "skip: {limit: 9}").replace("}}], skip", "}}, {file: {path: out.xml}}], skip");
    workspace.run(&manifest).exits(0);
    assert_eq!(workspace.read("out.txt"), "fine 150\n");
    let letters = dead_letters(&workspace, "files");
    let causes =
        ["needs 8 bytes", "has no character \"김\"", "line break", "more than 2 decimal places", "XML cannot hold"];
    assert_eq!(letters.len(), causes.len());
    for (letter, cause) in letters.iter().zip(causes) {
        assert!(letter["class"] == "data" && letter["message"].as_str().unwrap().contains(cause), "{letter}");
    }
}

#[test]
fn a_file_that_is_there_stays_unless_it_is_to_be_replaced() {
    let workspace = Workspace::new();
    workspace.write("in.csv", sample(3));
    workspace.write("out.csv", "yesterday");
    assert_eq!(
        workspace.run(&convert("path: in.csv", "path: out.csv", "")).exits(1).says("ifExists").counts("copy")[0],
        0
    );
    assert_eq!(workspace.read("out.csv"), "yesterday");
    workspace.run(&convert("path: in.csv", "path: out.csv, ifExists: replace", "resume: false, size: 2")).exits(0);
    assert_eq!(workspace.read("out.csv"), sample(3));
}

/// A limit on the size of files fails a write as a full disk does, and needs no volume of its own.
#[test]
fn a_write_that_finds_no_room_publishes_nothing_and_a_restart_finishes() {
    // One partition runs out of room while it stages, and four only when their parts are put together.
    for grid_size in [1, 4] {
        let workspace = Workspace::new();
        let text = format!("a\n{}", format!("{}\n", "x".repeat(9999)).repeat(600));
        workspace.write("in.csv", &text);
        let partition = format!("partition: {{files: {{gridSize: {grid_size}}}}}");
        let manifest = job(&[copy("copy", "path: in.csv", "path: out/all.csv", "", &partition)]);
        workspace.write("job.yaml", &manifest);
        let mut limited = Command::new("bash");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 4000; exec \"$0\" run job.yaml", env!("CARGO_BIN_EXE_tranche")]);
        Process::start(limited.current_dir(workspace.path(""))).wait().exits(1).says("File too large");
        assert!(!workspace.path("out/all.csv").exists());
        workspace.run(&manifest).exits(0);
        assert!(workspace.read("out/all.csv") == text);
        assert_eq!(files_in(&workspace.path("out")).len(), 1);
    }
}
