//! A fitted model: the winner's ancestry, as a program over a few reused slots.

use coresift_runtime::{Job, Matrix, filled};
use coresift_wide::{Precision, Vectors, vectorised};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::recipe::{Recipe, Scaling, Scratch};
use crate::table::{Buffer, TILE, Table};
use crate::tree::{Token, Tree};

/// Predicts with one individual.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    features: u32,
    /// Parents are earlier positions, and the last is the individual itself.
    nodes: Vec<Recipe>,
}

impl Model {
    pub(crate) fn new(features: usize, nodes: Vec<Recipe>) -> Self {
        Self { features: features as u32, nodes }
    }

    /// The mean of two models, in which this one counts `times` times: their crossover with a
    /// constant gate.
    pub fn blend(&self, times: u32, other: &Self) -> Result<Self, Error> {
        if other.features != self.features {
            return Err(Error::Features {
                given: other.features as usize,
                fitted: self.features as usize,
            });
        }
        let own = self.nodes.len() as u32;
        let mut nodes = [&self.nodes[..], &other.nodes].concat();
        nodes[own as usize..].iter_mut().for_each(|node| node.renumber(|parent| own + parent));
        nodes.push(Recipe::Crossover {
            parents: [own - 1, nodes.len() as u32 - 1],
            scalings: [Scaling::NONE; 2],
            gate: Tree(vec![Token::Constant(f64::from(times).ln())]),
        });
        Ok(Self { features: self.features, nodes })
    }

    /// The number of individuals in the ancestry.
    pub fn individuals(&self) -> usize {
        self.nodes.len()
    }

    /// The number of nodes in all their trees.
    pub fn tree_nodes(&self) -> usize {
        self.nodes.iter().flat_map(Recipe::trees).map(|tree| tree.0.len()).sum()
    }

    /// The model in postcard's format, and then a checksum.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = postcard::to_allocvec(self).map_err(|_| Error::Damaged)?;
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads what [`Model::to_bytes`] wrote, and refuses anything that could not be run.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let checked =
            bytes.split_last_chunk().filter(|(body, sum)| xxh3_64(body).to_le_bytes() == **sum);
        let model: Option<Self> = checked.and_then(|(body, _)| postcard::from_bytes(body).ok());
        model.filter(Self::is_sound).ok_or(Error::Damaged)
    }

    fn is_sound(&self) -> bool {
        let is_sound = |(position, node): (u32, &Recipe)| {
            node.parents().iter().all(|&parent| parent < position)
                && node.trees().iter().all(|tree| tree.is_sound(self.features as usize))
        };
        !self.nodes.is_empty() && (0..).zip(&self.nodes).all(is_sound)
    }

    /// Each node, with the slot that holds its semantics until its last child has read them.
    pub(crate) fn program(&self) -> (&[Recipe], Vec<usize>) {
        let mut readers = vec![0u32; self.nodes.len()];
        self.nodes
            .iter()
            .flat_map(Recipe::parents)
            .for_each(|&parent| readers[parent as usize] += 1);
        let (mut slots, mut free, mut fresh) = (Vec::with_capacity(readers.len()), Vec::new(), 0..);
        for node in &self.nodes {
            slots.extend(free.pop().or_else(|| fresh.next()));
            for &parent in node.parents() {
                readers[parent as usize] -= 1;
                free.extend((readers[parent as usize] == 0).then(|| slots[parent as usize]));
            }
        }
        (&self.nodes, slots)
    }

    /// The outputs on any rows. Beyond them, memory does not grow with the rows.
    pub fn predict(
        &self,
        inputs: Matrix,
        precision: Precision,
        job: &Job,
    ) -> Result<Vec<f64>, Error> {
        if inputs.columns() != self.features as usize {
            return Err(Error::Features {
                given: inputs.columns(),
                fitted: self.features as usize,
            });
        }
        let ((nodes, slots), vectors) = (self.program(), Vectors(job.isa(), precision));
        let slot_count = slots.iter().max().map_or(0, |last| last + 1);
        let mut predictions = filled(inputs.rows(), 1, 0.0)?;
        let line = precision.rows();
        let task_rows = inputs.rows().div_ceil(job.threads() * line).clamp(1, TILE) * line;
        let memory = || (Box::<Scratch>::default(), vec![Box::<Buffer>::default(); slot_count + 1]);
        let tasks = predictions.chunks_mut(task_rows).enumerate();
        job.for_each_long(tasks, memory, |(scratch, held), (task, predictions), checkpoint| {
            let rows = task * task_rows..task * task_rows + predictions.len();
            let table = Table::new(inputs, rows, vectors, checkpoint)?;
            vectorised!(vectors, simd, (
                program: (&'a [Recipe], &'a [usize]) = (nodes, &slots),
                table: &'a Table = &table,
                scratch: &'a mut Scratch = scratch,
                held: &'a mut [Box<Buffer>] = held,
            ) -> () {
                let Some((spare, held)) = held.split_last_mut() else { return };
                let ((nodes, slots), tile) = (program, table.tile(0..table.lines()));
                for (node, &slot) in nodes.iter().zip(slots) {
                    let parents = |parent: u32| &held[slots[parent as usize]][..];
                    node.express(simd, tile, parents, scratch, &mut spare[..]);
                    std::mem::swap(spare, &mut held[slot]);
                }
            });
            let outputs = precision.values(&held[slots[nodes.len() - 1]][..]);
            predictions.iter_mut().zip(outputs).for_each(|(cell, value)| *cell = value);
            Ok(())
        })?;
        Ok(predictions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_could_not_run_is_refused_despite_its_checksum() {
        let seed = |tokens: &[Token]| Recipe::Seed {
            tree: Tree(tokens.to_vec()),
            bounds: [0.0; 2],
            scaling: Scaling::NONE,
        };
        let reopened =
            |nodes: Vec<Recipe>| Model::from_bytes(&Model::new(2, nodes).to_bytes().unwrap());
        let leaf = Token::Feature(1);
        assert!(reopened(vec![seed(&[leaf])]).is_ok());
        let too_deep = [[leaf; 11].as_slice(), &[Token::Add; 10]].concat();
        for tokens in [&[][..], &[Token::Feature(2)], &[leaf, Token::Add], &[leaf, leaf], &too_deep]
        {
            assert_eq!(reopened(vec![seed(tokens)]), Err(Error::Damaged));
        }
        let own_parent = Recipe::Crossover {
            parents: [0, 1],
            scalings: [Scaling::NONE; 2],
            gate: Tree(vec![leaf]),
        };
        assert_eq!(reopened(vec![seed(&[leaf]), own_parent]), Err(Error::Damaged));
        assert_eq!(reopened(Vec::new()), Err(Error::Damaged));
    }
}
