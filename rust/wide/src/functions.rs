//! Elementary functions without branches or tables.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use crate::{Lanes, Precision, Wide};

/// Adding this to a float64 rounds it to a whole number, which is left in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

impl<S: Lanes> Wide<S> {
    /// e⁻ˣ as a numerator's two factors and a denominator: 2^k, and a Padé form of the rest.
    #[inline(always)]
    fn decay(self) -> [Self; 3] {
        let x = self;
        let is_single = S::PRECISION == Precision::Single;
        // With the exponent's bias added, the low bits are those of 2^k's exponent.
        let rounder =
            x.constant(if is_single { f64::from(3 << 22) + 127.0 } else { ROUNDER + 1023.0 });
        let rounded = x.mul_add(x.constant(-LOG2_E), rounder);
        let r = (rounded - rounder).mul_add(x.constant(LN_2), x);
        let square = r * r;
        if is_single {
            let even = square.mul_add(x.constant(12.0), x.constant(120.0));
            let odd = (square + x.constant(60.0)) * r;
            return [rounded.map_bits(|bits: u32| bits << 23), even - odd, even + odd];
        }
        let even = square.polynomial([30.0, 3360.0, 30_240.0]);
        let odd = (square + x.constant(420.0)).mul_add(square, x.constant(15_120.0));
        [rounded.map_bits(|bits: u64| bits << 52), even - odd * r, odd.mul_add(r, even)]
    }

    /// 1 / (1 + e⁻ˣ) to about 1e-14 of its value, or 1e-6 in float32. NaN counts as minus infinity.
    #[inline(always)]
    pub fn logistic(self) -> Self {
        let reach = S::PRECISION.logistic_reach();
        let [power, falling, rising] = self.hold(-reach, reach).decay();
        rising / power.mul_add(falling, rising)
    }

    /// eˣ in float64, with x held within ±690.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let [power, falling, rising] = (self.constant(0.0) - self).hold(-690.0, 690.0).decay();
        power * (falling / rising)
    }

    /// The natural logarithm of a positive, normal float64.
    #[inline(always)]
    pub fn ln(self) -> Self {
        // Splits x into 2^k m, with m from √½ to √2.
        const LEAST: u64 = FRAC_1_SQRT_2.to_bits();
        let shifted = self.map_bits(|bits: u64| bits.wrapping_add(1f64.to_bits() - LEAST));
        let k = shifted.map_bits(|bits: u64| bits >> 52 | ROUNDER.to_bits())
            - self.constant(ROUNDER + 1023.0);
        let m = shifted.map_bits(|bits: u64| (bits & ((1 << 52) - 1)) + LEAST);
        let s = (m - self.constant(1.0)) / (m + self.constant(1.0));
        const SERIES: [f64; 8] =
            [2. / 15., 2. / 13., 2. / 11., 2. / 9., 2. / 7., 2. / 5., 2. / 3., 2.];
        k.mul_add(self.constant(LN_2), s * (s * s).polynomial(SERIES))
    }

    /// The sine of a float64, to about 1e-13 while it is under a thousand.
    #[inline(always)]
    pub fn sin(self) -> Self {
        const SERIES: [f64; 9] = {
            let (mut series, mut nth) = ([1.0; 9], 1);
            while nth < 9 {
                series[8 - nth] = -series[9 - nth] / (2 * nth * (2 * nth + 1)) as f64;
                nth += 1;
            }
            series
        };
        let rounded = self.mul_add(self.constant(FRAC_1_PI), self.constant(ROUNDER));
        let r = (rounded - self.constant(ROUNDER)).mul_add(self.constant(-PI), self);
        let sign = rounded.map_bits(|bits: u64| bits << 63 | 1f64.to_bits());
        sign * r * (r * r).polynomial(SERIES)
    }

    /// 1 / √x of a positive, normal number, to within a few units in the last place.
    #[inline(always)]
    pub fn inverse_sqrt(self) -> Self {
        // Halving the exponent's bits gives a guess within 3.5%, and each step refines it.
        if S::PRECISION == Precision::Single {
            let guess = self.map_bits(|bits: u32| 0x5f37_5a86u32.wrapping_sub(bits >> 1));
            let miss = (self * guess).mul_add(guess, self.constant(-1.0));
            let series = miss.polynomial([0.2734375, -0.3125, 0.375, -0.5, 1.0]);
            return guess * series;
        }
        let guess = self.map_bits(|bits: u64| 0x5fe6_eb50_c7b5_37a9u64.wrapping_sub(bits >> 1));
        let miss = (self * guess).mul_add(guess, self.constant(-1.0));
        let guess = guess * miss.polynomial([0.2734375, -0.3125, 0.375, -0.5, 1.0]);
        let miss = (self * guess).mul_add(guess, self.constant(-1.0));
        guess * miss.polynomial([0.375, -0.5, 1.0])
    }

    /// The highest power's coefficient comes first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f64; N]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::Isa;

    use super::*;
    use crate::{Line, Vectors, for_each_wide, vectorised};

    fn outputs(vectors: Vectors, name: &str, inputs: &[f64]) -> Vec<f64> {
        let mut lines = vectors.1.to_lines(inputs, inputs.len().div_ceil(vectors.1.rows()));
        vectorised!(vectors, simd, (lines: &'a mut [Line] = &mut lines, name: &'a str = name) -> () {
            for_each_wide!(at in simd, lines.len() => {
                let x = at.get(lines);
                at.set(lines, match name {
                    "logistic" => x.logistic(),
                    "exp" => x.exp(),
                    "ln" => x.ln(),
                    "inverse_sqrt" => x.inverse_sqrt(),
                    _ => x.sin(),
                });
            });
        });
        vectors.1.values(&lines).take(inputs.len()).collect()
    }

    #[test]
    fn the_functions_are_accurate_on_every_path() {
        let grid = Vec::from_iter((-4000..4000).map(|step| f64::from(step as f32 / 200.3)));
        let powers = Vec::from_iter(grid.iter().map(|x| (30.0 * x).exp()));
        for isa in Isa::all() {
            let check = |precision, name, inputs: &[f64], exact: fn(f64) -> f64, error: f64| {
                for (x, found) in inputs.iter().zip(outputs(Vectors(isa, precision), name, inputs))
                {
                    let size = if matches!(name, "ln" | "sin") { 1.0 } else { 0.0 };
                    assert!(
                        (found - exact(*x)).abs() <= error * (exact(*x).abs() + size),
                        "{name} {x}"
                    );
                }
            };
            let logistic = |x: f64| 1.0 / (1.0 + (-x).exp());
            check(Precision::Double, "logistic", &grid, logistic, 1e-14);
            check(Precision::Single, "logistic", &grid, logistic, 1e-6);
            check(Precision::Double, "exp", &grid, f64::exp, 1e-14);
            check(Precision::Double, "ln", &powers, f64::ln, 1e-13);
            let inverse_sqrt = |x: f64| x.sqrt().recip();
            check(Precision::Double, "inverse_sqrt", &powers, inverse_sqrt, 1e-15);
            check(Precision::Single, "inverse_sqrt", &powers[3700..4300], inverse_sqrt, 1e-6);
            check(Precision::Double, "sin", &grid, f64::sin, 1e-13);
        }
    }

    #[test]
    fn the_logistic_function_is_never_nan() {
        for precision in [Precision::Double, Precision::Single] {
            for isa in Isa::all() {
                let inputs = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
                let gates = outputs(Vectors(isa, precision), "logistic", &inputs);
                assert!(gates[0] == 1.0 && gates[1] < 1e-8 && gates[2] == gates[1]);
            }
        }
    }
}
