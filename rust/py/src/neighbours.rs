//! Neighbour search, instance weights and the SMITS ranking.

use coresift_knn::Metric;
use coresift_smits::{Problem, Weighting};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Input2, Output, matrix, optional_matrix};
use crate::run::{Progress, run, value_error};

#[pyfunction]
pub fn knn<'py>(
    py: Python<'py>,
    data: Input2,
    queries: Option<Input2>,
    k: usize,
    p: f64,
    threads: usize,
) -> PyResult<(Output<'py, f64>, Output<'py, u32>)> {
    let (data, queries) = (matrix("X", &data)?, optional_matrix("queries", &queries)?);
    let found = run(py, threads, None, |job| {
        Ok(coresift_knn::knn(data, queries, k, Metric::new(p)?, job)?)
    })?;
    Ok((found.distances.into_pyarray(py), found.rows.into_pyarray(py)))
}

/// `kernels.smits.Problem`.
#[derive(FromPyObject)]
pub struct ProblemInput<'py> {
    inputs: Input2<'py>,
    targets: Option<Input2<'py>>,
    weighting: String,
    k: usize,
    p: f64,
}

impl ProblemInput<'_> {
    fn check(&self) -> PyResult<Problem<'_>> {
        let weighting = match self.weighting.as_str() {
            "proximity" => Weighting::Proximity,
            "surrounding" => Weighting::Surrounding,
            "remoteness" => Weighting::Remoteness,
            "nonlinearity" => Weighting::Nonlinearity,
            other => return Err(value_error(format!("unknown weighting {other:?}"))),
        };
        let (inputs, targets) = (matrix("X", &self.inputs)?, optional_matrix("y", &self.targets)?);
        let metric = Metric::new(self.p).map_err(value_error)?;
        Problem::new(inputs, targets, weighting, self.k, metric).map_err(value_error)
    }
}

#[pyfunction]
pub fn instance_weights<'py>(
    py: Python<'py>,
    problem: ProblemInput,
    threads: usize,
) -> PyResult<Output<'py, f64>> {
    let problem = problem.check()?;
    let weights =
        run(py, threads, None, |job| Ok(coresift_smits::instance_weights(problem, job)?))?;
    Ok(weights.into_pyarray(py))
}

#[pyfunction]
pub fn smits_rank<'py>(
    py: Python<'py>,
    problem: ProblemInput,
    seed: u64,
    threads: usize,
    progress: Progress,
) -> PyResult<(Output<'py, u32>, Output<'py, f64>)> {
    let problem = problem.check()?;
    let ranking = run(py, threads, progress, |job| Ok(coresift_smits::rank(problem, seed, job)?))?;
    Ok((ranking.order.into_pyarray(py), ranking.initial_weights.into_pyarray(py)))
}
