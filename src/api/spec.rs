//! The top of the BatchJob resource.

// clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use jiff::tz::TimeZone;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BatchJobStatus, Calendar, CatchUp, ConcurrencyPolicy, Connection, Notification, Parameter, PodTemplate, Sla, Step,
    Window, enabled, time_zone,
};

/// With `steps` this is a run, which starts when it is applied. With `schedule` or `manual` as well it is a
/// definition, and runs name it in `from`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tranche.dev", version = "v1alpha1", kind = "BatchJob", shortname = "bj", namespaced)]
#[kube(status = "BatchJobStatus", doc = "A batch job whose records are each written exactly once.")]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"))]
#[kube(printcolumn(name = "Read", type_ = "integer", json_path = ".status.read"))]
#[kube(printcolumn(name = "Written", type_ = "integer", json_path = ".status.written"))]
#[kube(printcolumn(name = "Skipped", type_ = "integer", json_path = ".status.skipped"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule", priority = "1"))]
#[kube(printcolumn(name = "Next", type_ = "string", json_path = ".status.nextScheduleTime", priority = "1"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct BatchJobSpec {
    /// Typed values that steps use as variables. The identifying ones, with the job's name, name the instance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub parameters: Vec<Parameter>,
    /// The systems that steps read and write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub connections: Vec<Connection>,
    /// The work. Each step follows the one before it unless it says `after`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub steps: Vec<Step>,
    /// Merged into the pod of every step. The main container is `worker`.
    pub pod_template: Option<PodTemplate>,

    /// Makes this a definition, which runs only when another BatchJob names it in `from`.
    #[serde(default)]
    pub manual: bool,
    /// The definition, in this namespace, that this is a run of.
    pub from: Option<String>,
    /// With `from`: the scheduled time that this run stands for, in RFC 3339.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub slot: Option<jiff::Timestamp>,
    /// Makes a new instance on purpose, with parameters that have already completed.
    #[schemars(length(min = 1, max = 100))]
    pub run_id: Option<String>,
    /// With `from`: the steps to run. The others are Skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_steps: Vec<String>,

    /// Makes this a definition with a run at each slot: five cron fields, or a macro such as `@daily`.
    #[schemars(length(min = 1, max = 500))]
    pub schedule: Option<String>,
    /// The IANA zone of `schedule`, `window` and `schedule.date`. UTC if not given.
    #[schemars(length(min = 1, max = 100))]
    pub time_zone: Option<String>,
    /// What a new run does while another is unfinished: `Queue` (the default), `Allow`, `Forbid` or `Replace`.
    pub concurrency_policy: Option<ConcurrencyPolicy>,
    /// Which slots to run that were missed in an outage or under `suspend`: `Latest` (the default), `All` or `None`.
    pub catch_up: Option<CatchUp>,
    /// A slot whose run cannot start within this many seconds is dropped.
    #[schemars(range(min = 1))]
    pub starting_deadline_seconds: Option<u32>,
    /// How many completed runs to keep as BatchJobs; 3 if not given. The repository keeps their history.
    pub successful_jobs_history_limit: Option<u32>,
    /// How many failed or abandoned runs to keep as BatchJobs; 1 if not given.
    pub failed_jobs_history_limit: Option<u32>,
    /// When a run is late.
    pub sla: Option<Sla>,
    /// The hours of the day in which runs may start.
    pub window: Option<Window>,
    /// Who hears of what.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub notifications: Vec<Notification>,

    /// Stops the run after its current chunk, or pauses a schedule. It resumes when this is false again.
    #[serde(default)]
    pub suspend: bool,
    /// Raise this to restart a failed run or to pass a `pause`, with the spec as it then is.
    #[serde(default)]
    pub restarts: u32,
    /// If false, a failed run cannot be restarted.
    #[serde(default = "enabled")]
    pub restartable: bool,
    /// Stops the run and gives its instance up for good.
    #[serde(default)]
    pub abandon: bool,
}

impl BatchJobSpec {
    pub fn is_definition(&self) -> bool {
        self.manual || self.schedule.is_some()
    }

    /// Makes a definition an ordinary run of its own steps.
    pub fn make_run(&mut self) {
        self.suspend &= !self.is_definition();
        (self.manual, self.schedule, self.concurrency_policy, self.catch_up) = (false, None, None, None);
        self.starting_deadline_seconds = None;
        (self.successful_jobs_history_limit, self.failed_jobs_history_limit) = (None, None);
    }

    /// Validation refuses a zone that is not known.
    pub fn zone(&self) -> TimeZone {
        time_zone(self.time_zone.as_deref()).unwrap_or(TimeZone::UTC)
    }

    pub fn calendar(&self) -> Option<Calendar> {
        Calendar::of(self.schedule.as_deref(), self.time_zone.as_deref())
    }

    pub fn connection(&self, name: &str) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.name == name)
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The names of the steps that `step` waits for.
    pub fn predecessors<'a>(&'a self, step: &'a Step) -> Vec<&'a str> {
        match &step.after {
            Some(after) => after.iter().map(String::as_str).collect(),
            None => {
                let before = self.steps.iter().take_while(|other| other.name != step.name).last();
                before.map(|other| other.name.as_str()).into_iter().collect()
            }
        }
    }

    /// The names of all steps that end before `step` starts. It is among them only if it is part of a cycle.
    pub fn ancestors<'a>(&'a self, step: &'a Step) -> Vec<&'a str> {
        self.ancestors_through(step, |_| true)
    }

    /// The same, but looking no further back than a step that is not `passable`.
    pub fn ancestors_through<'a>(&'a self, step: &'a Step, passable: impl Fn(&Step) -> bool) -> Vec<&'a str> {
        let mut found = Vec::new();
        let mut frontier = self.predecessors(step);
        while let Some(name) = frontier.pop() {
            if !found.contains(&name) {
                found.push(name);
                let passed = self.step(name).filter(|next| passable(next));
                frontier.extend(passed.into_iter().flat_map(|next| self.predecessors(next)));
            }
        }
        found
    }
}
