//! Binned tables, and boosters on them.

use coresift_boost::{Edges, Examples, Loss, Settings, Task, fit_all};
use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Input1, Output, optional_slice};
use crate::kmeans::Points;
use crate::run::{run, value_error};

type Rows<'py> = (Input1<'py, u32>, Input1<'py, f64>, Option<Input1<'py, f64>>);

#[derive(FromPyObject)]
struct SettingsArgument {
    trees: usize,
    rate: f64,
    leaves: usize,
    penalty: f64,
    least_rows: usize,
    most_bins: usize,
    drawn_rows: usize,
    patience: usize,
    seconds: f64,
    column_share: f64,
}

#[derive(FromPyObject)]
enum WithEdges<'py> {
    Bins(PyRef<'py, Bins>),
    Booster(PyRef<'py, Booster>),
}

#[pyclass(frozen, module = "coresift._core")]
pub struct Bins(coresift_boost::Bins);

#[pymethods]
impl Bins {
    /// With edges learned from `table`, or with those of `like`.
    #[new]
    fn new(
        py: Python,
        table: Points,
        categorical: Vec<usize>,
        like: Option<WithEdges>,
        threads: usize,
    ) -> PyResult<Self> {
        let edges = like.map(|like| match like {
            WithEdges::Bins(bins) => bins.0.edges().clone(),
            WithEdges::Booster(booster) => booster.0.edges().clone(),
        });
        match &table {
            Points::Single(table) => bin(py, table, &categorical, edges, threads),
            Points::Double(table) => bin(py, table, &categorical, edges, threads),
        }
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.rows(), self.0.width())
    }

    fn fit(
        &self,
        py: Python,
        tasks: Vec<(Rows, Option<Rows>, u64)>,
        loss: (String, f32),
        settings: SettingsArgument,
        threads: usize,
    ) -> PyResult<Vec<Booster>> {
        let loss = match (loss.0.as_str(), loss.1) {
            ("squared", _) => Loss::Squared,
            ("huber", reach) => Loss::Huber(reach),
            ("pinball", quantile) => Loss::Pinball(quantile),
            ("tweedie", power) => Loss::Tweedie(power),
            ("logistic", _) => Loss::Logistic,
            ("softmax", classes) => Loss::Softmax(classes as usize),
            (name, _) => return Err(value_error(format!("there is no loss {name}"))),
        };
        let SettingsArgument {
            trees,
            rate,
            leaves,
            penalty,
            least_rows,
            most_bins,
            drawn_rows,
            patience,
            seconds,
            column_share,
        } = settings;
        let settings = Settings {
            trees,
            rate,
            leaves,
            penalty,
            least_rows,
            most_bins,
            drawn_rows,
            patience,
            seconds,
            column_share,
        };
        let tasks = tasks.iter().map(|(training, stopping, seed)| {
            let stopping = stopping.as_ref().map(examples).transpose()?;
            Ok(Task { training: examples(training)?, stopping, seed: *seed })
        });
        let tasks = tasks.collect::<PyResult<Vec<_>>>()?;
        let models =
            run(py, threads, None, |job| Ok(fit_all(&self.0, &tasks, loss, &settings, job)?))?;
        Ok(models.into_iter().map(Booster).collect())
    }
}

fn examples<'a>((rows, targets, weights): &'a Rows) -> PyResult<Examples<'a>> {
    Ok(Examples {
        rows: rows.as_slice()?,
        targets: targets.as_slice()?,
        weights: optional_slice(weights)?,
    })
}

fn bin<T: Element + Copy + Into<f64> + Sync>(
    py: Python,
    table: &PyReadonlyArray2<T>,
    categorical: &[usize],
    edges: Option<Edges>,
    threads: usize,
) -> PyResult<Bins> {
    let (values, columns) = (table.as_slice()?, table.shape()[1]);
    if !table.is_c_contiguous() || edges.as_ref().is_some_and(|edges| edges.sources() != columns) {
        return Err(value_error("the table must be C-contiguous, with the booster's columns"));
    }
    run(py, threads, None, |job| {
        let edges = edges.map_or_else(|| Edges::learn(values, columns, categorical, job), Ok)?;
        Ok(Bins(edges.bin(values, job)?))
    })
}

#[pyclass(frozen, module = "coresift._core")]
pub struct Booster(coresift_boost::Model);

#[pymethods]
impl Booster {
    /// From a pickle, which carries a booster to a worker. It is no stored format.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        postcard::from_bytes(bytes).map(Self).map_err(value_error)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &postcard::to_allocvec(&self.0).map_err(value_error)?),))
    }

    #[getter]
    fn trees(&self) -> usize {
        self.0.trees()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        bins: &Bins,
        rows: Input1<u32>,
        threads: usize,
    ) -> PyResult<Output<'py, f32>> {
        let rows = rows.as_slice()?;
        Ok(run(py, threads, None, |job| Ok(self.0.predict(&bins.0, rows, job)?))?.into_pyarray(py))
    }
}
