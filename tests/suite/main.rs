//! The integration tests, in one binary so that they link once. They drive the `tranche` binary as a user would.
//!
//! `scripts/test` starts the databases and the cluster, and names them in `TRANCHE_TEST_*` variables.
//! A test whose service is missing is skipped, and says so.

// A helper that fails has failed its test.
#![allow(clippy::unwrap_used)]

pub mod support;

mod bed;
mod chart;
mod chunks;
mod cluster;
mod crashes;
mod dead_letters;
mod expressions;
mod files;
mod flows;
mod http;
mod kafka;
mod operating;
mod own_code;
mod project;
mod schedules;
mod simulation;
mod skips;
mod sql;
mod tasklets;
mod validate;
