//! With two replicas and a PostgreSQL repository, which the tests can read while jobs run.

mod chaos;
mod outages;
mod reuse;
mod runs;
mod schedules;
mod spring;
