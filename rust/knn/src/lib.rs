//! Exact nearest neighbours without a kd-tree.
//!
//! Equal rows are merged into sites, and the sites are ordered into compact blocks. A tile of
//! queries skips the blocks whose bounds put them out of reach, and passes the rest through a
//! filter that can only underestimate distances: in float32, or in float64 for a query whose
//! neighbours are too near for that. Pairs that get through are measured by [`Metric::distance`],
//! which alone decides the answer.

mod boxes;
mod filter;
mod index;
mod metric;
mod order;
mod queries;
mod search;
mod sites;
mod sketch;
pub mod tiles;

use coresift_runtime::{Interrupted, Job, Matrix, OutOfMemory, filled};

pub use index::Index;
pub use metric::{Metric, Neighbour};
pub use sites::Sites;

/// Why a search cannot run.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("p must be above 0, got {0}")]
    Exponent(f64),
    #[error(
        "k must be between 1 and {available}, the number of rows that can be neighbours; got k={k}"
    )]
    NeighbourCount { k: usize, available: usize },
    #[error("queries have {queries} columns but X has {data}")]
    Columns { queries: usize, data: usize },
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// `k` neighbours for each query, in row-major order, by (distance, row index).
#[derive(Debug, Clone, PartialEq)]
pub struct Neighbours {
    /// How far each neighbour is.
    pub distances: Vec<f64>,
    /// Which row each neighbour is.
    pub rows: Vec<u32>,
}

/// Checks that `available` rows can supply `k` neighbours.
pub fn check_k(k: usize, available: usize) -> Result<(), Error> {
    if (1..=available).contains(&k) { Ok(()) } else { Err(Error::NeighbourCount { k, available }) }
}

/// The `k` rows of `data` nearest to each query or, without queries, to each other row.
///
/// ```
/// use coresift_knn::{Metric, knn};
/// use coresift_runtime::{Job, Matrix};
///
/// let data = Matrix::new(&[0.0, 1.0, 3.0], 1)?;
/// let found = knn(data, None, 1, Metric::new(2.0)?, &Job::default())?;
/// assert_eq!(found.rows, [1, 0, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn knn(
    data: Matrix,
    queries: Option<Matrix>,
    k: usize,
    metric: Metric,
    job: &Job,
) -> Result<Neighbours, Error> {
    check_k(k, data.rows().saturating_sub(usize::from(queries.is_none())))?;
    let asking = queries.unwrap_or(data);
    if asking.columns() != data.columns() {
        return Err(Error::Columns { queries: asking.columns(), data: data.columns() });
    }
    let mut out = Neighbours {
        distances: filled(asking.rows(), k, 0.0)?,
        rows: filled(asking.rows(), k, 0)?,
    };
    let mut write = |query: u32, found: &[Neighbour], skip: Option<u32>| {
        let others = found.iter().filter(|neighbour| Some(neighbour.row) != skip);
        for (at, neighbour) in (query as usize * k..).zip(others.take(k)) {
            out.distances[at] = neighbour.distance();
            out.rows[at] = neighbour.row;
        }
    };
    let index = Index::new(data, &Vec::from_iter(0..data.rows() as u32), metric, job)?;
    if let Some(queries) = queries {
        let order = index.compact_order(queries, job)?;
        index.search(queries, &order, k, job, |nth, found| write(order[nth], found, None))?;
    } else {
        let sites = index.sites();
        index.search(data, sites.examples(), k + 1, job, |site, found| {
            sites.members(site).for_each(|row| write(row, found, Some(row)));
        })?;
    }
    Ok(out)
}
