//! The four weighting functions.

use coresift_runtime::Job;

use crate::neighbourhoods::Neighbourhoods;
use crate::plane::Plane;
use crate::{Error, Problem, Weighting};

/// Arithmetic in one parallel task: enough to be worth handing to another thread.
const TASK_COST: usize = 100_000;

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

    fn vector(&self, from: u32, to: u32) -> impl Iterator<Item = f64> + Clone {
        let problem = &self.problem;
        let inputs = problem.inputs.row(from).iter().zip(problem.inputs.row(to));
        inputs.chain(problem.target(from).iter().zip(problem.target(to))).map(|(a, b)| a - b)
    }

    fn proximity(&self, row: u32, neighbours: impl Iterator<Item = u32>) -> f64 {
        let distances = neighbours.map(|other| self.problem.metric.length(self.vector(row, other)));
        distances.sum::<f64>() / self.problem.k as f64
    }

    fn surrounding(
        &self,
        row: u32,
        neighbours: impl Iterator<Item = u32>,
        pull: &mut Vec<f64>,
    ) -> f64 {
        pull.clear();
        pull.resize(self.problem.inputs.columns() + self.problem.target(row).len(), 0.0);
        for other in neighbours {
            self.vector(row, other).enumerate().for_each(|(axis, step)| pull[axis] += step);
        }
        self.problem.metric.length(pull.iter().map(|sum| sum / self.problem.k as f64))
    }

    /// A rank counts the initial weights below the current one, which keeps every update local.
    fn remoteness(
        &self,
        row: u32,
        neighbours: impl Iterator<Item = u32> + Clone,
        pull: &mut Vec<f64>,
    ) -> f64 {
        let current =
            [self.proximity(row, neighbours.clone()), self.surrounding(row, neighbours, pull)];
        let rank = |nth: usize| self.initial[nth].partition_point(|&weight| weight < current[nth]);
        (rank(0) + rank(1)) as f64 / 2.0
    }
}
