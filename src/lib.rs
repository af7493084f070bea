//! Tranche: a Kubernetes batch operator that writes every record exactly once.
pub mod api;
pub mod db;
pub mod expr;
pub mod record;
