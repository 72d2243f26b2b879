//! Each subset's moments and their Cholesky solve, in float64.
//!
//! The two are one kernel because a batch's moments would not fit in cache, or often in memory.

use coresift_runtime::{Checkpoint, Interrupted, Job, Matrix, filled};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, MatMut, MatRef, Par};

use crate::{Error, check_labels, score_columns};

/// Arithmetic in one parallel task: enough to be worth handing to another thread.
const TASK_COST: usize = 200_000;
/// Rows of a large subset that are gathered at once.
const GATHER_ROWS: usize = 1024;

/// What a model predicts.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Targets<'a> {
    /// Fitted as +1 for a row's own class and -1 for the others.
    Classes {
        labels: &'a [u32],
        count: usize,
    },
    Values(&'a [f64]),
}

/// Ridge with an intercept, as scikit-learn defines it.
#[derive(Clone, Copy)]
pub struct Ridge<'a> {
    inputs: Matrix<'a>,
    targets: Targets<'a>,
    alpha: f64,
    standardize: bool,
}

#[derive(Default)]
struct Scratch {
    means: Vec<f64>,
    /// What each centred column is multiplied by.
    factors: Vec<f64>,
    target_means: Vec<f64>,
    gathered: Vec<f64>,
    gram: Vec<f64>,
    factor: Vec<f64>,
    solution: Vec<f64>,
}

impl<'a> Ridge<'a> {
    /// With `standardize`, each subset is first scaled by its own standard deviations.
    pub fn new(
        inputs: Matrix<'a>,
        targets: Targets<'a>,
        alpha: f64,
        standardize: bool,
    ) -> Result<Self, Error> {
        match targets {
            Targets::Classes { labels, count } => check_labels(labels, count, inputs.rows())?,
            Targets::Values(values) if values.len() != inputs.rows() => {
                return Err(Error::Lengths { inputs: inputs.rows(), targets: values.len() });
            }
            Targets::Values(_) => {}
        }
        if !(alpha > 0.0 && alpha.is_finite()) {
            return Err(Error::Alpha(alpha));
        }
        Ok(Self { inputs, targets, alpha, standardize })
    }

    /// The number of score columns in a model.
    pub fn outputs(&self) -> usize {
        match self.targets {
            Targets::Classes { count, .. } => score_columns(count),
            Targets::Values(_) => 1,
        }
    }

    /// For each subset and output, one slope for each input and then the intercept.
    ///
    /// A class that a subset lacks gets an intercept of minus infinity. A subset whose moments
    /// overflow gets NaN.
    pub fn fit(&self, subsets: &[&[u32]], job: &Job) -> Result<Vec<f64>, Error> {
        let (rows, columns) = (self.inputs.rows(), self.inputs.columns());
        for (subset, members) in subsets.iter().enumerate() {
            let &row = members.iter().max().ok_or(Error::EmptySubset(subset))?;
            if row as usize >= rows {
                return Err(Error::Row { subset, row, rows });
            }
        }
        let model_len = self.outputs() * (columns + 1);
        let mut models = filled(subsets.len(), model_len, 0.0)?;
        let size = subsets.iter().map(|subset| subset.len()).sum::<usize>() / subsets.len().max(1);
        let per_task = TASK_COST.div_ceil(size * columns * (size.min(columns) + 16) + 10_000);
        let tasks = subsets.chunks(per_task).zip(models.chunks_mut(per_task * model_len));
        let isa = job.isa();
        job.for_each_long(tasks, Scratch::default, |scratch, (subsets, models), checkpoint| {
            for (subset, model) in subsets.iter().zip(models.chunks_mut(model_len)) {
                isa.run(
                    #[inline(always)]
                    || self.fit_one(subset, scratch, model, checkpoint),
                )?;
            }
            Ok(())
        })?;
        Ok(models)
    }

