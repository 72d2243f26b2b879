//! How one individual follows from its parents.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::operators::{crossover, mutation};
use crate::table::{Buffer, Tile};
use crate::tree::{Stack, Tree};
use crate::wide::{Cursor, Line, Wide, for_each_wide};

/// Linear scaling.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub slope: f64,
    pub offset: f64,
}

impl Scaling {
    pub const NONE: Self = Self { slope: 1.0, offset: 0.0 };

    #[inline(always)]
    fn apply<S: Simd>(self, values: Wide<S>) -> Wide<S> {
        values.mul_add(values.constant(self.slope), values.constant(self.offset))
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

/// Takes semantics as they are computed.
pub trait Sink {
    fn take<S: Simd>(&mut self, at: Cursor<S>, values: Wide<S>);
}

impl Sink for [Line] {
    #[inline(always)]
    fn take<S: Simd>(&mut self, at: Cursor<S>, values: Wide<S>) {
        at.set(self, values);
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

    /// Computes the semantics on one tile, given each parent's on that tile, and returns the gates.
    ///
    /// Evolution and prediction both come through here, so they agree to the last bit.
    #[inline(always)]
    pub fn express<'a, 'b, S: Simd>(
        &self,
        simd: S,
        tile: Tile<'a>,
        semantics: impl Fn(u32) -> &'b [Line],
        scratch: &'a mut Scratch,
        out: &mut (impl Sink + ?Sized),
    ) -> [&'a [Line]; 2] {
        let Scratch { stack, gates: buffers } = scratch;
        let mut gates: [&[Line]; 2] = [&[]; 2];
        if !matches!(self, Self::Seed { .. }) {
            for ((gate, buffer), tree) in gates.iter_mut().zip(buffers).zip(self.trees()) {
                *gate = tree.gate(simd, tile, stack, buffer);
            }
        }
        match *self {
            Self::Seed { ref tree, bounds: [low, high], scaling } => {
                let values = tree.evaluate(simd, tile, stack);
                for_each_wide!(at in simd, tile.len => {
                    out.take(at, scaling.apply(at.get(values).nan_to_zero().hold(low, high)));
                });
            }
            Self::Crossover { parents, scalings, .. } => {
                let (a, b, gate) = (
                    &semantics(parents[0])[..tile.len],
                    &semantics(parents[1])[..tile.len],
                    &gates[0][..tile.len],
                );
                for_each_wide!(at in simd, tile.len => {
                    let (a, b) = (scalings[0].apply(at.get(a)), scalings[1].apply(at.get(b)));
                    out.take(at, crossover(a, b, at.get(gate)));
                });
            }
            Self::Mutation { parent, scaling, steps, .. } => {
                let (parent, up, down) =
                    (&semantics(parent)[..tile.len], &gates[0][..tile.len], &gates[1][..tile.len]);
                for_each_wide!(at in simd, tile.len => {
                    let parent = scaling.apply(at.get(parent));
                    out.take(at, mutation(parent, [at.get(up), at.get(down)], steps));
                });
            }
        }
        gates
    }
}
