//! The only crate that knows PyO3: it converts, checks, and releases the GIL.
//!
//! `python/coresift/_core.pyi` describes this module, and `coresift.kernels` is its only caller.

mod arrays;
mod boost;
mod formula;
mod gsgp;
mod kmeans;
mod linear;
mod neighbours;
mod nsga2;
mod rounds;
mod run;
mod summary;

#[pyo3::pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use crate::boost::{Bins, Booster};
    #[pymodule_export]
    use crate::formula::{FormulaSearch, finish_formulas};
    #[pymodule_export]
    use crate::gsgp::{Evolution, Model, semantic_operator};
    #[pymodule_export]
    use crate::kmeans::kmeans;
    #[pymodule_export]
    use crate::linear::{LabelledRows, Ridge, exchange};
    #[pymodule_export]
    use crate::neighbours::{instance_weights, knn, smits_rank};
    #[pymodule_export]
    use crate::nsga2::{Search, standings};
    #[pymodule_export]
    use crate::rounds::Candidates;
    #[pymodule_export]
    use crate::summary::{distance_sums, herd_and_swap};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
