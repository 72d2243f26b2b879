//! Rows stored column by column, with what trees compute most often from a lone feature.

use std::ops::Range;

use coresift_runtime::Matrix;

use crate::operators::{damping, logistic};

/// Rows evaluated at once: a tree's whole stack stays in the first-level cache.
pub const TILE: usize = 384;

pub struct Table {
    rows: usize,
    /// For each feature: its values, their dampings, and their logistics.
    cells: Vec<f64>,
}

impl Table {
    #[inline(always)]
    pub fn new(inputs: Matrix, rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let count = rows.len();
        let mut cells = vec![0.0; 3 * inputs.columns() * count];
        for (nth, row) in rows.enumerate() {
            for (feature, &value) in inputs.row(row as u32).iter().enumerate() {
                cells[3 * feature * count + nth] = value;
            }
        }
        for feature in cells.chunks_mut(3 * count) {
            let (values, derived) = feature.split_at_mut(count);
            let (dampings, logistics) = derived.split_at_mut(count);
            for ((&value, damped), gate) in values.iter().zip(dampings).zip(logistics) {
                (*damped, *gate) = (damping(value), logistic(value));
            }
        }
        Self { rows: count, cells }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn features(&self) -> usize {
        self.cells.len() / (3 * self.rows)
    }

    pub fn value(&self, row: usize, feature: u32) -> f64 {
        self.cells[3 * feature as usize * self.rows + row]
    }

    /// Equal runs of at most [`TILE`] rows that cover `rows`.
    pub fn tiles(&self, rows: Range<usize>) -> impl Iterator<Item = Tile<'_>> {
        let length =
            rows.len().div_ceil(rows.len().div_ceil(TILE).max(1)).next_multiple_of(16).max(1);
        let end = rows.end;
        rows.step_by(length).map(move |start| Tile {
            table: self,
            start,
            len: length.min(end - start),
        })
    }
}

/// At most [`TILE`] consecutive rows.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    table: &'a Table,
    start: usize,
    pub len: usize,
}

impl<'a> Tile<'a> {
    /// This tile's part of a value for each row.
    #[inline(always)]
    pub fn of<'b>(self, per_row: &'b [f64]) -> &'b [f64] {
        &per_row[self.start..][..self.len]
    }

    pub fn rows(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    #[inline(always)]
    pub fn values(self, feature: u32) -> &'a [f64] {
        self.column(feature, 0)
    }

    #[inline(always)]
    pub fn dampings(self, feature: u32) -> &'a [f64] {
        self.column(feature, 1)
    }

    #[inline(always)]
    pub fn logistics(self, feature: u32) -> &'a [f64] {
        self.column(feature, 2)
    }

    #[inline(always)]
    fn column(self, feature: u32, kind: usize) -> &'a [f64] {
        self.of(&self.table.cells[(3 * feature as usize + kind) * self.table.rows..])
    }
}

/// One value for each row of a tile.
#[derive(Clone)]
#[repr(align(64))]
pub struct Buffer(pub [f64; TILE]);

impl Default for Buffer {
    fn default() -> Self {
        Self([0.0; TILE])
    }
}
