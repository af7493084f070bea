//! Steps that follow, branch from and undo each other, and the life of an instance, through `tranche run`.

mod examples;
mod instances;
mod outcomes;
mod partitions;
mod restarts;

use crate::support::{Database, Outcome, Workspace};

/// A SQLite database in which steps note that they ran.
struct Diary {
    database: Database,
    workspace: Workspace,
}

impl Diary {
    fn new() -> Self {
        let database = Database::sqlite();
        database.execute(
            "PRAGMA journal_mode = WAL; CREATE TABLE diary (entry text NOT NULL); CREATE TABLE broken (step text)",
        );
        database.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON diary WHEN new.entry IN (SELECT step FROM broken)
             BEGIN SELECT RAISE(ABORT, 'this step is broken'); END",
        );
        Self { workspace: Workspace::new().connection("db", &database.url), database }
    }

    /// From now on these steps fail, and no others.
    fn break_steps(&self, steps: &[&str]) {
        self.database.execute("DELETE FROM broken");
        steps.iter().for_each(|step| self.database.execute(&format!("INSERT INTO broken VALUES ('{step}')")));
    }

    fn run(&self, spec: &str) -> Outcome {
        self.workspace.run(&manifest(spec))
    }

    /// The entries since it was last asked, in order.
    fn take(&self) -> Vec<String> {
        let entries = self.database.lines("SELECT entry FROM diary ORDER BY rowid");
        self.database.execute("DELETE FROM diary");
        entries
    }
}

/// A manifest with the connection `db` around `spec`, in which `NOTE(x)` is a step that writes x in the diary.
fn manifest(spec: &str) -> String {
    let note = regex::Regex::new(r"NOTE\(([\w-]+)\)").unwrap();
    let spec =
        note.replace_all(spec, r#"name: $1, sql: {connection: db, statements: ["INSERT INTO diary VALUES ('$1')"]}"#);
    let indent = spec.lines().find(|line| !line.trim().is_empty()).unwrap().chars().take_while(|it| *it == ' ').count();
    format!(
        "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {{name: job}}\nspec:\n\
         {:indent$}connections: [{{name: db, urlFrom: {{secretKeyRef: {{name: db, key: url}}}}}}]{spec}",
        ""
    )
}

/// Each step's phase, as `name=Phase`.
fn phases(outcome: &Outcome) -> String {
    let steps = outcome.status["steps"].as_array().unwrap().iter();
    let phases = steps.map(|step| format!("{}={}", step["name"].as_str().unwrap(), step["phase"].as_str().unwrap()));
    phases.collect::<Vec<_>>().join(" ")
}

/// A definition, and a run of it with these fields.
fn with_run(definition: &str, fields: &str) -> String {
    let head = "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {name: run}";
    format!("{definition}\n---\n{head}\nspec: {{from: job, {fields}}}")
}
