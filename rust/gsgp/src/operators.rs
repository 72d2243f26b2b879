//! The semantic operators on one coordinate. Loops over them vectorise.

use std::f64::consts::{LN_2, LOG2_E};

use coresift_runtime::{Job, filled};

use crate::Error;

/// Beyond this the logistic function is constant to within 1e-26, and nothing goes subnormal.
pub(crate) const LOGISTIC_REACH: f64 = 60.0;
/// Values are held within this, so that their squares can be summed.
pub(crate) const LARGEST: f64 = 1e145;

/// `value` held within bounds. NaN becomes `low`. It compiles to two instructions.
#[inline(always)]
pub(crate) fn hold(value: f64, low: f64, high: f64) -> f64 {
    let raised = if value > low { value } else { low };
    if raised < high { raised } else { high }
}

/// 1 / (1 + e⁻ˣ) to a few units in the last place. NaN counts as minus infinity.
#[inline(always)]
pub fn logistic(x: f64) -> f64 {
    // Adding this rounds to a whole number k, and leaves 2^k's exponent in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
    let x = hold(x, -LOGISTIC_REACH, LOGISTIC_REACH);
    let rounded = x.mul_add(-LOG2_E, ROUNDER);
    let (k, power) = (rounded - ROUNDER, f64::from_bits(rounded.to_bits() << 52));
    // e⁻ˣ = 2^k e⁻ʳ, and the (6, 6) Padé form of e⁻ʳ shares its division with the logistic's.
    let r = k.mul_add(LN_2_REST, k.mul_add(LN_2, x));
    let square = r * r;
    let even = (square + 840.0).mul_add(square, 75_600.0).mul_add(square, 665_280.0);
    let odd = square.mul_add(42.0, 10_080.0).mul_add(square, 332_640.0) * r;
    (even + odd) / power.mul_add(even - odd, even + odd)
}

/// `gate` of the first parent and the rest of the second. Rounding never takes it outside them.
#[inline(always)]
pub fn crossover(first: f64, second: f64, gate: f64) -> f64 {
    let low = if first < second { first } else { second };
    let high = if first > second { first } else { second };
    hold(gate.mul_add(first, (1.0 - gate) * second), low, high)
}

/// The parent, moved up by one gate and down by another.
#[inline(always)]
pub fn mutation(parent: f64, gates: [f64; 2], steps: [f64; 2]) -> f64 {
    parent + steps[0].mul_add(gates[0], -steps[1] * gates[1])
}

/// Applies an operator to every cell of whole populations, as far as the shortest operand goes.
pub fn map_cells(
    [a, b, c]: [&[f64]; 3],
    operator: impl Fn(f64, f64, f64) -> f64 + Sync,
    job: &Job,
) -> Result<Vec<f64>, Error> {
    const TASK_CELLS: usize = 1 << 15;
    let (mut children, isa) = (filled(a.len().min(b.len()).min(c.len()), 1, 0.0)?, job.isa());
    job.for_each(children.chunks_mut(TASK_CELLS).enumerate(), |(task, children)| {
        let [a, b, c] = [a, b, c].map(|operand| &operand[task * TASK_CELLS..]);
        isa.run(
            #[inline(always)]
            || {
                for (((child, &a), &b), &c) in children.iter_mut().zip(a).zip(b).zip(c) {
                    *child = operator(a, b, c);
                }
            },
        );
    })?;
    Ok(children)
}

/// What the analytic quotient multiplies its numerator by.
#[inline(always)]
pub(crate) fn damping(denominator: f64) -> f64 {
    1.0 / (1.0 + denominator * denominator).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logistic_function_is_accurate_and_never_nan() {
        for step in -60_000..60_000 {
            let x = f64::from(step) / 1000.3;
            let expected = 1.0 / (1.0 + (-x).exp());
            assert!((logistic(x) - expected).abs() <= 4.0 * f64::EPSILON * expected, "{x}");
        }
        assert_eq!(logistic(f64::INFINITY), 1.0);
        assert!(logistic(f64::NEG_INFINITY) < 1e-26 && logistic(f64::NAN) < 1e-26);
    }
}
