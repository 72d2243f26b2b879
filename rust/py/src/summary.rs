//! The kernels of summaries by the energy distance.

use coresift_summary::{Points, Start};
use numpy::prelude::*;
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Input1, Output};
use crate::run::{run, value_error};

type Coordinates<'py> = PyReadonlyArray2<'py, f32>;

fn points<'a>(array: &'a Coordinates) -> PyResult<Points<'a>> {
    if !array.is_c_contiguous() {
        return Err(value_error("points must be C-contiguous"));
    }
    Points::new(array.as_slice()?, array.shape()[1]).map_err(value_error)
}

#[pyfunction]
pub fn distance_sums<'py>(
    py: Python<'py>,
    own: Coordinates,
    reference: Coordinates,
    weights: Input1<f32>,
    threads: usize,
) -> PyResult<Output<'py, f64>> {
    let (own, reference, weights) = (points(&own)?, points(&reference)?, weights.as_slice()?);
    let sums = run(py, threads, None, |job| {
        Ok(coresift_summary::distance_sums(own, reference, weights, job)?)
    })?;
    Ok(sums.into_pyarray(py))
}

#[pyfunction]
pub fn herd_and_swap<'py>(
    py: Python<'py>,
    own: Coordinates,
    costs: Input1<f64>,
    rows: Input1<u32>,
    count: usize,
    sweeps: usize,
    seed: u64,
) -> PyResult<Output<'py, u32>> {
    let (own, costs) = (points(&own)?, costs.as_slice()?);
    let start = Start { rows: rows.as_slice()?, count, seed };
    let kept =
        run(py, 1, None, |job| Ok(coresift_summary::choose(own, costs, start, sweeps, job)?))?;
    Ok(kept.into_pyarray(py))
}
