//! A job that a test can catch in mid-run: it copies `source` to `target`, which has no unique key, and a trigger
//! holds each chunk's transaction open for a time that the test sets.

use serde_json::{Value, json};

use super::Tenant;
use crate::support::workspace::counts;
use crate::support::{Database, wait_until};

pub struct PacedCopy<'a> {
    tenant: &'a Tenant,
    database: &'a Database,
    pub rows: i64,
    /// The BatchJob `copy`, with one step, `copy`. Edit it before `start`.
    pub manifest: Value,
}

impl<'a> PacedCopy<'a> {
    /// One partition, which takes minutes unless it is hurried.
    pub fn new(tenant: &'a Tenant) -> PacedCopy<'a> {
        PacedCopy::in_database(tenant, &tenant.shop, 4000, 10)
    }

    /// This many `hash` partitions, `parallelism` at a time.
    pub fn partitioned(tenant: &'a Tenant, partitions: u32, parallelism: u32) -> PacedCopy<'a> {
        let mut copy = PacedCopy::new(tenant);
        copy.step()["partition"] =
            json!({"hash": {"column": "id", "gridSize": partitions}, "parallelism": parallelism});
        copy
    }

    pub fn in_database(tenant: &'a Tenant, database: &'a Database, rows: i64, chunk_size: i64) -> PacedCopy<'a> {
        database.execute(&format!(
            "CREATE TABLE source (id bigint PRIMARY KEY, payload text NOT NULL);
             INSERT INTO source SELECT n, md5(n::text) FROM generate_series(1, {rows}) n;
             ANALYZE source;
             CREATE TABLE target (id bigint NOT NULL, payload text NOT NULL);
             CREATE TABLE pace AS SELECT 0.5::float AS seconds;
             CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_sleep(seconds) FROM pace; RETURN NULL; END';
             CREATE TRIGGER linger AFTER INSERT ON target EXECUTE FUNCTION linger()"
        ));
        let manifest = json!({
            "apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "copy"},
            "spec": {
                "parameters": [{"name": "day", "type": "date", "value": "2026-01-31"}],
                "connections": [{"name": "shop", "urlFrom": {"secretKeyRef": {"name": "shop-db", "key": "url"}}}],
                "steps": [{"name": "copy", "chunk": {
                    "size": chunk_size,
                    "reader": {"sql": {"connection": "shop", "query": "SELECT id, payload FROM source", "key": ["id"]}},
                    "writers": [{"table": {"connection": "shop", "name": "target"}}]}}]}});
        PacedCopy { tenant, database, rows, manifest }
    }

    pub fn step(&mut self) -> &mut Value {
        &mut self.manifest["spec"]["steps"][0]
    }

    pub fn set_pace(&self, seconds_per_chunk: f64) {
        self.database.execute(&format!("UPDATE pace SET seconds = {seconds_per_chunk}"));
    }

    pub fn written(&self) -> i64 {
        self.database.count("target")
    }

    /// Applies the manifest, and waits until it is writing.
    #[track_caller]
    pub fn start(&self) {
        self.tenant.apply(&self.manifest);
        self.advances();
    }

    /// Waits for one more commit, and asserts that the copy is still under way.
    #[track_caller]
    pub fn advances(&self) {
        let before = self.written();
        wait_until("a commit", || self.written() > before);
        assert!(self.written() < self.rows, "the copy ended too soon");
    }

    /// Lets it run at full speed to its end, asserts that each row was written once, and returns the status.
    #[track_caller]
    pub fn finishes_exactly_once(&self) -> Value {
        self.set_pace(0.0);
        let status = self.tenant.reaches("copy", "Completed");
        self.assert_exactly_once();
        assert_eq!(counts(&status, "copy"), [self.rows, self.rows, 0, 0]);
        status
    }

    #[track_caller]
    pub fn assert_exactly_once(&self) {
        let lost = self.database.count("(SELECT * FROM source EXCEPT SELECT * FROM target) lost");
        let doubled = self.written() - (self.rows - lost);
        assert_eq!((lost, doubled), (0, 0), "(lost, doubled)");
    }
}
