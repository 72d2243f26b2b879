//! A table as bytes.

use std::sync::Arc;

use coresift_runtime::{Isa, Job, filled};

use crate::edges::{Column, count_rows};
use crate::masks::{Bits, TILE_ROWS};
use crate::{Edges, Error};

/// A task's values stay in the cache while its columns are binned one by one.
const TASK_CELLS: usize = 1 << 14;

/// The bins of a table's rows, row after row.
pub struct Bins {
    pub(crate) edges: Arc<Edges>,
    cells: Vec<u8>,
}

impl Edges {
    /// Bins a row-major table with the columns that the edges were learned on.
    pub fn bin<T: Copy + Into<f64> + Sync>(self, values: &[T], job: &Job) -> Result<Bins, Error> {
        let (sources, width) = (self.sources, self.columns.len());
        let mut cells = filled(count_rows(values.len(), sources)?, width, 0)?;
        let rows = (TASK_CELLS / sources).max(16);
        let tasks = cells.chunks_mut(rows * width).zip(values.chunks(rows * sources));
        job.for_each(tasks, |(cells, values)| {
            for (nth, column) in self.columns.iter().enumerate() {
                let cells = cells[nth..].iter_mut().step_by(width);
                cells
                    .zip(values.chunks_exact(sources))
                    .for_each(|(cell, row)| *cell = bin(column, row));
            }
        })?;
        Ok(Bins { edges: Arc::new(self), cells })
    }
}

#[inline(always)]
fn bin<T: Copy + Into<f64>>(column: &Column, row: &[T]) -> u8 {
    match column {
        Column::Number { source, cuts } => {
            let value = row[*source].into();
            u8::from(!value.is_nan()) + cuts.partition_point(|&cut| cut < value) as u8
        }
        Column::Category { source, levels } => {
            let code = row[*source].into();
            if (0.0..*levels as f64).contains(&code) { code as u8 + 1 } else { 0 }
        }
        Column::Bundle(members) => (1..=u8::MAX).zip(members).fold(0, |bin, (place, member)| {
            bin.max(place * u8::from(member.is_on(row[member.source].into())))
        }),
    }
}

impl Bins {
    /// The edges that made them.
    pub fn edges(&self) -> &Edges {
        &self.edges
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len() / self.width()
    }

    /// The bytes in a row.
    pub fn width(&self) -> usize {
        self.edges.columns.len()
    }

    /// One row's bytes.
    #[inline]
    pub fn row(&self, row: u32) -> &[u8] {
        &self.cells[row as usize * self.width()..][..self.width()]
    }

    #[inline(always)]
    pub(crate) fn cell(&self, row: u32, column: usize) -> u8 {
        self.cells[row as usize * self.width() + column]
    }

    pub(crate) fn check(&self, positions: &[u32]) -> Result<(), Error> {
        match positions.iter().max() {
            Some(&row) if row as usize >= self.rows() => {
                Err(Error::Position { row, rows: self.rows() })
            }
            _ => Ok(()),
        }
    }

    /// Eight of a row's bytes from `first` on. Those past its end mean nothing.
    #[inline(always)]
    pub(crate) fn word(&self, row: u32, first: usize) -> u64 {
        let rest = &self.cells[row as usize * self.width() + first..];
        match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    /// Writes each column's bits for each [`TILE_ROWS`] of the rows.
    pub(crate) fn fill_tiles(&self, isa: Isa, rows: &[u32], tiles: &mut [Bits]) {
        for (rows, tile) in rows.chunks(TILE_ROWS).zip(tiles.chunks_exact_mut(self.width())) {
            isa.run(
                #[inline(always)]
                || self.fill_tile(rows, tile),
            );
        }
    }

    #[inline(always)]
    fn fill_tile(&self, rows: &[u32], tile: &mut [Bits]) {
        let (mut words, mut strip) = ([0; TILE_ROWS], [0; TILE_ROWS]);
        for (nth, bits) in tile.chunks_mut(8).enumerate() {
            for (word, &row) in words.iter_mut().zip(rows) {
                *word = self.word(row, 8 * nth);
            }
            for (byte, bits) in bits.iter_mut().enumerate() {
                for (cell, word) in strip.iter_mut().zip(&words) {
                    *cell = (word >> (8 * byte)) as u8;
                }
                *bits = Bits::of(&strip);
            }
        }
    }
}
