//! Workers' requests that wait for one run are decided and saved together.
//!
//! A save costs in proportion to the run's workers, and each of them reports twice a second. One save for each report
//! would fall behind at a few hundred workers, and they would all be taken for silent.

use std::sync::Arc;

use tokio::sync::{oneshot, watch};

use super::{Coordinator, Lane};
use crate::{plan::Planner, protocol::ControlError};

type Decide = Arc<dyn Fn(&mut Planner<'_>) + Send + Sync>;

pub(super) struct Errand {
    instance_id: i64,
    decide: Decide,
    saved: oneshot::Sender<Result<(), String>>,
}

impl Coordinator {
    /// As [`Coordinator::update`], but whoever gets the run's lane first does the work of all who wait for it.
    pub(super) async fn update_together<T: Send + Sync + 'static>(
        &self,
        instance_id: i64,
        decide: impl Fn(&mut Planner<'_>) -> T + Send + Sync + 'static,
    ) -> Result<Option<T>, ControlError> {
        let answer = watch::Sender::new(None);
        let slot = answer.clone();
        let decide: Decide = Arc::new(move |planner| drop(slot.send_replace(Some(decide(planner)))));
        loop {
            let (saved, mut outcome) = oneshot::channel();
            self.errands.lock().await.push(Errand { instance_id, decide: decide.clone(), saved });
            let outcome = tokio::select! {
                biased;
                outcome = &mut outcome => outcome,
                mut lane = self.lane(instance_id).lock() => {
                    self.run_errands(&mut lane, instance_id).await;
                    outcome.await
                }
            };
            // There is none if the request that took the errand along was cancelled. Any request may be repeated.
            if let Ok(outcome) = outcome {
                return outcome.map(|()| answer.send_replace(None)).map_err(ControlError::Unavailable);
            }
        }
    }

    async fn run_errands(&self, lane: &mut Lane, instance_id: i64) {
        let errands: Vec<Errand> = {
            let mut waiting = self.errands.lock().await;
            waiting.retain(|errand| !errand.saved.is_closed());
            waiting.extract_if(.., |errand| errand.instance_id == instance_id).collect()
        };
        let decide = |planner: &mut Planner<'_>| errands.iter().for_each(|errand| (errand.decide)(planner));
        let outcome = self.update_in(lane, instance_id, decide).await.map(drop).map_err(|error| error.to_string());
        for errand in errands {
            // Its caller may have given up.
            let _ = errand.saved.send(outcome.clone());
        }
    }
}
