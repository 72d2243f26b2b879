//! Herding, and then swaps of one row at a time.

use coresift_runtime::{Interrupted, Job, stream};
use pulp::{Simd, WithSimd};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::tiles::{TILE, Tiles, distances};
use crate::{Error, Points};

/// Where a search begins.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    /// Distinct rows. Without any, the first is drawn at random.
    pub rows: &'a [u32],
    /// Herding adds rows up to this many.
    pub count: usize,
    /// Also orders the swaps.
    pub seed: u64,
}

/// `start.count` rows with a low sum of `costs`, less the distance of each pair of them.
///
/// Each of at most `sweeps` sweeps offers every kept row the best swap for it. The search is serial
/// and meant for a region that fits the cache; regions can run side by side.
pub fn choose(
    points: Points,
    costs: &[f64],
    start: Start,
    sweeps: usize,
    job: &Job,
) -> Result<Vec<u32>, Error> {
    let mut is_kept = vec![false; points.len()];
    let is_new =
        |&row: &u32| is_kept.get_mut(row as usize).is_some_and(|own| !std::mem::replace(own, true));
    if !start.rows.iter().all(is_new) || !(start.rows.len()..=points.len()).contains(&start.count) {
        return Err(Error::Mismatch("first rows or the count"));
    }
    if costs.len() != points.len() || !costs.iter().all(|cost| cost.is_finite()) {
        return Err(Error::Mismatch("costs"));
    }
    Ok(job.isa().dispatch(Search { points, costs, start, sweeps, job })?)
}

struct Search<'a> {
    points: Points<'a>,
    costs: &'a [f64],
    start: Start<'a>,
    sweeps: usize,
    job: &'a Job<'a>,
}

impl WithSimd for Search<'_> {
    type Output = Result<Vec<u32>, Interrupted>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Start { rows, count, seed } = self.start;
        let (mut rng, mut field) = (stream(seed, 0, 0), Field::new(self.points, self.costs, count));
        let mut kept = Vec::with_capacity(count);
        while kept.len() < count {
            let row = match rows.get(kept.len()) {
                Some(&row) => row as usize,
                None if kept.is_empty() => rng.random_range(0..self.points.len()),
                None => field.best(simd, 0.0).0,
            };
            field.measure(simd, row);
            field.add_measured(row);
            kept.push(row as u32);
            self.job.poll()?;
        }
        for _ in 0..self.sweeps {
            kept.shuffle(&mut rng);
            let mut has_changed = false;
            for slot in &mut kept {
                let old = *slot as usize;
                field.measure(simd, old);
                let (new, value) = field.best(simd, 1.0);
                if value < field.values[old] {
                    field.swap_measured(simd, old, new);
                    (*slot, has_changed) = (new as u32, true);
                }
                self.job.poll()?;
            }
            if !has_changed {
                break;
            }
        }
        Ok(kept)
    }
}

/// What adding each row would cost, given the rows kept so far.
struct Field<'a> {
    points: Points<'a>,
    tiles: Tiles,
    /// The cost comes in a share for each kept row. That is herding's rule, and it keeps `values`
    /// small enough for `f32`.
    shares: Vec<f32>,
    values: Vec<f32>,
    /// Infinite for the kept rows and the padding, and otherwise zero.
    barriers: Vec<f32>,
    /// To the row that was measured last.
    distances: Vec<f32>,
}

impl<'a> Field<'a> {
    fn new(points: Points<'a>, costs: &[f64], count: usize) -> Self {
        let zeros = vec![0.0; points.len().next_multiple_of(TILE)];
        let (mut shares, mut barriers) = (zeros.clone(), zeros.clone());
        for (share, cost) in shares.iter_mut().zip(costs) {
            *share = (cost / count.max(1) as f64) as f32;
        }
        barriers[points.len()..].fill(f32::INFINITY);
        let (values, distances) = (zeros.clone(), zeros);
        Self { points, tiles: Tiles::new(points), shares, values, barriers, distances }
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, row: usize) {
        for (tile, out) in self.tiles.iter().zip(self.distances.chunks_exact_mut(TILE)) {
            distances(simd, tile, self.points.row(row), out);
        }
    }

    #[inline(always)]
    fn add_measured(&mut self, row: usize) {
        for ((value, share), gap) in self.values.iter_mut().zip(&self.shares).zip(&self.distances) {
            *value += share - gap;
        }
        self.barriers[row] = f32::INFINITY;
    }

    #[inline(always)]
    fn swap_measured<S: Simd>(&mut self, simd: S, old: usize, new: usize) {
        let parts = self.values.chunks_exact_mut(TILE).zip(self.distances.chunks_exact(TILE));
        for (tile, (values, olds)) in self.tiles.iter().zip(parts) {
            let mut news = [0.0; TILE];
            distances(simd, tile, self.points.row(new), &mut news);
            for ((value, old), new) in values.iter_mut().zip(olds).zip(news) {
                *value += old - new;
            }
        }
        (self.barriers[old], self.barriers[new]) = (0.0, f32::INFINITY);
    }

    /// The first of the cheapest free rows, and its value, with `share` of the measured row gone.
    #[inline(always)]
    fn best<S: Simd>(&self, simd: S, share: f32) -> (usize, f32) {
        let (mut least, mut first) = (f32::INFINITY, 0);
        for start in (0..self.values.len()).step_by(TILE) {
            let [values, barriers, gaps] = [&self.values, &self.barriers, &self.distances]
                .map(|own| S::as_simd_f32s(&own[start..start + TILE]).0);
            let mut lows = simd.splat_f32s(least);
            for ((&value, &barrier), &gap) in values.iter().zip(barriers).zip(gaps) {
                let value = simd.add_f32s(value, simd.mul_f32s(gap, simd.splat_f32s(share)));
                lows = simd.min_f32s(lows, simd.add_f32s(value, barrier));
            }
            let low = simd.reduce_min_f32s(lows);
            if low < least {
                (least, first) = (low, start);
            }
        }
        let is_least = |&row: &usize| {
            self.values[row] + self.distances[row] * share + self.barriers[row] == least
        };
        ((first..first + TILE).find(is_least).unwrap_or(first), least)
    }
}
