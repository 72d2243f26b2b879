//! Arithmetic on four vectors at once, which hides the latency of long chains like the logistic.
//!
//! Every operation is exactly rounded and every sum has a fixed order, so all instruction sets
//! give the same bits.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use pulp::Simd;

/// Rows in a [`Line`]: four of the widest vectors.
pub const LINE: usize = 32;

/// A value for each of [`LINE`] rows. Everything stored for each row is a run of these.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f64; LINE]);

/// `values` padded with zeros to `count` lines.
pub fn to_lines(values: &[f64], count: usize) -> Vec<Line> {
    let mut lines = vec![Line::default(); count];
    cast_slice_mut(&mut lines)[..values.len()].copy_from_slice(values);
    lines
}

pub fn cells(lines: &[Line]) -> &[f64] {
    cast_slice(lines)
}

#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(S, [S::f64s; 4]);

/// Applies a `Simd` method to each of the four vectors.
macro_rules! each {
    ($simd:expr, $method:ident, $($operand:expr),+) => {
        [$simd.$method($($operand[0]),+), $simd.$method($($operand[1]),+), $simd.$method($($operand[2]),+), $simd.$method($($operand[3]),+)]
    };
}

macro_rules! operator {
    ($name:ident, $method:ident, $vector_method:ident) => {
        impl<S: Simd> $name for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, each!(self.0, $vector_method, self.1, other.1))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> Wide<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self(self.0, [self.0.splat_f64s(value); 4])
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, each!(self.0, mul_add_f64s, self.1, factor.1, addend.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, each!(self.0, sqrt_f64s, self.1))
    }

    /// Neither may be NaN, on which instruction sets disagree.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, each!(self.0, min_f64s, self.1, other.1))
    }

    /// Neither may be NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, each!(self.0, max_f64s, self.1, other.1))
    }

    /// Held within bounds. NaN becomes `low`.
    #[inline(always)]
    pub fn hold(self, low: f64, high: f64) -> Self {
        let low = self.constant(low);
        let above = each!(self.0, greater_than_f64s, self.1, low.1);
        Self(self.0, each!(self.0, select_f64s, above, self.1, low.1)).min(self.constant(high))
    }

    #[inline(always)]
    pub fn nan_to_zero(self) -> Self {
        let is_number = each!(self.0, equal_f64s, self.1, self.1);
        Self(self.0, each!(self.0, select_f64s, is_number, self.1, self.constant(0.0).1))
    }

    /// The number whose exponent field is this one's lowest twelve bits.
    #[inline(always)]
    pub fn low_bits_as_exponent(mut self) -> Self {
        for bits in cast_slice_mut::<_, u64>(&mut self.1) {
            *bits <<= 52;
        }
        self
    }
}

/// Visits `$count` lines one [`Wide`] at a time, as the cursor `$at`.
///
/// It is a macro because a closure would not reliably inherit the vector instructions.
macro_rules! for_each_wide {
    ($at:ident in $simd:expr, $count:expr => $body:block) => {
        for line in 0..$count {
            for part in 0..$crate::wide::Cursor::parts($simd) {
                let $at = $crate::wide::Cursor { simd: $simd, line, part };
                $body
            }
        }
    };
}
pub(crate) use for_each_wide;

/// A place in any run of lines.
#[derive(Clone, Copy)]
pub struct Cursor<S> {
    pub simd: S,
    pub line: usize,
    pub part: usize,
}

impl<S: Simd> Cursor<S> {
    #[inline(always)]
    pub fn parts(_: S) -> usize {
        LINE / (4 * S::F64_LANES)
    }

    #[inline(always)]
    pub fn get(self, lines: &[Line]) -> Wide<S> {
        Wide(self.simd, cast_slice(std::slice::from_ref(&lines[self.line]))[self.part])
    }

    #[inline(always)]
    pub fn set(self, lines: &mut [Line], value: Wide<S>) {
        cast_slice_mut(std::slice::from_mut(&mut lines[self.line]))[self.part] = value.1;
    }

    #[inline(always)]
    pub fn constant(self, value: f64) -> Wide<S> {
        Wide(self.simd, [self.simd.splat_f64s(value); 4])
    }

    /// Adds `a * b` to running sums, one for each place in a line.
    #[inline(always)]
    pub fn accumulate(self, sums: &mut Line, a: Wide<S>, b: Wide<S>) {
        let (first, sums) = (Self { line: 0, ..self }, std::slice::from_mut(sums));
        first.set(sums, a.mul_add(b, first.get(sums)));
    }
}

impl Line {
    #[inline(always)]
    pub fn sum(mut self) -> f64 {
        for half in [16, 8, 4, 2, 1] {
            for lane in 0..half {
                self.0[lane] += self.0[lane + half];
            }
        }
        self.0[0]
    }
}

/// Runs a block, generic over `$simd`, with an instruction set enabled. Closures cannot be generic,
/// so the block lists what it captures, with `'a` for any lifetime.
macro_rules! vectorised {
    ($isa:expr, $simd:ident, ($($name:ident: $kind:ty = $value:expr),* $(,)?) -> $output:ty $body:block) => {{
        struct Kernel<'a>($($kind,)* std::marker::PhantomData<&'a ()>);
        impl<'a> pulp::WithSimd for Kernel<'a> {
            type Output = $output;

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, $simd: S) -> $output {
                let Kernel($($name,)* _) = self;
                $body
            }
        }
        $isa.dispatch(Kernel($($value,)* std::marker::PhantomData))
    }};
}
pub(crate) use vectorised;
