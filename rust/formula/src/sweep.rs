//! A formula's values on every row, and its slopes with respect to each of its parts.

use std::f64::consts::FRAC_PI_2;

use coresift_wide::{Lanes, Line, Wide, for_each_wide, vectorised};

use crate::columns::{Column, Columns, LINE};
use crate::formula::{Formula, Node, Op};
use crate::table::Table;

/// What a sweep stores. Slopes and residuals are multiplied by the table's emphasis.
pub enum Wanted<'a> {
    Values(&'a mut Column),
    /// The slope for each constant, and then the residuals.
    Jacobian(&'a mut Columns),
    /// The slope for each node, then each of those times the node's value, and then the residuals.
    Parts(&'a mut Columns),
}

/// An operator, where its result goes, and where its arguments are.
type Step = (Op, usize, [usize; 2]);

impl Table {
    /// The formula must have bounds on the table's domain.
    pub(crate) fn sweep(&self, formula: &Formula, mut wanted: Wanted) {
        let count = formula.0.len();
        let (mut steps, mut features, mut constants) =
            (Vec::with_capacity(count), Vec::new(), Vec::new());
        let mut slots = vec![Line::default(); 2 * count];
        for (at, &node) in formula.0.iter().enumerate() {
            match node {
                Node::Constant(value) => {
                    slots[at] = Line([value; LINE]);
                    constants.push(at);
                }
                Node::Feature(feature) => features.push((at, &self.features[feature as usize])),
                Node::Op(op) => steps.push((op, at, formula.arguments(at))),
            }
        }
        match &mut wanted {
            Wanted::Values(_) => {}
            Wanted::Jacobian(out) => out.reserve(constants.len() + 1, self.lines()),
            Wanted::Parts(out) => out.reserve(2 * count + 1, self.lines()),
        }
        vectorised!(self.vectors, simd, (
            table: &'a Table = self,
            steps: &'a [Step] = &steps,
            features: &'a [(usize, &'a Column)] = &features,
            constants: &'a [usize] = &constants,
            slots: &'a mut [Line] = &mut slots,
            wanted: Wanted<'a> = wanted,
        ) -> () {
            let (mut wanted, count) = (wanted, slots.len() / 2);
            let (values, slopes) = slots.split_at_mut(count);
            for_each_wide!(at in simd, table.lines() => {
                for &(node, column) in features {
                    at.on(node).set(values, at.get(column));
                }
                for &(op, node, [a, b]) in steps {
                    let value = apply(op, at.on(a).get(values), at.on(b).get(values));
                    at.on(node).set(values, value);
                }
                let output = at.on(count - 1).get(values);
                if let Wanted::Values(out) = &mut wanted {
                    at.set(out, output);
                    continue;
                }
                let emphasis = at.get(&table.emphasis);
                at.on(count - 1).set(slopes, emphasis);
                for &(op, node, [a, b]) in steps.iter().rev() {
                    let own = [at.on(a).get(values), at.on(b).get(values), at.on(node).get(values)];
                    let [first, second] = pass_back(op, at.on(node).get(slopes), own);
                    at.on(b).set(slopes, second);
                    at.on(a).set(slopes, first);
                }
                let residual = (at.get(&table.targets) - output) * emphasis;
                match &mut wanted {
                    Wanted::Values(_) => {}
                    Wanted::Jacobian(out) => {
                        for (nth, &node) in constants.iter().enumerate() {
                            at.set(&mut out[nth], at.on(node).get(slopes));
                        }
                        at.set(&mut out[constants.len()], residual);
                    }
                    Wanted::Parts(out) => {
                        for node in 0..count {
                            let slope = at.on(node).get(slopes);
                            at.set(&mut out[node], slope);
                            at.set(&mut out[count + node], slope * at.on(node).get(values));
                        }
                        at.set(&mut out[2 * count], residual);
                    }
                }
            });
        });
    }

    /// The outputs on every row, unless the formula may be undefined near them.
    pub(crate) fn values(&self, formula: &Formula) -> Option<Vec<Line>> {
        formula.bounds(&self.domain)?;
        let mut values = vec![Line::default(); self.lines()];
        self.sweep(formula, Wanted::Values(&mut values));
        Some(values)
    }
}

