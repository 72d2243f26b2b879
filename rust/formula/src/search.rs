//! Rounds of parallel walks, under a limit on the size that rises as the search goes on.

use std::time::Instant;

use coresift_runtime::{Interrupted, Job, stream};
use rand::RngExt;

use crate::cache::{Cache, Maker};
use crate::formula::{Formula, Op};
use crate::front::Front;
use crate::study::{EXACT, Scored, Study};
use crate::table::Table;
use crate::walk::{Memory, Walk};

const WALKERS: usize = 8;
/// Walkers that keep starting afresh under a small limit, to find other short forms.
const SCOUTS: usize = 4;
const SCOUT_ROUNDS: u64 = 5;
/// Under this error a short exact formula is likely, and most walkers become scouts.
const NOISELESS: f64 = 1e-5;
const STEPS: usize = 8;
const FIRST_LIMIT: f64 = 10.0;
/// The share of the search after which the limit is the user's.
const GROWTH: f64 = 0.6;
/// It falls to zero over the last third of the search.
const TEMPERATURE: f64 = 2.5;

/// A search in progress.
pub struct Search {
    table: Table,
    functions: Vec<Op>,
    max_nodes: usize,
    seed: u64,
    round: u64,
    start: Scored,
    /// The scouts come last.
    walkers: Vec<Scored>,
    front: Front,
}

impl Search {
    /// Sums, differences and products are allowed whatever the `functions`.
    pub fn new(table: Table, functions: Vec<Op>, max_nodes: usize, seed: u64) -> Self {
        let (mut study, mut front) = (Study::default(), Front::default());
        study.examine(table.mean.into(), &table);
        front.offer(&study.scored);
        let walkers = vec![study.scored.clone(); WALKERS + SCOUTS];
        Self { table, functions, max_nodes, seed, round: 0, start: study.scored, walkers, front }
    }

    /// One round, when this share of the search is over. No step starts after the `deadline`.
    pub fn advance(
        &mut self,
        progress: f64,
        deadline: Option<Instant>,
        job: &Job,
    ) -> Result<(), Interrupted> {
        let most = self.max_nodes as f64;
        let limit = most.min(FIRST_LIMIT * (most / FIRST_LIMIT).powf((progress / GROWTH).min(1.0)));
        let limits = self.regroup(limit.round() as usize);
        let maker = Maker { table: &self.table, functions: &self.functions };
        let leaders = Vec::from_iter(self.walkers.iter().map(|walker| &walker.formula));
        let cache = Cache::new(maker, &leaders, [self.seed, self.round], job)?;
        let mut fronts = Vec::from_iter(limits.iter().map(|_| Front::default()));
        let (seed, round) = (self.seed, self.round);
        let temperature = TEMPERATURE * (3.0 * (1.0 - progress)).clamp(0.0, 1.0);
        let tasks = self.walkers.iter_mut().zip(&mut fronts).zip(limits).enumerate();
        job.for_each_long(
            tasks,
            Memory::default,
            |memory, (slot, ((walker, front), limit)), checkpoint| {
                let (rng, mut steps) = (stream(seed, round, slot as u64), 0..STEPS);
                let goes_on =
                    || steps.next().is_some() && deadline.is_none_or(|end| Instant::now() < end);
                Walk { maker, cache: &cache, limit, temperature, rng, front, checkpoint }
                    .run(walker, memory, goes_on)
            },
        )?;
        fronts
            .iter()
            .flat_map(|front| front.up_to(self.max_nodes))
            .for_each(|new| self.front.offer(new));
        self.round += 1;
        Ok(())
    }

    /// Replaces the walkers that are behind, and returns each walker's limit.
    fn regroup(&mut self, limit: usize) -> Vec<usize> {
        let best = self.front.best(self.max_nodes).unwrap_or(&self.start);
        let (is_exact, is_noiseless) = (best.error < EXACT, best.error < NOISELESS);
        let limit = if is_exact { best.formula.size() + 2 } else { limit };
        self.walkers[..WALKERS].sort_by(|a, b| a.score.total_cmp(&b.score));
        let (walkers, scouts) = self.walkers.split_at_mut(if is_noiseless { 3 } else { WALKERS });
        if let Some(last) = walkers.last_mut() {
            last.clone_from(self.front.best(limit).unwrap_or(&self.start));
        }
        let mut limits = vec![limit; walkers.len()];
        for (slot, scout) in (0..).zip(scouts) {
            let (life, age) =
                ((self.round + slot) / SCOUT_ROUNDS, (self.round + slot) % SCOUT_ROUNDS);
            let rng = &mut stream(self.seed, life, u64::MAX - 1 - slot);
            let limit = rng.random_range(10..32).min(if is_exact { limit } else { self.max_nodes });
            if age == 0 || scout.formula.size() > limit {
                let from = if rng.random_bool(0.5) { 1 } else { rng.random_range(1..=limit) };
                scout.clone_from(self.front.best(from).unwrap_or(&self.start));
            }
            limits.push(limit);
        }
        limits
    }

    /// The size of the smallest formula that fits the rows to rounding.
    pub fn exact_size(&self) -> Option<usize> {
        let exact = self.front.up_to(self.max_nodes).find(|member| member.error < EXACT);
        exact.map(|member| member.formula.size())
    }

    /// The best formula of each size, the smallest first.
    pub fn front(&self) -> Vec<Formula> {
        self.front.up_to(self.max_nodes).map(|member| member.formula.clone()).collect()
    }
}
