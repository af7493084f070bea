//! What each format's files mean, and the spellings that give the clean file's result.

use super::{EXTENSIONS, columns, convert, copy, job, load, sample};
use crate::support::{Database, Workspace, wait_until};

/// Each case is a file's name, its content and the reader's other settings. Returns each as JSON Lines.
fn read_all(cases: &[(&str, &[u8], &str)]) -> Vec<String> {
    let workspace = Workspace::new();
    let step = |(index, (name, content, settings)): (usize, &(&str, &[u8], &str))| {
        workspace.write(&format!("{index}/{name}"), content);
        copy(
            &format!("case{index}"),
            &format!("path: {index}/{name}, {settings}"),
            &format!("path: {index}.jsonl"),
            "",
            "",
        )
    };
    workspace.run(&job(&cases.iter().enumerate().map(step).collect::<Vec<_>>())).exits(0);
    (0..cases.len()).map(|index| workspace.read(&format!("{index}.jsonl"))).collect()
}

#[test]
fn every_format_gives_back_what_was_written() {
    let workspace = Workspace::new();
    // More than one buffer of each.
    let text = sample(5000);
    workspace.write("in.csv", &text);
    let there_and_back = |(index, extension)| {
        let file = columns(&format!("file.{extension}"));
        let there = copy(&format!("there{index}"), "path: in.csv", &file, "", "");
        [there, copy(&format!("back{index}"), &file, &format!("path: back{index}.csv"), "", "")]
    };
    workspace.run(&job(&EXTENSIONS.iter().enumerate().flat_map(there_and_back).collect::<Vec<_>>())).exits(0);
    for (index, extension) in EXTENSIONS.iter().enumerate() {
        assert!(workspace.read(&format!("back{index}.csv")) == text, "{extension}");
    }
}

#[test]
fn other_spellings_give_the_clean_result() {
    let clean = "order_id,name,amount,day\n1,Zoë,1234.50,2026-04-03\n2,,-7.00,2026-12-31\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let typed =
        "columns: [{name: order_id, type: long}, {name: name}, {name: amount, type: decimal}, {name: day, type: date}]";
    let with = |settings: &str| format!("{typed}, {settings}");
    let spellings = [
        (clean.to_owned(), ""),
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")), ""),
        (clean.replace('\n', "\r"), ""),
        (clean.replace(',', ", ").replace("1234.50", "\"1234.50\""), ""),
        (format!("\n{}  \n,,,\n", clean.replace('\n', "\n\n")), ""),
        (clean.replace(',', ";").trim_end().to_owned(), ""),
        (format!("sep=|\n{}", clean.replace(',', "|")), ""),
        (clean.replace("order_id,name,", " Order ID , \"NAME\","), ""),
        (clean.replace('\n', ",extra\n"), ""),
        (format!("Orders, April\n\n{clean}"), "skipLines: 2"),
        (clean.split_once('\n').unwrap().1.replace(',', "\t"), "header: false"),
        (clean.replace(',', ":"), "delimiter: ':'"),
        (clean.replace("Zoë", "  Zoë ").replace(",,", ",NULL,"), "trim: true, nullValue: 'NULL'"),
        (clean.replace("1234.50", "\"1,234.50\""), "thousandsSeparator: ','"),
        (
            clean.replace(',', ";").replace('.', ",").replace("1234", "1.234"),
            "decimalSeparator: ',', thousandsSeparator: .",
        ),
        (clean.replace("2026-04-03", "03/04/2026").replace("2026-12-31", "31/12/2026"), "dateFormat: '%d/%m/%Y'"),
        (
            format!("H,2\n{clean}T,0002,1227.5\n"),
            "headerRecord: \"'H,' || count(*)\", trailerRecord: \"'T', count(*), sum(amount)\"",
        ),
    ]
    .map(|(text, settings)| (text, with(settings)));
    let mut cases: Vec<_> =
        spellings.iter().map(|(text, settings)| ("in.csv", text.as_bytes(), settings.as_str())).collect();
    let (western, in_western) = (encoding_rs::WINDOWS_1252.encode(clean).0, with("encoding: Windows-1252"));
    let xml = b"<?xml version='1.0' encoding='ISO-8859-1'?><!-- <o> --><feed><meta>x</meta><all>\n\
                <o order-id='1' note='>'><name>Zo\xeb</name><amount><![CDATA[1234.50]]></amount><day>2026-04-03</day></o>\n\
                <o><order><id>&#50;</id></order><amount>-7.00</amount><day>2026-12-31</day></o></all></feed>";
    let json = r#" [ {"orderId": 1, "name": "Zo\u00eb", "amount": 1234.50, "day": "2026-04-03", "x": ["]"]} ,
                     {"day": "2026-12-31", "amount": "-7.00", "order_id": 2} ] "#;
    let in_xml = with("recordElement: o");
    cases.extend([("in.csv", &utf16[..], typed), ("in.csv", &western, &in_western), ("in.xml", xml, &in_xml)]);
    cases.push(("in.json", json.as_bytes(), typed));
    let expected = "{\"order_id\":1,\"name\":\"Zoë\",\"amount\":1234.50,\"day\":\"2026-04-03\"}\n\
                    {\"order_id\":2,\"name\":null,\"amount\":-7.00,\"day\":\"2026-12-31\"}\n";
    for (result, case) in read_all(&cases).iter().zip(&cases) {
        assert_eq!(result, expected, "{}", String::from_utf8_lossy(case.1));
    }
}

