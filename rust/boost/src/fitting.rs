//! Boosting: a draw of rows, a tree and a step, until the stopping rows gain no more.

use std::time::Instant;

use coresift_runtime::{Job, stream};
use rand::Rng;

use crate::block::{Block, Draw, Step};
use crate::growing::Grower;
use crate::histogram::Slot;
use crate::leaves::leaf_values;
use crate::model::Tree;
use crate::routing::{Router, Tile};
use crate::sample::{Sample, masses, planes};
use crate::softmax::draw_group;
use crate::{Bins, Error, Loss, Model};

/// In a row's chance, the weight of its curvature, as a share of the usual gradient. It keeps the
/// rows that are already right from vanishing.
const CURVATURE_SHARE: f64 = 0.5;
/// The first draw is repeated until its size is about right, at most this often.
const FIRST_DRAWS: usize = 12;

/// Positions in some [`Bins`], each with a target and perhaps a weight.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Examples<'a> {
    pub rows: &'a [u32],
    pub targets: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

/// One model to fit.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The rows to learn from.
    pub training: Examples<'a>,
    /// The model ends with the tree at which their loss was least.
    pub stopping: Option<Examples<'a>>,
    /// Decides the draws of rows and columns, and softmax's groups.
    pub seed: u64,
}

/// How far a fit goes.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most trees.
    pub trees: usize,
    /// The share of each step that is taken.
    pub rate: f64,
    /// The most leaves in a tree, from 2 to 65,536.
    pub leaves: usize,
    /// Is added to each leaf's curvature, where the weights have a mean of 1.
    pub penalty: f64,
    /// The fewest drawn rows in a leaf.
    pub least_rows: usize,
    /// A number's bins are merged until it has at most this many.
    pub most_bins: usize,
    /// About this many rows are drawn for each tree, by the size of their gradients.
    pub drawn_rows: usize,
    /// The trees without a gain on the stopping rows after which the fit ends.
    pub patience: usize,
    /// A fit starts no tree after this long.
    pub seconds: f64,
    /// Each tree sees this share of the binned columns, and at least one.
    pub column_share: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            trees: 80,
            rate: 0.2,
            leaves: 63,
            penalty: 1.0,
            least_rows: 20,
            most_bins: 255,
            drawn_rows: usize::MAX,
            patience: 5,
            seconds: f64::INFINITY,
            column_share: 1.0,
        }
    }
}

impl Settings {
    fn check(&self) -> Result<(), Error> {
        let checks = [
            ("rate", self.rate > 0.0 && self.rate <= 1.0),
            ("leaves", (2..=1 << 16).contains(&self.leaves)),
            ("penalty", (0.0..f64::INFINITY).contains(&self.penalty)),
            ("least_rows", (1..1 << 32).contains(&(self.least_rows as u64))),
            ("most_bins", (2..=255).contains(&self.most_bins)),
            ("drawn_rows", self.drawn_rows > 0),
            ("column_share", self.column_share > 0.0 && self.column_share <= 1.0),
        ];
        checks.iter().find(|check| !check.1).map_or(Ok(()), |check| Err(Error::Setting(check.0)))
    }
}

impl Examples<'_> {
    fn check(&self, bins: &Bins, loss: Loss) -> Result<(), Error> {
        let count = self.rows.len();
        if count == 0
            || self.targets.len() != count
            || self.weights.is_some_and(|weights| weights.len() != count)
        {
            return Err(Error::Lengths);
        }
        if let Some(&weight) = self
            .weights
            .into_iter()
            .flatten()
            .find(|weight| !(0.0..f64::INFINITY).contains(*weight))
        {
            return Err(Error::Weight(weight));
        }
        bins.check(self.rows)?;
        loss.check(self.targets)
    }
}

/// One model for each task. They are fitted side by side, and share any threads beyond that.
pub fn fit_all(
    bins: &Bins,
    tasks: &[Task],
    loss: Loss,
    settings: &Settings,
    job: &Job,
) -> Result<Vec<Model>, Error> {
    settings.check()?;
    for examples in tasks.iter().flat_map(|task| [Some(task.training), task.stopping]).flatten() {
        examples.check(bins, loss)?;
    }
    job.map_nested(tasks, |task, job| fit(bins, task, loss, settings, job))?.into_iter().collect()
}

