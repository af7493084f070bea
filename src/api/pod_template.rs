//! The user's additions to a worker's pod.

use std::borrow::Cow;

use k8s_openapi::{DeepMerge, api::core::v1::PodTemplateSpec};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The container that runs the step. Others in the pod are sidecars.
pub const WORKER_CONTAINER: &str = "worker";

/// Kept as JSON and checked by validation: the real schema would make the CRD too large for `kubectl apply`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PodTemplate(pub Json);

impl PodTemplate {
    pub fn parse(&self) -> Result<PodTemplateSpec, serde_json::Error> {
        PodTemplateSpec::deserialize(&self.0)
    }

    /// Merges `layers` over `base`, in order, as `kubectl patch` would.
    pub fn merge<'a>(
        mut base: PodTemplateSpec,
        layers: impl IntoIterator<Item = &'a PodTemplate>,
    ) -> Result<PodTemplateSpec, serde_json::Error> {
        for layer in layers {
            base.merge_from(layer.parse()?);
        }
        Ok(base)
    }
}

/// The bytes in a Kubernetes memory quantity such as `512Mi` or `2G`.
pub fn memory_bytes(quantity: &str) -> Option<u64> {
    let (number, suffix) = quantity.split_at(quantity.trim_end_matches(char::is_alphabetic).len());
    let (base, prefix) = suffix.strip_suffix('i').map_or((1000_f64, suffix), |prefix| (1024.0, prefix));
    let power = ["", if base > 1000.0 { "K" } else { "k" }, "M", "G", "T"].iter().position(|known| *known == prefix)?;
    let bytes = number.parse::<f64>().ok()? * base.powi(power as i32);
    (bytes >= 1.0).then_some(bytes as u64)
}

impl JsonSchema for PodTemplate {
    fn schema_name() -> Cow<'static, str> {
        "PodTemplate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
