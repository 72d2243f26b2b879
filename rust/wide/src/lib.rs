//! Arithmetic on four vectors at once, which hides the latency of long chains like the logistic.
//!
//! Every operation is exactly rounded and every sum has a fixed order, so all instruction sets
//! give the same bits.

mod functions;
mod lanes;
mod line;

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{cast_slice, cast_slice_mut};

pub use lanes::{Doubles, Lanes, Vectors, WithLanes};
pub use line::{Line, Precision};

/// Four vectors.
#[derive(Clone, Copy)]
pub struct Wide<S: Lanes>(S, [S::Vector; 4]);

/// Applies a [`Lanes`] method to each of the four vectors.
macro_rules! each {
    ($simd:expr, $method:ident, $($operand:expr),+) => {
        Wide($simd, [$simd.$method($($operand.1[0]),+), $simd.$method($($operand.1[1]),+), $simd.$method($($operand.1[2]),+), $simd.$method($($operand.1[3]),+)])
    };
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<S: Lanes> $name for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self.0, $method, self, other)
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<S: Lanes> Wide<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self(self.0, [self.0.splat(value); 4])
    }

    /// Rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        each!(self.0, mul_add, self, factor, addend)
    }

    /// The square root.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each!(self.0, sqrt, self)
    }

    /// Neither may be NaN, on which instruction sets disagree.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        each!(self.0, min, self, other)
    }

    /// Neither may be NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        each!(self.0, max, self, other)
    }

    /// `then` where this is greater than `other`, and `otherwise` elsewhere.
    #[inline(always)]
    pub fn if_above(self, other: Self, then: Self, otherwise: Self) -> Self {
        each!(self.0, if_above, self, other, then, otherwise)
    }

    /// Held within bounds. NaN becomes `low`.
    #[inline(always)]
    pub fn hold(self, low: f64, high: f64) -> Self {
        let low = self.constant(low);
        self.if_above(low, self, low).min(self.constant(high))
    }

    /// Zero in place of NaN.
    #[inline(always)]
    pub fn nan_to_zero(self) -> Self {
        each!(self.0, nan_to_zero, self)
    }

    /// Changes each lane's bits. `Bits` must be as wide as a lane.
    #[inline(always)]
    fn map_bits<Bits: bytemuck::Pod>(mut self, change: impl Fn(Bits) -> Bits) -> Self {
        for bits in cast_slice_mut(&mut self.1) {
            *bits = change(*bits);
        }
        self
    }
}

/// Visits `$count` lines one [`Wide`] at a time, as the cursor `$at`.
///
/// It is a macro because a closure would not reliably inherit the vector instructions.
#[macro_export]
macro_rules! for_each_wide {
    ($at:ident in $simd:expr, $count:expr => $body:block) => {
        for line in 0..$count {
            for part in 0..$crate::Cursor::parts($simd) {
                let $at = $crate::Cursor { simd: $simd, line, part };
                $body
            }
        }
    };
}

/// A place in any run of lines.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Cursor<S> {
    pub simd: S,
    pub line: usize,
    pub part: usize,
}

impl<S: Lanes> Cursor<S> {
    /// How many [`Wide`] make a line.
    #[inline(always)]
    pub fn parts(_: S) -> usize {
        size_of::<Line>() / size_of::<[S::Vector; 4]>()
    }

    /// The same part of another line.
    #[inline(always)]
    pub fn on(self, line: usize) -> Self {
        Self { line, ..self }
    }

    /// The values here.
    #[inline(always)]
    pub fn get(self, lines: &[Line]) -> Wide<S> {
        Wide(self.simd, cast_slice(std::slice::from_ref(&lines[self.line]))[self.part])
    }

    /// Replaces the values here.
    #[inline(always)]
    pub fn set(self, lines: &mut [Line], value: Wide<S>) {
        cast_slice_mut(std::slice::from_mut(&mut lines[self.line]))[self.part] = value.1;
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Wide<S> {
        Wide(self.simd, [self.simd.splat(value); 4])
    }

    /// Adds `a * b` to running sums, one for each place in a line.
    #[inline(always)]
    pub fn accumulate(self, sums: &mut Line, a: Wide<S>, b: Wide<S>) {
        let (first, sums) = (self.on(0), std::slice::from_mut(sums));
        first.set(sums, a.mul_add(b, first.get(sums)));
    }
}

/// Runs a block, generic over `$simd`, on [`Vectors`] or [`Doubles`]. Closures cannot be generic,
/// so the block lists what it captures, with `'a` for any lifetime.
#[macro_export]
macro_rules! vectorised {
    ($vectors:expr, $simd:ident, ($($name:ident: $kind:ty = $value:expr),* $(,)?) -> $output:ty $body:block) => {{
        struct Kernel<'a>($($kind,)* std::marker::PhantomData<&'a ()>);
        impl<'a> $crate::WithLanes for Kernel<'a> {
            type Output = $output;

            #[inline(always)]
            fn with_lanes<S: $crate::Lanes>(self, $simd: S) -> $output {
                let Kernel($($name,)* _) = self;
                $body
            }
        }
        $vectors.dispatch(Kernel($($value,)* std::marker::PhantomData))
    }};
}
