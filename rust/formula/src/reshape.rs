//! Moves that put another part in one part's place, scaled to do what is wanted there.

use coresift_runtime::Stream;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::cache::{Cache, Maker};
use crate::columns::{Columns, combine, dot, multiply};
use crate::formula::{Formula, Node, Op};
use crate::inflate::matches;
use crate::study::Study;

pub fn reshaped(
    study: &Study,
    maker: Maker,
    cache: &Cache,
    room: &mut Columns,
    rng: &mut Stream,
) -> Option<Formula> {
    let (formula, table, vectors) = (study.formula(), maker.table, maker.table.vectors);
    let node = (0..8)
        .map(|_| rng.random_range(0..formula.0.len()))
        .find(|&at| !formula.is_constant(at))?;
    let (part, slopes) = (formula.part(node), study.slopes(node));
    let mut wanted = slopes.to_vec();
    combine(vectors, &mut wanted, study.shares(node), 1.0, study.residuals());
    let argument = |nth: usize| formula.part(formula.arguments(node)[nth]);
    let new = match (rng.random_range(0..10), formula.0[node]) {
        (0, Node::Op(_)) => argument(rng.random_range(0..2)),
        (1..3, Node::Op(op)) if !op.is_binary() || formula.is_constant(node - 1) => {
            maker.bend(argument(0), rng)?
        }
        (1, Node::Op(_)) => {
            let (first, ops) =
                (rng.random_range(0..2), [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max]);
            argument(first).join(*ops.choose(rng)?, argument(1 - first))
        }
        (0..4, _) => {
            part.join(*[Op::Mul, Op::Div].choose(rng)?, cache.plain.choose(rng)?.formula.clone())
        }
        (4..6, _) if part.0.len() < 16 => {
            let found = matches(&[[slopes, &wanted]], &cache.sample(48, rng), table, room);
            let others = found.into_iter().filter(|own| own.block.formula != part);
            others.max_by(|a, b| a.gain.total_cmp(&b.gain))?.block.formula.clone()
        }
        _ => maker.bend(part, rng)?,
    };
    let mut moved = wanted.clone();
    multiply(vectors, &mut moved, slopes, &table.values(&new)?, 0.0);
    let (length, pull) = (dot(vectors, &moved, &moved), dot(vectors, &moved, &wanted));
    if rng.random_bool(0.3) {
        return Some(formula.replaced(node, new * (pull / length)));
    }
    let (weight, overlap) = (dot(vectors, slopes, slopes), dot(vectors, slopes, &moved));
    let level = dot(vectors, slopes, &wanted) / weight;
    let scale = (pull - overlap * level) / (length - overlap * overlap / weight);
    Some(formula.replaced(node, new * scale + (level - scale * overlap / weight)))
}
