//! How far a partition has got.
//!
//! A checkpoint has one of two homes. With an SQL target it is a row there, saved in each chunk's transaction: see
//! [`super::Database`]. Otherwise it travels whole in [`crate::protocol::Progress`], and the repository keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{expr::Variables, protocol::Counts};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Raised by each worker that takes the partition over.
    pub epoch: u64,
    /// How many commits there have been.
    pub sequence: u64,
    pub counts: Counts,
    /// All of the partition's work is committed.
    pub done: bool,
    pub state: State,
}

/// What the step's parts need to go on. A store keeps it as JSON, without looking inside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// See [`super::Page::position`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<Json>,
    /// From [`super::Writer::flush`], in the order of the step's writers that are not in a database.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writers: Vec<Json>,
    /// What an `sql` step exported, so that a successor can report it.
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub exports: Variables,
}