#[test]
fn nothing_is_guessed_and_no_number_passes_through_a_float() {
    let json = "{\"n\":12345678901234567890.123456789,\"i\":9007199254740993,\"b\":true,\"o\":{\"a\":[1.10]}}\n";
    let results = read_all(&[
        ("in.csv", b"zip,empty,none,size\n00501,\"\",,5\" disk\n", ""),
        ("in.jsonl", json.as_bytes(), ""),
        ("in.tsv", b"a\tb\n\"x\t\"y\"\n", "quoted: false"),
        (
            "in.txt",
            b"00420001250\n",
            "columns: [{name: a, range: 1-4, pad: '0'}, {name: b, range: 5-11, impliedDecimals: 2}]",
        ),
        ("in.csv", b"a, b\n1,2\n3, 4\n", "columns: [{name: b}]"),
        ("in.xml", b"<all/>", ""),
        ("in.csv", b"", "ifNone: continue"),
    ]);
    let csv = "{\"zip\":\"00501\",\"empty\":\"\",\"none\":null,\"size\":\"5\\\" disk\"}\n";
    assert_eq!(
        results,
        [
            csv,
            json,
            "{\"a\":\"\\\"x\",\"b\":\"\\\"y\\\"\"}\n",
            "{\"a\":\"0042\",\"b\":12.50}\n",
            "{\"b\":\"2\"}\n{\"b\":\" 4\"}\n",
            "",
            ""
        ]
    );
}

crate::on_every_database!(with_no_columns_the_header_names_them_and_the_table_types_them);

fn with_no_columns_the_header_names_them_and_the_table_types_them(database: &Database) {
    database.execute("CREATE TABLE target (order_id bigint, zip varchar(10), amount decimal(12,2), day date)");
    let workspace = Workspace::new().connection("db", &database.url);
    workspace.write("in.csv", "Day;Order ID; ZIP ;amount\n2026-01-31;1;00501;10.25\n;2;;\n2026-02-01;3;x;9.75\n");
    let outcome = workspace.run(&load("path: in.csv", "processors: [{filter: 'amount IS NULL OR amount > 10'}]"));
    assert_eq!(outcome.exits(0).counts("load"), [3, 2, 1, 0]);
    assert_eq!(database.text("SELECT * FROM target WHERE order_id = 1"), "1|00501|10.25|2026-01-31");
    assert_eq!(database.count("target WHERE zip IS NULL AND amount IS NULL AND day IS NULL"), 1);
}

#[test]
fn a_job_waits_for_its_file_and_does_not_go_on_without_one() {
    let workspace = Workspace::new();
    workspace.run(&convert("path: in/*.csv", "path: out.csv", "")).exits(1).says("there is no file in/*.csv");
    let wait = "{name: arrive, wait: {file: {path: in/*.csv}, every: 50ms}}".to_owned();
    let mut running = workspace.spawn(&job(&[wait, copy("copy", "path: in/*.csv", "path: out.csv", "", "")]), &[]);
    let (draft, repository) = (workspace.write("in/.a.csv", sample(3)), workspace.own_repository());
    wait_until("the wait to begin", || repository.count("BATCH_STEP_EXECUTION WHERE STATUS = 'STARTED'") > 0);
    assert!(running.is_running());
    std::fs::rename(draft, workspace.path("in/a.csv")).unwrap();
    running.wait().exits(0);
    assert_eq!(workspace.read("out.csv"), sample(3));
}
