//! How one individual follows from its parents.

use serde::{Deserialize, Serialize};

use crate::operators::{crossover, hold, mutation};
use crate::table::{Buffer, Tile};
use crate::tree::{Stack, Tree};

/// Linear scaling.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub slope: f64,
    pub offset: f64,
}

impl Scaling {
    pub const NONE: Self = Self { slope: 1.0, offset: 0.0 };

    #[inline(always)]
    fn apply(self, value: f64) -> f64 {
        self.slope.mul_add(value, self.offset)
    }
}

/// Part of the stored format: add variants only at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipe {
    /// A member of the first population: a tree, held within bounds, then scaled.
    Seed {
        tree: Tree,
        bounds: [f64; 2],
        scaling: Scaling,
    },
    Crossover {
        parents: [u32; 2],
        scalings: [Scaling; 2],
        gate: Tree,
    },
    Mutation {
        parent: u32,
        scaling: Scaling,
        gates: [Tree; 2],
        steps: [f64; 2],
    },
}

/// One thread's working memory.
#[derive(Default)]
pub struct Scratch {
    pub stack: Stack,
    pub gates: [Buffer; 2],
}

/// A placeholder that allocates nothing.
impl Default for Recipe {
    fn default() -> Self {
        Self::Seed { tree: Tree::default(), bounds: [0.0; 2], scaling: Scaling::NONE }
    }
}

impl Recipe {
    /// What the numbers refer to depends on who holds the recipe.
    pub fn parents(&self) -> &[u32] {
        match self {
            Self::Seed { .. } => &[],
            Self::Crossover { parents, .. } => parents,
            Self::Mutation { parent, .. } => std::slice::from_ref(parent),
        }
    }

    pub fn renumber(&mut self, mut number: impl FnMut(u32) -> u32) {
        match self {
            Self::Seed { .. } => {}
            Self::Crossover { parents, .. } => *parents = parents.map(number),
            Self::Mutation { parent, .. } => *parent = number(*parent),
        }
    }

    pub fn trees(&self) -> &[Tree] {
        match self {
            Self::Seed { tree, .. } | Self::Crossover { gate: tree, .. } => {
                std::slice::from_ref(tree)
            }
            Self::Mutation { gates, .. } => gates,
        }
    }

    /// Writes the semantics on one tile, given each parent's on that tile, and returns the gates.
    ///
    /// Evolution and prediction both come through here, so they agree to the last bit.
    #[inline(always)]
    pub fn express<'a, 'b>(
        &self,
        tile: Tile<'a>,
        semantics: impl Fn(u32) -> &'b [f64],
        scratch: &'a mut Scratch,
        out: &mut [f64],
    ) -> [&'a [f64]; 2] {
        let Scratch { stack, gates: [first, second] } = scratch;
        match self {
            &Self::Seed { ref tree, bounds: [low, high], scaling } => {
                for (out, &value) in out.iter_mut().zip(tree.evaluate(tile, stack)) {
                    *out = scaling.apply(hold(if value.is_nan() { 0.0 } else { value }, low, high));
                }
                [&[], &[]]
            }
            &Self::Crossover { parents: [a, b], scalings, ref gate } => {
                let gate = gate.gate(tile, stack, first);
                for (((out, &a), &b), &gate) in
                    out.iter_mut().zip(semantics(a)).zip(semantics(b)).zip(gate)
                {
                    *out = crossover(scalings[0].apply(a), scalings[1].apply(b), gate);
                }
                [gate, &[]]
            }
            &Self::Mutation { parent, scaling, ref gates, steps } => {
                let (up, down) =
                    (gates[0].gate(tile, stack, first), gates[1].gate(tile, stack, second));
                for (((out, &value), &up), &down) in
                    out.iter_mut().zip(semantics(parent)).zip(up).zip(down)
                {
                    *out = mutation(scaling.apply(value), [up, down], steps);
                }
                [up, down]
            }
        }
    }
}
