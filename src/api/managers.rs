//! Who wrote a BatchJob's fields, and when. Kubernetes records only each client's own name for itself.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, Time};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Map, Value as Json, json};

use super::BatchJob;

impl BatchJob {
    /// When the API server took it.
    pub fn created(&self) -> Timestamp {
        self.metadata.creation_timestamp.as_ref().and_then(timestamp).unwrap_or_default()
    }

    /// When its spec was last written.
    pub fn edited(&self) -> Option<Timestamp> {
        if self.metadata.generation == Some(1) {
            return Some(self.created());
        }
        self.managers(None).filter_map(|entry| timestamp(entry.time.as_ref()?)).max()
    }

    /// The client that set this field of the spec. A field that was removed has none, so then the last that wrote any.
    pub fn manager_of(&self, field: &str) -> Option<String> {
        let latest = |field| self.managers(field).max_by_key(|entry| entry.time.as_ref().and_then(timestamp));
        latest(Some(field)).or_else(|| latest(None))?.manager.clone()
    }

    fn managers(&self, field: Option<&str>) -> impl Iterator<Item = &ManagedFieldsEntry> {
        let key = field.map(|field| format!("f:{field}"));
        let has_field = move |fields: &Map<String, Json>| key.as_ref().is_none_or(|key| fields.contains_key(key));
        self.managed_fields().iter().filter(move |entry| spec_fields(entry).is_some_and(&has_field))
    }
}

/// Drops all of `managedFields` that is not needed here. It is larger than the spec, and would be cached.
pub fn trim_managers(metadata: &mut ObjectMeta) {
    for entry in metadata.managed_fields.iter_mut().flatten() {
        let names = spec_fields(entry).map(|fields| Map::from_iter(fields.keys().map(|key| (key.clone(), Json::Null))));
        entry.fields_v1 = names.map(|names| FieldsV1(json!({"f:spec": names})));
    }
}

fn spec_fields(entry: &ManagedFieldsEntry) -> Option<&Map<String, Json>> {
    entry.fields_v1.as_ref()?.0["f:spec"].as_object()
}

fn timestamp(time: &Time) -> Option<Timestamp> {
    Timestamp::from_second(time.0.as_second()).ok()
}
