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
        let tasks = formulas.iter().zip(&mut finished).rev();
        job.for_each_long(tasks, Default::default, |scratch, (formula, out), checkpoint| {
            *out = self.finish_one(formula, scratch, checkpoint)?;
            Ok(())
        })?;
        Ok(finished)
    }

    fn finish_one(
        &self,
        formula: &Formula,
        (room, basis): &mut (Columns, Columns),
        checkpoint: Checkpoint,
    ) -> Result<Option<Scored>, Interrupted> {
        let constants = formula.constants().len();
        room.reserve_long(constants + 1, self.lines(), checkpoint)?;
        basis.reserve_long(constants, self.lines(), checkpoint)?;
        let patience = Patience { sweeps: 12, tolerance: 5e-5, needed: f64::INFINITY };
        let Some(tuned) = self.tune(formula.clone(), patience, room, checkpoint)? else {
            return Ok(None);
        };
        let functions = Vec::from_iter(
            Op::ALL.into_iter().map(|own| own.0).filter(|&op| formula.0.contains(&Node::Op(op))),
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
        Ok(Some(self.score(last, &room.pick(0..count), &room[count], basis).0))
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use coresift_runtime::Matrix;

    use super::*;
    use crate::study::Study;

    /// Noisy rows of `2.5 x + 1`, and that formula with wrong constants.
    fn line() -> (Table, Formula) {
        let x = Vec::from_iter((0..50).map(f64::from));
        let y = Vec::from_iter(x.iter().map(|x| 2.5 * x + 1.0 + (7.0 * x).sin()));
        let inputs = Matrix::new(&x, 1).unwrap();
        let table = Table::new(inputs, &y, &[1.0; 50], &[[0.0, 49.0]], &Job::default()).unwrap();
        let slope = [Node::Constant(2.0), Node::Feature(0), Node::Op(Op::Mul)];
        (table, Formula([&slope[..], &[Node::Constant(3.0), Node::Op(Op::Add)]].concat()))
    }

    #[test]
    fn every_stage_has_a_checkpoint_and_obeys_it_at_once() {
        let (table, formula) = line();
        let run = |refused: usize| {
            let asked = Cell::new(0);
            let checkpoint = || {
                if asked.replace(asked.get() + 1) == refused { Err(Interrupted) } else { Ok(()) }
            };
            (table.finish_one(&formula, &mut Default::default(), &checkpoint), asked.get())
        };
        let (columns, tuning, rounding, scoring) = (4 + 3, 2, 1, 1);
        let checkpoints = run(usize::MAX).1;
        assert_eq!(checkpoints, columns + tuning + rounding + scoring);
        for refused in 0..checkpoints {
            assert_eq!(run(refused), (Err(Interrupted), refused + 1));
        }
    }

    #[test]
    fn the_last_score_is_the_one_that_the_search_would_give() {
        let (table, formula) = line();
        let last = table.finish(&[formula], &Job::default()).unwrap().remove(0).unwrap();
        let mut study = Study::default();
        study.examine(last.formula.clone(), &table);
        assert!((last.score - study.scored.score).abs() < 1e-12);
        assert!(last.error < 1e-3);
    }
}
