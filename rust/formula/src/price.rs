//! What a formula pays, in the logarithm of its error, for being long, wild or hard to read.

use crate::formula::{Formula, Node, Op};
use crate::table::Table;

/// What a node must gain, in single rows' squared errors, to be more than noise.
const NODE: f64 = 2.5;
/// The same for each e-fold by which the formula's bounds exceed the target's range.
const REACH: f64 = 15.0;
/// A wave can pass through the few values of a feature and say nothing of those between them.
const WAVE: f64 = 0.05;
/// For each bracket, times the brackets around it.
const NESTING: f64 = 0.004;
/// With fewer, a formula could pass through any rows and look exact.
const ROWS_PER_CONSTANT: usize = 4;

impl Table {
    pub(crate) fn node_price(&self) -> f64 {
        NODE / self.evidence
    }

    /// All prices but the nodes'. It is `None` if the formula may be undefined near the rows, or
    /// has too many constants for them.
    pub(crate) fn price(&self, formula: &Formula) -> Option<f64> {
        if formula.constants().len() > 2 + self.rows / ROWS_PER_CONSTANT {
            return None;
        }
        let [low, high] = formula.bounds(&self.domain)?;
        let reach = ((high - low) / (2.0 * self.target_range)).max(1.0).ln();
        let waves = formula.0.iter().filter(|node| matches!(node, Node::Op(Op::Sin | Op::Cos)));
        Some(
            REACH * reach / self.evidence
                + WAVE * waves.count() as f64
                + NESTING * nesting(formula)? as f64,
        )
    }
}

/// The pairs of brackets of which one lies within the other.
fn nesting(formula: &Formula) -> Option<usize> {
    #[derive(Default)]
    struct Part {
        is_sum: bool,
        brackets: usize,
        pairs: usize,
    }
    let whole = formula.fold(
        |_| Some(Part::default()),
        |op, a, b| {
            let is_sum = matches!(op, Op::Add | Op::Sub);
            let is_infix = is_sum || matches!(op, Op::Mul | Op::Div | Op::Pow | Op::Square);
            let mut whole = Part { is_sum, ..Part::default() };
            for part in [Some(a), b].into_iter().flatten() {
                let is_enclosed = !is_infix || (part.is_sum && !is_sum);
                whole.brackets += part.brackets + usize::from(is_enclosed && is_infix);
                whole.pairs += part.pairs + if is_enclosed { part.brackets } else { 0 };
            }
            whole.brackets += usize::from(!is_infix);
            Some(whole)
        },
    );
    whole.map(|whole| whole.pairs)
}
