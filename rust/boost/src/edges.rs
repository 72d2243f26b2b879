//! Where a table's values are cut into bins.

use coresift_runtime::Job;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Bin 0 is for missing cells.
const VALUE_BINS: usize = 255;
const SAMPLE_ROWS: usize = 40_000;
/// An indicator is tried against this many of the latest bundles.
const TRIED_BUNDLES: usize = 8;

/// A column of two values, which is on where it has the rarer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Indicator {
    pub source: usize,
    pub cut: f64,
    pub is_on_above: bool,
}

impl Indicator {
    pub fn is_on(&self, value: f64) -> bool {
        if self.is_on_above { value > self.cut } else { value <= self.cut }
    }
}

/// One byte of a binned row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Column {
    /// The bin is 1 plus the number of cuts below the value.
    Number { source: usize, cuts: Vec<f64> },
    /// The bin is 1 plus the code.
    Category { source: usize, levels: usize },
    /// Indicators of which at most one is on, as in a one-hot encoding. The bin is 1 plus its place.
    Bundle(Vec<Indicator>),
}

impl Column {
    pub fn bins(&self) -> usize {
        match self {
            Self::Number { cuts, .. } => cuts.len() + 2,
            Self::Category { levels, .. } => levels + 1,
            Self::Bundle(members) => members.len() + 1,
        }
    }
}

/// How to bin rows like those that it learned from. Constant columns are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edges {
    pub(crate) sources: usize,
    pub(crate) columns: Vec<Column>,
}

enum Learned {
    Constant,
    Column(Column),
    /// With a bit for each sampled row.
    Indicator(Indicator, Vec<u64>),
}

impl Edges {
    /// From a row-major table in which NaN is missing. The `categorical` columns hold codes from 0
    /// to 254.
    pub fn learn<T: Copy + Into<f64> + Sync>(
        values: &[T],
        sources: usize,
        categorical: &[usize],
        job: &Job,
    ) -> Result<Self, Error> {
        let rows = count_rows(values.len(), sources)?;
        let sample = spread_rows(rows);
        let mut learned: Vec<_> = (0..sources).map(|_| Learned::Constant).collect();
        // Eight columns share a cache line, so they are read together.
        job.for_each(learned.chunks_mut(8).enumerate(), |(nth, learned)| {
            let mut columns = vec![Vec::with_capacity(sample.len()); learned.len()];
            for row in &sample {
                for (column, &value) in columns.iter_mut().zip(&values[row * sources + 8 * nth..]) {
                    column.push(value.into());
                }
            }
            for ((source, learned), column) in (8 * nth..).zip(learned).zip(columns) {
                *learned = match categorical.contains(&source) {
                    true => learn_category(source, &column),
                    false => learn_number(source, &column),
                };
            }
        })?;
        let (mut columns, mut bundles) = (Vec::new(), Vec::new());
        for column in learned {
            match column {
                Learned::Constant => {}
                Learned::Column(column) => columns.push(column),
                Learned::Indicator(indicator, on) => bundle(&mut bundles, indicator, on),
            }
        }
        columns.extend(bundles.into_iter().map(|(members, _)| Column::Bundle(members)));
        if columns.is_empty() {
            columns.push(Column::Bundle(Vec::new()));
        }
        Ok(Self { sources, columns })
    }

    /// The number of columns in the tables that it bins.
    pub fn sources(&self) -> usize {
        self.sources
    }
}

pub(crate) fn count_rows(values: usize, columns: usize) -> Result<usize, Error> {
    let fits =
        columns > 0 && values.is_multiple_of(columns) && values / columns < u32::MAX as usize;
    if fits { Ok(values / columns) } else { Err(Error::Shape { values, columns }) }
}

/// One row of each stretch, at an irregular place, so that no period in the table is missed.
fn spread_rows(rows: usize) -> Vec<usize> {
    let count = rows.min(SAMPLE_ROWS);
    let pick = |nth: usize| {
        let (start, end) = (nth * rows / count, (nth + 1) * rows / count);
        start + ((nth as u32).wrapping_mul(0x9E37_79B9) >> 8) as usize % (end - start)
    };
    (0..count).map(pick).collect()
}

fn learn_category(source: usize, codes: &[f64]) -> Learned {
    let last = codes.iter().fold(0.0, |last, &code| code.max(last));
    Learned::Column(Column::Category { source, levels: 1 + (last as usize).min(VALUE_BINS - 1) })
}

fn learn_number(source: usize, values: &[f64]) -> Learned {
    // Integers that sort as the floats do, and faster. Adding zero turns -0 into 0.
    let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let known = values.iter().filter(|value| !value.is_nan());
    let mut keys: Vec<i64> = known.map(|value| flip((value + 0.0).to_bits() as i64)).collect();
    keys.sort_unstable();
    let runs = keys.chunk_by(|a, b| a == b);
    let distinct: Vec<_> =
        runs.map(|run| (f64::from_bits(flip(run[0]) as u64), run.len())).collect();
    match (&distinct[..], keys.len() == values.len()) {
        ([], _) | ([_], true) => Learned::Constant,
        (&[(low, lows), (high, highs)], true) => {
            let indicator =
                Indicator { source, cut: between(low, high), is_on_above: highs <= lows };
            let word = |values: &[f64]| {
                values.iter().fold(0, |word, &value| word << 1 | u64::from(indicator.is_on(value)))
            };
            let on = values.chunks(64).map(word).collect();
            Learned::Indicator(indicator, on)
        }
        _ => Learned::Column(Column::Number { source, cuts: cuts(&distinct) }),
    }
}

/// Bins of equal counts would merge a heavy tail into one, so a value weighs the root of its count.
fn cuts(distinct: &[(f64, usize)]) -> Vec<f64> {
    let weight = |count: usize| (count as f64).sqrt();
    let mut left: f64 = distinct.iter().map(|&(_, count)| weight(count)).sum();
    let (mut cuts, mut filled) = (Vec::new(), 0.0);
    for (nth, pair) in distinct.windows(2).enumerate() {
        filled += weight(pair[0].1);
        let bins_left = VALUE_BINS - cuts.len();
        let is_full = filled + weight(pair[1].1) / 2.0 >= left / bins_left as f64;
        if bins_left > 1 && (is_full || distinct.len() - nth <= bins_left) {
            cuts.push(between(pair[0].0, pair[1].0));
            (left, filled) = (left - filled, 0.0);
        }
    }
    cuts
}

/// At least `low` and under `high`, also where they are neighbours or huge.
fn between(low: f64, high: f64) -> f64 {
    let middle = low / 2.0 + high / 2.0;
    if (low..high).contains(&middle) { middle } else { low }
}

fn bundle(bundles: &mut Vec<(Vec<Indicator>, Vec<u64>)>, indicator: Indicator, on: Vec<u64>) {
    let mut latest = bundles.iter_mut().rev().take(TRIED_BUNDLES);
    let home = latest.find(|(members, taken)| {
        members.len() < VALUE_BINS && taken.iter().zip(&on).all(|(taken, on)| taken & on == 0)
    });
    match home {
        Some((members, taken)) => {
            members.push(indicator);
            taken.iter_mut().zip(on).for_each(|(taken, on)| *taken |= on);
        }
        None => bundles.push((vec![indicator], on)),
    }
}
