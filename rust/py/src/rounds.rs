//! The candidates of a selection that grows in rounds.

use coresift_rounds::Gain;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::arrays::{Input1, Output, optional_slice};
use crate::run::value_error;

#[derive(FromPyObject)]
enum GainArgument<'py> {
    Number { teacher: Input1<'py, f64>, targets: Input1<'py, f64>, pull: f64 },
    Class { beliefs: Input1<'py, f64>, floor: f64 },
}

/// Each call is one quick pass over the rows, so none releases the GIL.
#[pyclass(module = "coresift._core")]
pub struct Candidates(coresift_rounds::Candidates);

#[pymethods]
impl Candidates {
    #[new]
    fn new(
        chances: Input1<f64>,
        weights: Input1<f64>,
        kept: Input1<u32>,
        memory: f64,
        seed: u64,
    ) -> PyResult<Self> {
        let (chances, weights, kept) = (chances.as_slice()?, weights.as_slice()?, kept.as_slice()?);
        let candidates = coresift_rounds::Candidates::new(chances, weights, kept, memory, seed);
        candidates.map(Self).map_err(value_error)
    }

    fn draw<'py>(&mut self, py: Python<'py>, size: usize) -> Output<'py, u32> {
        self.0.draw(size).to_pyarray(py)
    }

    fn choose<'py>(
        &mut self,
        py: Python<'py>,
        guesses: Option<Input1<f64>>,
        gain: Option<GainArgument>,
        count: usize,
        staying: usize,
    ) -> PyResult<Output<'py, u32>> {
        let gain = match &gain {
            Some(GainArgument::Number { teacher, targets, pull }) => Gain::Number {
                teacher: teacher.as_slice()?,
                targets: targets.as_slice()?,
                pull: *pull,
            },
            Some(GainArgument::Class { beliefs, floor }) => {
                Gain::Class { beliefs: beliefs.as_slice()?, floor: *floor }
            }
            None => Gain::Given,
        };
        let chosen = self.0.choose(optional_slice(&guesses)?, gain, count, staying);
        Ok(chosen.map_err(value_error)?.into_pyarray(py))
    }
}
