//! Geometric semantic GP: the run, the fitted model and the two operators.

use coresift_gsgp::{Operator, Precision, Settings, TrainingSet, Variant};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Input1, Input2, Output, matrix};
use crate::run::{run, value_error};

/// `kernels.gsgp.Settings`.
#[derive(FromPyObject)]
struct SettingsInput {
    scaled: bool,
    single: bool,
    population: usize,
    tournament: usize,
    depth: usize,
    crossover_rate: f64,
    step: f64,
    resampling_period: Option<u64>,
    seed: u64,
}

fn precision(is_single: bool) -> Precision {
    if is_single { Precision::Single } else { Precision::Double }
}

#[pyclass]
pub struct Evolution {
    evolution: coresift_gsgp::Evolution,
    threads: usize,
}

#[pymethods]
impl Evolution {
    #[new]
    fn new(
        py: Python,
        inputs: Input2,
        targets: Input1<f64>,
        weights: Input1<f64>,
        validation_rows: usize,
        settings: SettingsInput,
        threads: usize,
    ) -> PyResult<Self> {
        let (inputs, targets, weights) =
            (matrix("X", &inputs)?, targets.as_slice()?, weights.as_slice()?);
        let SettingsInput {
            scaled,
            single,
            population,
            tournament,
            depth,
            crossover_rate,
            step,
            resampling_period,
            seed,
        } = settings;
        let variant = if scaled { Variant::Scaled } else { Variant::Paper };
        let settings = Settings {
            variant,
            precision: precision(single),
            population,
            tournament,
            depth,
            crossover_rate,
            step,
            resampling_period,
            seed,
        };
        let data = TrainingSet { inputs, targets, weights, validation_rows };
        let evolution =
            run(py, threads, None, |job| Ok(coresift_gsgp::Evolution::new(data, settings, job)?))?;
        Ok(Self { evolution, threads })
    }

    fn advance(&mut self, py: Python) -> PyResult<(f64, f64)> {
        let record = run(py, self.threads, None, |job| Ok(self.evolution.advance(job)?))?;
        Ok((record.training, record.validation))
    }

    fn model(&self) -> PyResult<Model> {
        self.evolution.model().map(Model).ok_or_else(|| value_error("no generation was scored"))
    }
}

#[pyclass(frozen)]
pub struct Model(coresift_gsgp::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(stored: &[u8]) -> PyResult<Self> {
        coresift_gsgp::Model::from_bytes(stored).map(Self).map_err(value_error)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(value_error)
    }

    fn blend(&self, times: u32, other: &Self) -> PyResult<Self> {
        self.0.blend(times, &other.0).map(Self).map_err(value_error)
    }

    fn size(&self) -> (usize, usize) {
        (self.0.individuals(), self.0.tree_nodes())
    }

    fn numpy_statements(&self, names: Vec<String>, single: bool) -> Vec<String> {
        self.0.numpy_statements(&names, precision(single))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        inputs: Input2,
        single: bool,
        threads: usize,
    ) -> PyResult<Output<'py, f64>> {
        let inputs = matrix("X", &inputs)?;
        Ok(run(py, threads, None, |job| Ok(self.0.predict(inputs, precision(single), job)?))?
            .into_pyarray(py))
    }
}

/// Mutation if there is a `step`, and otherwise crossover.
#[pyfunction]
pub fn semantic_operator<'py>(
    py: Python<'py>,
    arrays: [Input1<f64>; 3],
    step: Option<f64>,
    threads: usize,
) -> PyResult<Output<'py, f64>> {
    let operator = step.map_or(Operator::Crossover, Operator::Mutation);
    let operands = [arrays[0].as_slice()?, arrays[1].as_slice()?, arrays[2].as_slice()?];
    Ok(run(py, threads, None, |job| Ok(coresift_gsgp::apply(operator, operands, job)?))?
        .into_pyarray(py))
}
