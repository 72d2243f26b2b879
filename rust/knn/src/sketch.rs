//! Two images of a table, and the proof that distances in them never mislead.
//!
//! A row's *coordinates* are its values in float64, scaled by one power of two, without the constant
//! columns and with those that vary most first. Its *sketch* is the same, centred, in float32. Write
//! `u` for 2⁻²⁴, `d` for the number of columns, and `q`, `r` for two rows whose exact distance is at
//! most `t`.
//!
//! 1. Dropping columns, and clamping values to a range, only shorten distances.
//! 2. The filter's norm (1 or 2) is at most `d^(1/norm - 1/p)` times the p-norm, or 1 times it
//!    when `p <= norm`.
//! 3. Rounding to float32 moves a row by at most `2u` of its length, and `|r| <= |q| + t`, so the
//!    sketches are at most `(t + 4u|q|)(1 + 2u)` apart.
//! 4. A float32 sum of `d` absolute or squared differences is within `(d + 3)u` of its value.
//! 5. `q·r - |r|²/2` summed in float32 is within `(d + d/32 + 3)u (|q|² + |r|²)` of its value.
//!
//! `slack = (2d + 16)u` covers 3 and 4 by widening the limit, and 5 by shrinking both lengths.
//! Coordinates are exact, so they need only 1, 2 and a margin for rounding in float64.

use coresift_runtime::{Interrupted, Job, Matrix};

use crate::Metric;
use crate::boxes::{max, min};

/// The size of a typical row's sketch, and the most that a value in a sketch can be. Squares stay
/// far from float32's overflow and underflow, whatever the outliers.
const TYPICAL: f64 = (1u64 << 20) as f64;
const SKETCH_REACH: f64 = (1u64 << 50) as f64;
/// The largest coordinate. Sums of a few stay finite.
const REACH: f64 = 1e300;
/// Order and bounds look at this many leading coordinates. Further ones rarely prune.
const MOST_AXES: usize = 64;
/// A sketch is too coarse for distances below this multiple of its rounding.
const COARSENESS: f64 = 16.0;
/// Keeps `slack` far below 1.
const MOST_COLUMNS: usize = 1 << 16;
const SAMPLE_ROWS: usize = 256;
const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// More than all the underflow in a float32 sum.
const UNDERFLOW: f64 = 1e-30;
/// A distance whose square is more than all the underflow in a float64 sum.
const LEAST_REACH: f64 = 1e-150;

/// The norm that the filter measures in.
#[derive(Clone, Copy, PartialEq)]
pub enum Norm {
    Manhattan,
    /// Kept squared.
    Euclidean,
}

impl Norm {
    /// What a difference along one axis adds to a distance.
    #[inline(always)]
    pub fn term(self, difference: f64) -> f64 {
        if self == Self::Euclidean { difference * difference } else { difference.abs() }
    }
}

struct Column {
    source: usize,
    scaled_centre: f64,
}

impl Column {
    #[inline(always)]
    fn coordinate(&self, row: &[f64], scale: f64) -> f64 {
        max(min(row[self.source] * scale, REACH), -REACH)
    }

    #[inline(always)]
    fn centred(&self, row: &[f64], scale: f64) -> f64 {
        max(min(row[self.source] * scale - self.scaled_centre, SKETCH_REACH), -SKETCH_REACH)
    }
}

pub struct Sketch {
    pub norm: Norm,
    columns: Vec<Column>,
    scale: f64,
    slack: f64,
    /// Turns an exact distance into the most that it can be in the sketch.
    stretch: f64,
}

