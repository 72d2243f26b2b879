//! The float32 kernel that rules out nearly all pairs.

use pulp::Simd;

use crate::sketch::Norm;
use crate::tiles::{GROUP, Line, Term, accumulate};

/// After this many coordinates, the kernel checks whether any pair can still get through.
pub const STAGE: usize = 32;

pub fn stages(width: usize) -> usize {
    width.div_ceil(STAGE)
}

/// Lines in a panel: each stage is the sites' offsets, then their coordinates.
pub fn panel_lines(width: usize) -> usize {
    width + stages(width)
}

/// The closeness of each query to each site, or `None` once all are below `cut(stage, query)`.
///
/// Closeness is minus the Manhattan distance, or the dot product minus the site's offset.
#[inline(always)]
pub fn closeness<S: Simd>(
    simd: S,
    norm: Norm,
    panel: &[Line<S>],
    queries: [&[f32]; GROUP],
    cut: impl Fn(usize, usize) -> f32,
) -> Option<[Line<S>; GROUP]> {
    let term = if norm == Norm::Euclidean { Term::Product } else { Term::Difference };
    let mut sums = [[simd.splat_f32s(0.0); 2]; GROUP];
    for (stage, lines) in panel.chunks(STAGE + 1).enumerate() {
        let (offsets, lines) = (lines[0], &lines[1..]);
        let mut coordinates = queries;
        for query in &mut coordinates {
            *query = &query[stage * STAGE..];
        }
        for sum in &mut sums {
            *sum = [simd.sub_f32s(sum[0], offsets[0]), simd.sub_f32s(sum[1], offsets[1])];
        }
        accumulate(simd, term, lines, coordinates, &mut sums);
        let mut best = simd.splat_f32s(f32::NEG_INFINITY);
        for (query, sum) in sums.iter().enumerate() {
            let closest = simd.max_f32s(sum[0], sum[1]);
            best = simd.max_f32s(best, simd.sub_f32s(closest, simd.splat_f32s(cut(stage, query))));
        }
        if simd.reduce_max_f32s(best) < 0.0 {
            return None;
        }
    }
    Some(sums)
}
