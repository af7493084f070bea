//! What users write and read: the BatchJob resource, and its validation.
//!
//! A [`BatchJobSpec`] holds parameters, connections and [`Step`]s. Doc comments on these types become the
//! descriptions in the CRD, so they are written for users.

mod calendar;
mod channel;
mod child;
mod chunk;
mod connection;
mod crd;
mod dead_letters;
mod duration;
mod file;
mod http;
mod kafka;
mod managers;
mod manifest;
mod names;
mod own_code;
mod parameter;
mod partition;
mod pod_template;
mod reference;
mod schedule;
mod spec;
mod status;
mod step;
mod tasklet;
pub mod validate;

pub use calendar::{Calendar, time_zone};
pub use channel::*;
pub use child::Trigger;
pub use chunk::*;
pub use connection::*;
pub use crd::{crd, json_schema};
pub use dead_letters::DeadLetterReader;
pub use duration::{Duration, rough_duration};
pub use file::*;
pub use http::*;
pub use kafka::*;
pub use managers::trim_managers;
pub use manifest::{Located, Manifest, read_manifests};
pub use names::*;
pub use own_code::*;
pub use parameter::*;
pub use partition::*;
pub use pod_template::*;
pub use reference::field_reference;
pub use schedule::*;
pub use spec::*;
pub use status::*;
pub use step::*;
pub use tasklet::*;

/// The default of a switch that is on unless the user turns it off.
fn enabled() -> bool {
    true
}
