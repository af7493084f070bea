//! Which rows to write next, so that a chunk's bad rows are found in few tries.
//!
//! Rows are settled from first to last, so the result is that of writing them one by one. After a failure the search
//! closes in on the first bad row: by the database's hint if it gives one, else by halves. Between bad rows it moves
//! in strides of about the distance between them, so that little is written twice.

use std::ops::Range;

pub struct Bisection {
    /// All rows before it are written or refused.
    start: usize,
    len: usize,
    /// Rows among which one is thought to be bad.
    suspects: Option<Range<usize>>,
    last_refused: usize,
    /// How many rows to try where none is suspected. It is worth carrying over to the next chunk.
    pub stride: usize,
}

impl Bisection {
    pub fn new(len: usize, stride: usize) -> Self {
        Self { start: 0, len, suspects: None, last_refused: 0, stride: stride.clamp(1, len.max(1)) }
    }

    pub fn next_try(&self) -> Option<Range<usize>> {
        let end = match &self.suspects {
            Some(suspects) if self.start < suspects.start => suspects.start,
            Some(suspects) => self.start + ((suspects.end - self.start) / 2).max(1),
            None => self.len.min(self.start + self.stride),
        };
        (self.start < self.len).then_some(self.start..end)
    }

    pub fn written(&mut self, rows: Range<usize>) {
        self.start = rows.end;
        match &self.suspects {
            Some(suspects) if suspects.end > self.start => {}
            Some(_) => self.suspects = None,
            None => self.stride = self.stride.max(rows.len() * 2),
        }
    }

    /// Returns the bad row, if this try has singled it out.
    pub fn failed(&mut self, rows: Range<usize>, hint: Option<usize>) -> Option<usize> {
        if rows.len() > 1 {
            self.suspects = Some(hint.filter(|row| rows.contains(row)).map_or(rows, |row| row..row + 1));
            return None;
        }
        self.stride = (self.stride / 2 + rows.end - self.last_refused).div_ceil(2) * 4 / 3;
        (self.start, self.last_refused, self.suspects) = (rows.end, rows.end, None);
        Some(rows.start)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    /// Returns the number of tries, having checked that each row was settled rightly, once and in order.
    fn search(is_bad: &[bool], mut hint: impl FnMut(usize) -> Option<usize>) -> usize {
        let (mut bisection, mut settled, mut tries) = (Bisection::new(is_bad.len(), usize::MAX), Vec::new(), 0);
        while let Some(rows) = bisection.next_try() {
            tries += 1;
            match rows.clone().find(|row| is_bad[*row]) {
                Some(bad) => settled.extend(bisection.failed(rows, hint(bad)).map(|row| (row, true))),
                None => {
                    settled.extend(rows.clone().map(|row| (row, false)));
                    bisection.written(rows);
                }
            }
        }
        assert_eq!(settled, is_bad.iter().copied().enumerate().collect::<Vec<_>>());
        tries
    }

    #[test]
    fn every_row_is_settled_once_whatever_the_hints() {
        let mut random = SmallRng::seed_from_u64(7);
        for _ in 0..500 {
            let (len, share) = (random.random_range(0..200), random.random_range(0.0..=1.0f64).powi(3));
            let is_bad: Vec<bool> = (0..len).map(|_| random.random_bool(share)).collect();
            search(&is_bad, |bad| [None, Some(bad), Some(random.random_range(0..250))][random.random_range(0..3)]);
        }
    }

    #[test]
    fn a_bad_row_in_a_hundred_costs_few_tries() {
        let mut random = SmallRng::seed_from_u64(7);
        let is_bad: Vec<bool> = (0..10_000).map(|_| random.random_bool(0.01)).collect();
        let bad = is_bad.iter().filter(|bad| **bad).count();
        assert!(search(&is_bad, Some) < 4 * bad);
        assert!(search(&is_bad, |_| None) < 10 * bad);
    }
}
