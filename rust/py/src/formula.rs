//! Small formulas: the search, and the last fit of their constants.

use std::time::{Duration, Instant};

use coresift_formula::{Formula, Node, Op, Search, Table};
use coresift_runtime::Job;
use pyo3::prelude::*;

use crate::arrays::{Input1, Input2, matrix};
use crate::run::{run, value_error};

/// `kernels.formula.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py>(Input2<'py>, Input1<'py, f64>, Input1<'py, f64>, Vec<[f64; 2]>);

/// A step of `kernels.formula.Code`.
#[derive(FromPyObject, IntoPyObject)]
pub enum Token {
    Feature(u32),
    Constant(f64),
    Op(String),
}

impl Rows<'_> {
    fn run<T: Send>(
        &self,
        py: Python,
        threads: usize,
        work: impl FnOnce(Table, &Job) -> Result<T, coresift_formula::Error> + Send,
    ) -> PyResult<T> {
        let (inputs, ranges) = (matrix("X", &self.0)?, &self.3);
        let (targets, weights) = (self.1.as_slice()?, self.2.as_slice()?);
        run(py, threads, None, |job| {
            Ok(work(Table::new(inputs, targets, weights, ranges, job)?, job)?)
        })
    }
}

fn op_named(name: &str) -> PyResult<Op> {
    let found = Op::ALL.into_iter().find(|own| own.1 == name);
    found.map(|own| own.0).ok_or_else(|| value_error(format!("there is no function {name:?}")))
}

fn read(code: Vec<Token>) -> PyResult<Formula> {
    let node = |token| match token {
        Token::Feature(feature) => Ok(Node::Feature(feature)),
        Token::Constant(value) => Ok(Node::Constant(value)),
        Token::Op(name) => op_named(&name).map(Node::Op),
    };
    code.into_iter().map(node).collect::<PyResult<_>>().map(Formula)
}

fn write(formula: Formula) -> Vec<Token> {
    let token = |node| match node {
        Node::Feature(feature) => Token::Feature(feature),
        Node::Constant(value) => Token::Constant(value),
        Node::Op(op) => Token::Op(Op::ALL[op as usize].1.to_owned()),
    };
    formula.0.into_iter().map(token).collect()
}

#[pyclass]
pub struct FormulaSearch {
    search: Search,
    threads: usize,
}

#[pymethods]
impl FormulaSearch {
    #[new]
    fn new(
        py: Python,
        rows: Rows,
        functions: Vec<String>,
        max_nodes: usize,
        seed: u64,
        threads: usize,
    ) -> PyResult<Self> {
        let functions = functions.iter().map(|name| op_named(name)).collect::<PyResult<_>>()?;
        let search =
            rows.run(py, threads, |table, _| Ok(Search::new(table, functions, max_nodes, seed)))?;
        Ok(Self { search, threads })
    }

    /// Returns the size of the smallest exact formula, if there is one.
    fn advance(&mut self, py: Python, progress: f64, seconds: f64) -> PyResult<Option<usize>> {
        let left = Duration::try_from_secs_f64(seconds.max(0.0)).ok();
        let deadline = left.and_then(|left| Instant::now().checked_add(left));
        run(py, self.threads, None, |job| Ok(self.search.advance(progress, deadline, job)?))?;
        Ok(self.search.exact_size())
    }

    fn front(&self) -> Vec<Vec<Token>> {
        self.search.front().into_iter().map(write).collect()
    }
}

type Finished = Option<(Vec<Token>, f64, f64)>;

#[pyfunction]
pub fn finish_formulas(
    py: Python,
    rows: Rows,
    codes: Vec<Vec<Token>>,
    threads: usize,
) -> PyResult<Vec<Finished>> {
    let formulas = codes.into_iter().map(read).collect::<PyResult<Vec<_>>>()?;
    let finished = rows.run(py, threads, |table, job| Ok(table.finish(&formulas, job)?))?;
    Ok(finished
        .into_iter()
        .map(|own| own.map(|own| (write(own.formula), own.score, own.error)))
        .collect())
}
