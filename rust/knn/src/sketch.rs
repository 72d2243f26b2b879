//! The float32 image of a table, and the proof that distances in it never mislead.
//!
//! A sketch centres the columns, scales them all by one power of two, drops the constant ones and
//! puts those that vary most first. Write `u` for 2⁻²⁴, `d` for the number of columns, and `q`, `r`
//! for two rows whose exact distance is at most `t`.
//!
//! 1. Dropping columns, and clamping a query towards the data, only shorten distances.
//! 2. The filter's norm (1 or 2) is at most `d^(1/norm - 1/p)` times the p-norm, or 1 times it
//!    when `p <= norm`.
//! 3. Rounding to float32 moves a row by at most `2u` of its length, and `|r| <= |q| + t`, so the
//!    sketches are at most `(t + 4u|q|)(1 + 2u)` apart.
//! 4. A float32 sum of `d` absolute or squared differences is within `(d + 3)u` of its value.
//! 5. `q·r - |r|²/2` summed in float32 is within `(d + d/32 + 3)u (|q|² + |r|²)` of its value.
//!
//! `slack = (2d + 16)u` covers 3 and 4 by widening the limit, and 5 by shrinking both lengths.

use coresift_runtime::{Interrupted, Job, Matrix};

use crate::Metric;

/// The largest coordinate of the data. Squares stay far from float32's overflow and underflow.
const REACH: f64 = (1u64 << 40) as f64;
/// Keeps `slack` far below 1.
const MOST_COLUMNS: usize = 1 << 16;
const SAMPLE_ROWS: usize = 256;
const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// More than all the underflow in a float32 sum.
const UNDERFLOW: f64 = 1e-30;

/// The norm that the filter measures in.
#[derive(Clone, Copy, PartialEq)]
pub enum Norm {
    Manhattan,
    /// Kept squared.
    Euclidean,
}

struct Column {
    source: usize,
    scaled_centre: f64,
}

pub struct Sketch {
    pub norm: Norm,
    columns: Vec<Column>,
    scale: f64,
    slack: f64,
    /// Turns an exact distance into the most that it can be in the sketch.
    stretch: f64,
    /// Below this, exact distances underflow and tie at zero.
    floor: f64,
}

impl Sketch {
    pub fn new(data: Matrix, rows: &[u32], metric: Metric, job: &Job) -> Result<Self, Interrupted> {
        let half_ranges = half_ranges(data, rows, job)?;
        let widest = half_ranges.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let exponent = (REACH.log2() - 2.0 - widest.log2().ceil()).clamp(-1000.0, 1000.0);
        let scale = 2f64.powi(exponent as i32);

        let sample = Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS).max(1)));
        let mut spreads = Vec::new();
        for source in (0..data.columns()).filter(|&source| half_ranges[source] > 0.0) {
            let mut values =
                Vec::from_iter(sample.iter().map(|&&row| data.row(row)[source] * scale));
            let count = values.len();
            // The median keeps most rows short, and so their error small, whatever the outliers.
            let scaled_centre = *values.select_nth_unstable_by(count / 2, f64::total_cmp).1;
            let mean = values.iter().sum::<f64>() / count as f64;
            let spread: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            spreads.push((spread, Column { source, scaled_centre }));
        }
        spreads.sort_by(|a, b| b.0.total_cmp(&a.0));
        let columns =
            Vec::from_iter(spreads.into_iter().take(MOST_COLUMNS).map(|(_, column)| column));

        let p = metric.p();
        let (norm, order) = if p < 1.5 { (Norm::Manhattan, 1.0) } else { (Norm::Euclidean, 2.0) };
        let (kept, all) = (columns.len() as f64, data.columns() as f64);
        let between_norms = kept.max(1.0).powf(1.0 / order - 1.0 / p).max(1.0);
        let exact_rounding = ((all + 4.0) * f64::EPSILON / p.min(1.0)).exp();
        let powers = if p.is_finite() { p } else { 1.0 };
        Ok(Self {
            norm,
            columns,
            scale,
            slack: (2.0 * kept + 16.0) * UNIT_ROUNDOFF,
            stretch: scale * between_norms * exact_rounding,
            floor: (all * f64::MIN_POSITIVE).powf(powers.recip()),
        })
    }

    /// The number of coordinates, at least 1.
    pub fn width(&self) -> usize {
        self.columns.len().max(1)
    }

    /// Writes as many of a row's leading coordinates as `out` holds.
    #[inline]
    pub fn project(&self, row: &[f64], out: &mut [f32]) {
        for (out, column) in out.iter_mut().zip(&self.columns) {
            let centred = row[column.source] * self.scale - column.scaled_centre;
            *out = centred.clamp(-REACH, REACH) as f32;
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

    /// How far rounding can move a query and a row near it.
    #[inline]
    pub fn blur(&self, query: &[f32]) -> f64 {
        let length = match self.norm {
            Norm::Manhattan => sum_by(query, f64::abs),
            Norm::Euclidean => sum_by(query, |value| value * value).sqrt(),
        };
        4.0 * UNIT_ROUNDOFF * length
    }

    /// The most that the filter can measure for a row whose exact distance is at most `distance`.
    #[inline]
    pub fn limit(&self, distance: f64, blur: f64) -> f32 {
        let reach = ((distance + self.floor) * self.stretch + blur) * (1.0 + self.slack);
        (UNDERFLOW + if self.norm == Norm::Euclidean { reach * reach } else { reach }) as f32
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

/// Half of each column's range, which cannot overflow.
fn half_ranges(data: Matrix, rows: &[u32], job: &Job) -> Result<Vec<f64>, Interrupted> {
    let parts = rows.chunks(rows.len().div_ceil(job.threads()).max(4096));
    let unseen = (vec![f64::INFINITY; data.columns()], vec![f64::NEG_INFINITY; data.columns()]);
    let mut bounds = vec![unseen; parts.len()];
    job.for_each(parts.zip(&mut bounds), |(part, (lows, highs))| {
        for &row in part {
            for ((low, high), &value) in lows.iter_mut().zip(highs.iter_mut()).zip(data.row(row)) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
    })?;
    let half_range = |column: usize| {
        let low = bounds.iter().map(|part| part.0[column]).fold(f64::INFINITY, f64::min);
        let high = bounds.iter().map(|part| part.1[column]).fold(f64::NEG_INFINITY, f64::max);
        high / 2.0 - low / 2.0
    };
    Ok((0..data.columns()).map(half_range).collect())
}
