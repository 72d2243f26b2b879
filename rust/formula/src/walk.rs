//! Annealing of one formula: each step changes it, then shrinks it until it fits its limit again.

use coresift_runtime::{Checkpoint, Interrupted, Stream};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::cache::{Cache, Maker};
use crate::columns::Columns;
use crate::deflate::{Deflation, deflations};
use crate::formula::Formula;
use crate::front::Front;
use crate::inflate::inflations;
use crate::reshape::reshaped;
use crate::study::{EXACT, Scored, Study};
use crate::tuning::{Patience, Tuned};

/// How many nodes a formula may exceed its limit by, within a step.
const OVERSHOOT: usize = 14;
/// Blocks that one inflation looks at.
const BLOCKS: usize = 72;
/// Moves that one step builds and tunes, and the sweeps that each may take.
const INFLATIONS: usize = 2;
const RESHAPINGS: usize = 8;
const SWEEPS: usize = 6;

/// A study, with the ways to shrink its formula.
#[derive(Default)]
pub struct Position {
    study: Study,
    deflations: Vec<Deflation>,
}

/// One thread's working memory.
#[derive(Default)]
pub struct Memory {
    positions: [Position; 2],
    room: Columns,
}

pub struct Walk<'a> {
    pub maker: Maker<'a>,
    pub cache: &'a Cache,
    pub limit: usize,
    /// A typical step back that is accepted, in what so many nodes are worth.
    pub temperature: f64,
    pub rng: Stream,
    /// The best of each size that the walk has passed.
    pub front: &'a mut Front,
    pub checkpoint: Checkpoint<'a>,
}

/// The best of some rival formulas, by the logarithm of the error plus `rate` for each node.
struct Contest {
    rate: f64,
    bar: f64,
    most_nodes: usize,
    winner: Option<Tuned>,
}

