//! The ridge fitness's kernels.

use coresift_linear::{Pool, Targets};
use coresift_runtime::OwnedMatrix;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Input1, Input2, Output, Ragged, matrix, subsets};
use crate::run::{run, value_error};

#[derive(FromPyObject)]
enum TargetsInput<'py> {
    Classes(Input1<'py, u32>, usize),
    Values(Input1<'py, f64>),
}

enum OwnedTargets {
    Classes(Vec<u32>, usize),
    Values(Vec<f64>),
}

/// Keeps its own copy of the table, which is therefore checked only once.
#[pyclass(frozen)]
pub struct Ridge {
    inputs: OwnedMatrix,
    targets: OwnedTargets,
    alpha: f64,
    standardize: bool,
}

impl Ridge {
    fn kernel(&self) -> PyResult<coresift_linear::Ridge<'_>> {
        let targets = match &self.targets {
            OwnedTargets::Classes(labels, count) => Targets::Classes { labels, count: *count },
            OwnedTargets::Values(values) => Targets::Values(values),
        };
        coresift_linear::Ridge::new(self.inputs.view(), targets, self.alpha, self.standardize)
            .map_err(value_error)
    }
}

#[pymethods]
impl Ridge {
    #[new]
    fn new(
        py: Python,
        inputs: Input2,
        targets: TargetsInput,
        alpha: f64,
        standardize: bool,
    ) -> PyResult<Self> {
        let targets = match targets {
            TargetsInput::Classes(labels, count) => {
                OwnedTargets::Classes(labels.as_slice()?.to_vec(), count)
            }
            TargetsInput::Values(values) => OwnedTargets::Values(values.as_slice()?.to_vec()),
        };
        let inputs = matrix("X", &inputs)?;
        let inputs = run(py, 1, None, |job| Ok(OwnedMatrix::new(inputs, job)?))?;
        let ridge = Self { inputs, targets, alpha, standardize };
        ridge.kernel()?;
        Ok(ridge)
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        members: Ragged,
        threads: usize,
    ) -> PyResult<Output<'py, f64>> {
        let (kernel, subsets) = (self.kernel()?, subsets(&members)?);
        Ok(run(py, threads, None, |job| Ok(kernel.fit(&subsets, job)?))?.into_pyarray(py))
    }
}

#[pyclass(frozen)]
pub struct LabelledRows(coresift_linear::LabelledRows);

#[pymethods]
impl LabelledRows {
    #[new]
    fn new(
        py: Python,
        inputs: Input2,
        labels: Input1<u32>,
        classes: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let (inputs, labels) = (matrix("X", &inputs)?, labels.as_slice()?);
        run(py, threads, None, |job| {
            Ok(Self(coresift_linear::LabelledRows::new(inputs, labels, classes, job)?))
        })
    }

    fn count<'py>(
        &self,
        py: Python<'py>,
        models: Input1<f64>,
        threads: usize,
    ) -> PyResult<Output<'py, u32>> {
        let models = models.as_slice()?;
        let counts = run(py, threads, None, |job| Ok(self.0.count(models, job)?))?;
        Ok(counts.into_flattened().into_pyarray(py))
    }
}

#[pyfunction]
pub fn exchange<'py>(
    py: Python<'py>,
    matrices: [Input2; 5],
    labels: Input1<u32>,
    members: usize,
    swaps: usize,
    seed: u64,
    threads: usize,
) -> PyResult<(Output<'py, u32>, f64)> {
    let [rows, solved, residuals, model, aim] = &matrices;
    let pool = Pool {
        rows: matrix("rows", rows)?,
        solved: matrix("solved", solved)?,
        residuals: matrix("residuals", residuals)?,
        labels: labels.as_slice()?,
        members,
        model: matrix("model", model)?,
        aim: matrix("aim", aim)?,
    };
    let (kept, miss) =
        run(py, threads, None, |job| Ok(coresift_linear::exchange(pool, swaps, seed, job)?))?;
    Ok((kept.into_pyarray(py), miss))
}