impl Sketch {
    pub fn new(data: Matrix, rows: &[u32], metric: Metric, job: &Job) -> Result<Self, Interrupted> {
        let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS).max(1));
        let sample = Vec::from_iter(sample.map(|&row| data.row(row)));
        let (mut centres, mut values) = (Vec::new(), Vec::new());
        let mut half_sizes = vec![0.0; sample.len()];
        for source in varying_columns(data, rows, job)? {
            values.clear();
            values.extend(sample.iter().map(|row| row[source]));
            // The median keeps most rows short, and so their error small, whatever the outliers.
            let centre = median(&mut values);
            for (size, row) in half_sizes.iter_mut().zip(&sample) {
                *size = max(*size, (row[source] / 2.0 - centre / 2.0).abs());
            }
            centres.push((source, centre));
        }
        half_sizes.retain(|&size| size > 0.0);
        let least =
            centres.iter().fold(0.0, |least, (_, centre)| max(least, centre.abs() * 1e-290));
        let exponent = TYPICAL.log2() - max(median(&mut half_sizes), least).log2();
        let scale = 2f64.powi(exponent.clamp(-1000.0, 1000.0) as i32);

        let mut spreads = Vec::new();
        for (source, centre) in centres {
            let column = Column { source, scaled_centre: centre * scale };
            values.clear();
            values.extend(sample.iter().map(|row| column.centred(row, scale)));
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            spreads.push((values.iter().map(|value| (value - mean).powi(2)).sum::<f64>(), column));
        }
        spreads.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut columns =
            Vec::from_iter(spreads.into_iter().take(MOST_COLUMNS).map(|(_, column)| column));
        if columns.is_empty() {
            columns.push(Column { source: 0, scaled_centre: 0.0 });
        }

        let p = metric.p();
        let (norm, order) = if p < 1.5 { (Norm::Manhattan, 1.0) } else { (Norm::Euclidean, 2.0) };
        let (kept, all) = (columns.len() as f64, data.columns() as f64);
        let between_norms = kept.powf(1.0 / order - 1.0 / p).max(1.0);
        let exact_rounding = (4.0 * (all + 1000.0) * f64::EPSILON / p.min(1.0)).exp();
        Ok(Self {
            norm,
            columns,
            scale,
            slack: (2.0 * kept + 16.0) * UNIT_ROUNDOFF,
            stretch: scale * between_norms * exact_rounding,
        })
    }

    /// The number of coordinates, at least 1.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The number of leading coordinates that order and bounds look at.
    pub fn axes(&self) -> usize {
        self.width().min(MOST_AXES)
    }

    #[inline(always)]
    pub fn coordinate(&self, row: &[f64], axis: usize) -> f64 {
        self.columns[axis].coordinate(row, self.scale)
    }

    #[inline(always)]
    pub fn coordinates(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        self.columns.iter().map(move |column| column.coordinate(row, self.scale))
    }

    /// Writes a row's sketch.
    #[inline]
    pub fn project(&self, row: &[f64], out: &mut [f32]) {
        for (out, column) in out.iter_mut().zip(&self.columns) {
            *out = column.centred(row, self.scale) as f32;
        }
    }

    /// What the filter subtracts from a dot product for these coordinates: a little under half
    /// their squared length.
    #[inline]
    pub fn offset(&self, coordinates: &[f32]) -> f64 {
        match self.norm {
            Norm::Manhattan => 0.0,
            Norm::Euclidean => sum_by(coordinates, |value| value * value) * (0.5 - self.slack),
        }
    }

    /// How far rounding can move a query and a row near it, and the distance in the filter's norm
    /// below which the sketch rules out too little.
    #[inline]
    pub fn precision(&self, query: &[f32]) -> (f64, f64) {
        let size = sum_by(query, |value| self.norm.term(value));
        let (length, rounding) = match self.norm {
            Norm::Manhattan => (size, 4.0 * UNIT_ROUNDOFF * size),
            Norm::Euclidean => (size.sqrt(), self.slack * size),
        };
        (4.0 * UNIT_ROUNDOFF * length, COARSENESS * (rounding + UNDERFLOW))
    }

    /// The most that can be measured, between coordinates and between sketches, for a row whose
    /// exact distance is at most `distance`.
    #[inline]
    pub fn limits(&self, distance: f64, blur: f64) -> (f64, f32) {
        let reach = (distance + f64::MIN_POSITIVE) * self.stretch + LEAST_REACH;
        let blurred = self.norm.term((reach + blur) * (1.0 + self.slack));
        (self.norm.term(reach), (UNDERFLOW + blurred) as f32)
    }
}

/// The upper median, or 1 if there are no values.
fn median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        1.0
    } else {
        *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
    }
}

/// Sums in four lanes, which lets the compiler use vectors.
#[inline]
fn sum_by(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let (quads, rest) = values.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for quad in quads {
        sums = std::array::from_fn(|lane| sums[lane] + term(quad[lane].into()));
    }
    sums.into_iter().chain(rest.iter().map(|&value| term(value.into()))).sum()
}

/// The columns in which `rows` differ.
fn varying_columns(data: Matrix, rows: &[u32], job: &Job) -> Result<Vec<usize>, Interrupted> {
    let (mut varies, mut count) = (vec![false; data.columns()], 0);
    for part in rows.chunks(SAMPLE_ROWS) {
        if count == varies.len() {
            break;
        }
        job.poll()?;
        for &row in part {
            for ((varies, a), b) in varies.iter_mut().zip(data.row(row)).zip(data.row(rows[0])) {
                *varies |= a != b;
            }
        }
        count = varies.iter().filter(|&&varies| varies).count();
    }
    Ok((0..varies.len()).filter(|&column| varies[column]).collect())
}
