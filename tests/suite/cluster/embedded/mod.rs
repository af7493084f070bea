//! With the chart's defaults: one replica, and SQLite on a volume.

mod access;
mod bad_input;
mod control;
mod crashes;
mod headers;
mod incident;
mod installation;
mod own_code;
mod pending;
mod replays;
mod schedules;
mod tenancy;
#[cfg(feature = "kafka")]
mod topics;
mod volumes;
