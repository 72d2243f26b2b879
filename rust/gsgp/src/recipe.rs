//! How one individual follows from its parents.

use coresift_wide::{Cursor, Lanes, Line, Wide, for_each_wide};
use serde::{Deserialize, Serialize};

use crate::operators::{crossover, largest, mutation};
use crate::table::Tile;
use crate::tree::{Gate, Stack, Token, Tree};

/// Linear scaling.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub slope: f64,
    pub offset: f64,
}

impl Scaling {
    pub const NONE: Self = Self { slope: 1.0, offset: 0.0 };

    #[inline(always)]
    fn apply<S: Lanes>(self, values: Wide<S>) -> Wide<S> {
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
pub type Scratch = [Stack; 2];

/// A placeholder that allocates nothing.
impl Default for Recipe {
    fn default() -> Self {
        Self::Seed { tree: Tree::default(), bounds: [0.0; 2], scaling: Scaling::NONE }
    }
}

/// Takes semantics as they are computed.
pub trait Sink {
    fn take<S: Lanes>(&mut self, at: Cursor<S>, values: Wide<S>);

    #[inline(always)]
    fn note_gate<S: Lanes>(&mut self, _at: Cursor<S>, _nth: usize, _gate: Wide<S>) {}
}

impl Sink for [Line] {
    #[inline(always)]
    fn take<S: Lanes>(&mut self, at: Cursor<S>, values: Wide<S>) {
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

    /// Computes the semantics on one tile, given each parent's on that tile.
    ///
    /// Evolution and prediction both come through here, so they agree to the last bit.
    #[inline(always)]
    pub fn express<'b, S: Lanes>(
        &self,
        simd: S,
        tile: Tile,
        semantics: impl Fn(u32) -> &'b [Line],
        scratch: &mut Scratch,
        out: &mut (impl Sink + ?Sized),
    ) {
        let mut gates = [Gate::Known(&[]); 2];
        for ((gate, stack), tree) in gates.iter_mut().zip(scratch).zip(self.trees()) {
            *gate = match (self, &tree.0[..]) {
                (Self::Crossover { .. } | Self::Mutation { .. }, &[Token::Feature(feature)]) => {
                    Gate::Known(tile.logistics(feature))
                }
                _ => Gate::Of(tree.evaluate(tile, stack)),
            };
        }
        match *self {
            Self::Seed { bounds, scaling, .. } => {
                let most = largest(S::PRECISION);
                let [low, high] = [bounds[0].clamp(-most, most), bounds[1].clamp(-most, most)];
                let Gate::Of(values) = gates[0] else { return };
                for_each_wide!(at in simd, tile.len => {
                    out.take(at, scaling.apply(values.get(at).nan_to_zero().hold(low, high)));
                });
            }
            Self::Crossover { parents, scalings, .. } => {
                let (a, b) =
                    (&semantics(parents[0])[..tile.len], &semantics(parents[1])[..tile.len]);
                for_each_wide!(at in simd, tile.len => {
                    let gate = gates[0].get(at);
                    out.note_gate(at, 0, gate);
                    let (a, b) = (scalings[0].apply(at.get(a)), scalings[1].apply(at.get(b)));
                    out.take(at, crossover(a, b, gate));
                });
            }
            Self::Mutation { parent, scaling, steps, .. } => {
                let parent = &semantics(parent)[..tile.len];
                for_each_wide!(at in simd, tile.len => {
                    let (up, down) = (gates[0].get(at), gates[1].get(at));
                    out.note_gate(at, 0, up);
                    out.note_gate(at, 1, down);
                    out.take(at, mutation(scaling.apply(at.get(parent)), [up, down], steps));
                });
            }
        }
    }
}
