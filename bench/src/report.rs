//! A run's results, as JSON or as Markdown tables.

use std::fmt;

use serde::Serialize;

use crate::contestants::{BARE, BARE_AGAIN, SANDKEEP};
use crate::rows::Row;
use crate::samples::Samples;

#[derive(Serialize)]
pub struct Report {
    /// Whether the times are from an emulated machine, and so say nothing about real hardware.
    emulated: bool,
    measures: Vec<Measure>,
    noise_floor: Vec<Noise>,
    rows: Vec<Judged>,
}

#[derive(Serialize)]
struct Measure {
    measure: &'static str,
    who: &'static str,
    median: f64,
    p95: f64,
    /// This median over Sandkeep's.
    ratio: Option<f64>,
    samples: Vec<f64>,
}

/// The ratio of two medians of the same code.
#[derive(Serialize)]
struct Noise {
    measure: &'static str,
    ratio: f64,
}

#[derive(Serialize)]
struct Judged {
    row: &'static str,
    measure: &'static str,
    target: String,
    limit: Option<f64>,
    median: Option<f64>,
    ratios: String,
    verdict: &'static str,
}

impl Report {
    pub fn new(rows: &[Row], samples: &Samples, emulated: bool) -> Self {
        let all = samples.series();
        let mut grouped: Vec<_> = all.iter().collect();
        grouped.sort_by_key(|series| {
            (all.iter().position(|first| first.key.0 == series.key.0), series.key.1)
        });
        let measures = grouped.iter().map(|series| {
            let ((measure, who), median) = (series.key, series.median());
            let ours = samples.median((measure, SANDKEEP)).filter(|ours| *ours > 0.0);
            let (ratio, samples) = (ours.map(|ours| median / ours), series.values.clone());
            Measure { measure, who, median, p95: series.p95(), ratio, samples }
        });
        let twins = grouped.iter().filter(|series| series.key.1 == BARE_AGAIN);
        let noise_floor = twins.filter_map(|series| {
            let measure = series.key.0;
            Some(Noise { measure, ratio: series.median() / samples.median((measure, BARE))? })
        });
        Self {
            emulated,
            measures: measures.collect(),
            noise_floor: noise_floor.collect(),
            rows: rows.iter().map(|row| judge(row, samples)).collect(),
        }
    }
}

fn judge(row: &Row, samples: &Samples) -> Judged {
    let (median, limit) = (samples.median((row.measure, SANDKEEP)), row.limit(samples));
    let verdict = match median.zip(limit) {
        Some((median, limit)) if median <= limit => "met",
        Some(_) => "missed",
        None => "not measured",
    };
    let (target, ratios) = (row.target(), row.ratios(samples));
    Judged { row: row.name, measure: row.measure, target, limit, median, ratios, verdict }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let emulated = if self.emulated { ", on an emulated machine" } else { "" };
        writeln!(f, "Times are in milliseconds{emulated}.\n")?;
        let measures = self.measures.iter().map(|it| {
            let ratio = it.ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            let count = it.samples.len().to_string();
            [it.measure.into(), it.who.into(), count, number(it.median), number(it.p95), ratio]
        });
        table(f, ["Measure", "Who", "Samples", "Median", "p95", "÷ sandkeep"], measures)?;

        if !self.noise_floor.is_empty() {
            let noise = self.noise_floor.iter();
            let noise = noise.map(|it| [it.measure.into(), format!("{:.2}", it.ratio)]);
            table(f, ["Noise floor", "Bare API ÷ itself"], noise)?;
        }

        let rows = self.rows.iter().map(|it| {
            let [limit, median] =
                [it.limit, it.median].map(|value| value.map(number).unwrap_or_default());
            [it.row.into(), it.target.clone(), limit, median, it.ratios.clone(), it.verdict.into()]
        });
        table(f, ["Row", "Target", "Limit", "Sandkeep", "Ratio", "Verdict"], rows)
    }
}

/// At least three significant digits, but for whole numbers.
fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { 2.0 - value.log10().floor() };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let mut lines: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or_default()
    });
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    for line in lines {
        line.iter().zip(widths).try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
        writeln!(f, "|")?;
    }
    writeln!(f)
}
