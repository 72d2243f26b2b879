//! Levenberg-Marquardt on a formula's constants.

use coresift_runtime::{Checkpoint, Interrupted};

use crate::cholesky::{Cholesky, inner};
use crate::columns::{Columns, dot, dots};
use crate::formula::Formula;
use crate::sweep::Wanted;
use crate::table::Table;

const LEAST_DAMPING: f64 = 1e-12;
const FIRST_DAMPING: f64 = 1e-7;

/// When tuning stops.
#[derive(Clone, Copy)]
pub struct Patience {
    pub sweeps: usize,
    /// It stops when a step promises less than this share of the error.
    pub tolerance: f64,
    /// It gives up when no step promises an error under this.
    pub needed: f64,
}

/// A formula with its squared error, relative to that of the mean.
#[derive(Clone, Debug)]
pub struct Tuned {
    pub formula: Formula,
    pub error: f64,
}

impl Table {
    /// The result is `None` if the formula may be undefined near the rows, or misses what is needed.
    pub(crate) fn tune(
        &self,
        mut formula: Formula,
        patience: Patience,
        jacobian: &mut Columns,
        checkpoint: Checkpoint,
    ) -> Result<Option<Tuned>, Interrupted> {
        let count = formula.constants().len();
        let error_of = |formula: &Formula, jacobian: &mut Columns| {
            formula.bounds(&self.domain)?;
            self.sweep(formula, Wanted::Jacobian(jacobian));
            Some(dot(self.vectors, &jacobian[count], &jacobian[count]))
                .filter(|sum| sum.is_finite())
        };
        let Some(mut error) = error_of(&formula, jacobian) else { return Ok(None) };
        let (mut damping, mut sweeps) = (FIRST_DAMPING, patience.sweeps);
        'steps: while sweeps > 0 {
            let gram = dots(self.vectors, &jacobian.pick(0..=count), None);
            let pull = &gram[count * (count + 1)..][..count];
            loop {
                checkpoint()?;
                let factor = Cholesky::new(&gram, count, count + 1, damping);
                let whitened = factor.forward(pull.to_vec());
                let promised = inner(&whitened, &whitened);
                let is_worthwhile = promised > patience.tolerance * error + 1e-30
                    && error - 2.0 * promised < patience.needed;
                if !is_worthwhile || sweeps == 0 {
                    break 'steps;
                }
                sweeps -= 1;
                let trial = formula.moved(&factor.backward(whitened), 1.0);
                if let Some(lower) = error_of(&trial, jacobian).filter(|&new| new < error) {
                    // Halving the error earns more steps: the formula may be exact.
                    sweeps += 2 * usize::from(lower < error / 2.0);
                    (formula, error, damping) = (trial, lower, (damping / 10.0).max(LEAST_DAMPING));
                    break;
                }
                damping = (damping * 30.0).max(1e-5);
            }
        }
        Ok((error < patience.needed).then_some(Tuned { formula, error }))
    }
}
