//! Which leaf each of many rows is in, without a branch for any row.
//!
//! A tree's early splits are replayed in the order in which they were made, on a mask of each
//! leaf's rows. That takes time for every split, so from there each row walks down by itself.

use coresift_runtime::Isa;
use serde::{Deserialize, Serialize};

use crate::Bins;
use crate::masks::{ColumnMasks, Mask, TILE_ROWS, places};
use crate::rule::{BinSet, Split};

/// The leaves that the early splits make. Their numbers fit a byte.
const EARLY_LEAVES: usize = 256;

/// The leaf of each row of a tile.
pub type Leaves = [u16; TILE_ROWS];

/// Up to [`TILE_ROWS`] rows of a table, and each column's masks for them.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    bins: &'a Bins,
    rows: &'a [u32],
    columns: &'a [ColumnMasks],
}

impl<'a> Tile<'a> {
    /// Of the masks that [`Bins::fill_tiles`] wrote for these rows.
    pub fn all(
        bins: &'a Bins,
        rows: &'a [u32],
        masks: &'a [ColumnMasks],
    ) -> impl Iterator<Item = Self> {
        let tiles = rows.chunks(TILE_ROWS).zip(masks.chunks_exact(bins.width()));
        tiles.map(move |(rows, columns)| Self { bins, rows, columns })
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

    /// The leaves of a tile's rows. `parts` is scratch.
    pub fn route(&self, isa: Isa, tile: Tile, parts: &mut Vec<Mask>) -> Leaves {
        parts.resize(self.early.len() + 1, Mask::NONE);
        let (parts, mut leaves) = (parts.as_mut_slice(), [0; TILE_ROWS]);
        isa.run(
            #[inline(always)]
            || {
                parts[0] = Mask::ALL;
                for (nth, split) in self.early.iter().enumerate() {
                    let moving = tile.columns[split.column as usize].moving(&split.rule);
                    let rows = parts[usize::from(split.leaf)];
                    parts[usize::from(split.leaf)] = rows & !moving;
                    parts[nth + 1] = rows & moving;
                }
                for (leaf, &place) in leaves.iter_mut().zip(&places(parts)) {
                    *leaf = place.into();
                }
                if !self.forks.is_empty() {
                    self.walk(tile, &mut leaves);
                }
            },
        );
        leaves
    }

    /// All rows take one step before any takes the next, so that no load waits for another.
    #[inline(always)]
    fn walk(&self, tile: Tile, leaves: &mut Leaves) {
        let (mut walkers, mut count) = ([(0, 0); TILE_ROWS], 0);
        for (nth, &leaf) in leaves.iter().enumerate().take(tile.rows.len()) {
            let place = self.entries[usize::from(leaf)];
            walkers[count % TILE_ROWS] = (nth as u32, place);
            count += usize::from(place >= FORKS);
        }
        while count > 0 {
            for walker in 0..std::mem::take(&mut count) {
                let (nth, place) = walkers[walker % TILE_ROWS];
                let fork = &self.forks[(place - FORKS) as usize];
                let bin = tile.bins.cell(tile.rows[nth as usize], fork.column as usize);
                let place = fork.next[usize::from(fork.moving.contains(bin))];
                leaves[nth as usize % TILE_ROWS] = place as u16;
                walkers[count % TILE_ROWS] = (nth, place);
                count += usize::from(place >= FORKS);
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
