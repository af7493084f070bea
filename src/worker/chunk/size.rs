//! How much to read for the next chunk.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use crate::{api::ChunkStep, connectors::Limit};

/// What all of a process's chunks in flight may take.
const BYTES_IN_FLIGHT: usize = 12 << 20;
/// Processing adds about twice what was read.
const PROCESSED_SIZE: usize = 3;
const MIN_CHUNK_BYTES: usize = 256 << 10;

const FIRST_ROWS: usize = 100;
/// Lower, and a fixed cost for each commit would be all that a slow step does.
const MIN_ROWS: usize = 10;
/// Higher is no faster, and holds more locks.
const MAX_ROWS: usize = 10_000;
const MAX_GROWTH: usize = 4;
/// How long a chunk should take, and so about how long it holds its locks and delays a stop.
const TARGET_TIME: Duration = Duration::from_millis(500);
/// The same for processing that starts a program for each chunk, so that even a slow start is a small part of it.
/// Processing holds no locks, and a stop does not wait for it.
const EXEC_TARGET_TIME: Duration = Duration::from_secs(60);

/// How many chunks share those bytes. `tranche run` has many partitions in one process.
static SHARES: AtomicUsize = AtomicUsize::new(0);

pub struct Sizer {
    rows: AtomicUsize,
    chunks_in_flight: usize,
    /// What a chunk comes to take, for each byte that is read.
    swelling: usize,
    /// What `rows` is rounded up to a multiple of.
    wave: usize,
    /// For processing and for writing. None if the step gives a `size`.
    targets: Option<[Duration; 2]>,
}

impl Sizer {
    pub fn new(step: &ChunkStep, chunks_in_flight: usize) -> Self {
        let processing = if step.execs().next().is_some() { EXEC_TARGET_TIME } else { TARGET_TIME };
        let in_time = |target: Duration| step.timeout.map_or(target, |timeout| target.min(timeout.0 / 4));
        // The sink waits for all of a chunk's calls, so a last wave that is not full would leave slots idle.
        let mut in_sink = step.writers.iter().skip(step.leading_calls().count());
        let has_waves = step.size.is_none() && in_sink.any(|writer| writer.target.call().is_some());
        SHARES.fetch_add(chunks_in_flight, Relaxed);
        Self {
            wave: step.concurrency.filter(|_| has_waves).unwrap_or(1).max(1) as usize,
            rows: step.size.map_or(FIRST_ROWS, |size| size.max(1) as usize).into(),
            chunks_in_flight,
            swelling: if step.processors.is_empty() { 1 } else { PROCESSED_SIZE },
            targets: step.size.is_none().then_some([processing, TARGET_TIME].map(in_time)),
        }
    }

    pub fn limit(&self) -> Limit {
        let bytes = (BYTES_IN_FLIGHT / self.swelling / SHARES.load(Relaxed).max(1)).max(MIN_CHUNK_BYTES);
        Limit { rows: self.rows.load(Relaxed).next_multiple_of(self.wave), bytes }
    }

    /// Learns from how long a chunk of `rows` took.
    pub fn observe(&self, rows: usize, processing: Duration, writing: Duration) {
        let Some([for_processing, for_writing]) = self.targets.filter(|_| rows > 0) else { return };
        let room = for_processing.div_duration_f64(processing).min(for_writing.div_duration_f64(writing));
        let fitting = (rows as f64 * room) as usize;
        let most = self.rows.load(Relaxed).max(rows * MAX_GROWTH);
        self.rows.store(fitting.min(most).clamp(MIN_ROWS, MAX_ROWS), Relaxed);
    }
}

impl Drop for Sizer {
    fn drop(&mut self) {
        SHARES.fetch_sub(self.chunks_in_flight, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a program that takes ten seconds to start.
    fn sizes(time_to_write_a_row: Duration) -> Vec<usize> {
        let targets = Some([EXEC_TARGET_TIME, TARGET_TIME]);
        let sizer = Sizer { rows: FIRST_ROWS.into(), chunks_in_flight: 0, swelling: 1, wave: 1, targets };
        let next = |_| {
            let rows = sizer.limit().rows;
            sizer.observe(rows, Duration::from_secs(10), time_to_write_a_row * rows as u32);
            rows
        };
        (0..5).map(next).collect()
    }

    #[test]
    fn chunks_grow_or_shrink_to_the_target_time_within_bounds() {
        assert_eq!(sizes(Duration::from_micros(1)), [100, 400, 1600, 6400, 10_000]);
        assert_eq!(sizes(Duration::from_millis(1)), [100, 400, 500, 500, 500]);
        assert_eq!(sizes(Duration::from_secs(1)), [100, 10, 10, 10, 10]);
    }
}
