//! The runs that Tranche makes of a definition, and the marks that say why.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};

use super::{BatchJob, BatchJobSpec, LABEL_DEFINITION, LABEL_LIMIT, shorten};

const LABEL_TRIGGER: &str = "tranche.dev/trigger";
const LABEL_PARALLELISM: &str = "tranche.dev/backfill-parallelism";

/// Who made a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Schedule,
    Start,
    Backfill { parallelism: u32 },
}

impl Trigger {
    /// None for a run that a user wrote.
    pub fn of(run: &BatchJob) -> Option<Self> {
        let parallelism = run.labels().get(LABEL_PARALLELISM).and_then(|text| text.parse().ok()).unwrap_or(1).max(1);
        let name = run.labels().get(LABEL_TRIGGER)?;
        [Self::Schedule, Self::Start, Self::Backfill { parallelism }].into_iter().find(|trigger| trigger.name() == name)
    }

    pub fn labels(self) -> BTreeMap<String, String> {
        let mut labels = BTreeMap::from([(LABEL_TRIGGER.to_owned(), self.name().to_owned())]);
        if let Self::Backfill { parallelism } = self {
            labels.insert(LABEL_PARALLELISM.to_owned(), parallelism.to_string());
        }
        labels
    }

    fn name(self) -> &'static str {
        match self {
            Self::Schedule => "schedule",
            Self::Start => "start",
            Self::Backfill { .. } => "backfill",
        }
    }
}

impl BatchJob {
    /// A run of this definition. With no slot, the API server gives it a name.
    pub fn child(&self, trigger: Trigger, slot: Option<Timestamp>) -> Self {
        let name = self.name_any();
        let mut labels = trigger.labels();
        labels.insert(LABEL_DEFINITION.to_owned(), shorten(&name, LABEL_LIMIT));
        labels.extend(self.labels().clone().into_iter().filter(|(key, _)| key.starts_with("kueue.x-k8s.io/")));
        // Blocking the owner's deletion would take a permission that users lack.
        let owner = self.controller_owner_ref(&()).map(|owner| OwnerReference { block_owner_deletion: None, ..owner });
        let metadata = ObjectMeta {
            name: slot.map(|slot| self.child_name(slot)),
            generate_name: slot.is_none().then(|| format!("{}-", shorten(&name, LABEL_LIMIT - 6))),
            namespace: self.namespace(),
            labels: Some(labels),
            owner_references: Some(owner.into_iter().collect()),
            ..ObjectMeta::default()
        };
        Self {
            metadata,
            spec: BatchJobSpec { from: Some(name), slot, restartable: true, ..Default::default() },
            status: None,
        }
    }

    /// The same whoever asks, so that the API server lets a slot have only one run. The time is in UTC.
    pub fn child_name(&self, slot: Timestamp) -> String {
        let time = slot.strftime(if slot.as_second() % 60 == 0 { "%Y%m%d-%H%M" } else { "%Y%m%d-%H%M%S" }).to_string();
        format!("{}-{time}", shorten(&self.name_any(), LABEL_LIMIT - 1 - time.len()))
    }
}
