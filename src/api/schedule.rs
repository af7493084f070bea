//! When runs happen, when they are late, and who hears of them.

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Calendar, Duration, NAME_PATTERN};

pub(super) const TIME_OF_DAY_PATTERN: &str = "^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    #[default]
    Queue,
    Allow,
    Forbid,
    Replace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CatchUp {
    #[default]
    Latest,
    All,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sla {
    /// How long after its slot, or else after its start, a run must have completed.
    pub finish_within: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SlaStatus {
    /// OnTime, AtRisk from 80% of the time, and then Met or Missed.
    pub state: SlaState,
    /// What the time is counted from: the slot, or else the first start.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When the run must have completed.
    #[schemars(with = "String")]
    pub deadline: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SlaState {
    OnTime,
    AtRisk,
    Met,
    Missed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When the window opens each day, in `timeZone`: `22:00`.
    #[schemars(with = "String", pattern(TIME_OF_DAY_PATTERN))]
    pub start: Time,
    /// When it closes. A time before `start` is on the next day.
    #[schemars(with = "String", pattern(TIME_OF_DAY_PATTERN))]
    pub end: Time,
    /// What a run does when the window closes: `Continue` (the default), or `Stop` until the next one opens.
    pub if_exceeded: Option<IfExceeded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IfExceeded {
    Continue,
    Stop,
}

impl Window {
    /// When the window that is open at `now` opens and closes, or else when the next one does.
    pub fn around(&self, zone: &TimeZone, now: Timestamp) -> Option<std::ops::Range<Timestamp>> {
        let first = zone.to_datetime(now).date().yesterday().ok()?;
        let days = std::iter::successors(Some(first), |day| day.tomorrow().ok());
        let mut windows = days.take(4).filter_map(|day| {
            let last_day = if self.end > self.start { day } else { day.tomorrow().ok()? };
            let opens = Calendar::instant(zone, day.to_datetime(self.start))?;
            Some(opens..Calendar::instant(zone, last_day.to_datetime(self.end))?)
        });
        windows.find(|window| !window.is_empty() && now < window.end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    /// One of the channels in the operator's Helm values.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub channel: String,
    /// What to send. If not given: Failed, ItemsSkipped, SlaAtRisk, SlaMissed and SlotDropped.
    #[schemars(length(min = 1))]
    pub events: Option<Vec<Topic>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Topic {
    Started,
    Completed,
    Failed,
    Stopped,
    ItemsSkipped,
    SlaAtRisk,
    SlaMissed,
    SlotDropped,
}

impl Notification {
    pub fn wants(&self, topic: Topic) -> bool {
        match &self.events {
            Some(events) => events.contains(&topic),
            None => !matches!(topic, Topic::Started | Topic::Completed | Topic::Stopped),
        }
    }
}

/// What a definition shows of its newest run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastRun {
    /// Its BatchJob, which a history limit may have deleted since.
    pub name: String,
    pub phase: super::Phase,
    /// Its slot, or else when it was asked for.
    #[schemars(with = "String")]
    pub time: Timestamp,
}
