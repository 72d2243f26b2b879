//! A tile of rows as bit masks, from which a few operations give all the rows that meet a rule.

use std::ops::{BitAnd, BitOr, Not};

use bytemuck::{Pod, Zeroable, cast};

use crate::rule::Rule;

pub const TILE_ROWS: usize = 512;

/// A byte for each row of a tile.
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
    #[inline(always)]
    fn swap<const STEP: usize>(masks: &mut [Mask; 8], lows: [usize; 4], kept: u64) {
        for low in lows {
            let swapped = masks[low].combine(masks[low + STEP], |a, b| (a >> STEP ^ b) & kept);
            masks[low] = masks[low].combine(swapped, |a, swapped| a ^ swapped << STEP);
            masks[low + STEP] = masks[low + STEP].combine(swapped, |b, swapped| b ^ swapped);
        }
    }
    swap::<1>(&mut masks, [0, 2, 4, 6], 0x5555_5555_5555_5555);
    swap::<2>(&mut masks, [0, 1, 4, 5], 0x3333_3333_3333_3333);
    swap::<4>(&mut masks, [0, 1, 2, 3], 0x0F0F_0F0F_0F0F_0F0F);
    masks
}

/// For each row, the place of the one among up to 2¹⁶ `parts` that holds it. It spoils them.
#[inline(always)]
pub fn places(mut parts: &mut [Mask]) -> [u16; TILE_ROWS] {
    let (low, mut places) = (low_bytes(&mut parts), [0; TILE_ROWS]);
    let high = if parts.len() > 1 { low_bytes(&mut parts) } else { [0; TILE_ROWS] };
    for row in 0..TILE_ROWS {
        places[row] = u16::from(high[row]) << 8 | u16::from(low[row]);
    }
    places
}

/// The low byte of each row's place. Each 256 of the parts are merged into one.
#[inline(always)]
fn low_bytes(merged: &mut &mut [Mask]) -> Strip {
    let (mut parts, mut bits) = (std::mem::take(merged), [Mask::NONE; 8]);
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
    *merged = parts;
    cast(transposed(bits))
}

/// One column of a tile, as a mask for each bit of its bins. It is no larger than they are.
#[derive(Clone, Copy)]
pub struct Bits([Mask; 8]);

impl Bits {
    pub const ZERO: Self = Self([Mask::NONE; 8]);

    #[inline(always)]
    pub fn of(bins: &Strip) -> Self {
        Self(transposed(cast(*bins)))
    }
}

/// One column of a tile. For each half of a bin's byte, and each value of that half, it holds the
/// rows that have at least that value if the column is a number, or else exactly that value.
#[derive(Clone, Copy)]
pub struct Lookup {
    low: [Mask; 16],
    /// The last is empty.
    high: [Mask; 17],
}

/// Each value's rows, from those of its two low bits and its two high bits.
#[inline(always)]
fn fill_half(masks: &mut [Mask; 16], bits: &[Mask; 4], is_number: bool) {
    // Word by word, which the compiler vectorises.
    for word in 0..8 {
        let (a, b, c, d) = (bits[0].0[word], bits[1].0[word], bits[2].0[word], bits[3].0[word]);
        let (ones, fours, beyond) = match is_number {
            true => ([!0, b | a, b, b & a], [!0, d | c, d, d & c], [d | c, d, d & c, 0]),
            false => ([!b & !a, !b & a, b & !a, b & a], [!d & !c, !d & c, d & !c, d & c], [0; 4]),
        };
        for (value, mask) in masks.iter_mut().enumerate() {
            mask.0[word] = beyond[value / 4] | fours[value / 4] & ones[value % 4];
        }
    }
}

impl Lookup {
    pub const EMPTY: Self = Self { low: [Mask::NONE; 16], high: [Mask::NONE; 17] };

    #[inline(always)]
    pub fn fill(&mut self, Bits(bits): &Bits, is_number: bool) {
        fill_half(&mut self.low, bits.first_chunk().expect("four bits"), is_number);
        let high = self.high.first_chunk_mut().expect("sixteen values");
        fill_half(high, bits.last_chunk().expect("four bits"), is_number);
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
