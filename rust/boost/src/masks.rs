//! A tile of rows as bit masks, from which a few operations give all the rows that meet a rule.

use std::ops::{BitAnd, BitOr, Not};

use bytemuck::{Pod, Zeroable, cast};

use crate::rule::Rule;

pub const TILE_ROWS: usize = 512;

/// A byte for each row of a tile: one column's bins, or the rows' leaves.
pub type Strip = [u8; TILE_ROWS];

/// A bit for each row of a tile: row `r` has bit `r / 64` of byte `r % 64`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Mask([u64; 8]);

impl Mask {
    pub const NONE: Self = Self([0; 8]);
    pub const ALL: Self = Self([u64::MAX; 8]);

    #[inline(always)]
    fn combine(mut self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        for word in 0..8 {
            self.0[word] = operation(self.0[word], other.0[word]);
        }
        self
    }
}

impl BitAnd for Mask {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, |a, b| a & b)
    }
}

impl BitOr for Mask {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        self.combine(other, |a, b| a | b)
    }
}

impl Not for Mask {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self.combine(self, |a, _| !a)
    }
}

/// Turns a strip into a mask for each of its bytes' bits, or those back into the strip.
#[inline(always)]
fn transposed(mut masks: [Mask; 8]) -> [Mask; 8] {
    const STEPS: [(usize, u64); 3] =
        [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0F0F_0F0F_0F0F_0F0F)];
    for word in 0..8 {
        for (step, kept) in STEPS {
            for low in 0..8 {
                if low & step == 0 {
                    let swapped = (masks[low].0[word] >> step ^ masks[low + step].0[word]) & kept;
                    masks[low].0[word] ^= swapped << step;
                    masks[low + step].0[word] ^= swapped;
                }
            }
        }
    }
    masks
}

/// For each row, the place of the one among up to 256 `parts` that holds it. It spoils them.
#[inline(always)]
pub fn places(mut parts: &mut [Mask]) -> Strip {
    let mut bits = [Mask::NONE; 8];
    for bit in &mut bits {
        // The odd parts have this bit, and merging each pair leaves the same task for the next.
        let (count, mut odd) = (parts.len(), Mask::NONE);
        for pair in 0..count / 2 {
            odd = odd | parts[2 * pair + 1];
            parts[pair] = parts[2 * pair] | parts[2 * pair + 1];
        }
        if count % 2 == 1 {
            parts[count / 2] = parts[count - 1];
        }
        (*bit, parts) = (odd, &mut parts[..count.div_ceil(2)]);
    }
    cast(transposed(bits))
}

/// One column of a tile. For each half of a bin's byte, and each value of that half, it holds the
/// rows that have at least that value if the column is a number, or else exactly that value.
#[derive(Clone, Copy)]
pub struct ColumnMasks {
    low: [Mask; 16],
    /// The last is empty.
    high: [Mask; 17],
}

impl ColumnMasks {
    pub const EMPTY: Self = Self { low: [Mask::NONE; 16], high: [Mask::NONE; 17] };

    #[inline(always)]
    pub fn fill(&mut self, bins: &Strip, is_number: bool) {
        let bits = transposed(cast(*bins));
        for (masks, bits) in [(&mut self.low[..], &bits[..4]), (&mut self.high[..], &bits[4..])] {
            let mut above = Mask::NONE;
            for value in (0..16).rev() {
                let mut equal = Mask::ALL;
                for (nth, &bit) in bits.iter().enumerate() {
                    equal = equal & if value >> nth & 1 == 1 { bit } else { !bit };
                }
                above = above | equal;
                masks[value] = if is_number { above } else { equal };
            }
        }
    }

    /// The rows that meet the rule.
    #[inline(always)]
    pub fn moving(&self, rule: &Rule) -> Mask {
        match *rule {
            Rule::Above { first, moves_missing } => {
                let (high, low) = (usize::from(first / 16), usize::from(first % 16));
                let above = self.high[high + 1] | self.high[high] & self.low[low];
                if moves_missing { above | !(self.high[1] | self.low[1]) } else { above }
            }
            Rule::Among(ref set) => {
                let mut rows = Mask::NONE;
                for (high, &word) in self.high.as_chunks::<4>().0.iter().zip(&set.0) {
                    let mut rest = word;
                    while rest != 0 {
                        let bin = rest.trailing_zeros() as usize;
                        rows = rows | high[bin / 16] & self.low[bin % 16];
                        rest &= rest - 1;
                    }
                }
                rows
            }
        }
    }
}
