//! Weighted k-means, in float32 on the neighbour search's tiles.
//!
//! Centres are seeded and refined on a sample, and the other rows then join their nearest centre.
//! The result depends on the seed, but not on the number of threads.

mod blocks;
mod points;
mod refining;
mod sample;
mod seeding;

use std::time::Instant;

use coresift_runtime::{Interrupted, Job, stream};

use blocks::{BLOCK, Blocks, Centres, task_blocks};
pub use points::Table;
use points::{Points, squared_distance};
use refining::Partition;
use sample::Sample;
use seeding::Seeding;

/// Centres are fitted on at most this many rows for each, or on `LEAST_SAMPLE` if that is more.
const ROWS_PER_CENTRE: usize = 100;
const LEAST_SAMPLE: usize = 10_000;
/// A scan keeps a centre's number in the lowest bits of a float32 cost.
pub const MOST_CENTRES: usize = 1 << 14;
const UNASSIGNED: u32 = u32::MAX;

/// Why a table cannot be clustered.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the number of clusters must be between {least} and {MOST_CENTRES}, got {count}")]
    Count { count: usize, least: usize },
    #[error("fixed row {row} is not among the {rows} rows")]
    Fixed { row: u32, rows: usize },
    #[error("there must be one finite weight of at least 0 for each row, and one must be above 0")]
    Weights,
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// What to look for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings<'a> {
    /// The number of clusters, the fixed ones included.
    pub count: usize,
    /// Rows that are the first centres, and never move.
    pub fixed: &'a [u32],
    /// How much each row counts. By default, all count the same.
    pub weights: Option<&'a [f64]>,
    /// Decides the sample and the starting centres.
    pub seed: u64,
    /// Past this time, no centre is added or improved.
    pub deadline: Option<Instant>,
}

impl Settings<'_> {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn check(&self, rows: usize) -> Result<(), Error> {
        let Self { count, fixed, weights, .. } = *self;
        let least = fixed.len().max(1);
        if !(least..=MOST_CENTRES).contains(&count) {
            return Err(Error::Count { count, least });
        }
        if let Some(&row) = fixed.iter().find(|&&row| row as usize >= rows) {
            return Err(Error::Fixed { row, rows });
        }
        let are_valid = |weights: &[f64]| {
            weights.len() == rows
                && weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight))
                && weights.iter().any(|&weight| weight > 0.0)
        };
        if rows > 0 && weights.is_none_or(are_valid) { Ok(()) } else { Err(Error::Weights) }
    }
}

/// Centres, and each row's place among them.
#[derive(Debug, Clone, PartialEq)]
pub struct Clusters {
    /// In row-major order. There are fewer than were asked for if the distinct rows run out.
    pub centres: Vec<f64>,
    /// Each row's cluster. No cluster is empty, and a fixed row is in its own.
    pub labels: Vec<u32>,
    /// Each row's distance from its cluster's centre.
    pub distances: Vec<f64>,
}

/// Clusters the rows of `table`.
///
/// ```
/// use coresift_kmeans::{Settings, Table, kmeans};
/// use coresift_runtime::{Job, Matrix};
///
/// let table = Table::Single(Matrix::new(&[0.0, 2.0, 50.0, 54.0], 1)?);
/// let found = kmeans(table, &Settings { count: 2, ..Settings::default() }, &Job::default())?;
/// assert_eq!(found.distances, [1.0, 1.0, 2.0, 2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn kmeans(table: Table, settings: &Settings, job: &Job) -> Result<Clusters, Error> {
    let (rows, width) = table.shape();
    settings.check(rows)?;
    let rng = &mut stream(settings.seed, 0, 0);
    let most = LEAST_SAMPLE.max(ROWS_PER_CENTRE * settings.count);
    let sample = Sample::draw(rows, settings.weights, most, rng);
    let points = &Points::new(table, &sample.rows);
    let mut blocks = Blocks::new(sample.rows.len(), width, job.isa());
    blocks.pack(points, &sample.rows, job)?;
    let seeds = Seeding { points, sample: &sample, blocks: &blocks, settings, job }.run(rng)?;

    let order = seeds.compact_order();
    let (sample, mut centres) = (&sample.reordered(&order), seeds.centres);
    let mut clusters = Vec::from_iter(order.iter().map(|&nth| seeds.cells[nth as usize]));
    blocks.pack(points, &sample.rows, job)?;
    Partition { points, sample, clusters: &mut clusters, centres: &mut centres }
        .refine(&blocks, settings, job)?;
    drop(blocks);

    let mut labels = vec![UNASSIGNED; rows];
    let known = sample.rows.iter().zip(clusters).chain(settings.fixed.iter().zip(0..));
    known.for_each(|(&row, cluster)| labels[row as usize] = cluster);
    centres.factors.fill(1.0);
    let distances = assign(points, &centres, &mut labels, job)?;
    let centres = (0..centres.len()).flat_map(|nth| points.restore(centres.get(nth))).collect();
    Ok(Clusters { centres, labels, distances })
}

/// Gives the unassigned rows their nearest centre, and measures every row's distance.
fn assign(
    points: &Points,
    centres: &Centres,
    labels: &mut [u32],
    job: &Job,
) -> Result<Vec<f64>, Interrupted> {
    let (width, isa, all) = (points.width(), job.isa(), Vec::from_iter(0..centres.len() as u32));
    let mut distances = vec![0.0; labels.len()];
    let task = BLOCK * task_blocks(width, centres.len()).max(16);
    let tasks = labels.chunks_mut(task).zip(distances.chunks_mut(task)).enumerate();
    let scratch = || (None, Vec::new(), vec![0.0; width]);
    job.for_each_with(tasks, scratch, |(block, projected, point), (nth, (labels, distances))| {
        let first = (nth * task) as u32;
        let open = (first..).zip(&*labels).filter(|(_, label)| **label == UNASSIGNED);
        for rows in Vec::from_iter(open.map(|(row, _)| row)).chunks(BLOCK) {
            let block = block.get_or_insert_with(|| Blocks::new(BLOCK, width, isa));
            block.pack_one(points, rows, projected);
            let nearest = block.scan::<1>(0, centres, &all);
            for (nth, row) in rows.iter().enumerate() {
                labels[(row - first) as usize] = nearest.of(nth).next().map_or(0, |it| it.centre);
            }
        }
        isa.run(
            #[inline(always)]
            || {
                for ((row, &label), distance) in (first..).zip(&*labels).zip(distances) {
                    points.project(row, point);
                    let squared = squared_distance(point, centres.get(label as usize));
                    *distance = points.restore_distance(squared);
                }
            },
        );
    })?;
    Ok(distances)
}
