//! Rows whose distribution matches a table's, by the energy distance.
//!
//! For `m` kept rows, that distance is least where the sum of their *costs*, less the distance of
//! each pair of them, is least. A row's cost is `m` times its mean distance to the table. Rows
//! that are already kept elsewhere lower it by their distances, so a large table can be worked on
//! a region at a time.
//!
//! ```
//! use coresift_runtime::Job;
//! use coresift_summary::{Points, Start, choose, distance_sums};
//!
//! let job = Job::default();
//! let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1)?;
//! let costs = distance_sums(points, points, &[2.0 / 6.0; 6], &job)?;
//! let mut rows = choose(points, &costs, Start { rows: &[], count: 2, seed: 0 }, 10, &job)?;
//! rows.sort();
//! assert_eq!(rows, [1, 4]);
//! # Ok::<(), coresift_summary::Error>(())
//! ```

mod sums;
mod swaps;
mod tiles;

pub use sums::distance_sums;
pub use swaps::{Start, choose};

use coresift_runtime::Interrupted;

/// Why a kernel could not run.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the {0} do not match the points")]
    Mismatch(&'static str),
    #[error("every coordinate must be finite, and small enough to square")]
    TooLarge,
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// Coordinates in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    values: &'a [f32],
    columns: usize,
}

impl<'a> Points<'a> {
    /// Checks the shape and the values.
    pub fn new(values: &'a [f32], columns: usize) -> Result<Self, Error> {
        if columns == 0 || !values.len().is_multiple_of(columns) {
            return Err(Error::Mismatch("columns"));
        }
        if !values.iter().fold(true, |is_small, value| is_small & (value.abs() < 1e12)) {
            return Err(Error::TooLarge);
        }
        Ok(Self { values, columns })
    }

    fn len(&self) -> usize {
        self.values.len() / self.columns
    }

    fn row(&self, row: usize) -> &'a [f32] {
        &self.values[row * self.columns..][..self.columns]
    }
}
