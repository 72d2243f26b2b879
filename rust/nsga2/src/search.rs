//! The generational loop, turned inside out as ask and tell.

use coresift_runtime::{Job, Stream, stream};
use nohash_hasher::IntSet;
use rand::RngExt;
use xxhash_rust::xxh3::xxh3_64;

use crate::pareto::{Point, Standing, fronts, standings};
use crate::{Error, Genome, Space};

/// Items bred in one parallel task: enough to be worth handing to another thread.
const TASK_ITEMS: usize = 8192;

/// How large a search is.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The paper's μ.
    pub population: usize,
    /// The paper's λ: children bred in a generation.
    pub offspring: usize,
    /// Decides every random choice.
    pub seed: u64,
}

/// An evaluated genome.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Individual {
    pub genome: Genome,
    pub error: f64,
}

impl Individual {
    fn point(&self) -> Point {
        [self.genome.len() as f64, self.error]
    }
}

/// A search in progress.
pub struct Search {
    space: Space,
    settings: Settings,
    generation: u64,
    /// Slots of this generation that are bred already.
    bred: usize,
    /// The parents, one for each standing, and then the children told so far.
    members: Vec<Individual>,
    standings: Vec<Standing>,
    asked: Vec<Genome>,
    /// Hashes of all genomes handed out. A collision would merely skip a candidate.
    seen: IntSet<u64>,
}

impl Search {
    /// A search whose first generation is random.
    pub fn new(space: Space, settings: Settings) -> Result<Self, Error> {
        if settings.population == 0 || settings.offspring == 0 {
            return Err(Error::EmptyPopulation);
        }
        let (members, standings, asked, seen) = Default::default();
        Ok(Self { space, settings, generation: 0, bred: 0, members, standings, asked, seen })
    }

    /// The generation being bred. The random one is 0.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    fn slots(&self) -> usize {
        if self.generation == 0 { self.settings.population } else { self.settings.offspring }
    }

    /// Breeds up to `limit` more slots of this generation, and returns the genomes not seen before.
    /// How a generation is cut into calls does not change the search.
    pub fn ask(&mut self, limit: usize, job: &Job) -> Result<&[Genome], Error> {
        let slots = self.bred..self.slots().min(self.bred.saturating_add(limit));
        // Two slots share a pair of parents and a random stream.
        let first_pair = slots.start / 2;
        let mut pairs = vec![<[Genome; 2]>::default(); slots.end.div_ceil(2) - first_pair];
        let typical_size =
            self.members.get(self.standings.len() / 2).map_or(TASK_ITEMS / 32, |m| m.genome.len());
        let task_pairs = TASK_ITEMS.div_ceil(2 * typical_size + 16);
        job.for_each(pairs.chunks_mut(task_pairs).enumerate(), |(task, pairs)| {
            for (number, pair) in (first_pair + task * task_pairs..).zip(pairs) {
                *pair = self.breed(&mut stream(self.settings.seed, self.generation, number as u64));
            }
        })?;
        self.bred = slots.end;
        Ok(self.hand_out(pairs.into_iter().flatten().skip(slots.start % 2).take(slots.len())))
    }

    /// Takes the caller's own candidates into this generation. Returns, repaired, those not seen
    /// before, which are to be evaluated like the result of [`Search::ask`].
    pub fn propose(&mut self, mut genomes: Vec<Genome>) -> Result<&[Genome], Error> {
        let rng = &mut stream(!self.settings.seed, self.generation, self.seen.len() as u64);
        for genome in &mut genomes {
            self.space.check(genome)?;
            genome.sort();
            genome.dedup();
            self.space.repair(genome, rng);
        }
        Ok(self.hand_out(genomes.into_iter()))
    }

    fn hand_out(&mut self, genomes: impl Iterator<Item = Genome>) -> &[Genome] {
        let known = self.asked.len();
        self.asked.extend(
            genomes.filter(|genome| self.seen.insert(xxh3_64(bytemuck::cast_slice(genome)))),
        );
        &self.asked[known..]
    }

    /// Takes the errors of all genomes handed out since the last call. NaN counts as the worst.
    /// The generation ends once every slot is bred.
    pub fn tell(&mut self, errors: &[f64]) -> Result<(), Error> {
        if errors.len() != self.asked.len() {
            return Err(Error::ErrorCount { asked: self.asked.len(), told: errors.len() });
        }
        let errors = errors.iter().map(|&error| if error.is_nan() { f64::INFINITY } else { error });
        self.members.extend(
            self.asked.drain(..).zip(errors).map(|(genome, error)| Individual { genome, error }),
        );
        if self.bred == self.slots() {
            self.select();
        }
        Ok(())
    }

    /// The best individual of each non-dominated size, the smallest first.
    pub fn front(&self) -> Vec<&Individual> {
        let best = fronts(&self.points()).into_iter().next().unwrap_or_default();
        let mut front = Vec::from_iter(best.into_iter().map(|member| &self.members[member]));
        front.dedup_by_key(|member| member.genome.len());
        front
    }

    fn points(&self) -> Vec<Point> {
        self.members.iter().map(Individual::point).collect()
    }

    /// Ends the generation, if anything was told: the best of parents and children survive.
    pub fn select(&mut self) {
        if self.members.is_empty() {
            return;
        }
        (self.generation, self.bred) = (self.generation + 1, 0);
        let mut ranked =
            Vec::from_iter(standings(&self.points()).into_iter().zip(self.members.drain(..)));
        ranked.sort_by(|a, b| a.0.compare(&b.0));
        (self.standings, self.members) = ranked.into_iter().take(self.settings.population).unzip();
    }

    fn breed(&self, rng: &mut Stream) -> [Genome; 2] {
        if self.generation == 0 {
            return [self.space.sample(rng), self.space.sample(rng)];
        }
        let mut children = self.space.cross(self.tournament(rng), self.tournament(rng), rng);
        for child in &mut children {
            self.space.mutate(child, rng);
            self.space.repair(child, rng);
        }
        children
    }

    fn tournament(&self, rng: &mut Stream) -> &[u32] {
        let [a, b] = [(); 2].map(|()| rng.random_range(0..self.standings.len()));
        let winner = if self.standings[b].compare(&self.standings[a]).is_lt() { b } else { a };
        &self.members[winner].genome
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn run(limit: usize) -> (Vec<Genome>, Vec<Individual>) {
        let settings = Settings { population: 11, offspring: 21, seed: 3 };
        let mut search = Search::new(Space::new(12, 2, 6, None).unwrap(), settings).unwrap();
        let mut evaluated = Vec::new();
        while search.generation() < 30 {
            let genomes = search.ask(limit, &Job::default()).unwrap().to_vec();
            let error = |genome: &Genome| genome.iter().map(|&item| f64::from(item).sin()).sum();
            search.tell(&Vec::from_iter(genomes.iter().map(error))).unwrap();
            evaluated.extend(genomes);
        }
        (evaluated, search.front().into_iter().cloned().collect())
    }

    #[test]
    fn no_genome_is_evaluated_twice() {
        let (evaluated, _) = run(usize::MAX);
        assert_eq!(HashSet::<&Genome>::from_iter(&evaluated).len(), evaluated.len());
    }

    #[test]
    fn cutting_a_generation_changes_nothing() {
        assert_eq!(run(usize::MAX), run(5));
    }
}
