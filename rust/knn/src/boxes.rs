//! The float64 bounds that let a search skip whole blocks.

use crate::order::BLOCK;
use crate::sketch::Norm;

/// Boxes are measured sixteen at a time, so that their sums stay in registers.
const BATCH: usize = 16;

/// The extent of some points along one axis.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// `f64::max` spends instructions on NaN, which cannot occur.
#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

impl Interval {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
    const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline(always)]
    pub fn point(value: f64) -> Self {
        Self { low: value, high: value }
    }

    #[inline(always)]
    pub fn include(&mut self, other: Self) {
        *self = Self { low: min(self.low, other.low), high: max(self.high, other.high) };
    }
}

/// Up to `BLOCK` boxes, stored both one by one and axis by axis.
pub struct Boxes {
    sides: Vec<Interval>,
    /// For each axis, the lows and the highs.
    ends: Vec<[[f64; BLOCK]; 2]>,
    /// For each axis, the highest low and the lowest high.
    cores: Vec<Interval>,
    hull: Vec<Interval>,
    len: usize,
}

impl Boxes {
    pub fn new(axes: usize) -> Self {
        let (cores, hull) = (vec![Interval::ALL; axes], vec![Interval::EMPTY; axes]);
        Self { sides: Vec::new(), ends: vec![[[0.0; BLOCK]; 2]; axes], cores, hull, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.sides.clear();
        self.cores.fill(Interval::ALL);
        self.hull.fill(Interval::EMPTY);
        self.len = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, sides: impl Iterator<Item = Interval>) {
        let start = self.sides.len();
        self.sides.extend(sides.take(self.ends.len()));
        let axes = self.ends.iter_mut().zip(&mut self.cores).zip(&mut self.hull);
        for ((([lows, highs], core), hull), &side) in axes.zip(&self.sides[start..]) {
            (lows[self.len], highs[self.len]) = (side.low, side.high);
            *core = Interval { low: max(core.low, side.low), high: min(core.high, side.high) };
            hull.include(side);
        }
        self.len += 1;
    }

    #[inline(always)]
    pub fn get(&self, nth: usize) -> &[Interval] {
        &self.sides[nth * self.ends.len()..][..self.ends.len()]
    }

    /// The smallest box around them all.
    #[inline(always)]
    pub fn hull(&self) -> &[Interval] {
        &self.hull
    }

    /// The least distance from each box to `other`.
    #[inline(always)]
    pub fn gaps(&self, other: &[Interval], norm: Norm) -> [f64; BLOCK] {
        // Along many axes, such as an indicator's, `other` meets every box.
        let mut parting = 0_u64;
        for (axis, (core, side)) in self.cores.iter().zip(other).enumerate() {
            parting |= u64::from((core.low > side.high) | (side.low > core.high)) << axis;
        }
        let mut gaps = [0.0; BLOCK];
        for batch in 0..self.len.div_ceil(BATCH).min(BLOCK / BATCH) {
            let mut sums = [0.0; BATCH];
            for axis in ones(parting) {
                let ([lows, highs], side) = (&self.ends[axis], other[axis]);
                for (nth, sum) in (batch * BATCH..).zip(&mut sums) {
                    let gap = max(max(lows[nth] - side.high, side.low - highs[nth]), 0.0);
                    *sum += norm.term(gap);
                }
            }
            gaps[batch * BATCH..][..BATCH].copy_from_slice(&sums);
        }
        gaps
    }

    /// A measure of how far each box's centre is from `other`'s.
    #[inline(always)]
    pub fn remoteness(&self, other: &[Interval]) -> [f64; BLOCK] {
        let mut sums = [0.0; BLOCK];
        for ([lows, highs], side) in self.ends.iter().zip(other) {
            for nth in 0..BLOCK {
                sums[nth] += (lows[nth] + highs[nth] - (side.low + side.high)).powi(2);
            }
        }
        sums
    }

    /// One bit for each box whose gap is within its limit.
    #[inline(always)]
    pub fn within(&self, gaps: &[f64; BLOCK], limit: impl Fn(usize) -> f64) -> u64 {
        let mut bits = 0;
        for (nth, &gap) in gaps.iter().enumerate() {
            bits |= u64::from(gap <= limit(nth)) << nth;
        }
        bits & u64::MAX.unbounded_shr((BLOCK - self.len) as u32)
    }
}

/// The positions of the bits that are set.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize % BLOCK);
        bits &= bits.wrapping_sub(1);
        position
    })
}
