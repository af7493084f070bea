//! Checks the fields that say when a job runs, and who hears of it.

use super::{Path, checker::Checker};
use crate::{
    api::{Calendar, time_zone},
    expr::Expression,
};

impl Checker<'_> {
    pub(super) fn schedule(&mut self, path: &Path) {
        let spec = self.spec;
        self.misplaced_timing(path);
        let zone = self.accept(&path.field("timeZone"), time_zone(spec.time_zone.as_deref()));
        if let Some(expression) = &spec.schedule {
            self.accept(&path.field("schedule"), Calendar::parse(expression, zone.unwrap_or_else(|| spec.zone())));
            self.identity_follows_slot(path);
            for (path, parameter) in path.each("parameters", &spec.parameters) {
                if parameter.value.is_none() && parameter.expr.is_none() {
                    self.refuse(
                        &path,
                        format!("parameter {:?} needs a value or an expr: a slot gives none", parameter.name),
                    );
                }
            }
        }
        if spec.window.as_ref().is_some_and(|window| window.start == window.end) {
            self.refuse(&path.field("window"), "start and end are the same, so the window never opens");
        }
        if spec.sla.as_ref().is_some_and(|sla| sla.finish_within.0.is_zero()) {
            self.refuse(&path.field("sla.finishWithin"), "must be longer than 0s");
        }
        self.unique(&path.field("notifications"), &spec.notifications, |notification| notification.channel.clone());
    }

    /// Otherwise each slot after the first would end at once as `AlreadyComplete`, which looks like success.
    fn identity_follows_slot(&mut self, path: &Path) {
        let mut fixed = vec!["job.name"];
        for parameter in &self.spec.parameters {
            let expression = parameter.expr.as_deref().and_then(|text| Expression::parse(text).ok());
            let is_constant = expression
                .is_some_and(|it| !it.is_volatile() && it.variables().iter().all(|name| fixed.contains(&&**name)));
            if parameter.value.is_some() || is_constant {
                fixed.push(&parameter.name);
            }
        }
        let identifying: Vec<_> = self.spec.parameters.iter().filter(|parameter| parameter.identifying).collect();
        if !identifying.is_empty() && identifying.iter().all(|parameter| fixed.contains(&&*parameter.name)) {
            let message = "every identifying parameter has a fixed value, so only the first slot would run; give them \
                           `identifying: false`, or add one whose `expr` follows :schedule.time or :schedule.date";
            self.refuse(&path.field("parameters"), message);
        }
    }

    fn misplaced_timing(&mut self, path: &Path) {
        let spec = self.spec;
        let of_the_job = [
            ("schedule", spec.schedule.is_some()),
            ("timeZone", spec.time_zone.is_some()),
            ("sla", spec.sla.is_some()),
            ("window", spec.window.is_some()),
            ("notifications", !spec.notifications.is_empty()),
        ];
        let of_a_definition = [
            ("concurrencyPolicy", spec.concurrency_policy.is_some()),
            ("successfulJobsHistoryLimit", spec.successful_jobs_history_limit.is_some()),
            ("failedJobsHistoryLimit", spec.failed_jobs_history_limit.is_some()),
        ];
        let of_a_schedule = [
            ("catchUp", spec.catch_up.is_some()),
            ("startingDeadlineSeconds", spec.starting_deadline_seconds.is_some()),
        ];
        let rules = [
            (&of_the_job[..], spec.from.is_some(), "belongs in the definition"),
            (&of_a_definition, !spec.is_definition(), "needs `schedule` or `manual: true`"),
            (&of_a_schedule, spec.schedule.is_none(), "needs `schedule`"),
            (&[("manual", spec.manual)], spec.schedule.is_some(), "cannot go with `schedule`; `suspend` pauses that"),
        ];
        for (fields, _, message) in rules.into_iter().filter(|(_, applies, _)| *applies) {
            for (field, _) in fields.iter().filter(|(_, is_given)| *is_given) {
                self.refuse(&path.field(field), message);
            }
        }
    }
}
