//! The register-blocked float32 loop: a group of queries against a panel of points.

use pulp::Simd;

/// Queries that share one pass over a panel. Twelve sums fill AVX2's registers.
pub const GROUP: usize = 6;

/// One value for each point of a panel.
pub type Line<S> = [<S as Simd>::f32s; 2];

/// What one coordinate of a pair adds to its sum. Each is larger for a closer pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// `a * b`
    Product,
    /// `-|a - b|`
    Difference,
    /// `-(a - b)²`
    SquaredDifference,
}

/// Adds to `sums` the terms of each query and each point, whose coordinates are in `lines`.
///
/// Every pair is summed in the order of the coordinates, whatever the width of the vectors.
#[inline(always)]
pub fn accumulate<S: Simd>(
    simd: S,
    term: Term,
    lines: &[Line<S>],
    mut queries: [&[f32]; GROUP],
    sums: &mut [Line<S>; GROUP],
) {
    for query in &mut queries {
        *query = &query[..lines.len()];
    }
    for (axis, line) in lines.iter().enumerate() {
        for (sum, query) in sums.iter_mut().zip(queries) {
            let value = simd.splat_f32s(query[axis]);
            for half in 0..2 {
                let apart = simd.sub_f32s(value, line[half]);
                sum[half] = match term {
                    Term::Product => simd.mul_add_e_f32s(value, line[half], sum[half]),
                    Term::Difference => simd.sub_f32s(sum[half], simd.abs_f32s(apart)),
                    Term::SquaredDifference => simd.negate_mul_add_e_f32s(apart, apart, sum[half]),
                };
            }
        }
    }
}
