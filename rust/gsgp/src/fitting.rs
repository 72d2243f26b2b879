//! A recipe's error, and the least-squares choice of its coefficients.

use coresift_runtime::dot;

use crate::recipe::{Recipe, Scaling, Scratch};
use crate::table::{Buffer, TILE, Tile};

/// Coefficients fitted at once. The last multiplies a constant.
const TERMS: usize = 4;
/// Ridge on the change in each coefficient, as the weight of so many rows.
const PENALTY: f64 = 1.0;

/// The rows that a fitness is measured on.
pub struct Goal<'a> {
    pub tiles: Vec<Tile<'a>>,
    pub targets: &'a [f64],
    pub weights: &'a [f64],
}

/// One thread's working memory.
#[derive(Default)]
pub struct Workshop {
    pub scratch: Scratch,
    pub child: Buffer,
    terms: [Buffer; TERMS - 1],
    weighted: Buffer,
}

impl Goal<'_> {
    /// The weighted sum of squared errors.
    #[inline(always)]
    pub fn error<'a>(
        &self,
        recipe: &Recipe,
        semantics: impl Fn(u32) -> &'a [f64],
        shop: &mut Workshop,
    ) -> f64 {
        let mut sum = 0.0;
        for &tile in &self.tiles {
            let child = &mut shop.child.0[..tile.len];
            recipe.express(tile, |parent| tile.of(semantics(parent)), &mut shop.scratch, child);
            sum += squared_error(child, tile.of(self.targets), tile.of(self.weights));
        }
        sum
    }

    /// Sets the recipe's scalings and steps to their least-squares values, and returns its
    /// error there. A penalty holds back a term that few rows support.
    #[inline(always)]
    pub fn fit<'a>(
        &self,
        recipe: &mut Recipe,
        semantics: impl Fn(u32) -> &'a [f64],
        shop: &mut Workshop,
    ) -> f64 {
        let (mut gram, mut pull, mut error) = ([[0.0; TERMS]; TERMS], [0.0; TERMS], 0.0);
        for &tile in &self.tiles {
            let Workshop { scratch, child, terms: [a, b, residuals], weighted } = shop;
            let (child, weights) = (&mut child.0[..tile.len], tile.of(self.weights));
            let [up, down] =
                recipe.express(tile, |parent| tile.of(semantics(parent)), scratch, child);
            let (a, b) = (&mut a.0[..tile.len], &mut b.0[..tile.len]);
            let terms: [&[f64]; TERMS - 1] = match *recipe {
                Recipe::Seed { .. } => {
                    a.fill(0.0);
                    [child, a, a]
                }
                Recipe::Crossover { parents, .. } => {
                    zip_into(a, up, tile.of(semantics(parents[0])), |gate, first| gate * first);
                    zip_into(b, up, tile.of(semantics(parents[1])), |gate, second| {
                        (1.0 - gate) * second
                    });
                    [a, b, up]
                }
                Recipe::Mutation { parent, .. } => [tile.of(semantics(parent)), up, down],
            };
            let (residuals, weighted) = (&mut residuals.0[..tile.len], &mut weighted.0[..tile.len]);
            zip_into(residuals, tile.of(self.targets), child, |target, value| target - value);
            zip_into(weighted, residuals, weights, |residual, weight| residual * weight);
            error += dot(weighted, residuals);
            pull[TERMS - 1] += dot(weights, residuals);
            for (nth, term) in terms.into_iter().enumerate() {
                pull[nth] += dot(weighted, term);
                gram[TERMS - 1][nth] += dot(weights, term);
            }
            for (nth, term) in terms.into_iter().enumerate() {
                zip_into(weighted, term, weights, |value, weight| value * weight);
                for other in 0..=nth {
                    gram[nth][other] += dot(weighted, terms[other]);
                }
            }
            gram[TERMS - 1][TERMS - 1] += dot(weights, &[1.0; TILE][..tile.len]);
        }
        let change = solve(gram, pull);
        for nth in 0..TERMS {
            let curve: f64 =
                (0..TERMS).map(|other| gram[nth.max(other)][nth.min(other)] * change[other]).sum();
            error += change[nth] * (curve - 2.0 * pull[nth]);
        }
        if !error.is_finite() {
            return f64::INFINITY;
        }
        let scaled = |slope: f64, offset: f64| Scaling { slope: 1.0 + slope, offset };
        match recipe {
            Recipe::Seed { scaling, .. } => *scaling = scaled(change[0], change[3]),
            Recipe::Crossover { scalings, .. } => {
                *scalings =
                    [scaled(change[0], change[2] + change[3]), scaled(change[1], change[3])];
            }
            Recipe::Mutation { scaling, steps, .. } => {
                (*scaling, *steps) =
                    (scaled(change[0], change[3]), [steps[0] + change[1], steps[1] - change[2]]);
            }
        }
        error.max(0.0)
    }
}

/// Summed in sixteen fixed lanes, so that every instruction set gives the same result.
#[inline(always)]
pub fn squared_error(values: &[f64], targets: &[f64], weights: &[f64]) -> f64 {
    let mut sums = [0.0; 16];
    let ((values, last_values), (targets, last_targets)) =
        (values.as_chunks::<16>(), targets.as_chunks::<16>());
    let (weights, last_weights) = weights.as_chunks::<16>();
    let add = |sum: f64, miss: f64, weight: f64| (miss * weight).mul_add(miss, sum);
    for ((values, targets), weights) in values.iter().zip(targets).zip(weights) {
        for lane in 0..16 {
            sums[lane] = add(sums[lane], values[lane] - targets[lane], weights[lane]);
        }
    }
    let mut rest = 0.0;
    for ((value, target), &weight) in last_values.iter().zip(last_targets).zip(last_weights) {
        rest = add(rest, value - target, weight);
    }
    (0..4)
        .map(|lane| (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]))
        .sum::<f64>()
        + rest
}

#[inline(always)]
fn zip_into(out: &mut [f64], a: &[f64], b: &[f64], operation: impl Fn(f64, f64) -> f64) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = operation(a, b);
    }
}

/// Gaussian elimination on the lower triangle of `gram`, with all but the constant penalised.
fn solve(mut gram: [[f64; TERMS]; TERMS], mut side: [f64; TERMS]) -> [f64; TERMS] {
    (0..TERMS - 1).for_each(|nth| gram[nth][nth] += PENALTY);
    for pivot in 0..TERMS {
        for row in pivot + 1..TERMS {
            let factor = gram[row][pivot] / gram[pivot][pivot];
            (pivot + 1..=row).for_each(|column| gram[row][column] -= factor * gram[column][pivot]);
            side[row] -= factor * side[pivot];
        }
    }
    for row in (0..TERMS).rev() {
        let known: f64 = (row + 1..TERMS).map(|later| gram[later][row] * side[later]).sum();
        side[row] = (side[row] - known) / gram[row][row];
    }
    side
}
