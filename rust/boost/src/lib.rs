//! Histogram gradient boosting for selecting rows: a table is binned once, and every fit and
//! prediction takes positions in it.
//!
//! Histograms hold integers, and no float is summed in an order that depends on the threads or
//! the vector width. So one seed gives one model.
//!
//! ```
//! use coresift_boost::{Edges, Examples, Loss, Settings, Task, fit_all};
//!
//! let job = coresift_runtime::Job::default();
//! let x: Vec<f64> = (0..200).map(f64::from).collect();
//! let y: Vec<f64> = x.iter().map(|&x| f64::from(x >= 120.0)).collect();
//! let bins = Edges::learn(&x, 1, &[], &job)?.bin(&x, &job)?;
//! let rows: Vec<u32> = (0..200).collect();
//! let training = Examples { rows: &rows, targets: &y, weights: None };
//! let task = Task { training, stopping: None, seed: 0 };
//! let models = fit_all(&bins, &[task], Loss::Logistic, &Settings::default(), &job)?;
//! let log_odds = models[0].predict(&bins, &[0, 199], &job)?;
//! assert!(log_odds[0] < -2.0 && log_odds[1] > 2.0);
//! # Ok::<(), coresift_boost::Error>(())
//! ```

mod bins;
mod block;
mod dividing;
mod edges;
mod fitting;
mod frontier;
mod growing;
mod histogram;
mod leaves;
mod loss;
mod masks;
mod model;
mod partition;
mod routing;
mod rule;
mod sample;
mod softmax;
mod splitting;

pub use bins::Bins;
pub use edges::Edges;
pub use fitting::{Examples, Settings, Task, fit_all};
pub use loss::Loss;
pub use model::Model;

/// Why a table cannot be binned, or a model fitted or used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{values} values do not make rows of {columns} columns")]
    Shape { values: usize, columns: usize },
    #[error("row {row} is outside the {rows} rows that were binned")]
    Position { row: u32, rows: usize },
    #[error("a fit needs at least one row, each with a target and any weight")]
    Lengths,
    #[error("the target {0} is outside what this loss takes")]
    Target(f64),
    #[error("weights must be finite and not negative, but one is {0}")]
    Weight(f64),
    #[error("the booster's {0} is out of range")]
    Setting(&'static str),
    #[error("the rows were not binned with the model's edges")]
    OtherEdges,
    #[error(transparent)]
    OutOfMemory(#[from] coresift_runtime::OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] coresift_runtime::Interrupted),
}
