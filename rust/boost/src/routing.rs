//! Which leaf each of many rows is in, without a branch for any row.
//!
//! A tree's early splits are replayed in the order in which they were made, on a mask of each
//! leaf's rows. That takes time for every split, so from there each row walks down by itself.

use coresift_runtime::Isa;
use serde::{Deserialize, Serialize};

use crate::Bins;
use crate::edges::Column;
use crate::masks::{Bits, Lookup, Mask, TILE_ROWS, places};
use crate::rule::{BinSet, Split};

/// The leaves that the early splits make. Beyond them, a level costs more to replay than to walk.
const EARLY_LEAVES: usize = 1024;

/// The leaf of each row of a tile.
pub type Leaves = [u16; TILE_ROWS];

/// Up to [`TILE_ROWS`] rows of a table, ready to be routed.
pub struct Tile<'a> {
    isa: Isa,
    bins: &'a Bins,
    rows: &'a [u32],
    columns: Vec<Lookup>,
    /// Each early leaf's rows.
    parts: Vec<Mask>,
}

impl<'a> Tile<'a> {
    pub fn new(isa: Isa, bins: &'a Bins) -> Self {
        Self { isa, bins, rows: &[], columns: vec![Lookup::EMPTY; bins.width()], parts: Vec::new() }
    }

    /// Takes these rows, whose `bits` [`Bins::fill_tiles`] wrote, for splits on `columns` alone.
    pub fn load(&mut self, rows: &'a [u32], bits: &[Bits], columns: &[usize]) {
        self.rows = rows;
        self.isa.run(
            #[inline(always)]
            || {
                for &column in columns {
                    let is_number =
                        matches!(self.bins.edges.columns[column], Column::Number { .. });
                    self.columns[column].fill(&bits[column], is_number);
                }
            },
        );
    }
}

/// A late split.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fork {
    moving: BinSet,
    column: u32,
    /// Where the rows that stay go next, and those that move.
    next: [Place; 2],
}

/// A leaf's number, or from [`FORKS`] on a fork's.
type Place = u32;
const FORKS: Place = 1 << 16;

/// A tree's splits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Router {
    early: Vec<Split>,
    /// Where each early leaf's rows go next.
    entries: Vec<Place>,
    forks: Vec<Fork>,
}

impl Router {
    pub fn new(splits: &[Split]) -> Self {
        let (early, late) = splits.split_at(splits.len().min(EARLY_LEAVES - 1));
        // From the last split back, so that each leaf's entry is its earliest fork so far.
        let (mut entries, mut forks) =
            ((0..=splits.len() as Place).collect::<Vec<_>>(), Vec::new());
        for (nth, split) in late.iter().enumerate().rev() {
            let leaf = usize::from(split.leaf);
            let next = [entries[leaf], entries[EARLY_LEAVES + nth]];
            entries[leaf] = FORKS + forks.len() as Place;
            forks.push(Fork { moving: split.rule.bins(), column: split.column, next });
        }
        Self { early: early.to_vec(), entries: entries[..=early.len()].to_vec(), forks }
    }

    /// The columns that a tile must have loaded for all of these.
    pub fn columns<'a>(routers: impl IntoIterator<Item = &'a Self>, width: usize) -> Vec<usize> {
        let mut is_used = vec![false; width];
        for split in routers.into_iter().flat_map(|router| &router.early) {
            is_used[split.column as usize] = true;
        }
        (0..width).filter(|&column| is_used[column]).collect()
    }

    /// The leaves of a tile's rows.
    pub fn route(&self, tile: &mut Tile) -> Leaves {
        tile.parts.resize(self.early.len() + 1, Mask::NONE);
        tile.isa.run(
            #[inline(always)]
            || {
                let (parts, columns) = (tile.parts.as_mut_slice(), tile.columns.as_slice());
                parts[0] = Mask::ALL;
                for (nth, split) in self.early.iter().enumerate() {
                    let moving = columns[split.column as usize].moving(&split.rule);
                    let rows = parts[usize::from(split.leaf)];
                    parts[usize::from(split.leaf)] = rows & !moving;
                    parts[nth + 1] = rows & moving;
                }
                let mut leaves = places(parts);
                if !self.forks.is_empty() {
                    self.walk(tile, &mut leaves);
                }
                leaves
            },
        )
    }

    /// All rows take one step before any takes the next, so that no load waits for another.
    #[inline(always)]
    fn walk(&self, tile: &Tile, leaves: &mut Leaves) {
        let (mut walkers, mut places) = ([(0, 0); TILE_ROWS], [0; TILE_ROWS]);
        for (nth, walker) in walkers.iter_mut().enumerate().take(tile.rows.len()) {
            (walker.0, places[nth]) = (nth as u32, self.entries[usize::from(leaves[nth])]);
        }
        let mut count = tile.rows.len();
        while count > 0 {
            for walker in 0..std::mem::take(&mut count).min(TILE_ROWS) {
                let (nth, place) = (walkers[walker].0, places[walker]);
                leaves[nth as usize % TILE_ROWS] = place as u16;
                walkers[count % TILE_ROWS] = (nth, place);
                count += usize::from(place >= FORKS);
            }
            for (&(nth, place), next) in walkers[..count].iter().zip(&mut places) {
                let fork = &self.forks[(place - FORKS) as usize];
                let bin = tile.bins.cell(tile.rows[nth as usize], fork.column as usize);
                *next = fork.next[usize::from(fork.moving.contains(bin))];
            }
        }
    }
}

/// Adds its leaf's value to each row's score.
#[inline]
pub fn add_values(isa: Isa, leaves: &Leaves, values: &[f32], scores: &mut [f32; TILE_ROWS]) {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Native(pulp::Arch::V4(simd)) if values.len() <= 256 => {
            x86::add_values(simd, leaves, values, scores)
        }
        _ => {
            scores.iter_mut().zip(leaves).for_each(|(score, &leaf)| *score += values[leaf as usize])
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, __m512};

    use bytemuck::cast;
    use pulp::x86::V4;

    use super::{Leaves, TILE_ROWS};

    /// One permutation looks up 32 values. `values` is padded to a multiple of that.
    pub fn add_values(simd: V4, leaves: &Leaves, values: &[f32], scores: &mut [f32; TILE_ROWS]) {
        let f = simd.avx512f;
        simd.vectorize(
            #[inline(always)]
            || {
                let leaves: [__m256i; TILE_ROWS / 16] = cast(*leaves);
                for (scores, leaves) in scores.as_chunks_mut::<16>().0.iter_mut().zip(leaves) {
                    let leaves = f._mm512_cvtepu16_epi32(leaves);
                    let mut found = f._mm512_setzero_ps();
                    for (nth, &table) in (0..).zip(values.as_chunks::<32>().0) {
                        let [low, high]: [__m512; 2] = cast(table);
                        let is_here =
                            f._mm512_cmpge_epi32_mask(leaves, f._mm512_set1_epi32(32 * nth));
                        found = f._mm512_mask_mov_ps(
                            found,
                            is_here,
                            f._mm512_permutex2var_ps(low, leaves, high),
                        );
                    }
                    *scores = cast(f._mm512_add_ps(cast(*scores), found));
                }
            },
        );
    }
}
