//! Many classes in one tree.
//!
//! A tree is grown for one question, whether the label is in a random group of the classes, and
//! its leaves then hold a step for every class. So the histograms cost the same for any number of
//! classes. While fitting, a row holds chances rather than scores, which spares the exponentials.

use coresift_runtime::{Isa, Stream};
use rand::seq::SliceRandom;

use crate::masks::TILE_ROWS;
use crate::routing::Leaves;

/// A row's classes are padded with zeros to a multiple of this.
pub const LANES: usize = 8;
/// Keeps products of chances clear of subnormal numbers, which are slow.
const LEAST_CHANCE: f32 = 1e-15;

pub type Lanes = [f32; LANES];

/// 1 for the classes in the group, and 0 for the others and the padding.
pub fn draw_group(classes: usize, rng: &mut Stream) -> Vec<f32> {
    let mut group: Vec<f32> = (0..classes).map(|class| f32::from(class < classes / 2)).collect();
    group.shuffle(rng);
    group.resize(classes.next_multiple_of(LANES), 0.0);
    group
}

#[inline(always)]
fn total(lanes: Lanes) -> f32 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6]))
        + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

/// Runs `$body` with `$count` as a constant where it is small, which unrolls the loops over it.
macro_rules! unrolled {
    ($count:ident => $body:block) => {
        match $count {
            1 => {
                let $count = 1;
                $body
            }
            2 => {
                let $count = 2;
                $body
            }
            _ => $body,
        }
    };
}

/// Adds its leaf's values to each of a tile's rows.
pub fn add_values(isa: Isa, leaves: &Leaves, values: &[f32], scores: &mut [f32]) {
    let (values, scores) = (values.as_chunks::<LANES>().0, scores.as_chunks_mut::<LANES>().0);
    let count = scores.len() / TILE_ROWS;
    isa.run(
        #[inline(always)]
        || unrolled!(count => {
            for (row, &leaf) in scores.chunks_exact_mut(count).zip(leaves) {
                for (scores, values) in row.iter_mut().zip(&values[leaf as usize * count..][..count]) {
                    *scores = plus(*scores, *values);
                }
            }
        }),
    );
}

/// Multiplies each of a tile's rows by its leaf's factors, and scales it to a sum of 1.
pub fn apply_factors(isa: Isa, leaves: &Leaves, factors: &[f32], chances: &mut [f32]) {
    let (factors, chances) = (factors.as_chunks::<LANES>().0, chances.as_chunks_mut::<LANES>().0);
    let count = chances.len() / TILE_ROWS;
    isa.run(
        #[inline(always)]
        || unrolled!(count => {
            let mut sums = [[0.0; LANES]; TILE_ROWS];
            for ((row, &leaf), sums) in chances.chunks_exact_mut(count).zip(leaves).zip(&mut sums) {
                for (chances, factors) in row.iter_mut().zip(&factors[leaf as usize * count..][..count]) {
                    *chances = plus(times(*chances, *factors), [LEAST_CHANCE; LANES]);
                    *sums = plus(*sums, *chances);
                }
            }
            let mut scales = [0.0; TILE_ROWS];
            for (scale, &sums) in scales.iter_mut().zip(&sums) {
                *scale = 1.0 / total(sums);
            }
            for (row, &scale) in chances.chunks_exact_mut(count).zip(&scales) {
                for chances in row {
                    *chances = times(*chances, [scale; LANES]);
                }
            }
        }),
    );
}

/// The chance that a row's label is in the group.
#[inline(always)]
pub fn group_chance(chances: &[f32], group: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (&chances, &group) in chances.as_chunks().0.iter().zip(group.as_chunks().0) {
        sums = plus(sums, times(chances, group));
    }
    total(sums).min(1.0)
}

/// Adds each class's gradient and curvature to those sums, for rows of a weight, a label and chances.
#[inline(always)]
pub fn accumulate(rows: &[(f32, f32, &[f32])], gradients: &mut [f32], curvatures: &mut [f32]) {
    let sums = gradients.as_chunks_mut().0.iter_mut().zip(curvatures.as_chunks_mut().0);
    for (nth, (gradients, curvatures)) in sums.enumerate() {
        let classes = plus([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], [(nth * LANES) as f32; LANES]);
        let (mut gradient, mut curvature) = (*gradients, *curvatures);
        for &(weight, label, chances) in rows {
            let (chances, mut own) = (chances.as_chunks().0[nth], [0.0; LANES]);
            for lane in 0..LANES {
                own[lane] = if classes[lane] == label { -weight } else { 0.0 };
            }
            let weighted = times(chances, [weight; LANES]);
            gradient = plus(plus(gradient, weighted), own);
            curvature =
                plus(curvature, times(weighted, plus([1.0; LANES], times(chances, [-1.0; LANES]))));
        }
        (*gradients, *curvatures) = (gradient, curvature);
    }
}

#[inline(always)]
fn plus(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..LANES {
        a[lane] += b[lane];
    }
    a
}

#[inline(always)]
fn times(mut a: Lanes, b: Lanes) -> Lanes {
    for lane in 0..LANES {
        a[lane] *= b[lane];
    }
    a
}
