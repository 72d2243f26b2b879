//! Geometric semantic genetic programming for regression.
//!
//! An individual is a recipe: an operator, random trees, and parents. Its semantics, the outputs
//! on the training rows, follow from its parents' semantics, so evolution never walks an ancestry.
//! Only the fitted [`Model`] does, once for each tile of new rows.

mod ancestry;
mod breeding;
mod evolution;
mod fitting;
mod model;
mod operators;
mod recipe;
mod resampling;
mod settings;
mod source;
mod table;
mod tree;

use coresift_runtime::{Interrupted, OutOfMemory};

pub use coresift_wide::Precision;
pub use evolution::{Evolution, Record};
pub use model::Model;
pub use operators::{Operator, apply};
pub use settings::{Settings, TrainingSet, Variant};

/// Why a run cannot start, or a model cannot be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("X has {rows} rows, but there are {targets} targets and {weights} weights")]
    Lengths { rows: usize, targets: usize, weights: usize },
    #[error("{0} is out of range")]
    Setting(&'static str),
    #[error("X has {given} features, but the model was fitted on {fitted}")]
    Features { given: usize, fitted: usize },
    #[error("the stored model is damaged")]
    Damaged,
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}
