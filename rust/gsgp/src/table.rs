//! Rows stored column by column, with what trees compute most often from a lone feature.

use std::ops::Range;

use coresift_runtime::{Checkpoint, Interrupted, Matrix};
use coresift_wide::{Line, Precision, Vectors, for_each_wide, vectorised};

use crate::operators::damping;

/// Lines evaluated at once: a tree's usual stack stays in the first-level cache.
pub const TILE: usize = 13;
const LINES_PER_CHECK: usize = 32;

/// A value for each row of a tile.
pub type Buffer = [Line; TILE];

pub struct Table {
    pub vectors: Vectors,
    lines: usize,
    /// For each feature: its values, their dampings, and their logistics.
    columns: Vec<Line>,
}

impl Table {
    /// The last line is filled up with repeats of the first rows.
    pub fn new(
        inputs: Matrix,
        rows: Range<usize>,
        vectors: Vectors,
        checkpoint: Checkpoint,
    ) -> Result<Self, Interrupted> {
        let (precision, line) = (vectors.1, vectors.1.rows());
        let lines = rows.len().div_ceil(line);
        let go_on = || if lines < LINES_PER_CHECK { Ok(()) } else { checkpoint() };
        let mut columns = Vec::with_capacity(3 * inputs.columns() * lines);
        for _ in 0..inputs.columns() {
            columns.resize(columns.len() + 3 * lines, Line::default());
            go_on()?;
        }
        for (nth, row) in rows.cycle().take(lines * line).enumerate() {
            for (feature, &value) in inputs.row(row as u32).iter().enumerate() {
                precision.set(&mut columns[3 * feature * lines..], nth, value);
            }
            if nth.is_multiple_of(LINES_PER_CHECK * line) {
                go_on()?;
            }
        }
        for feature in columns.chunks_mut(3 * lines) {
            vectorised!(vectors, simd, (feature: &'a mut [Line] = feature, lines: usize = lines) -> () {
                for_each_wide!(at in simd, lines => {
                    let values = at.get(feature);
                    at.set(&mut feature[lines..], damping(values));
                    at.set(&mut feature[2 * lines..], values.logistic());
                });
            });
            go_on()?;
        }
        Ok(Self { vectors, lines, columns })
    }

    pub fn precision(&self) -> Precision {
        self.vectors.1
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    pub fn features(&self) -> usize {
        self.columns.len() / (3 * self.lines)
    }

    pub fn value(&self, row: usize, feature: u32) -> f64 {
        self.precision().get(&self.columns[3 * feature as usize * self.lines..], row)
    }

    /// At most [`TILE`] lines.
    #[inline(always)]
    pub fn tile(&self, lines: Range<usize>) -> Tile<'_> {
        Tile { table: self, start: lines.start, len: lines.len() }
    }

    /// Tiles of about equal length that cover the first `lines`.
    #[inline(always)]
    pub fn tiles(&self, lines: usize) -> impl Iterator<Item = Tile<'_>> {
        let length = lines.div_ceil(lines.div_ceil(TILE));
        (0..lines).step_by(length).map(move |start| self.tile(start..lines.min(start + length)))
    }
}

/// Consecutive lines of a table.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    table: &'a Table,
    pub start: usize,
    pub len: usize,
}

impl<'a> Tile<'a> {
    pub fn vectors(self) -> Vectors {
        self.table.vectors
    }

    /// This tile's part of a value for each row.
    #[inline(always)]
    pub fn of(self, per_row: &[Line]) -> &[Line] {
        &per_row[self.start..][..self.len]
    }

    #[inline(always)]
    pub fn values(self, feature: u32) -> &'a [Line] {
        self.column(feature, 0)
    }

    #[inline(always)]
    pub fn dampings(self, feature: u32) -> &'a [Line] {
        self.column(feature, 1)
    }

    #[inline(always)]
    pub fn logistics(self, feature: u32) -> &'a [Line] {
        self.column(feature, 2)
    }

    #[inline(always)]
    fn column(self, feature: u32, kind: usize) -> &'a [Line] {
        self.of(&self.table.columns[(3 * feature as usize + kind) * self.table.lines..])
    }
}
