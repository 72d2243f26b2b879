//! NSGA-II's ask and tell.

use coresift_nsga2::{Settings, Space};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Input1, Output, Ragged, RaggedOutput, optional_slice, ragged, subsets};
use crate::run::{run, value_error};

#[pyclass]
pub struct Search {
    search: coresift_nsga2::Search,
    threads: usize,
}

#[pymethods]
impl Search {
    #[new]
    fn new(
        items: u32,
        sizes: (usize, usize),
        groups: Option<Input1<u32>>,
        population: usize,
        offspring: usize,
        seed: u64,
        threads: usize,
    ) -> PyResult<Self> {
        let space =
            Space::new(items, sizes.0, sizes.1, optional_slice(&groups)?).map_err(value_error)?;
        let search = coresift_nsga2::Search::new(space, Settings { population, offspring, seed });
        Ok(Self { search: search.map_err(value_error)?, threads })
    }

    #[getter]
    fn generation(&self) -> u64 {
        self.search.generation()
    }

    fn ask<'py>(&mut self, py: Python<'py>, limit: usize) -> PyResult<RaggedOutput<'py>> {
        let search = &mut self.search;
        let genomes = run(py, self.threads, None, move |job| Ok(search.ask(limit, job)?))?;
        Ok(ragged(py, genomes.iter()))
    }

    fn propose<'py>(&mut self, py: Python<'py>, genomes: Ragged) -> PyResult<RaggedOutput<'py>> {
        let genomes = subsets(&genomes)?.into_iter().map(Vec::from).collect();
        Ok(ragged(py, self.search.propose(genomes).map_err(value_error)?.iter()))
    }

    fn tell(&mut self, errors: Input1<f64>) -> PyResult<()> {
        self.search.tell(errors.as_slice()?).map_err(value_error)
    }

    fn select(&mut self) {
        self.search.select();
    }

    fn front<'py>(&self, py: Python<'py>) -> (RaggedOutput<'py>, Output<'py, f64>) {
        let front = self.search.front();
        let errors = Vec::from_iter(front.iter().map(|member| member.error));
        (ragged(py, front.iter().map(|member| &member.genome)), errors.into_pyarray(py))
    }
}

/// Each point's front and crowding distance.
#[pyfunction]
pub fn standings(points: Vec<[f64; 2]>) -> (Vec<usize>, Vec<f64>) {
    coresift_nsga2::standings(&points)
        .into_iter()
        .map(|standing| (standing.front, standing.crowding))
        .unzip()
}
