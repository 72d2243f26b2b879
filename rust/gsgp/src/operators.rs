//! The semantic operators, and the functions that trees are made of.

use std::f64::consts::{LN_2, LOG2_E};

use coresift_runtime::{Job, filled};
use pulp::Simd;

use crate::Error;
use crate::wide::{LINE, Line, Wide, cells, for_each_wide, to_lines, vectorised};

/// Beyond this the logistic function is constant to within 1e-26, and nothing goes subnormal.
pub const LOGISTIC_REACH: f64 = 60.0;
/// Values are held within this, so that their squares can be summed.
pub const LARGEST: f64 = 1e145;

/// 1 / (1 + e⁻ˣ) to about 1e-14 of its value. NaN counts as minus infinity.
#[inline(always)]
pub fn logistic<S: Simd>(x: Wide<S>) -> Wide<S> {
    // Adding this rounds to a whole number k, and leaves 2^k's exponent in the low bits.
    let rounder = x.constant((3u64 << 51) as f64 + 1023.0);
    let x = x.hold(-LOGISTIC_REACH, LOGISTIC_REACH);
    let rounded = x.mul_add(x.constant(-LOG2_E), rounder);
    // e⁻ˣ = 2^k e⁻ʳ, and the (5, 5) Padé form of e⁻ʳ shares its division with the logistic's.
    let r = (rounded - rounder).mul_add(x.constant(LN_2), x);
    let square = r * r;
    let even =
        square.mul_add(x.constant(30.0), x.constant(3360.0)).mul_add(square, x.constant(30_240.0));
    let odd = (square + x.constant(420.0)).mul_add(square, x.constant(15_120.0));
    let (rising, falling) = (odd.mul_add(r, even), even - odd * r);
    rising / rounded.low_bits_as_exponent().mul_add(falling, rising)
}

/// `gate` of the first parent and the rest of the second, to rounding.
#[inline(always)]
pub fn crossover<S: Simd>(first: Wide<S>, second: Wide<S>, gate: Wide<S>) -> Wide<S> {
    gate.mul_add(first, (gate.constant(1.0) - gate) * second)
}

/// The parent, moved up by one gate and down by another.
#[inline(always)]
pub fn mutation<S: Simd>(parent: Wide<S>, [up, down]: [Wide<S>; 2], steps: [f64; 2]) -> Wide<S> {
    parent + up.mul_add(up.constant(steps[0]), down * down.constant(-steps[1]))
}

/// What the analytic quotient multiplies its numerator by.
#[inline(always)]
pub fn damping<S: Simd>(denominator: Wide<S>) -> Wide<S> {
    let one = denominator.constant(1.0);
    one / (one + denominator * denominator).sqrt()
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
    let (mut children, isa) = (filled(count, 1, 0.0)?, job.isa());
    job.for_each(children.chunks_mut(TASK_CELLS).enumerate(), |(task, children)| {
        let lines = children.len().div_ceil(LINE);
        let [mut a, b, c] = operands.map(|all| to_lines(&all[task * TASK_CELLS..][..children.len()], lines));
        vectorised!(isa, simd, (operator: Operator = operator, a: &'a mut [Line] = &mut a, b: &'a [Line] = &b, c: &'a [Line] = &c) -> () {
            for_each_wide!(at in simd, a.len() => {
                let (first, second, gate) = (at.get(a), at.get(b), logistic(at.get(c)));
                at.set(a, match operator {
                    Operator::Crossover => crossover(first, second, gate).max(first.min(second)).min(first.max(second)),
                    Operator::Mutation(step) => mutation(first, [logistic(second), gate], [step; 2]),
                });
            });
        });
        children.copy_from_slice(&cells(&a)[..children.len()]);
    })?;
    Ok(children)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logistic_function_is_accurate_and_never_nan() {
        let mut inputs = vec![f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        inputs.extend((-60_000..60_000).map(|step| f64::from(step) / 1000.3));
        let (ones, zeros) = (vec![1.0; inputs.len()], vec![0.0; inputs.len()]);
        for job in Job::every_path() {
            let gates = apply(Operator::Crossover, [&ones, &zeros, &inputs], &job).unwrap();
            assert!(gates[0] == 1.0 && gates[1] < 1e-26 && gates[2] < 1e-26);
            for (x, gate) in inputs.iter().zip(gates).skip(3) {
                let expected = 1.0 / (1.0 + (-x).exp());
                assert!((gate - expected).abs() <= 1e-14 * expected, "{x}");
            }
        }
    }
}
