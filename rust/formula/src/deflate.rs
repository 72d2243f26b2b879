//! Moves that shrink a formula, ranked by the error that its other constants cannot make up for.

use crate::cholesky::inner;
use crate::columns::{Columns, combine, dot};
use crate::formula::{Formula, Node, Op};
use crate::study::Study;
use crate::table::Table;

const LARGEST_PART: usize = 24;

/// A part that becomes a constant, or a constant that takes a value which needs no writing.
#[derive(Clone, Copy)]
pub struct Deflation {
    node: usize,
    value: f64,
    /// Estimates of the rise in the error, and of the nodes spared.
    pub loss: f64,
    pub spared: usize,
}

impl Deflation {
    pub fn loss_per_node(&self) -> f64 {
        self.loss / self.spared as f64
    }

    pub fn applied(&self, formula: &Formula) -> Formula {
        let parent = self.node + 1;
        let (true, Some(&Node::Op(op @ (Op::Pow | Op::Min | Op::Max)))) =
            (formula.is_constant(self.node), formula.0.get(parent))
        else {
            return formula.replaced(self.node, self.value);
        };
        let base = formula.part(formula.arguments(parent)[0]);
        let part = match self.value {
            _ if op != Op::Pow => base,
            0.5 => base.then(Op::Sqrt),
            2.0 => base.then(Op::Square),
            -0.5 => Formula::from(1.0) / base.then(Op::Sqrt),
            -1.0 => Formula::from(1.0) / base,
            -2.0 => Formula::from(1.0) / base.then(Op::Square),
            exponent => base.join(Op::Pow, exponent),
        };
        formula.replaced(parent, part)
    }
}

/// The cheapest for each node first.
pub fn deflations(study: &Study, table: &Table, room: &mut Columns) -> Vec<Deflation> {
    let (formula, count, vectors) = (study.formula(), study.constants.len(), table.vectors);
    // For each constant, the direction in the basis that no other constant can move along.
    let own_directions = Vec::from_iter((0..count).map(|nth| {
        study.factor.forward((0..count).map(|other| f64::from(other == nth)).collect())
    }));
    let (contexts, mut found, mut parts) = (formula.contexts(), Vec::new(), Vec::new());
    for (&node, direction) in study.constants.iter().zip(&own_directions) {
        let Node::Constant(now) = formula.0[node] else { continue };
        let (value, spared) = match contexts[node].0 {
            Some(Op::Add | Op::Sub) => (0.0, 2),
            Some(Op::Mul | Op::Div) => (now.signum(), 2),
            // A limit that no row reaches.
            Some(Op::Min | Op::Max) if direction.iter().all(|&value| value == 0.0) => {
                found.push(Deflation { node, value: now, loss: 0.0, spared: 2 });
                continue;
            }
            Some(Op::Pow) => ((now * 2.0).round() / 2.0, 1),
            _ => continue,
        };
        found.push(Deflation {
            node,
            value,
            loss: (now - value).powi(2) / inner(direction, direction),
            spared,
        });
    }
    room.reserve(formula.0.len(), table.lines());
    for (node, &(parent, beside_constant)) in contexts.iter().enumerate() {
        let (span, is_scaled) = (formula.span(node), beside_constant && parent == Some(Op::Mul));
        if !formula.is_constant(node) && !is_scaled && span.len() <= LARGEST_PART {
            let (slopes, shares) = (study.slopes(node), study.shares(node));
            let value = Some(dot(vectors, slopes, shares) / dot(vectors, slopes, slopes));
            let value = value.filter(|value| value.is_finite()).unwrap_or(1.0);
            combine(vectors, &mut room[parts.len()], shares, -value, slopes);
            parts.push((span, value));
        }
    }
    let removed = room.pick(0..parts.len());
    let projected = study.project(&removed, table);
    for (((span, value), removed), projected) in
        parts.into_iter().zip(removed).zip(projected.chunks(count + 1))
    {
        let within = &projected[..count];
        let mut loss =
            dot(vectors, removed, removed) + 2.0 * projected[count] - inner(within, within);
        // The constants that leave with the part cannot make up for it.
        let mut lost: Vec<Vec<f64>> = Vec::new();
        for (_, direction) in
            study.constants.iter().zip(&own_directions).filter(|(node, _)| span.contains(node))
        {
            let mut direction = direction.clone();
            for earlier in &lost {
                let overlap = inner(earlier, &direction);
                direction.iter_mut().zip(earlier).for_each(|(own, other)| *own -= overlap * other);
            }
            let length = inner(&direction, &direction).sqrt().max(1e-300);
            direction.iter_mut().for_each(|own| *own /= length);
            loss += inner(&direction, within).powi(2);
            lost.push(direction);
        }
        found.push(Deflation {
            node: span.end - 1,
            value,
            loss: loss.max(0.0),
            spared: span.len() + 1,
        });
    }
    found.retain(|own| own.loss.is_finite());
    found.sort_by(|a, b| a.loss_per_node().total_cmp(&b.loss_per_node()));
    found
}
