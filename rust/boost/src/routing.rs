//! Which leaf each of many rows is in, without a branch for any row.
//!
//! A vector holds the rows' leaf numbers, and a tree's splits are replayed in the order in which
//! they were made: a row in the split leaf that meets the rule moves to the new leaf.

use bytemuck::{Pod, Zeroable};
use coresift_runtime::Isa;
use serde::{Deserialize, Serialize};

pub const TILE_ROWS: usize = 256;

/// A byte for each row of a tile: one column's bins, or the rows' leaves.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Strip(pub [u8; TILE_ROWS]);

impl Strip {
    pub const ZERO: Self = Self([0; TILE_ROWS]);
}

/// The leaf of each row of a tile.
pub type Leaves = [u16; TILE_ROWS];

/// The bins that move to the new leaf.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// From `first` to `first + span`. It wraps around, and so can take in the missing cells.
    Range { first: u8, span: u8 },
    /// Bit `bin / 16 % 8` of byte `bin % 16` in half `bin / 128`, as byte shuffles can look it up.
    Set([[u8; 16]; 2]),
}

impl Rule {
    pub fn set(bins: impl Iterator<Item = u8>) -> Self {
        let mut halves = [[0; 16]; 2];
        bins.for_each(|bin| halves[bin as usize / 128][bin as usize % 16] |= 1 << (bin / 16 % 8));
        Self::Set(halves)
    }

    #[inline(always)]
    pub fn moves(&self, bin: u8) -> bool {
        match self {
            Self::Range { first, span } => bin.wrapping_sub(*first) <= *span,
            Self::Set(halves) => {
                halves[bin as usize / 128][bin as usize % 16] >> (bin / 16 % 8) & 1 != 0
            }
        }
    }
}

/// A tree's nth split makes leaf n + 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub leaf: u16,
    pub column: u32,
    pub rule: Rule,
}

/// The leaves of a tile's rows.
#[inline]
pub fn route(isa: Isa, splits: &[Split], tile: &[Strip]) -> Leaves {
    let (early, late) = splits.split_at(splits.len().min(255));
    let mut leaves = route_early(isa, early, tile).0.map(u16::from);
    isa.run(
        #[inline(always)]
        || {
            for (to, split) in (256..=u16::MAX).zip(late) {
                let bins = &tile[split.column as usize];
                match split.rule {
                    Rule::Range { first, span } => {
                        apply(&mut leaves, bins, split.leaf, to, |bin| {
                            bin.wrapping_sub(first) <= span
                        })
                    }
                    rule => apply(&mut leaves, bins, split.leaf, to, |bin| rule.moves(bin)),
                }
            }
        },
    );
    leaves
}

#[inline(always)]
fn apply<T: Copy + Eq>(
    leaves: &mut [T; TILE_ROWS],
    bins: &Strip,
    from: T,
    to: T,
    moves: impl Fn(u8) -> bool,
) {
    for (leaf, &bin) in leaves.iter_mut().zip(&bins.0) {
        *leaf = if (*leaf == from) & moves(bin) { to } else { *leaf };
    }
}