    #[inline(always)]
    fn fit_one(
        &self,
        subset: &[u32],
        scratch: &mut Scratch,
        model: &mut [f64],
        checkpoint: Checkpoint,
    ) -> Result<(), Interrupted> {
        let columns = self.inputs.columns();
        self.measure(subset, scratch);
        let solved = if subset.len() < columns {
            self.solve_dual(subset, scratch)
        } else {
            self.solve_primal(subset, scratch, checkpoint)?
        };
        if solved.is_none() {
            model.fill(f64::NAN);
            return Ok(());
        }
        let outputs = model.chunks_mut(columns + 1).zip(scratch.solution.chunks(columns));
        for ((output, scaled_slopes), &target_mean) in outputs.zip(&scratch.target_means) {
            let mut intercept = target_mean;
            for column in 0..columns {
                output[column] = scaled_slopes[column] * scratch.factors[column];
                intercept -= output[column] * scratch.means[column];
            }
            let absent = matches!(self.targets, Targets::Classes { .. }) && target_mean == -1.0;
            output[columns] = if absent { f64::NEG_INFINITY } else { intercept };
        }
        Ok(())
    }

    #[inline(always)]
    fn measure(&self, subset: &[u32], scratch: &mut Scratch) {
        let Scratch { means, factors, target_means, .. } = scratch;
        let count = subset.len() as f64;
        // Going through the first row makes a constant column exactly zero once centred.
        let origin = self.inputs.row(subset[0]);
        reset(means, origin.len());
        reset(factors, origin.len());
        for &row in subset {
            let cells = self.inputs.row(row).iter().zip(origin);
            for ((sum, squares), (value, origin)) in
                means.iter_mut().zip(factors.iter_mut()).zip(cells)
            {
                *sum += value - origin;
                *squares += (value - origin) * (value - origin);
            }
        }
        for ((mean, factor), origin) in means.iter_mut().zip(factors.iter_mut()).zip(origin) {
            let shift = *mean / count;
            let deviation = (*factor / count - shift * shift).max(0.0).sqrt();
            *mean = origin + shift;
            // StandardScaler leaves a column alone when it varies by no more than rounding.
            let varies = deviation > count * mean.abs() * f64::EPSILON;
            *factor = if self.standardize && varies { deviation.recip() } else { 1.0 };
        }
        reset(target_means, self.outputs());
        match self.targets {
            Targets::Values(values) => {
                target_means[0] =
                    subset.iter().map(|&row| values[row as usize]).sum::<f64>() / count;
            }
            Targets::Classes { labels, count: classes } => {
                for output in
                    subset.iter().filter_map(|&row| own_output(labels[row as usize], classes))
                {
                    target_means[output] += 1.0;
                }
                target_means.iter_mut().for_each(|members| *members = 2.0 * *members / count - 1.0);
            }
        }
    }

    /// Leaves the centred, scaled rows in `scratch.gathered`.
    #[inline(always)]
    fn gather(&self, rows: &[u32], scratch: &mut Scratch) {
        let columns = self.inputs.columns();
        scratch.gathered.resize(rows.len() * columns, 0.0);
        for (&row, out) in rows.iter().zip(scratch.gathered.chunks_exact_mut(columns)) {
            let shifts = scratch.means.iter().zip(&scratch.factors);
            for ((out, value), (mean, factor)) in
                out.iter_mut().zip(self.inputs.row(row)).zip(shifts)
            {
                *out = (value - mean) * factor;
            }
        }
    }

    /// The output that a row feeds and by how much, leaving out a constant that centring cancels.
    #[inline(always)]
    fn signal(&self, row: u32, target_means: &[f64]) -> Option<(usize, f64)> {
        match self.targets {
            Targets::Values(values) => Some((0, values[row as usize] - target_means[0])),
            Targets::Classes { labels, count } => {
                own_output(labels[row as usize], count).map(|output| (output, 2.0))
            }
        }
    }

    /// Solves (XᵀX + αI) W = XᵀY.
    #[inline(always)]
    fn solve_primal(
        &self,
        subset: &[u32],
        scratch: &mut Scratch,
        checkpoint: Checkpoint,
    ) -> Result<Option<()>, Interrupted> {
        let columns = self.inputs.columns();
        reset(&mut scratch.gram, columns * columns);
        reset(&mut scratch.solution, columns * self.outputs());
        for rows in subset.chunks(GATHER_ROWS) {
            if rows.len() == GATHER_ROWS {
                checkpoint()?;
            }
            self.gather(rows, scratch);
            add_gram(
                &mut scratch.gram,
                MatRef::from_column_major_slice(&scratch.gathered, columns, rows.len()),
            );
            for (&row, values) in rows.iter().zip(scratch.gathered.chunks_exact(columns)) {
                let Some((output, signal)) = self.signal(row, &scratch.target_means) else {
                    continue;
                };
                for (sum, value) in scratch.solution[output * columns..].iter_mut().zip(values) {
                    *sum += signal * value;
                }
            }
        }
        Ok(solve(&scratch.gram, columns, self.alpha, &mut scratch.factor, &mut scratch.solution))
    }

