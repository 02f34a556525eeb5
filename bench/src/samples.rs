//! What was measured, and its statistics.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A measure, and who was measured.
pub type Key = (&'static str, &'static str);

/// Each series, in the order of its first sample. Times are in milliseconds.
#[derive(Default)]
pub struct Samples(Vec<Series>);

pub struct Series {
    pub key: Key,
    pub values: Vec<f64>,
}

impl Samples {
    pub fn add(&mut self, key: Key, value: f64) {
        match self.0.iter_mut().find(|series| series.key == key) {
            Some(series) => series.values.push(value),
            None => self.0.push(Series { key, values: vec![value] }),
        }
    }

    pub fn add_time(&mut self, key: Key, time: Duration) {
        self.add(key, time.as_secs_f64() * 1000.0);
    }

    /// Runs `work`, and records its time if it succeeds.
    pub async fn time<T, E: Into<anyhow::Error>>(
        &mut self,
        key: Key,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let (value, time) = timed(work).await.with_context(|| format!("{}: {}", key.1, key.0))?;
        self.add_time(key, time);
        Ok(value)
    }

    pub fn median(&self, key: Key) -> Option<f64> {
        self.0.iter().find(|series| series.key == key).map(Series::median)
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn series(&self) -> &[Series] {
        &self.0
    }
}

impl Series {
    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// By nearest rank, so with fewer than 20 samples it is the largest.
    pub fn p95(&self) -> f64 {
        self.sorted()[(self.values.len() * 95).div_ceil(100) - 1]
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.values.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }
}

pub async fn timed<T, E: Into<anyhow::Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<(T, Duration)> {
    let began = Instant::now();
    let value = work.await.map_err(Into::into)?;
    Ok((value, began.elapsed()))
}

/// Each entrant once a round, in a new order each round, so that none always follows the same one.
pub fn turns<T: Copy>(rounds: usize, entrants: &[T]) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut turns = entrants.repeat(rounds);
    turns.chunks_mut(entrants.len()).for_each(|round| random.shuffle(round));
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_of_known_series() {
        let of = |count: u8| Series {
            key: ("", ""),
            values: (1..=count).rev().map(f64::from).collect(),
        };
        let found = [1, 3, 30].map(|count| (of(count).median(), of(count).p95()));
        assert_eq!(found, [(1.0, 1.0), (2.0, 3.0), (15.5, 29.0)]);
    }

    #[test]
    fn each_round_has_each_entrant_once() {
        let turns = turns(30, &[1, 2, 4]);
        assert!(turns.chunks(3).all(|round| round.iter().fold(0, |all, one| all | one) == 7));
        assert!(turns.chunks(3).any(|round| *round != turns[..3]));
    }
}
