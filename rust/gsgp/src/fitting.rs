//! A recipe's error, and the least-squares choice of its coefficients.

use coresift_wide::{Cursor, Lanes, Line, Precision, Wide, for_each_wide};

use crate::recipe::{Recipe, Scaling, Scratch, Sink};
use crate::table::{Buffer, Table, Tile};

/// Coefficients fitted at once. The last multiplies a constant.
const TERMS: usize = 4;
/// Ridge on the change in each coefficient, as the weight of so many rows.
const PENALTY: f64 = 1.0;

/// The rows that an error is measured on: as many lines as have weights.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub table: &'a Table,
    pub targets: &'a [Line],
    pub weights: &'a [Line],
}

/// One thread's working memory.
#[derive(Default)]
pub struct Workshop {
    pub scratch: Scratch,
    pub child: Buffer,
    gates: [Buffer; 2],
    residuals: Buffer,
    terms: [Buffer; 2],
    ones: Buffer,
}

impl<'a> Goal<'a> {
    pub fn tiles(&self) -> impl Iterator<Item = Tile<'a>> + use<'a> {
        self.table.tiles(self.weights.len())
    }

    /// The weighted sum of squared errors of known semantics.
    #[inline(always)]
    pub fn error_of<S: Lanes>(&self, simd: S, semantics: &[Line]) -> f64 {
        let mut error = 0.0;
        for tile in self.tiles() {
            let mut errors = self.errors_on(tile);
            for_each_wide!(at in simd, tile.len => { errors.take(at, at.get(tile.of(semantics))) });
            error += S::PRECISION.sum(errors.sums);
        }
        error
    }

    /// One tile's part of the same for a recipe, to the last bit, without storing its semantics.
    #[inline(always)]
    pub fn error<S: Lanes>(
        &self,
        simd: S,
        tile: Tile,
        recipe: &Recipe,
        parents: &[&[Line]],
        scratch: &mut Scratch,
    ) -> f64 {
        let mut errors = self.errors_on(tile);
        recipe.express(
            simd,
            tile,
            |parent| tile.of(parents[parent as usize]),
            scratch,
            &mut errors,
        );
        S::PRECISION.sum(errors.sums)
    }

    #[inline(always)]
    fn errors_on(&self, tile: Tile) -> SquaredErrors<'a> {
        SquaredErrors {
            sums: Line::default(),
            targets: tile.of(self.targets),
            weights: tile.of(self.weights),
        }
    }

    /// Sets the recipe's scalings and steps to their least-squares values, and returns its error
    /// there. A penalty holds back a term that few rows support.
    #[inline(always)]
    pub fn fit<S: Lanes>(
        &self,
        simd: S,
        recipe: &mut Recipe,
        parents: &[&[Line]],
        shop: &mut Workshop,
    ) -> f64 {
        let (mut gram, mut pull, mut error) = ([[0.0; TERMS]; TERMS], [0.0; TERMS], 0.0);
        if shop.ones[0].0[0] == 0.0 {
            for_each_wide!(at in simd, shop.ones.len() => { at.set(&mut shop.ones, at.constant(1.0)) });
        }
        for tile in self.tiles() {
            let Workshop { scratch, child, gates, residuals, terms: [a, b], ones } = shop;
            let semantics = |parent: u32| tile.of(parents[parent as usize]);
            recipe.express(simd, tile, semantics, scratch, &mut WithGates { child, gates });
            let [up, down] = &*gates;
            let (targets, weights) = (tile.of(self.targets), tile.of(self.weights));
            for_each_wide!(at in simd, tile.len => { at.set(residuals, at.get(targets) - at.get(child)) });
            let terms: [&[Line]; TERMS - 1] = match *recipe {
                Recipe::Seed { .. } => {
                    a.fill(Line::default());
                    [child, a, a]
                }
                Recipe::Crossover { parents, .. } => {
                    let (first, second) = (semantics(parents[0]), semantics(parents[1]));
                    for_each_wide!(at in simd, tile.len => {
                        at.set(a, at.get(up) * at.get(first));
                        at.set(b, (at.constant(1.0) - at.get(up)) * at.get(second));
                    });
                    [a, b, up]
                }
                Recipe::Mutation { parent, .. } => [semantics(parent), up, down],
            };
            for (nth, term) in terms.into_iter().enumerate() {
                for other in 0..=nth {
                    gram[nth][other] += weighted_dot(simd, weights, term, terms[other]);
                }
                gram[TERMS - 1][nth] += weighted_dot(simd, weights, term, ones);
                pull[nth] += weighted_dot(simd, weights, term, residuals);
            }
            gram[TERMS - 1][TERMS - 1] += weighted_dot(simd, weights, ones, ones);
            pull[TERMS - 1] += weighted_dot(simd, weights, residuals, ones);
            error += weighted_dot(simd, weights, residuals, residuals);
        }
        let change = solve(gram, pull);
        // The new error is a difference. Rounding must not make it look lower than it is.
        let sizes: f64 = (0..TERMS).map(|nth| change[nth].powi(2) * gram[nth][nth]).sum();
        error += if S::PRECISION == Precision::Double { 1e-11 } else { 1e-6 } * (error + sizes);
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
        error
    }
}

struct WithGates<'a> {
    child: &'a mut Buffer,
    gates: &'a mut [Buffer; 2],
}

impl Sink for WithGates<'_> {
    #[inline(always)]
    fn take<S: Lanes>(&mut self, at: Cursor<S>, values: Wide<S>) {
        at.set(self.child, values);
    }

    #[inline(always)]
    fn note_gate<S: Lanes>(&mut self, at: Cursor<S>, nth: usize, gate: Wide<S>) {
        at.set(&mut self.gates[nth], gate);
    }
}

struct SquaredErrors<'a> {
    sums: Line,
    targets: &'a [Line],
    weights: &'a [Line],
}

impl Sink for SquaredErrors<'_> {
    #[inline(always)]
    fn take<S: Lanes>(&mut self, at: Cursor<S>, values: Wide<S>) {
        let miss = values - at.get(self.targets);
        at.accumulate(&mut self.sums, miss * at.get(self.weights), miss);
    }
}

#[inline(always)]
fn weighted_dot<S: Lanes>(simd: S, weights: &[Line], a: &[Line], b: &[Line]) -> f64 {
    let (mut sums, a, b) = (Line::default(), &a[..weights.len()], &b[..weights.len()]);
    for_each_wide!(at in simd, weights.len() => {
        at.accumulate(&mut sums, at.get(weights) * at.get(a), at.get(b));
    });
    S::PRECISION.sum(sums)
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