impl Walk<'_> {
    /// Takes steps from `walker` while `goes_on` says so, and leaves it where they end.
    pub fn run(
        &mut self,
        walker: &mut Scored,
        memory: &mut Memory,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<(), Interrupted> {
        let Memory { positions: [here, next], room } = memory;
        self.enter(here, &walker.formula, room);
        while goes_on() {
            let rate = self.rate(here);
            let slack = -(1.0 - self.rng.random::<f64>()).ln() * self.temperature * rate;
            let bar = here.study.scored.score + slack;
            let changed = match self.rng.random_range(0..20) {
                0..11 => self.inflate(here, rate, slack, room)?,
                11..17 => self.reshape(here, rate, slack, room)?,
                _ => self.rebuild(here, next, rate, room)?,
            };
            let Some(changed) = changed else { continue };
            self.enter(next, &changed.formula, room);
            if self.shrink(next, bar, room)? && next.study.scored.score < bar {
                std::mem::swap(here, next);
            }
        }
        walker.clone_from(&here.study.scored);
        Ok(())
    }

    fn enter(&mut self, position: &mut Position, formula: &Formula, room: &mut Columns) {
        let table = self.maker.table;
        let simple = formula.simplified(self.maker.functions, Some(&mut self.rng));
        let is_sound = simple.bounds(&table.domain).is_some() && self.maker.allows(&simple);
        position.study.examine(if is_sound { simple } else { formula.clone() }, table);
        position.deflations = deflations(&position.study, table, room);
        self.front.offer(&position.study.scored);
    }

    /// What a node is worth: near the limit, as much as the least useful one that is there.
    fn rate(&self, Position { study, deflations }: &Position) -> f64 {
        let is_full = study.formula().size() + 4 > self.limit;
        let least = deflations.first().filter(|_| is_full).map_or(0.0, Deflation::loss_per_node);
        (least / (study.scored.error + EXACT)).ln_1p().min(0.3).max(self.maker.table.node_price())
    }

    fn contest(&self, Position { study, .. }: &Position, rate: f64, slack: f64) -> Contest {
        let price = self.maker.table.price(study.formula()).unwrap_or_default();
        let bar = (study.scored.error + EXACT).ln()
            + price
            + rate * study.formula().size() as f64
            + slack;
        Contest { rate, bar, most_nodes: self.limit + OVERSHOOT, winner: None }
    }

    /// The rival is tuned as it is written, where its new constants act more nearly linearly.
    fn compete(
        &self,
        contest: &mut Contest,
        rival: Formula,
        room: &mut Columns,
    ) -> Result<bool, Interrupted> {
        let simple = rival.simplified(self.maker.functions, None);
        let Some(price) = self.maker.table.price(&simple).filter(|_| self.maker.allows(&rival))
        else {
            return Ok(false);
        };
        let size = simple.size();
        let price = price + contest.rate * size as f64;
        let needed = (contest.bar - price).exp() - EXACT;
        if size > contest.most_nodes || needed <= 0.0 {
            return Ok(false);
        }
        let patience =
            Patience { sweeps: SWEEPS, tolerance: 0.3 * contest.rate.min(0.003), needed };
        let Some(tuned) = self.maker.table.tune(rival, patience, room, self.checkpoint)? else {
            return Ok(false);
        };
        contest.bar = (tuned.error + EXACT).ln() + price;
        contest.winner = Some(tuned);
        Ok(true)
    }

    fn inflate(
        &mut self,
        from: &Position,
        rate: f64,
        slack: f64,
        room: &mut Columns,
    ) -> Result<Option<Tuned>, Interrupted> {
        let (study, mut contest) = (&from.study, self.contest(from, rate, slack));
        let blocks = self.cache.sample(BLOCKS, &mut self.rng);
        let mut moves = inflations(study, &blocks, self.maker.table, room, &mut self.rng);
        moves.retain(|own| {
            2.0 * own.gain > (rate * own.cost() as f64 - slack).min(1.0) * study.scored.error
        });
        for inflation in moves.iter().take(INFLATIONS) {
            for variant in inflation.variants(study.formula(), &mut self.rng) {
                self.compete(&mut contest, variant, room)?;
            }
            if !self.compete(&mut contest, inflation.applied(study.formula(), 1.0), room)?
                && contest.winner.is_none()
            {
                self.compete(&mut contest, inflation.applied(study.formula(), 0.25), room)?;
            }
        }
        Ok(contest.winner)
    }

    fn reshape(
        &mut self,
        from: &Position,
        rate: f64,
        slack: f64,
        room: &mut Columns,
    ) -> Result<Option<Tuned>, Interrupted> {
        let mut contest = self.contest(from, rate, slack);
        for _ in 0..RESHAPINGS {
            if let Some(rival) = reshaped(&from.study, self.maker, self.cache, room, &mut self.rng)
            {
                self.compete(&mut contest, rival, room)?;
            }
        }
        Ok(contest.winner)
    }

    /// Removes a random part, however useful, and inflates what is left.
    fn rebuild(
        &mut self,
        from: &Position,
        spare: &mut Position,
        rate: f64,
        room: &mut Columns,
    ) -> Result<Option<Tuned>, Interrupted> {
        let Some(deflation) = from.deflations.choose(&mut self.rng) else { return Ok(None) };
        let mut best = self.deflate(from, &[*deflation], f64::INFINITY, room)?;
        for _ in 0..deflation.spared.div_ceil(5).min(3) {
            let Some(smaller) = &best else { break };
            self.enter(spare, &smaller.formula, room);
            best = self.inflate(spare, rate, 0.0, room)?.or(best);
        }
        Ok(best)
    }

    fn deflate(
        &self,
        from: &Position,
        moves: &[Deflation],
        slack: f64,
        room: &mut Columns,
    ) -> Result<Option<Tuned>, Interrupted> {
        let (formula, mut contest) =
            (from.study.formula(), self.contest(from, self.rate(from), slack));
        contest.most_nodes = formula.size();
        for deflation in moves {
            let smaller = deflation.applied(formula).simplified(self.maker.functions, None);
            let count = |formula: &Formula| (formula.size(), formula.0.len());
            if count(&smaller) < count(formula) && self.compete(&mut contest, smaller, room)? {
                break;
            }
        }
        Ok(contest.winner)
    }

    /// Deflates while the formula is over the limit, or has parts that are not worth their price.
    /// Tells whether it ends within the limit.
    fn shrink(
        &mut self,
        position: &mut Position,
        bar: f64,
        room: &mut Columns,
    ) -> Result<bool, Interrupted> {
        loop {
            let Scored { ref formula, score, error } = position.study.scored;
            let (excess, price) =
                (formula.size().saturating_sub(self.limit), self.maker.table.node_price());
            let rise =
                |own: &Deflation| (own.loss / (error + EXACT)).ln_1p() - price * own.spared as f64;
            // Sparing more nodes than are in excess is worth something too, but less.
            let cost = |own: &Deflation| rise(own) / (own.spared + own.spared.min(excess)) as f64;
            let allowance = if excess > 0 { bar - score + 4.0 * price } else { 0.0 };
            let mut moves = Vec::from_iter(
                position.deflations.iter().copied().filter(|own| rise(own) < allowance),
            );
            moves.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
            moves.truncate(3);
            let Some(smaller) = self.deflate(position, &moves, allowance, room)? else {
                return Ok(excess == 0);
            };
            let before = formula.0.len() + formula.size();
            self.enter(position, &smaller.formula, room);
            let formula = position.study.formula();
            if formula.0.len() + formula.size() >= before {
                return Ok(formula.size() <= self.limit);
            }
        }
    }
}
