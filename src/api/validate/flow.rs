//! Checks how steps follow each other.

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{RequiredOutcome, Step, Work},
    record::Type,
};

impl<'a> Checker<'a> {
    /// Checks the step's place in the flow, and gives its scope: the job's, and what earlier steps add.
    pub(super) fn flow(&mut self, path: &Path, step: &'a Step, job: &Scope) -> Scope {
        let spec = self.spec;
        let ancestors = spec.ancestors(step);
        for (path, name) in path.each("after", step.after.as_deref().unwrap_or_default()) {
            self.step(&path, name);
        }
        if step.after.is_some() && ancestors.contains(&step.name.as_str()) {
            let in_cycle =
                |other: &&Step| ancestors.contains(&&*other.name) && spec.ancestors(other).contains(&&*step.name);
            let cycle: Vec<&str> = spec.steps.iter().filter(in_cycle).map(|other| other.name.as_str()).collect();
            self.refuse(
                &path.field("after"),
                format!("these steps wait for each other in a cycle: {}", cycle.join(", ")),
            );
        }
        if step.outcome == RequiredOutcome::Failure && ancestors.is_empty() {
            self.refuse(&path.field("outcome"), "this step follows no other, so it would never run");
        }
        for (path, name) in path.each("undoes", &step.undoes) {
            if self.step(&path, name).is_some() && !ancestors.contains(&name.as_str()) {
                self.refuse(&path, format!("step {name:?} cannot have run yet; add it to `after`"));
            }
        }

        let mut scope = job.clone();
        for earlier in ancestors.iter().filter_map(|name| spec.step(name)) {
            scope.add(format!("steps.{}.exit_code", earlier.name), Some(Type::String));
            for count in ["read", "written", "filtered", "skipped"] {
                scope.add(format!("steps.{}.{count}", earlier.name), Some(Type::Long));
            }
            if may_export(earlier) {
                scope.open("context.");
            }
        }
        if let Some(when) = &step.when {
            self.condition(&path.field("when"), when, &scope);
        }
        scope
    }
}

fn may_export(step: &Step) -> bool {
    match &step.work {
        Work::Sql(sql) => sql.export,
        Work::Http(http) => http.call.into.is_some() || http.call.status_into.is_some(),
        Work::Container(_) => !step.is_spring_batch(),
        work => matches!(work, Work::Custom(_)),
    }
}
