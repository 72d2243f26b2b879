//! Random trees, and the recipes that they go into.

use std::ops::Range;

use coresift_runtime::Stream;
use coresift_wide::{Line, for_each_wide, vectorised};
use rand::RngExt;

use crate::operators::largest;
use crate::recipe::{Recipe, Scaling, Scratch};
use crate::table::{Table, Tile};
use crate::tree::{Stack, Token, Tree};
use crate::{Settings, Variant};

/// The logarithm of a gate's slope, in units of its tree's spread: from gentle to nearly a step.
const SHARPNESS: Range<f64> = 0.0..3.0;
const FUNCTIONS: [Token; 4] = [Token::Add, Token::Subtract, Token::Multiply, Token::Quotient];

pub struct Breeder<'a> {
    pub settings: &'a Settings,
    pub table: &'a Table,
    /// The table's first rows, which the fitness uses.
    pub fitted_rows: usize,
}

impl Breeder<'_> {
    /// Ramped half-and-half.
    pub fn seed(&self, slot: usize, rng: &mut Stream, scratch: &mut Scratch) -> Recipe {
        let depth = rng.random_range(self.settings.depth.min(2)..=self.settings.depth);
        let tree = self.tree(depth, if slot.is_multiple_of(2) { 0.5 } else { 0.0 }, rng);
        let (most, line) = (largest(self.table.precision()), self.table.precision().rows());
        let mut bounds = [-most, most];
        if self.settings.variant == Variant::Scaled {
            // Held to the range seen, so that a polynomial cannot explode on new rows.
            bounds.reverse();
            for tile in self.table.tiles(self.fitted_rows.div_ceil(line)) {
                for value in self.outputs(&tree, tile, scratch) {
                    let value = if value.is_nan() { 0.0 } else { value.clamp(-most, most) };
                    bounds = [bounds[0].min(value), bounds[1].max(value)];
                }
            }
        }
        Recipe::Seed { tree, bounds, scaling: Scaling::NONE }
    }

    /// A child whose parents are ranks in the population, 0 being the best.
    pub fn child(&self, rng: &mut Stream, scratch: &mut Scratch) -> Recipe {
        if rng.random_bool(self.settings.crossover_rate) {
            let parents = [self.tournament(rng), self.tournament(rng)];
            Recipe::Crossover {
                parents,
                scalings: [Scaling::NONE; 2],
                gate: self.gate(rng, scratch),
            }
        } else {
            let gates = [self.gate(rng, scratch), self.gate(rng, scratch)];
            Recipe::Mutation {
                parent: self.tournament(rng),
                scaling: Scaling::NONE,
                gates,
                steps: [self.settings.step; 2],
            }
        }
    }

    /// The best of several uniform draws, with replacement, from the law of their minimum.
    fn tournament(&self, rng: &mut Stream) -> u32 {
        let Settings { population, tournament, .. } = *self.settings;
        let largest = rng.random::<f64>().powf((tournament as f64).recip());
        (((1.0 - largest) * population as f64) as u32).min(population as u32 - 1)
    }

    fn gate(&self, rng: &mut Stream, scratch: &mut Scratch) -> Tree {
        let mut tree = self.tree(self.settings.depth, 0.5, rng);
        if self.settings.variant == Variant::Scaled {
            tree.0.extend(self.placement(&tree, rng, scratch));
        }
        tree
    }

    /// A rescaling that makes the tree's gate switch near a random row, unless the tree is constant.
    fn placement(&self, tree: &Tree, rng: &mut Stream, scratch: &mut Scratch) -> Option<Token> {
        let line = rng.random_range(0..(self.fitted_rows / self.table.precision().rows()).max(1));
        let values = self.outputs(tree, self.table.tile(line..line + 1), scratch);
        let count = values.clone().count();
        let mean = values.clone().sum::<f64>() / count as f64;
        let spread = values.clone().map(|value| (value - mean).abs()).sum::<f64>() / count as f64;
        let slope = rng.random_range(SHARPNESS).exp() / spread;
        let offset =
            rng.random_range(-2.0..2.0) - slope * values.clone().nth(rng.random_range(0..count))?;
        (spread > 1e-6 && offset.abs() < 1e30)
            .then_some(Token::Rescale(slope as f32, offset as f32))
    }

    /// The tree's outputs on the tile's fitted rows.
    fn outputs<'b>(
        &self,
        tree: &Tree,
        tile: Tile,
        scratch: &'b mut Scratch,
    ) -> impl Iterator<Item = f64> + Clone + use<'b> {
        let ([stack, [out, ..]], precision) = (scratch, self.table.precision());
        vectorised!(self.table.vectors, simd, (tree: &'a Tree = tree, tile: Tile<'a> = tile, stack: &'a mut Stack = stack, out: &'a mut [Line] = out) -> () {
            let values = tree.evaluate(tile, stack);
            for_each_wide!(at in simd, tile.len => { at.set(out, values.get(at)) });
        });
        precision.values(&out[..tile.len]).take(self.fitted_rows - tile.start * precision.rows())
    }

    /// At most `depth` levels, with this chance of a terminal at every level above the last.
    ///
    /// The scaled variant measures features from one random row, so that products and quotients
    /// bend among the data rather than only at its centre.
    fn tree(&self, depth: usize, terminal_chance: f64, rng: &mut Stream) -> Tree {
        let mut tokens = Vec::with_capacity(8);
        let anchor = (self.settings.variant == Variant::Scaled)
            .then(|| rng.random_range(0..self.fitted_rows));
        self.grow(depth, terminal_chance, anchor, rng, &mut tokens);
        Tree(tokens)
    }

    fn grow(
        &self,
        depth: usize,
        terminal_chance: f64,
        anchor: Option<usize>,
        rng: &mut Stream,
        tokens: &mut Vec<Token>,
    ) {
        if depth > 1 && !rng.random_bool(terminal_chance) {
            self.grow(depth - 1, terminal_chance, anchor, rng, tokens);
            self.grow(depth - 1, terminal_chance, anchor, rng, tokens);
            return tokens.push(FUNCTIONS[rng.random_range(0..FUNCTIONS.len())]);
        }
        let features = self.table.features() as u32;
        let feature = rng.random_range(0..=features);
        if feature == features {
            return tokens.push(Token::Constant(rng.random_range(-1.0..=1.0)));
        }
        tokens.push(Token::Feature(feature));
        if let Some(row) = anchor {
            let slope = rng.random_range(-1.0..1.0f64).exp();
            tokens.push(Token::Rescale(
                slope as f32,
                (-slope * self.table.value(row, feature)) as f32,
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::{Isa, Matrix, stream};
    use coresift_wide::{Precision, Vectors};

    use super::*;

    #[test]
    fn the_papers_trees_and_tournaments_have_their_laws() {
        let settings = Settings {
            variant: Variant::Paper,
            precision: Precision::Double,
            population: 1000,
            tournament: 10,
            depth: 6,
            crossover_rate: 0.5,
            step: 0.1,
            resampling_period: None,
            seed: 0,
        };
        let table = Table::new(
            Matrix::new(&[0.0; 3], 3).unwrap(),
            0..1,
            Vectors(Isa::best(), Precision::Double),
            &|| Ok(()),
        )
        .unwrap();
        let breeder = Breeder { settings: &settings, table: &table, fitted_rows: 1 };
        let rng = &mut stream(0, 0, 0);
        let mut mean = |draw: &dyn Fn(&mut Stream) -> f64| {
            (0..40_000).map(|_| draw(rng)).sum::<f64>() / 40_000.0
        };
        // Each of six levels holds one node on average.
        assert!((mean(&|rng| breeder.tree(6, 0.5, rng).0.len() as f64) - 6.0).abs() < 0.15);
        assert_eq!(mean(&|rng| breeder.tree(6, 0.0, rng).0.len() as f64), 63.0);
        let is_constant = |tree: Tree| f64::from(matches!(tree.0[0], Token::Constant(_)));
        assert!((mean(&|rng| is_constant(breeder.tree(1, 0.5, rng))) - 0.25).abs() < 0.01);
        let drawn = mean(&|rng| (0..10).map(|_| rng.random_range(0..1000)).min().unwrap().into());
        assert!((mean(&|rng| breeder.tournament(rng).into()) - drawn).abs() < 2.0);
    }
}
