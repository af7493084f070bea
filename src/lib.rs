//! Tranche: a Kubernetes batch operator that writes every record exactly once.
pub mod api;
pub mod connectors;
pub mod db;
pub mod expr;
pub mod protocol;
pub mod record;
