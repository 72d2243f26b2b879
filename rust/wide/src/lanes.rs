//! An instruction set together with a precision.

use bytemuck::Pod;
use coresift_runtime::Isa;
use pulp::{Arch, Simd, WithSimd};

use crate::Precision;

/// The operations on one vector.
#[allow(missing_docs)]
pub trait Lanes: Copy {
    type Vector: Pod;
    const PRECISION: Precision;

    fn splat(self, value: f64) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn nan_to_zero(self, a: Self::Vector) -> Self::Vector;
    fn if_above(
        self,
        a: Self::Vector,
        b: Self::Vector,
        then: Self::Vector,
        otherwise: Self::Vector,
    ) -> Self::Vector;
}

/// Code for any [`Lanes`].
#[allow(missing_docs)]
pub trait WithLanes {
    type Output;

    fn with_lanes<S: Lanes>(self, simd: S) -> Self::Output;
}

macro_rules! lanes {
    ($name:ident, $cell:ty, $vector:ident, $splat:ident, $select:ident, $equal:ident, $above:ident,
     $($method:ident($($operand:ident),+) = $native:ident),+) => {
        /// Wraps an instruction set as [`Lanes`], and code for [`Lanes`] as code for pulp.
        #[derive(Clone, Copy)]
        struct $name<T>(T);

        impl<Op: WithLanes> WithSimd for $name<Op> {
            type Output = Op::Output;

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> Op::Output {
                self.0.with_lanes($name(simd))
            }
        }

        impl<S: Simd> Lanes for $name<S> {
            type Vector = S::$vector;
            const PRECISION: Precision = Precision::$name;

            #[inline(always)]
            fn splat(self, value: f64) -> S::$vector {
                self.0.$splat(value as $cell)
            }

            #[inline(always)]
            fn nan_to_zero(self, a: S::$vector) -> S::$vector {
                self.0.$select(self.0.$equal(a, a), a, self.splat(0.0))
            }

            #[inline(always)]
            fn if_above(self, a: S::$vector, b: S::$vector, then: S::$vector, otherwise: S::$vector) -> S::$vector {
                self.0.$select(self.0.$above(a, b), then, otherwise)
            }

            $(#[inline(always)]
            fn $method(self, $($operand: S::$vector),+) -> S::$vector {
                self.0.$native($($operand),+)
            })+
        }
    };
}

lanes! {
    Double, f64, f64s, splat_f64s, select_f64s, equal_f64s, greater_than_f64s,
    add(a, b) = add_f64s, sub(a, b) = sub_f64s, mul(a, b) = mul_f64s, div(a, b) = div_f64s,
    min(a, b) = min_f64s, max(a, b) = max_f64s, sqrt(a) = sqrt_f64s, mul_add(a, b, c) = mul_add_f64s
}
lanes! {
    Single, f32, f32s, splat_f32s, select_f32s, equal_f32s, greater_than_f32s,
    add(a, b) = add_f32s, sub(a, b) = sub_f32s, mul(a, b) = mul_f32s, div(a, b) = div_f32s,
    min(a, b) = min_f32s, max(a, b) = max_f32s, sqrt(a) = sqrt_f32s, mul_add(a, b, c) = mul_add_f32s
}

/// Runs code in either precision.
#[derive(Clone, Copy, Debug)]
pub struct Vectors(pub Isa, pub Precision);

/// Runs code in float64, so that no other version of it is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Doubles(pub Isa);

impl Vectors {
    /// Only code inlined into `op` gets the instructions.
    #[inline(always)]
    pub fn dispatch<Op: WithLanes>(self, op: Op) -> Op::Output {
        match self.1 {
            Precision::Double => self.0.dispatch(Double(op)),
            // Emulating so many lanes in the tests would take minutes to compile.
            #[allow(unreachable_patterns)]
            Precision::Single => match self.0 {
                Isa::Native(arch) => arch,
                _ => Arch::Scalar,
            }
            .dispatch(Single(op)),
        }
    }
}

impl Doubles {
    /// Only code inlined into `op` gets the instructions.
    #[inline(always)]
    pub fn dispatch<Op: WithLanes>(self, op: Op) -> Op::Output {
        self.0.dispatch(Double(op))
    }
}
