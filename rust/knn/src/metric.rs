//! The Minkowski distance, exactly as it is defined.

use crate::Error;

/// Marks a rank whose distance overflows, and whose other bits hold the sum of the powers.
const BEYOND: u64 = 1 << 63;

/// A row and its distance from a query. Neighbours are ordered by distance, then by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Neighbour {
    /// Distances are never negative or NaN, so their bits order them.
    pub(crate) rank: u64,
    /// Which row it is.
    pub row: u32,
}

impl Neighbour {
    /// How far the row is.
    #[inline]
    pub fn distance(self) -> f64 {
        f64::from_bits(self.rank.min(f64::INFINITY.to_bits()))
    }
}

/// A Minkowski distance.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    p: f64,
}

impl Metric {
    /// The distance with exponent 2.
    pub const EUCLIDEAN: Self = Self { p: 2.0 };

    /// The distance with exponent `p > 0`. Infinity gives the largest difference.
    pub fn new(p: f64) -> Result<Self, Error> {
        if p > 0.0 { Ok(Self { p }) } else { Err(Error::Exponent(p)) }
    }

    /// The exponent.
    pub fn p(self) -> f64 {
        self.p
    }

    /// The length of a vector: powers summed in order, without fused multiply-add, then the root.
    /// Where that sum overflows or underflows, the coordinates are first divided by the largest.
    #[inline]
    pub fn length(self, coordinates: impl Iterator<Item = f64> + Clone) -> f64 {
        let sizes = coordinates.map(f64::abs);
        let sum = self.sum_powers(sizes.clone());
        if sum.is_normal() || self.p == 1.0 || self.p == f64::INFINITY {
            return self.root(sum);
        }
        match sizes.clone().fold(0.0, |most, size| if size > most { size } else { most }) {
            largest @ (0.0 | f64::INFINITY) => largest,
            largest => largest * self.root(self.sum_powers(sizes.map(|size| size / largest))),
        }
    }

    #[inline]
    fn sum_powers(self, sizes: impl Iterator<Item = f64>) -> f64 {
        match self.p {
            1.0 => sizes.fold(0.0, |sum, size| sum + size),
            2.0 => sizes.fold(0.0, |sum, size| sum + size * size),
            f64::INFINITY => sizes.fold(0.0, f64::max),
            p => sizes.fold(0.0, |sum, size| sum + size.powf(p)),
        }
    }

    #[inline]
    fn root(self, sum: f64) -> f64 {
        match self.p {
            1.0 | f64::INFINITY => sum,
            2.0 => sum.sqrt(),
            p => sum.powf(p.recip()),
        }
    }

    /// The distance between two rows.
    #[inline]
    pub fn distance(self, a: &[f64], b: &[f64]) -> f64 {
        self.length(a.iter().zip(b).map(|(a, b)| a - b))
    }

    /// The distances from one row to between 1 and `N` others, where a row comes in several parts.
    /// Each is exactly what [`Metric::length`] gives, but their loads and additions overlap.
    #[inline(always)]
    pub fn distances<const N: usize, const PARTS: usize>(
        self,
        row: [&[f64]; PARTS],
        others: &[[&[f64]; PARTS]],
    ) -> [f64; N] {
        let mut sums = [0.0; N];
        for (part, own) in row.iter().enumerate().filter(|_| self.p == 2.0) {
            let mut padded = [&[][..]; N];
            for (nth, other) in padded.iter_mut().enumerate() {
                *other = &others[nth.min(others.len() - 1)][part][..own.len()];
            }
            for (axis, own) in own.iter().enumerate() {
                for (sum, other) in sums.iter_mut().zip(padded) {
                    *sum += (own - other[axis]) * (own - other[axis]);
                }
            }
        }
        for (sum, other) in sums.iter_mut().zip(others) {
            let (first, last) = (row[0].iter().zip(other[0]), row[1..].iter().zip(&other[1..]));
            let pairs = first.chain(last.flat_map(|(a, b)| a.iter().zip(*b)));
            *sum =
                if sum.is_normal() { sum.sqrt() } else { self.length(pairs.map(|(a, b)| a - b)) };
        }
        sums
    }

    /// What orders the `distance` between two rows among others. With a small `p`, the roots of
    /// ordinary sums overflow, and the sums then decide.
    #[inline]
    pub fn rank(self, distance: f64, a: &[f64], b: &[f64]) -> u64 {
        if distance < f64::INFINITY || self.p >= 1.0 {
            return distance.to_bits();
        }
        BEYOND | self.sum_powers(a.iter().zip(b).map(|(a, b)| (a - b).abs())).to_bits()
    }
}
