//! Each point's summed distance to many others.

use coresift_runtime::{Checkpoint, Interrupted, Job};
use pulp::{Simd, WithSimd};

use crate::tiles::{TILE, Tiles};
use crate::{Error, Points};

/// Vectors of points by reference rows, whose products fill AVX2's registers.
const VECTORS: usize = 2;
const ROWS: usize = 6;
/// Sums move to `f64` after this many reference rows, which also stay in the cache meanwhile.
const RUN: usize = 16 * ROWS;
const TASK_ROWS: usize = 4 * TILE;

/// For each of `points`, the weighted sum of its distances to the rows of `reference`.
///
/// Squared distances come from inner products, so the points should be centred. A distance near
/// zero may then be off by a thousandth of the points' length.
pub fn distance_sums(
    points: Points,
    reference: Points,
    weights: &[f32],
    job: &Job,
) -> Result<Vec<f64>, Error> {
    if reference.columns != points.columns || weights.len() != reference.len() {
        return Err(Error::Mismatch("reference rows or their weights"));
    }
    let (packed, isa, columns) = (pack(reference, weights), job.isa(), points.columns);
    let mut sums = vec![0.0; points.len().next_multiple_of(TILE)];
    let tasks = points.values.chunks(TASK_ROWS * columns).zip(sums.chunks_mut(TASK_ROWS));
    job.for_each_long(
        tasks,
        || (),
        |(), (values, sums), checkpoint| {
            isa.dispatch(Task {
                points: Points { values, columns },
                packed: &packed,
                sums,
                checkpoint,
            })
        },
    )?;
    sums.truncate(points.len());
    Ok(sums)
}

/// For each `ROWS` rows: their weights, their squared lengths, and each coordinate times -2.
fn pack(reference: Points, weights: &[f32]) -> Vec<[f32; ROWS]> {
    let stride = reference.columns + 2;
    let mut packed = vec![[0.0; ROWS]; reference.len().div_ceil(ROWS) * stride];
    for (nth, &weight) in weights.iter().enumerate() {
        let (group, row) = (&mut packed[nth / ROWS * stride..][..stride], reference.row(nth));
        let head = [weight, squared_length(row)].into_iter();
        for (to, value) in group.iter_mut().zip(head.chain(row.iter().map(|own| -2.0 * own))) {
            to[nth % ROWS] = value;
        }
    }
    packed
}

fn squared_length(row: &[f32]) -> f32 {
    row.iter().map(|&own| f64::from(own).powi(2)).sum::<f64>() as f32
}

struct Task<'a> {
    points: Points<'a>,
    packed: &'a [[f32; ROWS]],
    sums: &'a mut [f64],
    checkpoint: Checkpoint<'a>,
}

impl WithSimd for Task<'_> {
    type Output = Result<(), Interrupted>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (tiles, mut lengths) = (Tiles::new(self.points), [0.0; TASK_ROWS]);
        for (row, length) in lengths[..self.points.len()].iter_mut().enumerate() {
            *length = squared_length(self.points.row(row));
        }
        let stride = self.points.columns + 2;
        for run in self.packed.chunks(RUN / ROWS * stride) {
            let parts = lengths.chunks(TILE).zip(self.sums.chunks_mut(TILE));
            for (tile, (lengths, sums)) in tiles.iter().zip(parts) {
                let mut partial = [0.0; TILE];
                for group in run.chunks_exact(stride) {
                    add_distances(simd, tile, lengths, group, &mut partial);
                }
                sums.iter_mut().zip(partial).for_each(|(sum, own)| *sum += f64::from(own));
            }
            (self.checkpoint)()?;
        }
        Ok(())
    }
}

#[inline(always)]
fn add_distances<S: Simd>(
    simd: S,
    tile: &[f32],
    lengths: &[f32],
    group: &[[f32; ROWS]],
    sums: &mut [f32; TILE],
) {
    let (tile, lengths) = (S::as_simd_f32s(tile).0, S::as_simd_f32s(lengths).0);
    let (weights, their_lengths, zero) = (group[0], group[1], simd.splat_f32s(0.0));
    for (nth, sums) in S::as_mut_simd_f32s(sums).0.chunks_exact_mut(VECTORS).enumerate() {
        let mut squares = [[zero; VECTORS]; ROWS];
        for (column, values) in tile.chunks_exact(TILE / S::F32_LANES).zip(&group[2..]) {
            let own = &column[nth * VECTORS..][..VECTORS];
            for (squares, &value) in squares.iter_mut().zip(values) {
                for (square, &own) in squares.iter_mut().zip(own) {
                    *square = simd.mul_add_f32s(own, simd.splat_f32s(value), *square);
                }
            }
        }
        for (row, squares) in squares.into_iter().enumerate() {
            let (weight, theirs) =
                (simd.splat_f32s(weights[row]), simd.splat_f32s(their_lengths[row]));
            for (vector, square) in squares.into_iter().enumerate() {
                let both = simd.add_f32s(lengths[nth * VECTORS + vector], theirs);
                let distance = simd.sqrt_f32s(simd.max_f32s(simd.add_f32s(square, both), zero));
                sums[vector] = simd.mul_add_f32s(distance, weight, sums[vector]);
            }
        }
    }
}
