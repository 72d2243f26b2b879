//! Interval arithmetic, which proves that a formula has no pole near the data.

use crate::formula::{Formula, Node, Op};

/// The least and the greatest value.
pub type Bounds = [f64; 2];

/// Squares of larger values overflow in the normal equations.
const LARGEST: f64 = 1e120;
/// A faster wave could pass through any rows.
const MOST_RADIANS: f64 = 50.0;

impl Formula {
    /// Bounds on the values while each feature is within its own, unless a part may be undefined.
    pub fn bounds(&self, features: &[Bounds]) -> Option<Bounds> {
        let leaf = |node| match node {
            Node::Constant(value) => ordinary([value; 2]),
            Node::Feature(feature) => ordinary(*features.get(feature as usize)?),
            Node::Op(_) => None,
        };
        self.fold(leaf, |op, a, b| ordinary(apply(op, a, b.unwrap_or_default())?))
    }
}

fn ordinary(bounds: Bounds) -> Option<Bounds> {
    bounds.iter().all(|end| end.abs() < LARGEST).then_some(bounds)
}

fn apply(op: Op, a: Bounds, b: Bounds) -> Option<Bounds> {
    let is_defined = match op {
        Op::Div => b[0] > 0.0 || b[1] < 0.0,
        Op::Pow => a[0] > 0.0 || (a[0] == 0.0 && b[0] > 0.0),
        Op::Sqrt => a[0] >= 0.0,
        Op::Log => a[0] > LARGEST.recip(),
        Op::Sin | Op::Cos => {
            return (a[1] - a[0] < MOST_RADIANS && a[0].abs() < 1e6).then_some([-1.0, 1.0]);
        }
        _ => true,
    };
    // On each side of zero, all of these are monotone in each argument.
    let ends = |b: f64| [op.apply(a[0], b), op.apply(a[1], b)];
    let first = ends(b[0]);
    let second = if b[0] == b[1] { first } else { ends(b[1]) };
    let low = first[0].min(first[1]).min(second[0]).min(second[1]);
    let high = first[0].max(first[1]).max(second[0]).max(second[1]);
    let turns = matches!(op, Op::Square | Op::Abs) && a[0] < 0.0 && a[1] > 0.0;
    is_defined.then_some([if turns { 0.0 } else { low }, high])
}