#[inline(always)]
fn apply<S: Lanes>(op: Op, a: Wide<S>, b: Wide<S>) -> Wide<S> {
    let zero = a.constant(0.0);
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul | Op::Square => a * b,
        Op::Div => a / b,
        Op::Pow => a.if_above(zero, (b * a.ln()).exp(), zero),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Sqrt => a.sqrt(),
        Op::Exp => a.exp(),
        Op::Log => a.ln(),
        Op::Tanh => (a + a).logistic().mul_add(a.constant(2.0), a.constant(-1.0)),
        Op::Sin => a.sin(),
        Op::Cos => (a + a.constant(FRAC_PI_2)).sin(),
        Op::Abs => a.max(zero - a),
    }
}

/// The slopes for the arguments `a` and `b`, given the `slope` for their result `value`.
#[inline(always)]
fn pass_back<S: Lanes>(op: Op, slope: Wide<S>, [a, b, value]: [Wide<S>; 3]) -> [Wide<S>; 2] {
    let zero = a.constant(0.0);
    match op {
        Op::Add => [slope, slope],
        Op::Sub => [slope, zero - slope],
        Op::Mul => [slope * b, slope * a],
        Op::Div => [slope / b, zero - slope / b * value],
        Op::Pow => [a.if_above(zero, slope * value * b / a, zero), slope * value * a.ln()],
        Op::Min => [a.if_above(b, zero, slope), a.if_above(b, slope, zero)],
        Op::Max => [a.if_above(b, slope, zero), a.if_above(b, zero, slope)],
        Op::Square => [slope * (a + a); 2],
        Op::Sqrt => [a.if_above(zero, slope / (value + value), zero); 2],
        Op::Exp => [slope * value; 2],
        Op::Log => [slope / a; 2],
        Op::Tanh => [slope - slope * value * value; 2],
        Op::Sin => [slope * (a + a.constant(FRAC_PI_2)).sin(); 2],
        Op::Cos => [zero - slope * a.sin(); 2],
        Op::Abs => [a.if_above(zero, slope, zero - slope); 2],
    }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::{Job, Matrix};

    use super::*;

    #[test]
    fn each_operators_values_and_slopes_match_plain_arithmetic() {
        let values = [0.6, 0.9, 1.4, 1.9];
        let inputs = Matrix::new(&values, 1).unwrap();
        let table = Table::new(inputs, &values, &[1.0; 4], &[[0.6, 1.9]], &Job::default()).unwrap();
        for (op, _) in Op::ALL {
            let shift = if op == Op::Abs { -1.0 } else { 0.1 };
            let inner = Formula::feature(0) + shift;
            let formula = if op.is_binary() { inner.join(op, 1.3) } else { inner.then(op) };
            let (found, mut jacobian) = (table.values(&formula).unwrap(), Columns::default());
            table.sweep(&formula, Wanted::Jacobian(&mut jacobian));
            for (row, x) in values.into_iter().enumerate() {
                let plain = |[a, b]: [f64; 2]| op.apply(x + shift + a, 1.3 + b);
                assert!((found[0].0[row] - plain([0.0; 2])).abs() < 1e-12, "{op:?}");
                for (nth, step) in (0..formula.constants().len()).zip([[1e-7, 0.0], [0.0, 1e-7]]) {
                    let slope = jacobian[nth][0].0[row] / table.emphasis[0].0[row];
                    assert!(
                        (slope - (plain(step) - plain([0.0; 2])) / 1e-7).abs() < 1e-5,
                        "{op:?}"
                    );
                }
            }
        }
    }
}
