//! k-means on a float32 or float64 table.

use std::time::{Duration, Instant};

use coresift_kmeans::{Settings, Table};
use coresift_runtime::Matrix;
use numpy::PyReadonlyArray2;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::arrays::{Input1, Input2, Output, matrix, optional_slice};
use crate::run::{run, value_error};

#[derive(FromPyObject)]
pub enum Points<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(Input2<'py>),
}

impl Points<'_> {
    fn check(&self) -> PyResult<Table<'_>> {
        match self {
            Self::Double(array) => matrix("X", array).map(Table::Double),
            Self::Single(array) if array.is_c_contiguous() => {
                let table = Matrix::new(array.as_slice()?, array.shape()[1]);
                table.map(Table::Single).map_err(|error| value_error(format!("X: {error}")))
            }
            Self::Single(_) => Err(value_error("X must be C-contiguous")),
        }
    }
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn kmeans<'py>(
    py: Python<'py>,
    points: Points,
    count: usize,
    fixed: Input1<u32>,
    weights: Option<Input1<f64>>,
    seed: u64,
    seconds: f64,
    threads: usize,
) -> PyResult<(Output<'py, f64>, Output<'py, u32>, Output<'py, f64>)> {
    let time_left = Duration::try_from_secs_f64(seconds.max(0.0)).ok();
    let settings = Settings {
        count,
        fixed: fixed.as_slice()?,
        weights: optional_slice(&weights)?,
        seed,
        deadline: time_left.and_then(|left| Instant::now().checked_add(left)),
    };
    let table = points.check()?;
    let found = run(py, threads, None, |job| Ok(coresift_kmeans::kmeans(table, &settings, job)?))?;
    let coresift_kmeans::Clusters { centres, labels, distances } = found;
    Ok((centres.into_pyarray(py), labels.into_pyarray(py), distances.into_pyarray(py)))
}
