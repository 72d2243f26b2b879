//! The search for a small formula that predicts a target.
//!
//! Walkers anneal formulas by semantic moves. A study of a formula gives the slopes of its outputs
//! with respect to every part. From those, inner products tell what a cached block would gain at
//! any part, and what removing a part would lose. Only the best few moves are built and tuned.

mod bounds;
mod cache;
mod cholesky;
mod columns;
mod deflate;
mod finish;
mod formula;
mod front;
mod inflate;
mod price;
mod reshape;
mod search;
mod simplify;
mod study;
mod sweep;
mod table;
mod tuning;
mod walk;

use coresift_runtime::Interrupted;

pub use formula::{Formula, Node, Op};
pub use search::Search;
pub use study::Scored;
pub use table::Table;

/// Why rows cannot be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("there must be a target and a weight for each row, and a range for each feature")]
    Lengths,
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}
