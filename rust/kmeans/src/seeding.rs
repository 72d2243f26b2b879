//! Starting centres: the cells of greatest total distance each draw one more, in batches.
//!
//! k-means++ draws by squared distance, which spends too many centres on outliers.

use std::ops::Range;

use coresift_knn::tiles::Term;
use coresift_runtime::{Interrupted, Job, Stream};
use rand::RngExt;

use crate::Settings;
use crate::blocks::{BLOCK, Blocks, Centres, task_blocks};
use crate::points::Points;
use crate::sample::Sample;

/// A batch adds one centre for every so many that there are.
const GROWTH: usize = 8;
/// All batches but the last look at only this many rows for each centre.
const ROWS_PER_CENTRE: usize = 16;
/// A product's rounding is about a hundredth of this share of a row's squared length.
const RESOLUTION: f32 = 2e-5;
const NONE: u32 = u32::MAX;

pub struct Seeds {
    pub centres: Centres,
    /// For each row of the sample, its nearest centre.
    pub cells: Vec<u32>,
    distances: Vec<f32>,
    /// For each row, the squared distance below which it counts as lying on a centre.
    noise: Vec<f32>,
    /// A list of the centres, in which each follows the one from whose cell it was drawn.
    next: Vec<u32>,
}

/// What seeding reads.
pub struct Seeding<'a> {
    pub points: &'a Points<'a>,
    pub sample: &'a Sample,
    pub blocks: &'a Blocks,
    pub settings: &'a Settings<'a>,
    pub job: &'a Job<'a>,
}

impl Seeding<'_> {
    /// There are fewer centres than were asked for if the distinct rows or the time run out.
    pub fn run(&self, rng: &mut Stream) -> Result<Seeds, Interrupted> {
        let seeds = self.run_with(Term::Product, rng)?;
        let centres = seeds.next.len();
        let unresolved = seeds.distances.iter().filter(|&&distance| distance == 0.0).count();
        let others = self.sample.rows.len().saturating_sub(centres);
        let is_blurred = unresolved > centres + others / 8 || centres < self.settings.count;
        if is_blurred && !self.settings.is_late() {
            return self.run_with(Term::SquaredDifference, rng);
        }
        Ok(seeds)
    }

    fn run_with(&self, term: Term, rng: &mut Stream) -> Result<Seeds, Interrupted> {
        let (rows, Settings { count, fixed, .. }) = (self.sample.rows.len(), *self.settings);
        let mut centres = Centres::new(self.points.width(), term);
        let first = if fixed.is_empty() { &self.sample.rows[..1] } else { fixed };
        first.iter().for_each(|&row| centres.push(self.points, row));
        let next = (1..first.len() as u32).chain([NONE]).collect();
        let resolution = if term == Term::Product { RESOLUTION } else { 0.0 };
        let noise = self.blocks.squared_lengths().map(|length| resolution * length).collect();
        let distances = vec![f32::INFINITY; rows];
        let mut seeds = Seeds { centres, cells: vec![0; rows], distances, noise, next };
        let few = (ROWS_PER_CENTRE * count).next_multiple_of(BLOCK).min(rows);
        for (unseen, count) in [(0..few, count - count / (GROWTH + 1)), (few..rows, count)] {
            self.measure(&mut seeds, unseen.clone(), 0)?;
            while seeds.next.len() < count && !self.settings.is_late() {
                let known = seeds.next.len();
                let drawn =
                    self.draw(&seeds, unseen.end, (1 + known / GROWTH).min(count - known), rng);
                if drawn.is_empty() {
                    break;
                }
                for nth in drawn {
                    let (parent, centre) = (seeds.cells[nth] as usize, seeds.next.len() as u32);
                    seeds.centres.push(self.points, self.sample.rows[nth]);
                    seeds.next.push(seeds.next[parent]);
                    seeds.next[parent] = centre;
                    (seeds.cells[nth], seeds.distances[nth]) = (centre, 0.0);
                }
                self.measure(&mut seeds, 0..unseen.end, known)?;
            }
        }
        Ok(seeds)
    }

    /// One of the first `rows` from each of the `most` heaviest cells.
    fn draw(&self, seeds: &Seeds, rows: usize, most: usize, rng: &mut Stream) -> Vec<usize> {
        let members = seeds.cells[..rows].iter().zip(&seeds.distances).zip(&self.sample.weights);
        let members = members
            .map(|((&cell, &distance), weight)| (cell as usize, f64::from(distance) * weight));
        let mut totals = vec![0.0; seeds.next.len()];
        members.clone().for_each(|(cell, mass)| totals[cell] += mass);
        let mut heaviest = Vec::from_iter((0..totals.len()).filter(|&cell| totals[cell] > 0.0));
        heaviest.sort_unstable_by_key(|&cell| (!totals[cell].to_bits(), cell));
        let mut left = vec![f64::INFINITY; totals.len()];
        for &cell in heaviest.iter().take(most) {
            left[cell] = totals[cell] * f64::from(rng.random::<f32>());
        }
        let mut drawn = Vec::new();
        for (nth, (cell, mass)) in members.enumerate() {
            left[cell] -= mass;
            if left[cell] < 0.0 {
                left[cell] = f64::INFINITY;
                drawn.push(nth);
            }
        }
        drawn
    }

    /// Offers the centres from `first_centre` on to `rows`, which start at a block.
    fn measure(
        &self,
        seeds: &mut Seeds,
        rows: Range<usize>,
        first_centre: usize,
    ) -> Result<(), Interrupted> {
        let Seeds { centres, cells, distances, noise, .. } = seeds;
        let candidates = Vec::from_iter(first_centre as u32..centres.len() as u32);
        let task = BLOCK * task_blocks(self.points.width(), candidates.len());
        let parts =
            cells[rows.clone()].chunks_mut(task).zip(distances[rows.clone()].chunks_mut(task));
        let blocks = self.blocks;
        self.job.for_each(rows.step_by(task).zip(parts), |(start, (cells, distances))| {
            let parts = cells.chunks_mut(BLOCK).zip(distances.chunks_mut(BLOCK));
            for (block, (cells, distances)) in (start / BLOCK..).zip(parts) {
                let nearest = blocks.scan::<1>(block, centres, &candidates);
                for (row, (cell, distance)) in cells.iter_mut().zip(distances).enumerate() {
                    if let Some(choice) = nearest.of(row).find(|new| new.cost < distance.powi(2)) {
                        let is_apart = choice.cost > noise[block * BLOCK + row];
                        (*cell, *distance) =
                            (choice.centre, if is_apart { choice.cost.sqrt() } else { 0.0 });
                    }
                }
            }
        })
    }
}

impl Seeds {
    /// Positions in the sample, cell by cell, with cells that lie close together side by side.
    pub fn compact_order(&self) -> Vec<u32> {
        let mut starts = vec![0; self.next.len()];
        self.cells.iter().for_each(|&cell| starts[cell as usize] += 1);
        let (mut cell, mut start) = (0, 0);
        while let Some(&next) = self.next.get(cell) {
            start += std::mem::replace(&mut starts[cell], start);
            cell = next as usize;
        }
        let mut order = vec![0; self.cells.len()];
        for (nth, &cell) in (0..).zip(&self.cells) {
            order[starts[cell as usize]] = nth;
            starts[cell as usize] += 1;
        }
        order
    }
}
