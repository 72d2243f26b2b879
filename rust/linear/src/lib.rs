//! Kernels of ridge on row subsets: fit many, count many models' hits, and swap rows toward an aim.

mod exchange;
mod ridge;
mod scoring;

use coresift_runtime::{Interrupted, OutOfMemory};

pub use exchange::{Pool, exchange};
pub use ridge::{Ridge, Targets};
pub use scoring::LabelledRows;

/// Why a batch cannot be fitted or scored.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("X has {inputs} rows but y has {targets}")]
    Lengths { inputs: usize, targets: usize },
    #[error("the table has no rows")]
    NoRows,
    #[error("label {label} is not below the number of classes, {classes}")]
    Label { label: u32, classes: usize },
    #[error("alpha must be finite and above 0, got {0}")]
    Alpha(f64),
    #[error("subset {0} is empty")]
    EmptySubset(usize),
    #[error("subset {subset} holds row {row}, but X has {rows} rows")]
    Row { subset: usize, row: u32, rows: usize },
    #[error("{values} coefficients do not make models of {each}")]
    Coefficients { values: usize, each: usize },
    #[error("the pool's arrays differ in shape, or it has fewer than two members")]
    Pool,
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// Score columns in a model: two classes share one, whose sign decides.
fn score_columns(classes: usize) -> usize {
    if classes <= 2 { 1 } else { classes }
}

fn check_labels(labels: &[u32], classes: usize, rows: usize) -> Result<(), Error> {
    if labels.len() != rows {
        return Err(Error::Lengths { inputs: rows, targets: labels.len() });
    }
    match labels.iter().copied().max() {
        None => Err(Error::NoRows),
        Some(label) if label as usize >= classes => Err(Error::Label { label, classes }),
        Some(_) => Ok(()),
    }
}