/// For the splits whose leaves fit a byte.
fn route_early(isa: Isa, splits: &[Split], tile: &[Strip]) -> Strip {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Native(pulp::Arch::V4(simd)) => x86::route_512(simd, splits, tile),
        #[cfg(target_arch = "x86_64")]
        Isa::Native(pulp::Arch::V3(simd)) => x86::route_256(simd, splits, tile),
        _ => route_portably(splits, tile),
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

/// The compiler vectorises the ranges, with NEON or SSE2.
fn route_portably(splits: &[Split], tile: &[Strip]) -> Strip {
    let mut leaves = Strip::ZERO;
    for (to, &Split { leaf, column, rule }) in (1..=u8::MAX).zip(splits) {
        let bins = &tile[column as usize];
        match rule {
            Rule::Range { first, span } => {
                apply(&mut leaves.0, bins, leaf as u8, to, |bin| bin.wrapping_sub(first) <= span);
            }
            Rule::Set(_) => apply(&mut leaves.0, bins, leaf as u8, to, |bin| rule.moves(bin)),
        }
    }
    leaves
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, __m512, __m512i};

    use bytemuck::{cast, cast_ref};
    use pulp::x86::{V3, V4};

    use super::{Leaves, Rule, Split, Strip, TILE_ROWS};

    const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];

    pub fn route_512(simd: V4, splits: &[Split], tile: &[Strip]) -> Strip {
        let (f, bw) = (simd.avx512f, simd.avx512bw);
        simd.vectorize(
            #[inline(always)]
            || {
                let mut leaves = [f._mm512_setzero_si512(); 4];
                let (mut to, one) = (leaves[0], f._mm512_set1_epi8(1));
                for split in splits {
                    let bins: &[__m512i; 4] = cast_ref(&tile[split.column as usize]);
                    let from = f._mm512_set1_epi8(split.leaf as i8);
                    to = bw._mm512_add_epi8(to, one);
                    match split.rule {
                        Rule::Range { first, span } => {
                            let first = f._mm512_set1_epi8(first as i8);
                            let span = f._mm512_set1_epi8(span as i8);
                            for (leaves, &bins) in leaves.iter_mut().zip(bins) {
                                // Zero only for a row in the leaf and in the range. Comparing once
                                // spares the one port that makes masks.
                                let beyond =
                                    bw._mm512_subs_epu8(bw._mm512_sub_epi8(bins, first), span);
                                let moves = bw._mm512_cmpeq_epi8_mask(
                                    f._mm512_or_si512(beyond, f._mm512_xor_si512(*leaves, from)),
                                    f._mm512_setzero_si512(),
                                );
                                *leaves = bw._mm512_mask_mov_epi8(*leaves, moves, to);
                            }
                        }
                        Rule::Set([low, high]) => {
                            let low = f._mm512_broadcast_i32x4(cast(low));
                            let high = f._mm512_broadcast_i32x4(cast(high));
                            for (leaves, &bins) in leaves.iter_mut().zip(bins) {
                                // A shuffle gives zero where the index's top bit is set.
                                let flipped = f._mm512_xor_si512(bins, f._mm512_set1_epi8(i8::MIN));
                                let bytes = f._mm512_or_si512(
                                    bw._mm512_shuffle_epi8(low, bins),
                                    bw._mm512_shuffle_epi8(high, flipped),
                                );
                                let place = f._mm512_and_si512(
                                    bw._mm512_srli_epi16::<4>(bins),
                                    f._mm512_set1_epi8(7),
                                );
                                let bit = bw._mm512_shuffle_epi8(cast([BITS; 4]), place);
                                let here = bw._mm512_cmpeq_epi8_mask(*leaves, from);
                                let moves = bw._mm512_mask_test_epi8_mask(here, bytes, bit);
                                *leaves = bw._mm512_mask_mov_epi8(*leaves, moves, to);
                            }
                        }
                    }
                }
                cast(leaves)
            },
        )
    }

    pub fn route_256(simd: V3, splits: &[Split], tile: &[Strip]) -> Strip {
        let (avx, v) = (simd.avx, simd.avx2);
        simd.vectorize(
            #[inline(always)]
            || {
                let mut leaves = [avx._mm256_setzero_si256(); 8];
                let (mut to, one) = (leaves[0], avx._mm256_set1_epi8(1));
                for split in splits {
                    let bins: &[__m256i; 8] = cast_ref(&tile[split.column as usize]);
                    let from = avx._mm256_set1_epi8(split.leaf as i8);
                    to = v._mm256_add_epi8(to, one);
                    // The new leaf has the highest number so far, so a maximum moves a row to it.
                    match split.rule {
                        Rule::Range { first, span } => {
                            // Shifted by 128, since bytes only compare as signed.
                            let first = avx._mm256_set1_epi8((first ^ 128) as i8);
                            let span = avx._mm256_set1_epi8((span ^ 128) as i8);
                            for (leaves, &bins) in leaves.iter_mut().zip(bins) {
                                let stays =
                                    v._mm256_cmpgt_epi8(v._mm256_sub_epi8(bins, first), span);
                                let moves = v
                                    ._mm256_andnot_si256(stays, v._mm256_cmpeq_epi8(*leaves, from));
                                *leaves = v._mm256_max_epu8(*leaves, v._mm256_and_si256(moves, to));
                            }
                        }
                        Rule::Set([low, high]) => {
                            let (low, high) = (cast([low; 2]), cast([high; 2]));
                            for (leaves, &bins) in leaves.iter_mut().zip(bins) {
                                let flipped =
                                    v._mm256_xor_si256(bins, avx._mm256_set1_epi8(i8::MIN));
                                let bytes = v._mm256_or_si256(
                                    v._mm256_shuffle_epi8(low, bins),
                                    v._mm256_shuffle_epi8(high, flipped),
                                );
                                let place = v._mm256_and_si256(
                                    v._mm256_srli_epi16::<4>(bins),
                                    avx._mm256_set1_epi8(7),
                                );
                                let bit = v._mm256_shuffle_epi8(cast([BITS; 2]), place);
                                let is_in =
                                    v._mm256_cmpeq_epi8(v._mm256_and_si256(bytes, bit), bit);
                                let moves =
                                    v._mm256_and_si256(is_in, v._mm256_cmpeq_epi8(*leaves, from));
                                *leaves = v._mm256_max_epu8(*leaves, v._mm256_and_si256(moves, to));
                            }
                        }
                    }
                }
                cast(leaves)
            },
        )
    }

    /// One permutation looks up 32 values. `values` is padded to a multiple of that.
    pub fn add_values(simd: V4, leaves: &Leaves, values: &[f32], scores: &mut [f32; TILE_ROWS]) {
        let f = simd.avx512f;
        simd.vectorize(
            #[inline(always)]
            || {
                let leaves: [__m256i; 16] = cast(*leaves);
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
