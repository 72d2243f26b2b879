//! The Minkowski distance, exactly as it is defined.

use crate::Error;

/// A Minkowski distance.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    p: f64,
}

impl Metric {
    /// The distance with exponent `p > 0`. Infinity gives the largest difference.
    pub fn new(p: f64) -> Result<Self, Error> {
        if p > 0.0 { Ok(Self { p }) } else { Err(Error::Exponent(p)) }
    }

    pub(crate) fn p(self) -> f64 {
        self.p
    }

    /// The length of a vector: powers summed in order, without fused multiply-add, then the root.
    #[inline]
    pub fn length(self, coordinates: impl Iterator<Item = f64>) -> f64 {
        let sizes = coordinates.map(f64::abs);
        match self.p {
            1.0 => sizes.fold(0.0, |sum, size| sum + size),
            2.0 => sizes.fold(0.0, |sum, size| sum + size * size).sqrt(),
            f64::INFINITY => sizes.fold(0.0, f64::max),
            p => sizes.fold(0.0, |sum, size| sum + size.powf(p)).powf(p.recip()),
        }
    }

    /// The distance between two rows.
    #[inline]
    pub fn distance(self, a: &[f64], b: &[f64]) -> f64 {
        self.length(a.iter().zip(b).map(|(a, b)| a - b))
    }
}