fn fit(
    bins: &Bins,
    task: &Task,
    loss: Loss,
    settings: &Settings,
    job: &Job,
) -> Result<Model, Error> {
    let started = Instant::now();
    let mut training = Block::all(bins, task.training, job)?;
    let mut stopping = task.stopping.map_or(Ok(Vec::new()), |rows| Block::all(bins, rows, job))?;
    let baseline = loss.baseline(training.iter().flat_map(Block::examples));
    let as_state = |scores: &[f32]| match loss {
        Loss::Softmax(_) => scores.iter().map(|score| score.exp()).collect(),
        _ => scores.to_vec(),
    };
    let start = as_state(&baseline);
    job.for_each(training.iter_mut().chain(&mut stopping), |block| block.start(&start))?;

    let (isa, slots) = (job.isa(), Slot::all(bins.edges(), settings.most_bins));
    let (mut grower, mut sample) = (Grower::new(&slots, settings), Sample::default());
    let mut all = Some(planes(bins, task.training.rows, &slots, job)?);
    let mut draw = Draw { loss, group: &[], factor: None, floor: 0.0, seed: 0 };
    if settings.drawn_rows >= task.training.rows.len() {
        sample.planes = all.take().unwrap_or_default();
    }
    let mut losses: Vec<f64> = stopping.iter().map(|block| block.loss(loss)).collect();
    let (mut trees, mut best) = (Vec::<Tree>::new(), (0, losses.iter().sum::<f64>()));
    let (mut last, tile) = (None, || Tile::new(isa, bins));
    while trees.len() < settings.trees && trees.len() <= best.0 + settings.patience {
        if started.elapsed().as_secs_f64() >= settings.seconds {
            break;
        }
        let rng = &mut stream(task.seed, trees.len() as u64, 0);
        let group =
            if let Loss::Softmax(classes) = loss { draw_group(classes, rng) } else { Vec::new() };
        draw.seed = rng.next_u32();
        for _ in 0..FIRST_DRAWS {
            let this = Draw { group: &group, ..draw };
            job.for_each_with(training.iter_mut(), tile, |tile, block| {
                last.as_ref().inspect(|step| block.advance(isa, tile, step));
                block.draw(isa, this);
            })?;
            if all.is_none() || steer(&mut draw, &training, settings.drawn_rows) || last.is_some() {
                break;
            }
        }
        sample.fill(&training, all.as_ref(), job)?;
        let seen = Slot::draw(&slots, settings.column_share, rng);
        let router = Router::new(&grower.grow(&sample, &seen, job)?);
        let values = leaf_values(&grower, &sample, &training, loss, settings, job)?;
        let columns = Router::columns([&router], bins.width());
        let step = last.insert(Step { router: router.clone(), columns, values: as_state(&values) });
        job.for_each_with(stopping.iter_mut().zip(&mut losses), tile, |tile, (block, sum)| {
            block.advance(isa, tile, step);
            *sum = block.loss(loss);
        })?;
        trees.push(Tree { router, values });
        let now = losses.iter().sum();
        if now < best.1 || stopping.is_empty() {
            best = (trees.len(), now);
        }
    }
    trees.truncate(best.0);
    Ok(Model { edges: bins.edges().clone(), baseline, trees })
}

/// Sets the next draw by how the last one went, and tells whether that had about `wanted` rows.
fn steer(draw: &mut Draw, blocks: &[Block], wanted: usize) -> bool {
    let [gradients, curvatures] = masses(blocks).map(|mass| mass.max(1e-9));
    let shortfall =
        wanted as f64 / blocks.iter().map(|block| block.drawn.len()).sum::<usize>().max(1) as f64;
    let factor = match draw.factor {
        Some(factor) => f64::from(factor) * shortfall.min(4.0),
        None => wanted as f64 / ((1.0 + CURVATURE_SHARE) * gradients),
    };
    let was_drawn = draw.factor.replace(factor.min(1e9) as f32).is_some();
    draw.floor = (CURVATURE_SHARE * gradients / curvatures).min(1e9) as f32;
    was_drawn && (shortfall - 1.0).abs() < 0.2
}
