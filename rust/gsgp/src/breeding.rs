//! Random trees, and the recipes that they go into.

use std::ops::Range;

use coresift_runtime::{Isa, Stream};
use rand::RngExt;

use crate::operators::LARGEST;
use crate::recipe::{Recipe, Scaling};
use crate::table::{Table, Tile};
use crate::tree::{Stack, Token, Tree};
use crate::wide::{LINE, Line, cells, vectorised};
use crate::{Settings, Variant};

/// The logarithm of a gate's slope, in units of its tree's spread: from gentle to nearly a step.
const SHARPNESS: Range<f64> = 0.0..3.0;
const FUNCTIONS: [Token; 4] = [Token::Add, Token::Subtract, Token::Multiply, Token::Quotient];

pub struct Breeder<'a> {
    pub settings: &'a Settings,
    pub table: &'a Table,
    /// The table's first rows, which the fitness uses.
    pub fitted_rows: usize,
    pub isa: Isa,
}

impl Breeder<'_> {
    /// Ramped half-and-half.
    pub fn seed(&self, slot: usize, rng: &mut Stream, stack: &mut Stack) -> Recipe {
        let depth = rng.random_range(self.settings.depth.min(2)..=self.settings.depth);
        let tree = self.tree(depth, if slot.is_multiple_of(2) { 0.5 } else { 0.0 }, rng);
        let mut bounds = [-LARGEST, LARGEST];
        if self.settings.variant == Variant::Scaled {
            // Held to the range seen, so that a polynomial cannot explode on new rows.
            bounds.reverse();
            for tile in self.table.tiles(self.fitted_rows.div_ceil(LINE)) {
                for &value in self.outputs(&tree, tile, stack) {
                    let value = if value.is_nan() { 0.0 } else { value.clamp(-LARGEST, LARGEST) };
                    bounds = [bounds[0].min(value), bounds[1].max(value)];
                }
            }
        }
        Recipe::Seed { tree, bounds, scaling: Scaling::NONE }
    }

    /// A child whose parents are ranks in the population, 0 being the best.
    pub fn child(&self, rng: &mut Stream, stack: &mut Stack) -> Recipe {
        if rng.random_bool(self.settings.crossover_rate) {
            let parents = [self.tournament(rng), self.tournament(rng)];
            Recipe::Crossover { parents, scalings: [Scaling::NONE; 2], gate: self.gate(rng, stack) }
        } else {
            let gates = [self.gate(rng, stack), self.gate(rng, stack)];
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

    fn gate(&self, rng: &mut Stream, stack: &mut Stack) -> Tree {
        let mut tree = self.tree(self.settings.depth, 0.5, rng);
        if self.settings.variant == Variant::Scaled {
            tree.0.extend(self.placement(&tree, rng, stack));
        }
        tree
    }

    /// A rescaling that makes the tree's gate switch near a random row, unless the tree is constant.
    fn placement(&self, tree: &Tree, rng: &mut Stream, stack: &mut Stack) -> Option<Token> {
        let line = rng.random_range(0..(self.fitted_rows / LINE).max(1));
        let values = self.outputs(tree, self.table.tile(line..line + 1), stack);
        let count = values.len();
        let mean = values.iter().sum::<f64>() / count as f64;
        let spread = values.iter().map(|value| (value - mean).abs()).sum::<f64>() / count as f64;
        let slope = rng.random_range(SHARPNESS).exp() / spread;
        let offset = rng.random_range(-2.0..2.0) - slope * values[rng.random_range(0..count)];
        (spread > 1e-6 && offset.abs() < 1e30)
            .then_some(Token::Rescale(slope as f32, offset as f32))
    }

    /// The tree's outputs on the tile's fitted rows.
    fn outputs<'b>(&self, tree: &'b Tree, tile: Tile<'b>, stack: &'b mut Stack) -> &'b [f64] {
        let lines = vectorised!(self.isa, simd, (tree: &'a Tree = tree, tile: Tile<'a> = tile, stack: &'a mut Stack = stack) -> &'a [Line] {
            tree.evaluate(simd, tile, stack)
        });
        &cells(lines)[..(tile.len * LINE).min(self.fitted_rows - tile.start * LINE)]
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
    use coresift_runtime::{Matrix, stream};

    use super::*;

    #[test]
    fn the_papers_trees_and_tournaments_have_their_laws() {
        let settings = Settings {
            variant: Variant::Paper,
            population: 1000,
            tournament: 10,
            depth: 6,
            crossover_rate: 0.5,
            step: 0.1,
            resampling_period: None,
            seed: 0,
        };
        let table =
            Table::new(Matrix::new(&[0.0; 3], 3).unwrap(), 0..1, Isa::best(), &|| Ok(())).unwrap();
        let breeder =
            Breeder { settings: &settings, table: &table, fitted_rows: 1, isa: Isa::best() };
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
