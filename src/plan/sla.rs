//! `sla`: whether a run is late. It is judged from the status, as a run that is late may have no instance yet.

use jiff::Timestamp;

use super::{Event, EventKind};
use crate::api::{BatchJob, BatchJobStatus, Phase, Sla, SlaState, SlaStatus, Trigger};

const AT_RISK: f64 = 0.8;

#[derive(Debug, Default)]
pub struct SlaVerdict {
    pub status: Option<SlaStatus>,
    /// What the BatchJob's own status does not say yet.
    pub news: Option<Event>,
    pub wake: Option<Timestamp>,
}

/// `status` is the one that `run` is about to get. A failed run is judged on: a restart may still be in time.
pub fn judge_sla(sla: Option<&Sla>, run: &BatchJob, status: &BatchJobStatus, now: Timestamp) -> SlaVerdict {
    let (last_phase, last) = run.status.as_ref().map_or((None, None), |last| (last.phase, last.sla));
    if last_phase == Some(Phase::Completed) {
        return SlaVerdict { status: last, ..Default::default() };
    }
    if status.phase == Some(Phase::Abandoned) || status.reason == "AlreadyComplete" {
        return SlaVerdict { status: last.filter(|last| last.state == SlaState::Missed), ..Default::default() };
    }
    // The slot of a backfill or a rerun is long past.
    let is_belated = run.spec.run_id.is_some() || matches!(Trigger::of(run), Some(Trigger::Backfill { .. }));
    let slot = run.spec.slot.filter(|_| !is_belated);
    let since = slot.or(last.map(|last| last.since)).or(status.start_time.map(|start| start.max(run.created())));
    let (Some(sla), Some(since)) = (sla, since) else { return SlaVerdict::default() };
    let after = |share| since.checked_add(sla.finish_within.0.mul_f64(share)).unwrap_or(Timestamp::MAX);
    let (risky, deadline) = (after(AT_RISK), after(1.0));

    let (state, wake) = match status.end_time.filter(|_| status.phase == Some(Phase::Completed)) {
        Some(end) if end < deadline => (SlaState::Met, None),
        Some(_) => (SlaState::Missed, None),
        None if now < risky => (SlaState::OnTime, Some(risky)),
        None if now < deadline => (SlaState::AtRisk, Some(deadline)),
        None => (SlaState::Missed, None),
    };
    let event = |kind, what: &str| Some(Event { kind, message: format!("{what} {deadline}. {}", status.message) });
    let news = match state {
        _ if last.is_some_and(|last| last.state == state) => None,
        SlaState::AtRisk => event(EventKind::SlaAtRisk, "80% of its time has passed; it must complete by"),
        SlaState::Missed => event(EventKind::SlaMissed, "It was to complete by"),
        SlaState::OnTime | SlaState::Met => None,
    };
    SlaVerdict { status: Some(SlaStatus { state, since, deadline }), news, wake }
}