    /// Solves (XXᵀ + αI) A = Y and takes W = XᵀA, which is cheaper with fewer rows than columns.
    #[inline(always)]
    fn solve_dual(&self, subset: &[u32], scratch: &mut Scratch) -> Option<()> {
        let (size, columns, outputs) = (subset.len(), self.inputs.columns(), self.outputs());
        self.gather(subset, scratch);
        let rows = MatRef::from_row_major_slice(&scratch.gathered, size, columns);
        reset(&mut scratch.gram, size * size);
        add_gram(&mut scratch.gram, rows);
        let mut duals = vec![0.0; size * outputs];
        for (nth, &row) in subset.iter().enumerate() {
            if let Some((output, signal)) = self.signal(row, &scratch.target_means) {
                duals[output * size + nth] = signal;
            }
        }
        for output in duals.chunks_mut(size) {
            let mean = output.iter().sum::<f64>() / size as f64;
            output.iter_mut().for_each(|value| *value -= mean);
        }
        solve(&scratch.gram, size, self.alpha, &mut scratch.factor, &mut duals)?;
        reset(&mut scratch.solution, columns * outputs);
        let slopes = MatMut::from_column_major_slice_mut(&mut scratch.solution, columns, outputs);
        let duals = MatRef::from_column_major_slice(&duals, size, outputs);
        matmul(slopes, Accum::Replace, rows.transpose(), duals, 1.0, Par::Seq);
        Some(())
    }
}

/// The output in which a row of this class is +1.
#[inline(always)]
fn own_output(label: u32, classes: usize) -> Option<usize> {
    if classes <= 2 { (label == 1).then_some(0) } else { Some(label as usize) }
}

#[inline(always)]
fn reset(values: &mut Vec<f64>, len: usize) {
    values.clear();
    values.resize(len, 0.0);
}

/// Adds the lower triangle of `vectors * vectorsᵀ`.
fn add_gram(gram: &mut [f64], vectors: MatRef<f64>) {
    let gram = MatMut::from_column_major_slice_mut(gram, vectors.nrows(), vectors.nrows());
    let transposed = vectors.transpose();
    triangular::matmul(
        gram,
        TriangularLower,
        Accum::Add,
        vectors,
        Rectangular,
        transposed,
        Rectangular,
        1.0,
        Par::Seq,
    );
}

/// Replaces `sides` by (gram + αI)⁻¹ sides.
fn solve(
    gram: &[f64],
    order: usize,
    alpha: f64,
    factor: &mut Vec<f64>,
    sides: &mut [f64],
) -> Option<()> {
    gram.iter().step_by(order + 1).all(|diagonal| diagonal.is_finite()).then_some(())?;
    let mut memory = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(
        order,
        Par::Seq,
        Default::default(),
    ));
    let stack = MemStack::new(&mut memory);
    // On huge collinear columns, alpha drowns in rounding. A relative ridge then stands in for it.
    for inflation in [0.0, 1e-13, 1e-10, 1e-7] {
        factor.clear();
        factor.extend_from_slice(gram);
        factor
            .iter_mut()
            .step_by(order + 1)
            .for_each(|diagonal| *diagonal += alpha + *diagonal * inflation);
        let lower = MatMut::from_column_major_slice_mut(factor, order, order);
        if llt::factor::cholesky_in_place(
            lower,
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok()
        {
            let outputs = sides.len() / order;
            let sides = MatMut::from_column_major_slice_mut(sides, order, outputs);
            llt::solve::solve_in_place(
                MatRef::from_column_major_slice(factor, order, order),
                sides,
                Par::Seq,
                stack,
            );
            return Some(());
        }
    }
    None
}
