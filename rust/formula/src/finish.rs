//! The last fit of a formula's constants, and their rounding to the digits that matter.

use coresift_runtime::{Checkpoint, Interrupted, Job};

use crate::columns::{Columns, dot};
use crate::formula::{Formula, Node, Op};
use crate::study::Scored;
use crate::sweep::Wanted;
use crate::table::Table;
use crate::tuning::{Patience, Tuned};

/// The share by which rounding may raise the squared error.
const ROUNDING_LOSS: f64 = 5e-4;
/// Rounding may always add this much, so that an exact formula loses its trailing noise.
const LEAST_LOSS: f64 = 1e-22;

impl Table {
    /// Each formula fitted to these rows, or `None` if it may be undefined near them.
    pub fn finish(
        &self,
        formulas: &[Formula],
        job: &Job,
    ) -> Result<Vec<Option<Scored>>, Interrupted> {
        let mut finished = vec![None; formulas.len()];
        let patience = Patience { sweeps: 12, tolerance: 5e-5, needed: f64::INFINITY };
        let tasks = formulas.iter().zip(&mut finished).rev();
        job.for_each_long(
            tasks,
            <(Columns, Columns)>::default,
            |(room, basis), (formula, out), checkpoint| {
                let constants = formula.constants().len();
                room.reserve_long(constants + 1, self.lines(), checkpoint)?;
                basis.reserve_long(constants, self.lines(), checkpoint)?;
                if let Some(tuned) = self.tune(formula.clone(), patience, room, checkpoint)? {
                    let functions = Vec::from_iter(
                        Op::ALL
                            .into_iter()
                            .map(|own| own.0)
                            .filter(|&op| formula.0.contains(&Node::Op(op))),
                    );
                    let tidy = |formula: &Formula| {
                        Some(formula.simplified(&functions, None))
                            .filter(|simple| simple.bounds(&self.domain).is_some())
                    };
                    let formula = tidy(&tuned.formula).unwrap_or(tuned.formula);
                    let rounded = self.rounded(Tuned { formula, ..tuned }, room, checkpoint)?;
                    // Rounding can leave a factor of 1 or a term of 0.
                    let shorter = tidy(&rounded).filter(|simple| simple.size() < rounded.size());
                    let last = shorter.unwrap_or(rounded);
                    let count = last.constants().len();
                    self.sweep(&last, Wanted::Jacobian(room));
                    checkpoint()?;
                    *out = Some(self.score(last, &room.pick(0..count), &room[count], basis).0);
                }
                Ok(())
            },
        )?;
        Ok(finished)
    }

    fn rounded(
        &self,
        Tuned { formula, error }: Tuned,
        room: &mut Columns,
        checkpoint: Checkpoint,
    ) -> Result<Formula, Interrupted> {
        let (constants, budget) = (formula.constants(), ROUNDING_LOSS * error + LEAST_LOSS);
        let count = constants.len();
        self.sweep(&formula, Wanted::Jacobian(room));
        let lengths =
            Vec::from_iter((0..count).map(|nth| dot(self.vectors, &room[nth], &room[nth])));
        for share in [4.0, 1.0, 1e-2, 1e-4] {
            checkpoint()?;
            let mut rounded = formula.clone();
            for (&at, length) in constants.iter().zip(&lengths) {
                if let Node::Constant(value) = &mut rounded.0[at] {
                    *value = shortest(*value, (share * budget / count as f64 / length).sqrt());
                }
            }
            if rounded.bounds(&self.domain).is_some() {
                self.sweep(&rounded, Wanted::Jacobian(room));
                if dot(self.vectors, &room[count], &room[count]) <= error + budget {
                    return Ok(rounded);
                }
            }
        }
        Ok(formula)
    }
}

/// The number of fewest digits, from two, within `tolerance` of `value`.
fn shortest(value: f64, tolerance: f64) -> f64 {
    let rounded = (1..16).filter_map(|decimals| format!("{value:.decimals$e}").parse().ok());
    rounded.into_iter().find(|short: &f64| (short - value).abs() <= tolerance).unwrap_or(value)
}
