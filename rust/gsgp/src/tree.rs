//! Expression trees as flat postfix code, evaluated a tile at a time.

use serde::{Deserialize, Serialize};

use crate::operators::{damping, logistic};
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
    Line(f32, f32),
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
            Token::Line(..) => (height >= 1).then_some(height),
            _ => (height >= 2).then(|| height - 1),
        });
        height == Some(1)
    }

    /// The outputs, which may have overflowed to infinity or NaN.
    #[inline(always)]
    pub fn evaluate<'a>(&self, tile: Tile<'a>, stack: &'a mut Stack) -> &'a [f64] {
        // A feature is read where it lies, rather than copied to the stack.
        let mut features = [None; MOST_DEPTH];
        let mut height = 0;
        for &token in &self.0 {
            match token {
                Token::Feature(feature) => (features[height], height) = (Some(feature), height + 1),
                Token::Constant(value) => {
                    stack[height].0[..tile.len].fill(value);
                    (features[height], height) = (None, height + 1);
                }
                Token::Line(slope, offset) => {
                    let operand = features[height - 1].take().map(|feature| tile.values(feature));
                    let (slope, offset) = (f64::from(slope), f64::from(offset));
                    let out = &mut stack[height - 1].0[..tile.len];
                    // The right operand only sets the length.
                    combine(out, operand, tile.values(0), |value, _| slope * value + offset);
                }
                _ => {
                    height -= 1;
                    let (below, top) = stack.split_at_mut(height);
                    let out = &mut below[height - 1].0[..tile.len];
                    let left = features[height - 1].take().map(|feature| tile.values(feature));
                    let right =
                        features[height].map_or(&top[0].0[..], |feature| tile.values(feature));
                    match (token, features[height]) {
                        (Token::Add, _) => combine(out, left, right, |a, b| a + b),
                        (Token::Subtract, _) => combine(out, left, right, |a, b| a - b),
                        (Token::Multiply, _) => combine(out, left, right, |a, b| a * b),
                        (_, Some(feature)) => {
                            combine(out, left, tile.dampings(feature), |a, b| a * b)
                        }
                        (_, None) => combine(out, left, right, |a, b| a * damping(b)),
                    }
                }
            }
        }
        features[0].map_or(&stack[0].0[..tile.len], |feature| tile.values(feature))
    }

    /// The logistic function of the outputs.
    #[inline(always)]
    pub fn gate<'a>(&self, tile: Tile<'a>, stack: &mut Stack, out: &'a mut Buffer) -> &'a [f64] {
        let out = &mut out.0[..tile.len];
        match self.0[..] {
            [Token::Feature(feature)] => return tile.logistics(feature),
            [Token::Constant(value)] => out.fill(logistic(value)),
            _ => {
                for (out, &value) in out.iter_mut().zip(self.evaluate(tile, stack)) {
                    *out = logistic(value);
                }
            }
        }
        out
    }
}

/// `out = operation(left, right)`, where `left` is `out` itself unless it is given.
#[inline(always)]
fn combine(
    out: &mut [f64],
    left: Option<&[f64]>,
    right: &[f64],
    operation: impl Fn(f64, f64) -> f64,
) {
    if let Some(left) = left {
        for ((out, &a), &b) in out.iter_mut().zip(left).zip(right) {
            *out = operation(a, b);
        }
    } else {
        for (out, &b) in out.iter_mut().zip(right) {
            *out = operation(*out, b);
        }
    }
}
