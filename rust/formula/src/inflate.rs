//! Moves that add a block to any part of a formula, or multiply a part by one.
//!
//! To first order such a move shifts the outputs along the block's semantics times the part's
//! slopes. So inner products tell its best step and its gain, before any formula is built.

use coresift_runtime::Stream;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::cache::Block;
use crate::cholesky::inner;
use crate::columns::{Column, Columns, dot, dots, multiply};
use crate::formula::{Formula, Op};
use crate::study::Study;
use crate::table::Table;

const SITES: usize = 8;
/// Moves whose gain is worked out again, with all constants free to follow.
const SHORTLIST: usize = 24;
/// Holds back a step that the other constants would have to cancel almost exactly.
const DAMPING: f64 = 1e-4;

/// A block's best fit to a target, along one part's slopes.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub site: usize,
    pub block: &'a Block,
    /// The mean of the block's values, where the slopes give them weight.
    centre: f64,
    pub gain: f64,
}

/// A move with its least-squares step.
pub struct Inflation<'a> {
    node: usize,
    multiplies: bool,
    block: &'a Block,
    centre: f64,
    step: f64,
    /// How the formula's own constants follow.
    follow: Vec<f64>,
    pub gain: f64,
    merit: f64,
}

/// Every block's match at every site, given as its slopes and its target.
pub fn matches<'a>(
    sites: &[[&Column; 2]],
    blocks: &[&'a Block],
    table: &Table,
    room: &mut Columns,
) -> Vec<Match<'a>> {
    let (vectors, count) = (table.vectors, sites.len());
    room.reserve(2 * count, table.lines());
    for (site, [slopes, target]) in sites.iter().enumerate() {
        multiply(vectors, &mut room[site], slopes, slopes, 0.0);
        multiply(vectors, &mut room[count + site], slopes, target, 0.0);
    }
    let values = Vec::from_iter(blocks.iter().map(|block| &block.values[..]));
    let squares = Vec::from_iter(blocks.iter().map(|block| &block.squares[..]));
    let firsts = dots(vectors, &values, Some(&room.pick(0..2 * count)));
    let seconds = dots(vectors, &squares, Some(&room.pick(0..count)));
    let mut found = Vec::with_capacity(count * blocks.len());
    for (site, [slopes, target]) in sites.iter().enumerate() {
        let (weight, pull) = (dot(vectors, slopes, slopes), dot(vectors, slopes, target));
        for (nth, &block) in blocks.iter().enumerate() {
            let (firsts, second) = (&firsts[2 * count * nth..], seconds[count * nth + site]);
            let centre = firsts[site] / weight;
            let spread = second - centre * firsts[site];
            let gain = (firsts[count + site] - centre * pull).powi(2) / spread;
            if spread > 1e-9 * second && gain.is_finite() {
                found.push(Match { site, block, centre, gain });
            }
        }
    }
    found
}

/// The most promising moves at some random sites, the best first.
pub fn inflations<'a>(
    study: &Study,
    blocks: &[&'a Block],
    table: &Table,
    room: &mut Columns,
    rng: &mut Stream,
) -> Vec<Inflation<'a>> {
    let sites = Vec::from_iter(sites(study.formula()).sample(rng, SITES).copied());
    let slopes = |site: usize| match sites[site] {
        (node, true) => study.shares(node),
        (node, false) => study.slopes(node),
    };
    let targets = Vec::from_iter((0..sites.len()).map(|site| [slopes(site), study.residuals()]));
    // How much a block's size counts against it varies from move to move.
    let overhead = rng.random_range(2.0..10.0);
    let merit = |gain: f64, block: &Block| gain / (block.formula.0.len() as f64 + overhead);
    let mut found = matches(&targets, blocks, table, room);
    // Chance lets in blocks that look weak only because the formula nearly holds them already.
    found
        .iter_mut()
        .for_each(|own| own.gain = merit(own.gain, own.block) / rng.random::<f64>().max(1e-3));
    if found.len() > SHORTLIST {
        found.select_nth_unstable_by(SHORTLIST, |a, b| b.gain.total_cmp(&a.gain));
        found.truncate(SHORTLIST);
    }
    room.reserve(found.len(), table.lines());
    for (nth, own) in found.iter().enumerate() {
        multiply(table.vectors, &mut room[nth], slopes(own.site), &own.block.values, own.centre);
    }
    let (changes, count) = (room.pick(0..found.len()), study.constants.len());
    let projected = study.project(&changes, table);
    let settled = study.project(&[study.residuals()], table);
    let mut moves = Vec::new();
    for ((own, change), projected) in found.iter().zip(changes).zip(projected.chunks(count + 1)) {
        let (length, within) = (dot(table.vectors, change, change), &projected[..count]);
        let pull = projected[count] - inner(within, &settled);
        let step = pull / ((length - inner(within, within)).max(0.0) + DAMPING * length);
        let ((node, multiplies), gain) = (sites[own.site], step * pull);
        if gain.is_finite() {
            let follow = study.factor.backward(within.iter().map(|value| -step * value).collect());
            let (block, centre) = (own.block, own.centre + own.block.mean);
            moves.push(Inflation {
                node,
                multiplies,
                block,
                centre,
                step,
                follow,
                gain,
                merit: merit(gain, block),
            });
        }
    }
    moves.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    moves
}

/// Each node, and whether a block would multiply it, but none that repeats its parent's effect.
fn sites(formula: &Formula) -> Vec<(usize, bool)> {
    let mut sites = Vec::new();
    for (node, (parent, beside_constant)) in formula.contexts().into_iter().enumerate() {
        let (in_sum, in_product) =
            (matches!(parent, Some(Op::Add | Op::Sub)), matches!(parent, Some(Op::Mul | Op::Div)));
        let is_constant = formula.is_constant(node);
        if !(in_sum || (in_product && is_constant) || (parent == Some(Op::Mul) && beside_constant))
        {
            sites.push((node, false));
        }
        if !(in_product || is_constant) {
            sites.push((node, true));
        }
    }
    sites
}

impl Inflation<'_> {
    /// The nodes that it adds, at least.
    pub fn cost(&self) -> usize {
        self.block.formula.size() + 1
    }

    /// The formula after `share` of the step.
    pub fn applied(&self, formula: &Formula, share: f64) -> Formula {
        let (moved, step) = (formula.moved(&self.follow, share), share * self.step);
        let (part, change) = (moved.part(self.node), self.block.formula.clone() * step);
        let offset = -step * self.centre;
        moved.replaced(
            self.node,
            if self.multiplies { part * (change + (1.0 + offset)) } else { part + change + offset },
        )
    }

    /// The same move in other forms, which agree with it to first order.
    pub fn variants(&self, formula: &Formula, rng: &mut Stream) -> Vec<Formula> {
        let (part, block) = (|| formula.part(self.node), || self.block.formula.clone());
        let (step, centre) = (self.step, self.centre);
        let mut parts = Vec::new();
        if self.multiplies {
            let exponent = step * centre;
            parts.extend((exponent > 0.3).then(|| part() * block() / centre));
            parts.extend((exponent < -0.3).then(|| part() / block() * centre));
            parts.push(match rng.random_range(0..4) {
                0 => part() * ((block() - centre) * step).then(Op::Exp),
                1 => part() * (block() / centre).join(Op::Pow, exponent),
                _ => part() / (block() * -step + (1.0 + exponent)),
            });
        }
        parts.into_iter().map(|part| formula.replaced(self.node, part)).collect()
    }
}
