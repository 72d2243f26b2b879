//! The rows that formulas are fitted to.

use bytemuck::{cast_slice, cast_slice_mut};
use coresift_runtime::{Job, Matrix};
use coresift_wide::{Doubles, Line, Precision};

use crate::Error;
use crate::bounds::Bounds;
use crate::columns::{Column, Columns, LINE};

/// How far a formula must be defined beyond each feature's range, as a share of that range.
const MARGIN: f64 = 0.1;

/// Features by column, with targets and weights.
pub struct Table {
    pub(crate) vectors: Doubles,
    pub(crate) rows: usize,
    /// The last line is filled up with repeats of the first rows, which have no weight.
    pub(crate) features: Columns,
    pub(crate) targets: Vec<Line>,
    /// What each miss is multiplied by, so that predicting the mean has a squared error of 1.
    pub(crate) emphasis: Vec<Line>,
    pub(crate) domain: Vec<Bounds>,
    pub(crate) mean: f64,
    pub(crate) target_range: f64,
    /// How many rows of equal weight would tell as much.
    pub(crate) evidence: f64,
}

impl Table {
    /// `ranges` has each feature's least and greatest value, which may come from more rows.
    pub fn new(
        inputs: Matrix,
        targets: &[f64],
        weights: &[f64],
        ranges: &[Bounds],
        job: &Job,
    ) -> Result<Self, Error> {
        let rows = inputs.rows();
        if rows == 0
            || [targets.len(), weights.len()] != [rows; 2]
            || ranges.len() != inputs.columns()
        {
            return Err(Error::Lengths);
        }
        let (lines, mut features) = (rows.div_ceil(LINE), Columns::default());
        features.reserve_long(inputs.columns(), lines, &|| job.poll())?;
        for place in 0..lines * LINE {
            for (feature, &value) in inputs.row((place % rows) as u32).iter().enumerate() {
                cast_slice_mut(&mut features[feature])[place] = value;
            }
            if place.is_multiple_of(1024) {
                job.poll()?;
            }
        }
        let total: f64 = weights.iter().sum();
        let average = |term: &dyn Fn(f64) -> f64| {
            targets.iter().zip(weights).map(|(&y, weight)| term(y) * weight).sum::<f64>() / total
        };
        let mean = targets[0] + average(&|y| y - targets[0]);
        let variance = Some(average(&|y| (y - mean).powi(2))).filter(|&variance| variance > 0.0);
        let emphasis =
            weights.iter().map(|weight| (weight / total / variance.unwrap_or(1.0)).sqrt());
        let [low, high] = [f64::min, f64::max].map(|end| targets.iter().copied().fold(mean, end));
        Ok(Self {
            vectors: Doubles(job.isa()),
            rows,
            features,
            targets: Precision::Double.to_lines(targets, lines),
            emphasis: Precision::Double.to_lines(&Vec::from_iter(emphasis), lines),
            domain: ranges.iter().map(widened).collect(),
            mean,
            target_range: high - low,
            evidence: total * total / weights.iter().map(|weight| weight * weight).sum::<f64>(),
        })
    }

    pub(crate) fn lines(&self) -> usize {
        self.targets.len()
    }

    /// A column without its padding.
    pub(crate) fn cells<'a>(&self, column: &'a Column) -> &'a [f64] {
        &cast_slice(column)[..self.rows]
    }
}

/// A feature that keeps one sign is taken to keep it on new rows too.
fn widened(&[low, high]: &Bounds) -> Bounds {
    let margin = MARGIN * (high - low);
    [
        if low >= 0.0 { (low - margin).max(low / 2.0) } else { low - margin },
        if high <= 0.0 { (high + margin).min(high / 2.0) } else { high + margin },
    ]
}
