//! The register-blocked float32 kernel that rules out nearly all pairs.

use pulp::Simd;

use crate::sketch::Norm;

/// Queries that share one pass over a panel. Twelve sums fill AVX2's registers.
pub const GROUP: usize = 6;
/// After this many coordinates, the kernel checks whether any pair can still get through.
pub const STAGE: usize = 32;

/// One value for each site of a panel.
pub type Line<S> = [<S as Simd>::f32s; 2];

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
    let mut sums = [[simd.splat_f32s(0.0); 2]; GROUP];
    for (stage, lines) in panel.chunks(STAGE + 1).enumerate() {
        let (offsets, lines) = (lines[0], &lines[1..]);
        let mut coordinates = queries;
        for query in &mut coordinates {
            *query = &query[stage * STAGE..][..lines.len()];
        }
        for sum in &mut sums {
            *sum = [simd.sub_f32s(sum[0], offsets[0]), simd.sub_f32s(sum[1], offsets[1])];
        }
        for (axis, line) in lines.iter().enumerate() {
            for (sum, query) in sums.iter_mut().zip(coordinates) {
                let value = simd.splat_f32s(query[axis]);
                for half in 0..2 {
                    sum[half] = match norm {
                        Norm::Euclidean => simd.mul_add_e_f32s(value, line[half], sum[half]),
                        Norm::Manhattan => {
                            let apart = simd.abs_f32s(simd.sub_f32s(value, line[half]));
                            simd.sub_f32s(sum[half], apart)
                        }
                    };
                }
            }
        }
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
