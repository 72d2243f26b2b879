//! A model as NumPy statements.

use coresift_wide::Precision;

use crate::Model;
use crate::operators::largest;
use crate::recipe::{Recipe, Scaling};
use crate::tree::{Token, Tree};

impl Model {
    /// Python statements that read the features by these `names`, one for each, and set `y`.
    pub fn numpy_statements(&self, names: &[String], precision: Precision) -> Vec<String> {
        let (infix, most) = (|tree| infix(tree, names), largest(precision));
        let mut lines = vec![
            "aq = lambda a, b: a * (1 / np.sqrt(1 + b * b))".to_owned(),
            format!(
                "gate = lambda r: 1 / (1 + np.exp(-np.fmin(np.fmax(r, -{0}), {0})))",
                precision.logistic_reach()
            ),
            "mix = lambda g, a, b: g * a + (1 - g) * b".to_owned(),
        ];
        let (nodes, slots) = self.program();
        let parent =
            |parent: u32, scaling: Scaling| scaled(format!("s{}", slots[parent as usize]), scaling);
        for (node, slot) in nodes.iter().zip(&slots) {
            let value = match node {
                Recipe::Seed { tree, bounds, scaling } => {
                    let [low, high] = bounds.map(|bound| bound.clamp(-most, most));
                    scaled(
                        format!("np.clip(np.nan_to_num({}), {low:?}, {high:?})", infix(tree)),
                        *scaling,
                    )
                }
                Recipe::Crossover { parents, scalings, gate } => {
                    let [a, b] = [0, 1].map(|nth| parent(parents[nth], scalings[nth]));
                    format!("mix(gate({}), {a}, {b})", infix(gate))
                }
                Recipe::Mutation { parent: from, scaling, gates, steps } => {
                    let [up, down] = [0, 1]
                        .map(|nth| format!("{:?} * gate({})", steps[nth], infix(&gates[nth])));
                    format!("{} + ({up} - {down})", parent(*from, *scaling))
                }
            };
            lines.push(format!("s{slot} = {value}"));
        }
        lines.extend(slots.last().map(|slot| format!("y = s{slot}")));
        lines
    }
}

fn scaled(value: String, scaling: Scaling) -> String {
    if scaling == Scaling::NONE {
        value
    } else {
        format!("({:?} * {value} + {:?})", scaling.slope, scaling.offset)
    }
}

fn infix(tree: &Tree, names: &[String]) -> String {
    let mut stack: Vec<String> = Vec::new();
    for &token in &tree.0 {
        let mut pop = || stack.pop().unwrap_or_default();
        let text = match token {
            Token::Feature(feature) => names.get(feature as usize).cloned().unwrap_or_default(),
            Token::Constant(value) => format!("{value:?}"),
            Token::Rescale(slope, offset) => {
                scaled(pop(), Scaling { slope: slope.into(), offset: offset.into() })
            }
            Token::Add => format!("({1} + {0})", pop(), pop()),
            Token::Subtract => format!("({1} - {0})", pop(), pop()),
            Token::Multiply => format!("({1} * {0})", pop(), pop()),
            Token::Quotient => format!("aq({1}, {0})", pop(), pop()),
        };
        stack.push(text);
    }
    stack.concat()
}
