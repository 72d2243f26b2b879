//! Expression trees as flat postfix code, evaluated a tile at a time.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::operators::{damping, logistic};
use crate::table::{Buffer, Tile};
use crate::wide::{Line, for_each_wide};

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

pub type Stack = [Buffer; MOST_DEPTH];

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
    #[inline(always)]
    pub fn evaluate<'a, S: Simd>(
        &self,
        simd: S,
        tile: Tile<'a>,
        stack: &'a mut Stack,
    ) -> &'a [Line] {
        // A feature is read where it lies, rather than copied to the stack.
        let mut features: [Option<u32>; MOST_DEPTH] = [None; MOST_DEPTH];
        let mut height = 0;
        // Replaces the top of the stack, `$value`, by `$result`.
        macro_rules! update {
            ($out:expr, |$at:ident, $value:ident| $result:expr) => {{
                let out = &mut $out[height - 1][..tile.len];
                if let Some(feature) = features[height - 1].take() {
                    let values = tile.values(feature);
                    for_each_wide!($at in simd, tile.len => {
                        let $value = $at.get(values);
                        $at.set(out, $result);
                    });
                } else {
                    for_each_wide!($at in simd, tile.len => {
                        let $value = $at.get(out);
                        $at.set(out, $result);
                    });
                }
            }};
        }
        for &token in &self.0 {
            match token {
                Token::Feature(feature) => (features[height], height) = (Some(feature), height + 1),
                Token::Constant(value) => {
                    let out = &mut stack[height][..tile.len];
                    for_each_wide!(at in simd, tile.len => { at.set(out, at.constant(value)) });
                    (features[height], height) = (None, height + 1);
                }
                Token::Rescale(slope, offset) => {
                    update!(stack, |at, a| a * at.constant(slope.into())
                        + at.constant(offset.into()));
                }
                _ => {
                    height -= 1;
                    let (below, top) = stack.split_at_mut(height);
                    let (token, b) = match (token, features[height]) {
                        (Token::Quotient, Some(feature)) => {
                            (Token::Multiply, tile.dampings(feature))
                        }
                        (_, Some(feature)) => (token, tile.values(feature)),
                        (_, None) => (token, &top[0][..tile.len]),
                    };
                    match token {
                        Token::Add => update!(below, |at, a| a + at.get(b)),
                        Token::Subtract => update!(below, |at, a| a - at.get(b)),
                        Token::Multiply => update!(below, |at, a| a * at.get(b)),
                        _ => update!(below, |at, a| a * damping(at.get(b))),
                    }
                }
            }
        }
        features[0].map_or(&stack[0][..tile.len], |feature| tile.values(feature))
    }

    /// The logistic function of the outputs.
    #[inline(always)]
    pub fn gate<'a, S: Simd>(
        &self,
        simd: S,
        tile: Tile<'a>,
        stack: &mut Stack,
        out: &'a mut Buffer,
    ) -> &'a [Line] {
        if let [Token::Feature(feature)] = self.0[..] {
            return tile.logistics(feature);
        }
        let (values, out) = (self.evaluate(simd, tile, stack), &mut out[..tile.len]);
        for_each_wide!(at in simd, tile.len => { at.set(out, logistic(at.get(values))) });
        out
    }
}
