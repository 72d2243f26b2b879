//! Small random formulas with their semantics, from which moves take their new parts.

use coresift_runtime::{Interrupted, Job, Stream, stream};
use coresift_wide::Line;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::columns::{dot, multiply};
use crate::formula::{Formula, Node, Op};
use crate::table::Table;

const BLOCKS: usize = 384;
const MOST_PLAIN: usize = 128;
/// Fewer blocks are kept where they would have more lines than this: 256 MB.
const MOST_LINES: usize = 1 << 19;
const LARGEST_BORROWED: usize = 16;

pub struct Block {
    pub formula: Formula,
    /// The outputs less their mean, and the squares of those.
    pub values: Vec<Line>,
    pub squares: Vec<Line>,
    pub mean: f64,
}

pub struct Cache {
    /// Lone features.
    pub plain: Vec<Block>,
    pub built: Vec<Block>,
}

/// Makes random parts from the functions that are allowed.
#[derive(Clone, Copy)]
pub struct Maker<'a> {
    pub table: &'a Table,
    pub functions: &'a [Op],
}

impl Cache {
    /// Half of the features in its blocks, and some whole blocks, come from the `leaders`.
    pub fn new(
        maker: Maker,
        leaders: &[&Formula],
        seed: [u64; 2],
        job: &Job,
    ) -> Result<Self, Interrupted> {
        let (features, most) =
            (maker.table.domain.len(), (MOST_LINES / maker.table.lines()).max(32));
        let rng = &mut stream(seed[0], seed[1], u64::MAX);
        let plain = rand::seq::index::sample(rng, features, features.min(MOST_PLAIN).min(most / 2))
            .into_vec();
        let mut blocks = Vec::from_iter((0..(plain.len() + BLOCKS).min(most)).map(|_| None));
        job.for_each(blocks.iter_mut().enumerate(), |(slot, block)| {
            let rng = &mut stream(!seed[0], seed[1], slot as u64);
            *block = match plain.get(slot) {
                Some(&feature) => maker.block(Formula::feature(feature as u32)),
                None => (0..4).find_map(|_| maker.block(maker.random(leaders, rng)?)),
            };
        })?;
        let mut built: Vec<Block> = Vec::new();
        for block in blocks.into_iter().flatten() {
            if built.iter().all(|other| other.formula != block.formula) {
                built.push(block);
            }
        }
        let (plain, built) = built.into_iter().partition(|block| block.formula.0.len() == 1);
        Ok(Self { plain, built })
    }

    pub fn sample(&self, count: usize, rng: &mut Stream) -> Vec<&Block> {
        self.plain.sample(rng, count / 3).chain(self.built.sample(rng, count)).take(count).collect()
    }
}

impl Maker<'_> {
    pub fn allows(&self, formula: &Formula) -> bool {
        formula.0.iter().all(|node| match node {
            Node::Op(op) => {
                matches!(op, Op::Add | Op::Sub | Op::Mul) || self.functions.contains(op)
            }
            _ => true,
        })
    }

    /// It is `None` if it is constant, or may be undefined.
    pub fn block(&self, formula: Formula) -> Option<Block> {
        let Table { vectors, ref emphasis, .. } = *self.table;
        let raw = self.table.values(&formula).filter(|_| self.allows(&formula))?;
        let (mut values, mut squares) = (raw.clone(), raw.clone());
        multiply(vectors, &mut squares, emphasis, &raw, 0.0);
        let mean = dot(vectors, &squares, emphasis) / dot(vectors, emphasis, emphasis);
        values.iter_mut().flat_map(|line| &mut line.0).for_each(|value| *value -= mean);
        multiply(vectors, &mut squares, &values, &values, 0.0);
        let varies = dot(vectors, &values, &values) > 1e-18 * dot(vectors, &raw, &raw);
        varies.then_some(Block { formula, values, squares, mean })
    }

    fn random(&self, leaders: &[&Formula], rng: &mut Stream) -> Option<Formula> {
        let leader = *leaders.choose(rng)?;
        let [x, y, z] = [(); 3].map(|()| {
            let used = leader.0.iter().filter(|node| matches!(node, Node::Feature(_)));
            match Vec::from_iter(used).choose(rng) {
                Some(&&node) if rng.random_bool(0.5) => Formula(vec![node]),
                _ => Formula::feature(rng.random_range(0..self.table.domain.len() as u32)),
            }
        });
        let (base, bend_chance) = match rng.random_range(0..20) {
            0..9 => (x, 1.0),
            9..12 => (x * y, 0.4),
            12..14 => (x / y, 0.4),
            14 => (x.join(*[Op::Add, Op::Sub, Op::Sub].choose(rng)?, y), 0.8),
            15 => {
                let ratio = self.spread(&x, rng)?.0 / self.spread(&y, rng)?.0;
                (x + y * (ratio * rng.random_range(-1.5..1.5)), 1.0)
            }
            _ => {
                let part = leader.part(rng.random_range(0..leader.0.len()));
                (Some(part).filter(|part| part.0.len() <= LARGEST_BORROWED)?, 0.2)
            }
        };
        let bent = if rng.random_bool(bend_chance) { self.bend(base, rng)? } else { base };
        Some(match rng.random_range(0..12) {
            0 => bent * z,
            1 => bent / z,
            _ => bent,
        })
    }

    /// The part's mean distance from its value on a random row, and that value.
    fn spread(&self, part: &Formula, rng: &mut Stream) -> Option<(f64, f64)> {
        let values = self.table.values(part)?;
        let values = self.table.cells(&values);
        let mut draw = || values[rng.random_range(0..values.len())];
        // Between two rows, so that a feature of few values gets its bends between them too.
        let knot = 0.9 * draw() + 0.1 * draw();
        let spread = (0..16).map(|_| (draw() - knot).abs()).sum::<f64>() / 16.0;
        (spread > 0.0).then_some((spread, knot))
    }

    /// A random function of the part, which curves where the part's values lie.
    pub fn bend(&self, part: Formula, rng: &mut Stream) -> Option<Formula> {
        let (op, (spread, knot)) = (*self.functions.choose(rng)?, self.spread(&part, rng)?);
        let [low, high] = part.bounds(&self.table.domain)?;
        let (slope, is_bare) =
            (rng.random_range(-1.0..1.5f64).exp() / spread, rng.random_bool(0.5));
        let sign = if rng.random_bool(0.5) { 1.0 } else { -1.0 };
        let gap = spread * rng.random_range(-3.0..1.0f64).exp();
        let positive = |part: Formula| match (is_bare && low >= 0.0, sign > 0.0) {
            (true, _) => part,
            (_, true) => part + (gap - low),
            _ => Formula::from(high + gap) - part,
        };
        Some(match op {
            Op::Add | Op::Sub | Op::Mul => return None,
            Op::Min | Op::Max => part.join(op, knot),
            Op::Div => Formula::from(1.0) / positive(part),
            Op::Pow => positive(part).join(op, rng.random_range(-2.0..4.0)),
            Op::Sqrt | Op::Log => positive(part).then(op),
            Op::Square | Op::Sin | Op::Cos if is_bare => part.then(op),
            Op::Square | Op::Abs => (part - knot).then(op),
            Op::Exp if rng.random_bool(0.3) => {
                ((part - knot).then(Op::Square) * -(slope * slope)).then(op)
            }
            Op::Exp => (part * (sign * slope / 2.0)).then(op),
            Op::Tanh if is_bare && low * high <= 0.0 => (part * slope).then(op),
            Op::Sin => (part * slope).then(op),
            Op::Tanh | Op::Cos => ((part - knot) * slope).then(op),
        })
    }
}
