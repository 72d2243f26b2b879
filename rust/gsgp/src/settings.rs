//! What a run is given.

use coresift_runtime::Matrix;
use coresift_wide::Precision;

use crate::Error;
use crate::operators::largest;
use crate::tree::MOST_DEPTH;

/// Which operators a run uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// The paper's.
    Paper,
    /// Gates placed on the data, with least-squares steps and linear scaling.
    Scaled,
}

/// How a run goes.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The operators.
    pub variant: Variant,
    /// Of the semantics.
    pub precision: Precision,
    /// Individuals in a generation, the one elite included.
    pub population: usize,
    /// Entrants in a tournament.
    pub tournament: usize,
    /// The most levels in a random tree.
    pub depth: usize,
    /// The chance that a child comes from crossover rather than mutation.
    pub crossover_rate: f64,
    /// The mutation step. The scaled variant starts its fit from it.
    pub step: f64,
    /// Generations between two draws of the rows by their error (PSE), if any.
    pub resampling_period: Option<u64>,
    /// Decides every random choice.
    pub seed: u64,
}

/// Rows to learn from.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct TrainingSet<'a> {
    pub inputs: Matrix<'a>,
    pub targets: &'a [f64],
    pub weights: &'a [f64],
    /// This many rows at the end are not fitted. They decide which generation's best is the winner.
    pub validation_rows: usize,
}

impl Settings {
    pub(crate) fn check(&self, data: TrainingSet) -> Result<(), Error> {
        let (rows, targets, weights) = (data.inputs.rows(), data.targets.len(), data.weights.len());
        if targets != rows || weights != rows {
            return Err(Error::Lengths { rows, targets, weights });
        }
        let checks = [
            ("the number of validation rows", data.validation_rows < rows),
            ("the population", (2..1 << 31).contains(&self.population)),
            ("the tournament", self.tournament >= 1),
            ("the depth", (1..=MOST_DEPTH).contains(&self.depth)),
            ("the crossover rate", (0.0..=1.0).contains(&self.crossover_rate)),
            ("the mutation step", self.step.abs() <= largest(self.precision)),
        ];
        checks
            .into_iter()
            .try_for_each(|(name, holds)| holds.then_some(()).ok_or(Error::Setting(name)))
    }
}
