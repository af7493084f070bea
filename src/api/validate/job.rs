//! Checks the top of the spec: its role, parameters, connections and pod template.

use k8s_openapi::api::core::v1::PodTemplateSpec;

use super::{
    Mistake, Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{BatchJobSpec, PodTemplate, environment_name},
    record::Type,
};

/// Every mistake in `spec`. A run with `from` is checked against its definition when it starts.
pub fn spec(spec: &BatchJobSpec) -> Vec<Mistake> {
    let spec = &spec.with_implied_partitioners();
    let mut checker = Checker { spec, mistakes: Vec::new() };
    let path = Path::spec();
    checker.role(&path);
    checker.schedule(&path);
    checker.connections(&path);
    checker.pod_template(&path, spec.pod_template.as_ref());
    let mut scope = checker.parameters(&path);
    scope.add("job.instance_id", Some(Type::Long));
    scope.add("job.execution_id", Some(Type::Long));
    scope.open("previous.context.");
    checker.unique(&path.field("steps"), &spec.steps, |step| step.name.clone());
    for (path, step) in path.each("steps", &spec.steps) {
        let scope = checker.flow(&path, step, &scope);
        checker.work(&path, step, &scope);
    }
    checker.mistakes
}

impl Checker<'_> {
    fn role(&mut self, path: &Path) {
        let spec = self.spec;
        if spec.steps.is_empty() == spec.from.is_none() {
            self.refuse(path, "a BatchJob needs either steps or from");
        }
        let (run_of_definition, definition) = (spec.from.is_some(), spec.is_definition());
        let misplaced = [
            ("manual", run_of_definition && spec.manual, "belongs in the definition"),
            ("connections", run_of_definition && !spec.connections.is_empty(), "belongs in the definition"),
            ("slot", !run_of_definition && spec.slot.is_some(), "needs `from`"),
            ("onlySteps", !run_of_definition && !spec.only_steps.is_empty(), "needs `from`"),
            ("runId", definition && spec.run_id.is_some(), "belongs in a run, not in its definition"),
            ("restarts", definition && spec.restarts > 0, "belongs in a run, not in its definition"),
            ("abandon", definition && spec.abandon, "belongs in a run, not in its definition"),
        ];
        for (field, _, message) in misplaced.into_iter().filter(|(_, is_misplaced, _)| *is_misplaced) {
            self.refuse(&path.field(field), message);
        }
    }

    fn connections(&mut self, path: &Path) {
        let connections = &self.spec.connections;
        self.unique(&path.field("connections"), connections, |it| environment_name(&it.name).to_lowercase());
        for (path, connection) in path.each("connections", connections) {
            if connection.url.is_some() == connection.url_from.is_some() {
                self.refuse(&path, "a connection needs either url or urlFrom");
            }
            let Some(url) = &connection.url else { continue };
            let schemes = ["postgres", "postgresql", "mysql", "mariadb", "sqlite", "s3", "kafka"];
            let parsed = url::Url::parse(url).map_err(|error| format!("not a URL: {error}"));
            if self.accept(&path.field("url"), parsed).is_some_and(|url| !schemes.contains(&url.scheme())) {
                self.refuse(&path.field("url"), format!("must start with one of: {}:", schemes.join(":, ")));
            }
        }
    }

    /// Checks the parameters, and gives the scope that they make.
    fn parameters(&mut self, path: &Path) -> Scope {
        let spec = self.spec;
        let mut scope = Scope::default();
        scope.add("job.name", Some(Type::String));
        scope.add("schedule.time", Some(Type::TimestampTz));
        scope.add("schedule.date", Some(Type::Date));
        self.unique(&path.field("parameters"), &spec.parameters, |parameter| parameter.name.clone());
        for (path, parameter) in path.each("parameters", &spec.parameters) {
            if spec.from.is_some() {
                if parameter.value.is_none() || parameter.expr.is_some() || parameter.rule.is_some() {
                    self.refuse(
                        &path,
                        "with `from`, a parameter has a name and a value; the rest is in the definition",
                    );
                }
                continue;
            }
            if let Some(value) = &parameter.value {
                let value = value.to_value(parameter.value_type());
                self.accept(
                    &path.field("value"),
                    value.map_err(|why| format!("parameter {:?}: {why}", parameter.name)),
                );
            }
            if let Some(expression) = &parameter.expr {
                self.expression(&path.field("expr"), expression, &scope);
            }
            scope.add(&parameter.name, Some(parameter.value_type()));
        }
        for (path, parameter) in path.each("parameters", &spec.parameters).filter(|_| spec.from.is_none()) {
            if let Some(rule) = &parameter.rule {
                self.condition(&path.field("rule"), rule, &scope);
            }
        }
        scope
    }

    pub(super) fn pod_template(&mut self, parent: &Path, template: Option<&PodTemplate>) {
        let Some(template) = template else { return };
        let path = parent.field("podTemplate");
        let mut strays = Vec::new();
        let mut note_stray = |stray: serde_ignored::Path<'_>| strays.push(stray.to_string().replace(".?", ""));
        let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&template.0, &mut note_stray));
        let parsed: Option<PodTemplateSpec> = self.accept(&path, parsed);
        for stray in strays {
            self.refuse(&path.field(&stray), "a pod template has no such field");
        }
        let Some(pod) = parsed.and_then(|template| template.spec) else { return };
        for (path, container) in path.field("spec").each("containers", &pod.containers) {
            if container.name != crate::api::WORKER_CONTAINER && container.image.is_none() {
                self.refuse(&path, "the main container is named \"worker\"; any other needs an image");
            }
        }
        if pod.restart_policy.is_some_and(|policy| policy != "Never") {
            self.refuse(&path.field("spec.restartPolicy"), "must be Never; use `attempts` to retry a crash");
        }
    }
}
