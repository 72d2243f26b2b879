//! Rows ordered into compact blocks.
//!
//! A run of rows is cut near its mean along the axis that varies most. Where the values leave a
//! wide gap, the cut goes through the gap, which sets apart outliers, categories and clusters.
//! Elsewhere it moves to a multiple of `BLOCK`, which keeps blocks full.

use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Interrupted, Job, Matrix};

use crate::boxes::{max, min};
use crate::sketch::Sketch;

/// The most sites in a block, blocks on a shelf, and queries in a tile.
pub const BLOCK: usize = 64;
/// A run's spread is measured on this many rows, or on one in so many if that is more.
const SPREAD_SAMPLE: usize = 32;
/// A gap is wide if it exceeds the run's radius. An unfilled block matters less in a run that has
/// a multiple of this many rows, so that the gap may be narrower in proportion.
const ROWS_PER_GAP: usize = 256;
/// After this many lopsided cuts a run is cut in half, which bounds the depth.
const MOST_LOPSIDED: u32 = 48;
const ROWS_PER_TASK: usize = 4096;

/// Where a block starts, and how many cuts came before the one that parts it from the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cut {
    pub start: usize,
    pub depth: u32,
}

struct Run<'a> {
    /// Each row, after its coordinate along the axis of the last cut.
    rows: &'a mut [(f64, u32)],
    cut: Cut,
    depth: u32,
    lopsided: u32,
}

/// `rows` in a compact order, and its blocks. No block crosses a multiple of `BLOCK`.
pub fn compact_order(
    data: Matrix,
    rows: impl Iterator<Item = u32>,
    sketch: &Sketch,
    job: &Job,
) -> Result<(Vec<u32>, Vec<Cut>), Interrupted> {
    let mut rows = Vec::from_iter(rows.map(|row| (0.0, row)));
    let whole = Run { rows: &mut rows, cut: Cut { start: 0, depth: 0 }, depth: 1, lopsided: 0 };
    let (mut runs, mut cuts) = (vec![whole], Vec::new());
    while !runs.is_empty() {
        let (tasks, shared) = (std::mem::take(&mut runs), Mutex::new((&mut runs, &mut cuts)));
        job.for_each(tasks.into_iter(), |run| {
            let (mut small, mut large, mut found) = (vec![run], Vec::new(), Vec::new());
            while let Some(run) = small.pop() {
                if run.cut.start % BLOCK + run.rows.len() <= BLOCK {
                    found.push(run.cut);
                    continue;
                }
                for part in run.split(data, sketch) {
                    if part.rows.len() > ROWS_PER_TASK { &mut large } else { &mut small }
                        .push(part);
                }
            }
            let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
            shared.0.append(&mut large);
            shared.1.append(&mut found);
        })?;
    }
    cuts.sort_unstable();
    Ok((rows.iter().map(|&(_, row)| row).collect(), cuts))
}

impl<'a> Run<'a> {
    fn split(self, data: Matrix, sketch: &Sketch) -> [Self; 2] {
        let Self { rows, cut, depth, lopsided } = self;
        let (len, (axis, mean, radius)) = (rows.len(), widest_axis(data, rows, sketch));
        for (key, row) in rows.iter_mut() {
            *key = sketch.coordinate(data.row(*row), axis);
        }
        let mut below = 0;
        for nth in 0..len {
            let is_below = rows[nth].0 <= mean;
            rows.swap(below, nth);
            below += usize::from(is_below);
        }
        let highest = rows[..below].iter().fold(f64::NEG_INFINITY, |most, row| max(most, row.0));
        let lowest = rows[below..].iter().fold(f64::INFINITY, |least, row| min(least, row.0));
        let is_free = lopsided < MOST_LOPSIDED && (1..len).contains(&below);
        let mut at = below;
        if !is_free || (lowest - highest) * (len / ROWS_PER_GAP).max(1) as f64 <= radius {
            let wish = cut.start + if is_free { below } else { len / 2 };
            let inside = (cut.start / BLOCK + 1, (cut.start + len - 1) / BLOCK);
            at = ((wish + BLOCK / 2) / BLOCK).clamp(inside.0, inside.1) * BLOCK - cut.start;
            let (side, first) = if at < below { (0..below, 0) } else { (below..len, below) };
            rows[side].select_nth_unstable_by(at - first, |a, b| a.0.total_cmp(&b.0));
        }
        let lopsided = lopsided + u32::from(at.min(len - at) < len / 8);
        let (left, right) = rows.split_at_mut(at);
        [(left, cut), (right, Cut { start: cut.start + at, depth })].map(|(rows, cut)| Self {
            rows,
            cut,
            depth: depth + 1,
            lopsided,
        })
    }
}

/// The axis of greatest absolute deviation, its mean, and the run's radius over all axes.
fn widest_axis(data: Matrix, rows: &[(f64, u32)], sketch: &Sketch) -> (usize, f64, f64) {
    let step = (rows.len() / SPREAD_SAMPLE).clamp(1, SPREAD_SAMPLE.max(rows.len() >> 10));
    let sample = rows.iter().step_by(step);
    let (axes, share) = (sketch.axes(), (sample.len() as f64).recip());
    let mut points = Vec::with_capacity(sample.len() * axes);
    sample.for_each(|&(_, row)| points.extend(sketch.coordinates(data.row(row)).take(axes)));
    // Going through the first point makes a constant axis exactly zero, however large it is.
    let (origin, mut means, mut spreads) = (&points[..axes], [0.0; BLOCK], [0.0; BLOCK]);
    for point in points.chunks_exact(axes) {
        for ((mean, value), origin) in means.iter_mut().zip(point).zip(origin) {
            *mean += (value - origin) * share;
        }
    }
    means.iter_mut().zip(origin).for_each(|(mean, origin)| *mean += origin);
    for point in points.chunks_exact(axes) {
        for ((spread, mean), value) in spreads.iter_mut().zip(&means).zip(point) {
            *spread += (value - mean).abs() * share;
        }
    }
    let axis = (0..axes).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0);
    let shares = spreads[..axes].iter().map(|spread| (spread / spreads[axis]).powi(2));
    (axis, means[axis], max(spreads[axis] * shares.sum::<f64>().sqrt(), 0.0))
}

/// Where each shelf starts among the blocks, and where the last one ends. Shelves are at least half
/// full, and end at the earliest cut that allows it.
pub fn shelve(cuts: &[Cut]) -> Vec<usize> {
    let (mut starts, mut start) = (vec![0], 0);
    while cuts.len() - start > BLOCK {
        let ends = start + BLOCK / 2..=start + BLOCK;
        start = ends.rev().min_by_key(|&end| cuts[end].depth).unwrap_or(start + BLOCK);
        starts.push(start);
    }
    starts.push(cuts.len());
    starts
}
