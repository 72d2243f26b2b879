//! A fitted booster, and its predictions.

use coresift_runtime::{Job, filled};
use serde::{Deserialize, Serialize};

use crate::masks::{Bits, TILE_ROWS};
use crate::routing::{Router, Tile, add_values};
use crate::softmax::{self, LANES};
use crate::{Bins, Edges, Error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub router: Router,
    /// One for each leaf, padded to a multiple of 32; or for each leaf the classes', padded to a
    /// multiple of [`LANES`].
    pub values: Vec<f32>,
}

/// Trees whose sum is a score on the loss's link: a number, its logarithm, or log odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) edges: Edges,
    pub(crate) baseline: Vec<f32>,
    pub(crate) trees: Vec<Tree>,
}

impl Model {
    /// The scores for each row: one, or under softmax one for each class.
    pub fn outputs(&self) -> usize {
        self.baseline.len()
    }

    /// How many trees it kept.
    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    /// The edges with which rows must be binned for it.
    pub fn edges(&self) -> &Edges {
        &self.edges
    }

    /// The scores of these rows, row after row.
    pub fn predict(&self, bins: &Bins, rows: &[u32], job: &Job) -> Result<Vec<f32>, Error> {
        bins.check(rows)?;
        if *bins.edges != self.edges {
            return Err(Error::OtherEdges);
        }
        let (isa, outputs) = (job.isa(), self.outputs());
        let columns = Router::columns(self.trees.iter().map(|tree| &tree.router), bins.width());
        let mut scores = filled(rows.len(), outputs, 0.0)?;
        let tasks = rows.chunks(TILE_ROWS).zip(scores.chunks_mut(TILE_ROWS * outputs));
        let scratch = || (Tile::new(isa, bins), vec![Bits::ZERO; bins.width()], Vec::new());
        job.for_each_long(tasks, scratch, |(tile, bits, sums), (rows, scores), checkpoint| {
            bins.fill_tiles(isa, rows, bits);
            tile.load(rows, bits, &columns);
            let stride = start_scores(&self.baseline, TILE_ROWS, sums);
            for trees in self.trees.chunks(64) {
                checkpoint()?;
                for tree in trees {
                    let leaves = tree.router.route(tile);
                    match sums.as_mut_slice().try_into() {
                        Ok(sums) => add_values(isa, &leaves, &tree.values, sums),
                        Err(_) => softmax::add_values(isa, &leaves, &tree.values, sums),
                    }
                }
            }
            if outputs == 1 {
                scores.copy_from_slice(&sums[..rows.len()]);
            } else {
                for (scores, sums) in
                    scores.chunks_exact_mut(outputs).zip(sums.chunks_exact(stride))
                {
                    scores.copy_from_slice(&sums[..outputs]);
                }
            }
            Ok(())
        })?;
        Ok(scores)
    }
}

/// Gives each of `rows` the values in `first`, and returns how far apart the rows are.
pub(crate) fn start_scores(first: &[f32], rows: usize, scores: &mut Vec<f32>) -> usize {
    scores.clear();
    if let [first] = *first {
        scores.resize(rows, first);
        return 1;
    }
    let stride = first.len().next_multiple_of(LANES);
    scores.resize(rows * stride, 0.0);
    scores.chunks_exact_mut(stride).for_each(|row| row[..first.len()].copy_from_slice(first));
    stride
}
