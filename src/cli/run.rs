//! `tranche run`.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use tokio_util::sync::CancellationToken;

use super::{
    exit_code, invalid, manifests,
    output::{Output, forgive_closed_pipe, paragraph, print, print_json},
    progress::Progress,
    summary,
};
use crate::{
    api::{BatchJobSpec, Credential, Phase, Scalar, validate::unknown},
    local::{self, LocalRun},
    repository::Repository,
};

#[derive(clap::Args)]
pub(super) struct Run {
    /// The manifest. Of several BatchJobs, the last that is not a definition is run, or else the last
    file: PathBuf,
    /// Give a parameter its value
    #[arg(short, long = "parameter", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Give a connection its URL, in place of the manifest's or a Secret's
    #[arg(long = "connection", value_name = "NAME=URL")]
    connections: Vec<String>,
    /// Where the job's history is kept
    #[arg(long, value_name = "URL", env = "TRANCHE_REPOSITORY", hide_env_values = true, default_value = super::LOCAL_REPOSITORY)]
    repository: String,
    /// The namespace in the job's name [default: the manifest's, or else `default`]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Make a new instance, even if these parameters have completed
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// Print the status in place of the summary
    #[arg(short, long)]
    output: Option<Output>,
}

impl Run {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<ExitCode> {
        let mut jobs = match manifests::load(&self.file) {
            Ok(jobs) => jobs,
            Err(mistakes) => return Ok(manifests::report(&self.file, &mistakes)),
        };
        let chosen = jobs.iter().rposition(|loaded| !loaded.job.spec.is_definition()).unwrap_or(jobs.len() - 1);
        let mut run = jobs.swap_remove(chosen);
        let declared = run.source(&jobs, None).job().clone();
        run.job.spec.make_run();
        run.job.spec.run_id = self.run_id.clone().or(run.job.spec.run_id.take());
        let environment =
            give_parameters(&self.parameters, &mut run.job.spec, &declared).and_then(|()| self.environment(&declared));
        let environment = match environment {
            Ok(environment) => environment,
            Err(message) => return Ok(invalid(message)),
        };

        let local = LocalRun { source: run.source(&jobs, self.namespace.as_deref()), environment, stop };
        let mut progress = Progress::new();
        let ending =
            local::run(Repository::open(&self.repository).await?, local, |status| drop(progress.show(status))).await;
        drop(progress);
        let status = match ending? {
            Ok(status) => status,
            Err(mistakes) => return Ok(manifests::report(&self.file, &run.manifest.locate(mistakes))),
        };
        let message = paragraph(&status.message);
        let (result, trouble) = if status.phase == Some(Phase::Completed) { (&*message, "") } else { ("", &*message) };
        let printed = match self.output {
            Some(Output::Json) => print_json(&status),
            None => print(&(summary::table(&run.name, &status) + result)).map_err(Into::into),
        };
        eprint!("{trouble}");
        printed.or_else(forgive_closed_pipe)?;
        Ok(exit_code(&status))
    }

    /// The URLs that workers use. They go nowhere else, as they may hold passwords.
    fn environment(&self, spec: &BatchJobSpec) -> Result<BTreeMap<String, String>, String> {
        let mut environment = BTreeMap::new();
        for argument in &self.connections {
            let is_name = |name: &str| !name.contains([':', '/', '@']);
            let (name, url) =
                argument.split_once('=').filter(|(name, _)| is_name(name)).ok_or("--connection takes NAME=URL")?;
            let known = spec.connections.iter().map(|connection| connection.name.as_str());
            let connection = spec.connection(name).ok_or_else(|| unknown("connection", name, known))?;
            environment.insert(connection.variable(Credential::Url), url.to_owned());
        }
        for connection in
            spec.connections.iter().filter(|it| spec.steps.iter().any(|step| step.uses_connection(&it.name)))
        {
            let (name, variable) = (&connection.name, connection.variable(Credential::Url));
            if !environment.contains_key(&variable) && std::env::var_os(&variable).is_none() {
                let advice = format!("give it with --connection {name}=URL, or in {variable}");
                let url = connection
                    .url
                    .clone()
                    .ok_or_else(|| format!("connection {name:?} has its URL in a Secret; {advice}"))?;
                environment.insert(variable, url);
            }
        }
        Ok(environment)
    }
}

/// Puts the values of `-p NAME=VALUE` into `spec`.
pub(super) fn give_parameters(
    arguments: &[String],
    spec: &mut BatchJobSpec,
    declared: &BatchJobSpec,
) -> Result<(), String> {
    for argument in arguments {
        let (name, value) = argument.split_once('=').ok_or_else(|| format!("-p {argument}: expected NAME=VALUE"))?;
        let known = || declared.parameters.iter().map(|parameter| parameter.name.as_str());
        let parameter =
            declared.parameters.iter().find(|it| it.name == name).ok_or_else(|| unknown("parameter", name, known()))?;
        if spec.parameters.iter().all(|given| given.name != name) {
            spec.parameters.push(crate::api::Parameter { expr: None, rule: None, ..parameter.clone() });
        }
        for given in spec.parameters.iter_mut().filter(|given| given.name == name) {
            given.value = Some(Scalar(value.into()));
        }
    }
    Ok(())
}
