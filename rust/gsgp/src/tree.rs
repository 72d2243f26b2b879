//! Expression trees as flat postfix code, evaluated a tile at a time.

use coresift_wide::{Cursor, Lanes, Line, Precision, Wide, for_each_wide, vectorised};
use serde::{Deserialize, Serialize};

use crate::operators::{damping, quick_damping};
use crate::table::{Buffer, Tile};

/// The most levels in a tree, which is also the most values on its stack.
pub const MOST_DEPTH: usize = 10;

/// Part of the stored format: add variants only at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Token {
    Feature(u32),
    Constant(f64),
    Add,
    Subtract,
    Multiply,
    /// The analytic quotient, a / sqrt(1 + b²).
    Quotient,
    /// Replaces the top value by `slope * value + offset`.
    Rescale(f32, f32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree(pub Vec<Token>);

pub type Stack = [Buffer; MOST_DEPTH + 1];

impl Tree {
    /// Whether it can be evaluated on this many features.
    pub fn is_sound(&self, features: usize) -> bool {
        let height = self.0.iter().try_fold(0, |height, token| match *token {
            Token::Feature(feature) if feature as usize >= features => None,
            Token::Feature(_) | Token::Constant(_) => (height < MOST_DEPTH).then_some(height + 1),
            Token::Rescale(..) => (height >= 1).then_some(height),
            _ => (height >= 2).then(|| height - 1),
        });
        height == Some(1)
    }

    /// The outputs, which may have overflowed to infinity or NaN.
    ///
    /// It chooses its own instructions, so that it is compiled once rather than into every caller.
    #[inline(never)]
    pub fn evaluate<'a>(&'a self, tile: Tile<'a>, stack: &'a mut Stack) -> Scaled<'a> {
        vectorised!(tile.vectors(), simd, (tree: &'a Tree = self, tile: Tile<'a> = tile, stack: &'a mut Stack = stack) -> Scaled<'a> {
            tree.run(simd, tile, stack)
        })
    }

    #[inline(always)]
    fn run<'a, S: Lanes>(&self, simd: S, tile: Tile<'a>, stack: &'a mut Stack) -> Scaled<'a> {
        // The paper's trees have no rescalings, and their results in float64 must never change.
        let is_exact = S::PRECISION == Precision::Double
            && !self.0.iter().any(|token| matches!(token, Token::Rescale(..)));
        // Features are read where they lie, and rescalings wait for the operator that reads them.
        let mut operands = [Operand::plain(Place::Feature(0)); MOST_DEPTH];
        let (mut height, mut busy) = (0, 0u32);
        for &token in &self.0 {
            let operand = match token {
                Token::Feature(feature) => Operand::plain(Place::Feature(feature)),
                Token::Constant(offset) => Operand { place: Place::Feature(0), slope: 0.0, offset },
                Token::Rescale(slope, offset) => {
                    height -= 1;
                    let (slope, inner) = (f64::from(slope), operands[height]);
                    let offset = slope * inner.offset + f64::from(offset);
                    Operand { slope: slope * inner.slope, offset, ..inner }
                }
                _ => {
                    height -= 2;
                    let free = busy.trailing_ones() as usize;
                    let (below, rest) = stack.split_at_mut(free);
                    let (out, above) = rest.split_at_mut(1);
                    let mut release = |buffer: usize| {
                        busy ^= 1 << buffer;
                        below.get(buffer).unwrap_or_else(|| &above[buffer - free - 1])
                    };
                    let a = operands[height].read(tile, &mut release);
                    let b = operands[height + 1].read(tile, &mut release);
                    let out = &mut out[0][..tile.len];
                    macro_rules! fill {
                        (|$at:ident| $result:expr) => {
                            for_each_wide!($at in simd, tile.len => { $at.set(out, $result) })
                        };
                    }
                    match (token, operands[height + 1]) {
                        (Token::Add, _) => fill!(|at| a.get(at) + b.get(at)),
                        (Token::Subtract, _) => fill!(|at| a.get(at) - b.get(at)),
                        (Token::Multiply, _) => fill!(|at| a.get(at) * b.get(at)),
                        (
                            _,
                            Operand { place: Place::Feature(feature), slope: 1.0, offset: 0.0 },
                        ) => {
                            let dampings = tile.dampings(feature);
                            fill!(|at| a.get(at) * at.get(dampings));
                        }
                        _ if is_exact => fill!(|at| a.get(at) * damping(b.get(at))),
                        _ => fill!(|at| a.get(at) * quick_damping(b.get(at))),
                    }
                    busy |= 1 << free;
                    Operand::plain(Place::Buffer(free))
                }
            };
            (operands[height], height) = (operand, height + 1);
        }
        operands[0].read(tile, |buffer| &stack[buffer])
    }
}

/// A logistic function that is computed as it is read, so that other work hides its division.
#[derive(Clone, Copy)]
pub enum Gate<'a> {
    Known(&'a [Line]),
    Of(Scaled<'a>),
}

impl Gate<'_> {
    #[inline(always)]
    pub fn get<S: Lanes>(self, at: Cursor<S>) -> Wide<S> {
        match self {
            Self::Known(lines) => at.get(lines),
            Self::Of(values) => values.get(at).logistic(),
        }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Feature(u32),
    Buffer(usize),
}

#[derive(Clone, Copy)]
struct Operand {
    place: Place,
    slope: f64,
    offset: f64,
}

/// Values that are rescaled as they are read.
#[derive(Clone, Copy)]
pub struct Scaled<'a>(&'a [Line], f64, f64);

impl Operand {
    #[inline(always)]
    fn plain(place: Place) -> Self {
        Self { place, slope: 1.0, offset: 0.0 }
    }

    #[inline(always)]
    fn read<'a>(self, tile: Tile<'a>, buffer: impl FnOnce(usize) -> &'a Buffer) -> Scaled<'a> {
        let lines = match self.place {
            Place::Feature(feature) => tile.values(feature),
            Place::Buffer(nth) => &buffer(nth)[..tile.len],
        };
        Scaled(lines, self.slope, self.offset)
    }
}

impl Scaled<'_> {
    #[inline(always)]
    pub fn get<S: Lanes>(self, at: Cursor<S>) -> Wide<S> {
        at.get(self.0).mul_add(at.constant(self.1), at.constant(self.2))
    }
}
