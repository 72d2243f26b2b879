//! Instance weights and the SMITS ranking, from "Instance Selection for Geometric Semantic
//! Genetic Programming", section IV.

mod bounds;
mod inverses;
mod lanes;
mod neighbourhoods;
mod plane;
mod queue;
mod rank;
mod twins;
mod weights;

use coresift_knn::Metric;
use coresift_runtime::{Interrupted, Job, Matrix, OutOfMemory};

use neighbourhoods::Neighbourhoods;
pub use rank::{Ranking, rank};
use weights::Scales;

/// What makes a row important.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    /// The mean distance to its neighbours.
    Proximity,
    /// The length of the mean of the vectors to its neighbours.
    Surrounding,
    /// The mean of its proximity rank and its surrounding rank.
    Remoteness,
    /// Its distance from the least-squares plane through its neighbours.
    Nonlinearity,
}

/// Why weights cannot be computed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("X has {inputs} rows but y has {targets}")]
    Lengths { inputs: usize, targets: usize },
    #[error("nonlinearity needs exactly one numeric target column, got {0}")]
    TargetColumns(usize),
    #[error("the weight of row {0} overflows; scale the values down")]
    Overflow(u32),
    #[error(transparent)]
    Search(#[from] coresift_knn::Error),
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// A table and a way to weigh its rows.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    inputs: Matrix<'a>,
    targets: Option<Matrix<'a>>,
    weighting: Weighting,
    k: usize,
    metric: Metric,
}

impl<'a> Problem<'a> {
    /// Neighbours are found among `inputs`. Any `targets` are further coordinates for the weight.
    pub fn new(
        inputs: Matrix<'a>,
        targets: Option<Matrix<'a>>,
        weighting: Weighting,
        k: usize,
        metric: Metric,
    ) -> Result<Self, Error> {
        if let Some(targets) = targets.filter(|targets| targets.rows() != inputs.rows()) {
            return Err(Error::Lengths { inputs: inputs.rows(), targets: targets.rows() });
        }
        let target_columns = targets.map_or(0, |targets| targets.columns());
        if weighting == Weighting::Nonlinearity && target_columns != 1 {
            return Err(Error::TargetColumns(target_columns));
        }
        coresift_knn::check_k(k, inputs.rows().saturating_sub(1))?;
        Ok(Self { inputs, targets, weighting, k, metric })
    }

    fn target(&self, row: u32) -> &'a [f64] {
        self.targets.map_or(&[], |targets| targets.row(row))
    }

    /// The number of coordinates in which a weight is measured.
    fn axes(&self) -> usize {
        self.inputs.columns() + self.target(0).len()
    }

    fn vector(&self, from: u32, to: u32) -> impl Iterator<Item = f64> + Clone {
        let inputs = self.inputs.row(from).iter().zip(self.inputs.row(to));
        inputs.chain(self.target(from).iter().zip(self.target(to))).map(|(a, b)| a - b)
    }
}

/// Every row's weight in the whole table.
///
/// ```
/// use coresift_knn::Metric;
/// use coresift_runtime::{Job, Matrix};
/// use coresift_smits::{Problem, Weighting, instance_weights};
///
/// let inputs = Matrix::new(&[0.0, 1.0, 5.0], 1)?;
/// let problem = Problem::new(inputs, None, Weighting::Proximity, 1, Metric::new(2.0)?)?;
/// assert_eq!(instance_weights(problem, &Job::default())?, [1.0, 1.0, 4.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn instance_weights(problem: Problem, job: &Job) -> Result<Vec<f64>, Error> {
    let neighbourhoods = Neighbourhoods::new(problem, 0, job)?;
    Ok(Scales::calibrate(problem, &neighbourhoods, job)?.1)
}
