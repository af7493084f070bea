//! `tranche outbox`.

use std::process::ExitCode;

use super::output::{columns, print};
use crate::repository::Repository;

#[derive(clap::Args)]
pub(super) struct Outbox {
    /// The operator's repository. In the operator's pod it is set already
    #[arg(long, value_name = "URL", env = "TRANCHE_REPOSITORY", hide_env_values = true)]
    repository: String,
    /// Send the dead ones again, with a new budget of attempts
    #[arg(long)]
    retry: bool,
    /// How many to list, newest first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

impl Outbox {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        // Also before a retry, or a mistyped URL would make a new repository, with nothing amiss in it.
        let repository = Repository::open_existing(&self.repository).await?;
        if self.retry {
            let revived = Repository::open(&self.repository).await?.outbox_revive().await?;
            println!("Dead notifications that will be sent again: {revived}");
            return Ok(ExitCode::SUCCESS);
        }
        let rows = repository.outbox_list_undelivered(self.limit).await?;
        if rows.is_empty() {
            eprintln!("No notification is pending or dead.");
        }
        let cells = rows.into_iter().map(|row| {
            let [time, event, run] = ["/time", "/data/event", "/subject"]
                .map(|field| row.payload.pointer(field).and_then(|it| it.as_str()).unwrap_or_default().to_owned());
            let run = format!("{}/{run}", row.namespace);
            [time, row.channel, event, run, row.state, row.attempts.to_string(), row.last_error.unwrap_or_default()]
        });
        print(&columns(["TIME", "CHANNEL", "EVENT", "BATCHJOB", "STATE", "ATTEMPTS", "ERROR"], cells))?;
        Ok(ExitCode::SUCCESS)
    }
}
