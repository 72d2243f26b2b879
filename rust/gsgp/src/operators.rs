//! The semantic operators, and the functions that trees are made of.

use coresift_runtime::{Job, filled};
use coresift_wide::{Doubles, Lanes, Line, Precision, Wide, for_each_wide, vectorised};

use crate::Error;

/// Values are held within this, so that their squares can be summed.
pub const fn largest(precision: Precision) -> f64 {
    match precision {
        Precision::Double => 1e145,
        Precision::Single => 1e15,
    }
}

/// `gate` of the first parent and the rest of the second, to rounding.
#[inline(always)]
pub fn crossover<S: Lanes>(first: Wide<S>, second: Wide<S>, gate: Wide<S>) -> Wide<S> {
    gate.mul_add(first, (gate.constant(1.0) - gate) * second)
}

/// The parent, moved up by one gate and down by another.
#[inline(always)]
pub fn mutation<S: Lanes>(parent: Wide<S>, [up, down]: [Wide<S>; 2], steps: [f64; 2]) -> Wide<S> {
    parent + up.mul_add(up.constant(steps[0]), down * down.constant(-steps[1]))
}

/// What the analytic quotient multiplies its numerator by.
#[inline(always)]
pub fn damping<S: Lanes>(denominator: Wide<S>) -> Wide<S> {
    let one = denominator.constant(1.0);
    one / (one + denominator * denominator).sqrt()
}

/// The same to rounding, without a division or a square root, which are several times slower.
#[inline(always)]
pub fn quick_damping<S: Lanes>(denominator: Wide<S>) -> Wide<S> {
    let most = denominator.constant(largest(S::PRECISION) * largest(S::PRECISION));
    let square = denominator.mul_add(denominator, denominator.constant(1.0));
    most.if_above(square, square.inverse_sqrt(), denominator.constant(0.0))
}

/// An operator to apply to the semantics of a whole population.
#[derive(Clone, Copy, Debug)]
pub enum Operator {
    /// Takes two finite parents and a tree's outputs. Rounding never takes it outside the parents.
    Crossover,
    /// Takes a parent and two trees' outputs, and moves by at most this step.
    Mutation(f64),
}

/// The children, as far as the shortest operand goes.
pub fn apply(operator: Operator, operands: [&[f64]; 3], job: &Job) -> Result<Vec<f64>, Error> {
    const TASK_CELLS: usize = 1 << 12;
    let count = operands.iter().map(|operand| operand.len()).min().unwrap_or(0);
    let (mut children, vectors) = (filled(count, 1, 0.0)?, Doubles(job.isa()));
    job.for_each(children.chunks_mut(TASK_CELLS).enumerate(), |(task, children)| {
        let lines = children.len().div_ceil(Precision::Double.rows());
        let [mut a, b, c] = operands.map(|all| Precision::Double.to_lines(&all[task * TASK_CELLS..][..children.len()], lines));
        vectorised!(vectors, simd, (operator: Operator = operator, a: &'a mut [Line] = &mut a, b: &'a [Line] = &b, c: &'a [Line] = &c) -> () {
            for_each_wide!(at in simd, a.len() => {
                let (first, second, gate) = (at.get(a), at.get(b), at.get(c).logistic());
                at.set(a, match operator {
                    Operator::Crossover => crossover(first, second, gate).max(first.min(second)).min(first.max(second)),
                    Operator::Mutation(step) => mutation(first, [second.logistic(), gate], [step; 2]),
                });
            });
        });
        children.iter_mut().zip(Precision::Double.values(&a)).for_each(|(child, value)| *child = value);
    })?;
    Ok(children)
}
