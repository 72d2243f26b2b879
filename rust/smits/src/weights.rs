//! The four weighting functions.

use coresift_runtime::Job;

use crate::neighbourhoods::Neighbourhoods;
use crate::plane::Plane;
use crate::{Error, Problem, Weighting};

/// Arithmetic in one parallel task: enough to be worth handing to another thread.
pub const TASK_COST: usize = 100_000;
/// Neighbours that are measured in one go: the default `k`.
const BATCH: usize = 5;

/// Weighs rows against their current neighbours.
pub struct Scales<'a> {
    problem: Problem<'a>,
    /// For remoteness, the sorted initial proximity and surrounding weights.
    initial: [Vec<f64>; 2],
}

#[derive(Default)]
struct Scratch {
    pull: Vec<f64>,
    plane: Plane,
}

impl<'a> Scales<'a> {
    /// The scales for a table from which nothing is removed yet, and every row's weight.
    pub fn calibrate(
        problem: Problem<'a>,
        near: &Neighbourhoods,
        job: &Job,
    ) -> Result<(Self, Vec<f64>), Error> {
        let rows = Vec::from_iter(0..problem.inputs.rows() as u32);
        let mut scales = Self { problem, initial: Default::default() };
        if problem.weighting == Weighting::Remoteness {
            for (initial, weighting) in
                scales.initial.iter_mut().zip([Weighting::Proximity, Weighting::Surrounding])
            {
                *initial = Self::calibrate(Problem { weighting, ..problem }, near, job)?.1;
                initial.sort_unstable_by(f64::total_cmp);
            }
        }
        let mut weights = Vec::new();
        scales.weigh(&rows, near, job, &mut weights)?;
        Ok((scales, weights))
    }

    /// Replaces `weights` by those of `rows`. Each is finite and not negative.
    pub fn weigh(
        &self,
        rows: &[u32],
        near: &Neighbourhoods,
        job: &Job,
        weights: &mut Vec<f64>,
    ) -> Result<(), Error> {
        let Problem { inputs, weighting, k, .. } = self.problem;
        let passes = if weighting == Weighting::Nonlinearity { k.min(inputs.columns()) } else { 1 };
        let task_rows = TASK_COST.div_ceil(k * inputs.columns() * passes);
        weights.resize(rows.len(), 0.0);
        let tasks = rows.chunks(task_rows).zip(weights.chunks_mut(task_rows));
        let isa = job.isa();
        job.for_each_with(tasks, Scratch::default, |scratch, (rows, weights)| {
            for (&row, weight) in rows.iter().zip(weights) {
                let neighbours = near.of(row);
                *weight = match weighting {
                    Weighting::Proximity => self.proximity(row, neighbours),
                    Weighting::Surrounding => self.surrounding(row, neighbours, &mut scratch.pull),
                    Weighting::Remoteness => self.remoteness(row, neighbours, &mut scratch.pull),
                    Weighting::Nonlinearity => {
                        scratch.plane.distance(&self.problem, row, neighbours, isa)
                    }
                };
            }
        })?;
        match rows.iter().zip(weights).find(|(_, weight)| !weight.is_finite()) {
            Some((&row, _)) => Err(Error::Overflow(row)),
            None => Ok(()),
        }
    }

    fn proximity(&self, row: u32, neighbours: impl Iterator<Item = u32> + Clone) -> f64 {
        let (problem, k) = (&self.problem, self.problem.k as f64);
        let point = |row: u32| [problem.inputs.row(row), problem.target(row)];
        let (mut sum, mut rest) = (0.0, neighbours.clone());
        for start in (0..problem.k).step_by(BATCH) {
            let (mut batch, len) = ([[&[][..]; 2]; BATCH], BATCH.min(problem.k - start));
            batch.iter_mut().zip(&mut rest).for_each(|(slot, other)| *slot = point(other));
            let distances: [_; BATCH] = problem.metric.distances(point(row), &batch[..len]);
            distances[..len].iter().for_each(|distance| sum += distance);
        }
        if sum.is_finite() {
            return sum / k;
        }
        neighbours.map(|other| problem.metric.length(problem.vector(row, other)) / k).sum()
    }

    fn surrounding(
        &self,
        row: u32,
        neighbours: impl Iterator<Item = u32> + Clone,
        pull: &mut Vec<f64>,
    ) -> f64 {
        let (problem, k) = (&self.problem, self.problem.k as f64);
        // Where the sums overflow, their terms are made smaller first.
        for share in [1.0, k.recip()] {
            pull.clear();
            pull.resize(problem.axes(), 0.0);
            for other in neighbours.clone() {
                let steps = problem.vector(row, other).enumerate();
                steps.for_each(|(axis, step)| pull[axis] += step * share);
            }
            if pull.iter().all(|sum| sum.is_finite()) {
                return problem.metric.length(pull.iter().map(|sum| sum / (k * share)));
            }
        }
        f64::INFINITY
    }

    fn remoteness(
        &self,
        row: u32,
        neighbours: impl Iterator<Item = u32> + Clone,
        pull: &mut Vec<f64>,
    ) -> f64 {
        self.mean_rank([
            self.proximity(row, neighbours.clone()),
            self.surrounding(row, neighbours, pull),
        ])
    }

    /// A rank counts the initial weights below the current one, which keeps every update local.
    pub fn mean_rank(&self, current: [f64; 2]) -> f64 {
        let rank = |nth: usize| self.initial[nth].partition_point(|&weight| weight < current[nth]);
        (rank(0) + rank(1)) as f64 / 2.0
    }
}
