//! NSGA-II over subsets of `0..items`, minimising a subset's size and its error.
//!
//! The caller asks for genomes and tells their errors, so the search knows nothing of models.
//!
//! ```
//! use coresift_nsga2::{Search, Settings, Space};
//! use coresift_runtime::Job;
//!
//! let settings = Settings { population: 20, offspring: 40, seed: 0 };
//! let mut search = Search::new(Space::new(30, 1, 4, None)?, settings)?;
//! while search.generation() <= 60 {
//!     let genomes = search.ask(usize::MAX, &Job::default())?;
//!     let errors = Vec::from_iter(genomes.iter().map(|g| -f64::from(g.iter().sum::<u32>())));
//!     search.tell(&errors)?;
//! }
//! assert_eq!(search.front()[1].genome, [28, 29]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod pareto;
mod search;
mod space;

use coresift_runtime::Interrupted;

pub use pareto::{Point, Standing, standings};
pub use search::{Individual, Search, Settings};
pub use space::{Genome, Space};

/// Why a search cannot start or go on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "sizes must satisfy 1 <= min_size <= max_size <= n_items, got min_size={min}, max_size={max} and n_items={items}"
    )]
    Sizes { min: usize, max: usize, items: u32 },
    #[error("groups has {groups} entries but there are {items} items")]
    GroupsLength { groups: usize, items: u32 },
    #[error("max_size={max} cannot hold one item from each of {groups} groups")]
    TooManyGroups { max: usize, groups: usize },
    #[error("the population and the offspring must each number at least 1")]
    EmptyPopulation,
    #[error("got {told} errors for {asked} subsets")]
    ErrorCount { asked: usize, told: usize },
    #[error("item {item} is not below n_items={items}")]
    Item { item: u32, items: u32 },
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}
