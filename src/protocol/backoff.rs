//! How long to wait before trying again.

use std::time::Duration;

use rand::{Rng, RngExt};

use super::ControlError;

const FIRST_RESEND: Duration = Duration::from_millis(100);
const MAX_RESEND: Duration = Duration::from_secs(2);

/// The wait after `failures` in a row: `initial`, doubled for each but the first, and then less by up to a half so
/// that workers which failed together do not return together.
pub fn backoff(initial: Duration, failures: u32, cap: Duration, random: &mut dyn Rng) -> Duration {
    let doubled = initial.saturating_mul(1 << failures.saturating_sub(1).min(30));
    doubled.min(cap.max(initial)).mul_f64(random.random_range(0.5..=1.0))
}

/// Sends a request until it gets through.
pub async fn persist<T, F: Future<Output = Result<T, ControlError>>>(send: impl Fn() -> F) -> Result<T, ControlError> {
    let mut failures = 0;
    loop {
        match send().await {
            Err(error @ ControlError::Unavailable(_)) if failures == 0 => tracing::warn!("{error}; waiting for it"),
            Err(ControlError::Unavailable(_)) => {}
            answer => return answer,
        }
        failures += 1;
        let delay = backoff(FIRST_RESEND, failures, MAX_RESEND, &mut rand::rng());
        tokio::time::sleep(delay).await;
    }
}
