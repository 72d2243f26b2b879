//! Lower bounds on weights, which cost one step for each change of neighbour rather than `k`.
//!
//! A running sum rounds differently from a fresh one, so it cannot decide a ranking. Less a margin,
//! it can keep a row waiting until the row might be the lightest, and only then is it weighed.

use coresift_runtime::{Job, filled};

use crate::neighbourhoods::Neighbourhoods;
use crate::weights::Scales;
use crate::{Error, Problem, Weighting};

/// With fewer neighbours, weighing afresh is as fast.
const LEAST_K: usize = 8;
/// Four times the most that one addition can round, as a share of the sizes of all terms so far.
const ROUNDING: f64 = 2.0 * f64::EPSILON;
const TASK_ROWS: usize = 64;
/// Places in a row's sums. The sum of the vectors to its neighbours follows them.
const STEPS: usize = 0;
const SIZES: usize = 1;
const DISTANCES: usize = 2;
const PULL: usize = 3;

pub struct Bounds<'a> {
    problem: Problem<'a>,
    width: usize,
    sums: Vec<f64>,
}

impl<'a> Bounds<'a> {
    pub fn new(problem: Problem<'a>, near: &Neighbourhoods, job: &Job) -> Result<Self, Error> {
        let width = match problem.weighting {
            _ if problem.k < LEAST_K => 0,
            Weighting::Proximity => PULL,
            // The margin relies on the triangle inequality.
            Weighting::Surrounding | Weighting::Remoteness if problem.metric.p() >= 1.0 => {
                PULL + problem.axes()
            }
            _ => 0,
        };
        let mut sums = filled(problem.inputs.rows(), width, 0.0)?;
        let stride = width.max(1);
        job.for_each(sums.chunks_mut(TASK_ROWS * stride).enumerate(), |(task, sums)| {
            for (row, sums) in ((task * TASK_ROWS) as u32..).zip(sums.chunks_mut(stride)) {
                // A row in its own window stays there, and the rest of it are its neighbours.
                if near.window(near.sites().of(row)).contains(&row) {
                    near.of(row).for_each(|other| add(&problem, row, other, 1.0, sums));
                }
            }
        })?;
        Ok(Self { problem, width, sums })
    }

    /// The least that `row` can weigh now that `entrant` has replaced `leaver` in its window, if
    /// that is known.
    pub fn replace(&mut self, row: u32, leaver: u32, entrant: u32, scales: &Scales) -> Option<f64> {
        let (problem, k) = (&self.problem, self.problem.k as f64);
        let sums = &mut self.sums[row as usize * self.width..][..self.width];
        sums.get(STEPS).filter(|&&steps| steps > 0.0)?;
        add(problem, row, leaver, -1.0, sums);
        add(problem, row, entrant, 1.0, sums);
        // A root rounds by up to 710 units, since its exponent is rounded.
        let roundings = sums[STEPS] + (problem.axes() + 1000) as f64;
        let margin = roundings * ROUNDING * sums[SIZES] + f64::MIN_POSITIVE;
        let least = |sum: f64| if sum.is_finite() { ((sum - margin) / k).max(0.0) } else { 0.0 };
        let surrounding = || least(problem.metric.length(sums[PULL..].iter().copied()));
        Some(match problem.weighting {
            Weighting::Proximity => least(sums[DISTANCES]),
            Weighting::Surrounding => surrounding(),
            _ => scales.mean_rank([least(sums[DISTANCES]), surrounding()]),
        })
    }
}

fn add(problem: &Problem, row: u32, other: u32, sign: f64, sums: &mut [f64]) {
    let distance = problem.metric.length(problem.vector(row, other));
    sums[STEPS] += 1.0;
    sums[SIZES] += distance;
    sums[DISTANCES] += sign * distance;
    if sums.len() > PULL {
        problem
            .vector(row, other)
            .enumerate()
            .for_each(|(axis, step)| sums[PULL + axis] += sign * step);
        // Each axis rounds by a share of its own sizes, which one distance bounds.
        sums[SIZES] += problem.axes() as f64 * distance;
    }
}
