//! Rows ordered into compact blocks, and the bounds that let a search skip them.

use coresift_runtime::{Interrupted, Job, Matrix};

use crate::sketch::{Norm, Sketch};

/// Sites in a block, blocks on a shelf, and queries in a tile.
pub const BLOCK: usize = 64;
/// Ordering and bounds look at this many leading coordinates. Further ones rarely prune.
const MOST_LEADING: usize = 32;
const SPREAD_SAMPLE: usize = 48;
const ROWS_PER_TASK: usize = 4096;

pub fn leading(sketch: &Sketch) -> usize {
    sketch.width().min(MOST_LEADING)
}

/// Positions in `rows`, ordered so that every aligned run of `BLOCK * 2^i` lies close together.
pub fn compact_order(
    data: Matrix,
    rows: &[u32],
    sketch: &Sketch,
    job: &Job,
) -> Result<Vec<u32>, Interrupted> {
    let width = leading(sketch);
    let mut points = vec![0.0; rows.len() * width];
    let parts = rows.chunks(ROWS_PER_TASK).zip(points.chunks_mut(ROWS_PER_TASK * width));
    job.for_each(parts, |(rows, points)| {
        for (&row, point) in rows.iter().zip(points.chunks_mut(width)) {
            sketch.project(data.row(row), point);
        }
    })?;
    let mut order = Vec::from_iter((0..rows.len() as u32).map(|position| (0.0f32, position)));
    let mut span = rows.len().next_power_of_two();
    while span > BLOCK {
        job.for_each(order.chunks_mut(span.max(ROWS_PER_TASK)), |part| {
            for run in part.chunks_mut(span).filter(|run| run.len() > span / 2) {
                let axis = widest_axis(&points, width, run);
                for (key, position) in run.iter_mut() {
                    *key = points[*position as usize * width + axis];
                }
                run.select_nth_unstable_by(span / 2, |a, b| a.0.total_cmp(&b.0));
            }
        })?;
        span /= 2;
    }
    Ok(order.into_iter().map(|(_, position)| position).collect())
}

/// The axis along which a split at the median separates most. A column that is nearly constant,
/// such as a rare indicator, has a large variance but a small absolute deviation.
fn widest_axis(points: &[f32], width: usize, run: &[(f32, u32)]) -> usize {
    let sample = run.iter().step_by(run.len().div_ceil(SPREAD_SAMPLE));
    let sample = sample.map(|&(_, position)| &points[position as usize * width..][..width]);
    let share = (sample.len() as f32).recip();
    let (mut means, mut spreads) = ([0.0; MOST_LEADING], [0.0f32; MOST_LEADING]);
    for point in sample.clone() {
        means.iter_mut().zip(point).for_each(|(mean, value)| *mean += value * share);
    }
    for point in sample {
        for ((spread, mean), value) in spreads.iter_mut().zip(means).zip(point) {
            *spread += (value - mean).abs();
        }
    }
    (0..width).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0)
}

/// The extent of some points along one axis.
#[derive(Clone, Copy)]
pub struct Interval {
    low: f32,
    high: f32,
}

impl Interval {
    pub const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY };

    #[inline(always)]
    pub fn point(value: f32) -> Self {
        Self { low: value, high: value }
    }

    #[inline(always)]
    pub fn include(&mut self, other: Self) {
        *self = Self { low: self.low.min(other.low), high: self.high.max(other.high) };
    }
}

/// Up to `BLOCK` boxes, stored axis by axis so that one pass measures them all.
pub struct Boxes {
    lows: Vec<[f32; BLOCK]>,
    highs: Vec<[f32; BLOCK]>,
    len: usize,
}

impl Boxes {
    pub fn new(axes: usize) -> Self {
        Self { lows: vec![[0.0; BLOCK]; axes], highs: vec![[0.0; BLOCK]; axes], len: 0 }
    }

    fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline]
    pub fn push(&mut self, sides: impl Iterator<Item = Interval>) {
        for ((lows, highs), side) in self.lows.iter_mut().zip(&mut self.highs).zip(sides) {
            (lows[self.len], highs[self.len]) = (side.low, side.high);
        }
        self.len += 1;
    }

    #[inline(always)]
    pub fn get(&self, nth: usize) -> impl Iterator<Item = Interval> {
        let axes = self.lows.iter().zip(&self.highs);
        axes.map(move |(lows, highs)| Interval { low: lows[nth], high: highs[nth] })
    }

    /// The smallest box around them all.
    pub fn hull(&self) -> Vec<Interval> {
        let mut hull = vec![Interval::EMPTY; self.lows.len()];
        for nth in 0..self.len {
            hull.iter_mut().zip(self.get(nth)).for_each(|(all, side)| all.include(side));
        }
        hull
    }

    /// The least distance from each box to `other`.
    #[inline(always)]
    pub fn gaps(&self, other: impl Iterator<Item = Interval>, norm: Norm) -> [f32; BLOCK] {
        // `f32::max` spends instructions on NaN, which cannot occur.
        let max = |a: f32, b: f32| if a > b { a } else { b };
        let mut sums = [0.0; BLOCK];
        for ((lows, highs), side) in self.lows.iter().zip(&self.highs).zip(other) {
            for nth in 0..BLOCK {
                let gap = max(max(lows[nth] - side.high, side.low - highs[nth]), 0.0);
                sums[nth] += if norm == Norm::Euclidean { gap * gap } else { gap };
            }
        }
        sums
    }

    /// A measure of how far each box's centre is from `other`'s.
    #[inline(always)]
    fn remoteness(&self, other: &[Interval]) -> [f32; BLOCK] {
        let mut sums = [0.0; BLOCK];
        for ((lows, highs), side) in self.lows.iter().zip(&self.highs).zip(other) {
            for nth in 0..BLOCK {
                sums[nth] += (lows[nth] + highs[nth] - (side.low + side.high)).powi(2);
            }
        }
        sums
    }
}

/// The boxes within `reach` of `hull`, each with its gap, those with the nearest centre first.
#[inline(always)]
pub fn nearest_first(
    sets: &[Boxes],
    hull: &[Interval],
    reach: f32,
    norm: Norm,
) -> impl Iterator<Item = (usize, f32)> + use<> {
    let mut near = Vec::with_capacity(sets.len() * BLOCK);
    for (set, boxes) in sets.iter().enumerate() {
        let (gaps, remoteness) = (boxes.gaps(hull.iter().copied(), norm), boxes.remoteness(hull));
        for nth in (0..boxes.len()).filter(|&nth| gaps[nth] <= reach) {
            near.push((remoteness[nth].to_bits(), set * BLOCK + nth, gaps[nth]));
        }
    }
    near.sort_unstable_by_key(|entry| entry.0);
    near.into_iter().map(|(_, nth, gap)| (nth, gap))
}

/// The box nearest to `point` and, among those that hold it, the one with the nearest centre.
#[inline(always)]
pub fn nearest(sets: &[Boxes], point: &[Interval], norm: Norm) -> usize {
    let mut best = ((f32::INFINITY, f32::INFINITY), 0);
    for (set, boxes) in sets.iter().enumerate() {
        let (gaps, remoteness) = (boxes.gaps(point.iter().copied(), norm), boxes.remoteness(point));
        for nth in 0..boxes.len() {
            if (gaps[nth], remoteness[nth]) < best.0 {
                best = ((gaps[nth], remoteness[nth]), set * BLOCK + nth);
            }
        }
    }
    best.1
}
