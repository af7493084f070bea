//! Tranche: a Kubernetes batch operator that writes every record exactly once.

pub mod api;
pub mod cli;
pub mod connectors;
pub mod coordinator;
pub mod db;
pub mod expr;
mod local;
mod operator;
pub mod plan;
pub mod protocol;
pub mod record;
pub mod repository;
mod server;
pub mod worker;
