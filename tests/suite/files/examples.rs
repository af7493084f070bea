//! The examples with files, run as they are.

use std::fs;

use parquet::file::reader::{FileReader, SerializedFileReader};

use super::dead_letters;
use crate::support::{Database, Kind, Outcome, Workspace, example, project_path};

fn run(name: &str, database: &Database) -> (Workspace, Outcome) {
    let (workspace, job) = example(name, database);
    workspace
        .write("prices-20260131.csv", fs::read(project_path("examples/partner-feed/prices-20260131.csv")).unwrap());
    let outcome = workspace.spawn(&job, &["-p", "day=2026-01-31", "-p", "folder=."]).wait().exits(0);
    (workspace, outcome)
}

crate::on_every_database!(the_partner_feed_loads_all_but_its_bad_rows, the_bank_file_has_a_true_trailer);

fn the_partner_feed_loads_all_but_its_bad_rows(database: &Database) {
    let (workspace, outcome) = run("partner-feed", database);
    assert_eq!(outcome.counts("load"), [6, 4, 0, 4]);
    assert_eq!(
        database.text("SELECT * FROM partner_price WHERE sku = '00417'"),
        "00417|Espresso machine; steel|1249.95|2026-02-01"
    );
    let mut letters: Vec<_> = dead_letters(&workspace, "partner-feed")
        .iter()
        .map(|it| format!("{} {}", it["position"], it["class"]))
        .collect();
    letters.sort();
    let expected = [(4, "parse"), (6, "validation"), (7, "parse"), (8, "constraint")];
    assert_eq!(letters, expected.map(|(line, class)| format!("\"./prices-20260131.csv line {line}\" \"{class}\"")));
}

fn the_bank_file_has_a_true_trailer(database: &Database) {
    let (workspace, _) = run("bank-transfers", database);
    let expected = "H20260131EXAMPLE SHOP                       \r\n\
                    D0012345678Kim Trading         0000000125050\r\n\
                    D0098765432Café Noël           0000000009999\r\n\
                    D1122334455Lee & Sons          0000003000000\r\n\
                    T00000003000000003135049                    \r\n";
    let written = fs::read(workspace.path("transfers-20260131.txt")).unwrap();
    assert_eq!(encoding_rs::WINDOWS_1252.decode(&written).0, expected);
}

#[test]
fn the_export_is_parquet_with_the_types_of_its_table() {
    let Some(database) = Database::fresh(Kind::Postgres) else { return };
    let (workspace, _) = run("parquet-export", &database);
    let file = SerializedFileReader::new(fs::File::open(workspace.path("day=2026-01-31/sales.parquet")).unwrap());
    let rows: Vec<_> = file.unwrap().get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    assert_eq!(rows.len(), 3);
    assert_eq!(rows[1], "{sale_id: 2, sku: \"00418\", amount: 19.90, coupon: null, sold_on: 2026-01-31}");
}
