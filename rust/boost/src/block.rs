//! A fit's rows in blocks: their running scores, and the draw of those that the next tree sees.

use coresift_runtime::{Isa, Job};

use crate::masks::{Bits, TILE_ROWS};
use crate::model::start_scores;
use crate::routing::{Router, Tile, add_values};
use crate::{Bins, Error, Examples, Loss, softmax};

pub const BLOCK_ROWS: usize = 8 * TILE_ROWS;

/// How rows are drawn: each with the chance `factor * (|gradient| + floor * curvature)`.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub loss: Loss,
    /// Under softmax, the classes that the tree is about.
    pub group: &'a [f32],
    /// None takes every row.
    pub factor: Option<f32>,
    pub floor: f32,
    pub seed: u32,
}

/// A tree, as blocks apply it.
pub struct Step {
    pub router: Router,
    /// Those that the router needs.
    pub columns: Vec<usize>,
    /// Under softmax, the exponentials of the tree's.
    pub values: Vec<f32>,
}

/// A drawn row. Its weight, which its derivatives include, undoes its chance.
#[derive(Clone, Copy)]
pub struct Drawn {
    /// Its place among the fit's rows.
    pub row: u32,
    pub weight: f32,
    pub gradient: f32,
    pub curvature: f32,
}

/// Its vectors are padded to whole tiles, with rows of weight zero.
#[derive(Default)]
pub struct Block<'a> {
    first: usize,
    /// Positions in the bins.
    rows: &'a [u32],
    tiles: Vec<Bits>,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// Each row's score, or under softmax its chances.
    state: Vec<f32>,
    stride: usize,
    pub drawn: Vec<Drawn>,
    /// The drawn rows' sums of absolute gradients, and of curvatures.
    pub masses: [f64; 2],
}

impl<'a> Block<'a> {
    /// The weights get a mean of 1. If all are zero, they count as equal.
    pub fn all(bins: &Bins, examples: Examples<'a>, job: &Job) -> Result<Vec<Self>, Error> {
        let count = examples.rows.len();
        let mean = examples
            .weights
            .map_or(0.0, |weights| weights.iter().map(|weight| weight / count as f64).sum());
        let (isa, mut blocks) = (job.isa(), Vec::new());
        blocks.resize_with(count.div_ceil(BLOCK_ROWS), Self::default);
        job.for_each(blocks.iter_mut().enumerate(), |(nth, block)| {
            let span = nth * BLOCK_ROWS..count.min((nth + 1) * BLOCK_ROWS);
            let padded = span.len().next_multiple_of(TILE_ROWS);
            (block.first, block.rows) = (span.start, &examples.rows[span.clone()]);
            block.tiles = vec![Bits::ZERO; padded / TILE_ROWS * bins.width()];
            bins.fill_tiles(isa, block.rows, &mut block.tiles);
            block.targets =
                examples.targets[span.clone()].iter().map(|&target| target as f32).collect();
            block.weights = match examples.weights {
                Some(weights) if mean > 0.0 => {
                    weights[span].iter().map(|weight| (weight / mean) as f32).collect()
                }
                _ => vec![1.0; span.len()],
            };
            block.targets.resize(padded, 0.0);
            block.weights.resize(padded, 0.0);
        })?;
        Ok(blocks)
    }

    pub fn start(&mut self, state: &[f32]) {
        self.stride = start_scores(state, self.targets.len(), &mut self.state);
    }

    /// The targets and weights, without the padding.
    pub fn examples(&self) -> impl Iterator<Item = (f32, f32)> {
        self.targets.iter().copied().zip(self.weights.iter().copied()).take(self.rows.len())
    }

    /// The target and the state of a row of the whole fit.
    #[inline(always)]
    pub fn find(blocks: &[Self], row: u32) -> (f32, &[f32]) {
        let (block, place) = (&blocks[row as usize / BLOCK_ROWS], row as usize % BLOCK_ROWS);
        (block.targets[place], &block.state[place * block.stride..][..block.stride])
    }

    /// Takes a tree's step. `tile` is scratch.
    pub fn advance(&mut self, isa: Isa, tile: &mut Tile<'a>, step: &Step) {
        let (rows, values) = (self.rows.chunks(TILE_ROWS), &step.values);
        let bits = self.tiles.chunks_exact(self.tiles.len() / rows.len());
        for ((rows, bits), state) in
            rows.zip(bits).zip(self.state.chunks_exact_mut(TILE_ROWS * self.stride))
        {
            tile.load(rows, bits, &step.columns);
            let leaves = step.router.route(tile);
            match state.try_into() {
                Ok(scores) => add_values(isa, &leaves, values, scores),
                Err(_) => softmax::apply_factors(isa, &leaves, values, state),
            }
        }
    }

    /// The weighted sum of its rows' losses.
    pub fn loss(&self, loss: Loss) -> f64 {
        let rows = self.examples().zip(self.state.chunks_exact(self.stride));
        rows.map(|((target, weight), state)| {
            let score = state[if self.stride > 1 { target as usize } else { 0 }];
            f64::from(weight * loss.value(target, score))
        })
        .sum()
    }

    /// Fills `drawn` and `masses`.
    pub fn draw(&mut self, isa: Isa, draw: Draw) {
        self.drawn.clear();
        isa.run(
            #[inline(always)]
            || {
                for start in (0..self.rows.len()).step_by(TILE_ROWS) {
                    self.draw_tile(start, draw);
                }
            },
        );
        self.masses = self.drawn.iter().fold([0.0; 2], |[gradients, curvatures], row| {
            [gradients + f64::from(row.gradient.abs()), curvatures + f64::from(row.curvature)]
        });
    }

    #[inline(always)]
    fn draw_tile(&mut self, start: usize, draw: Draw) {
        let (targets, weights) =
            (&self.targets[start..][..TILE_ROWS], &self.weights[start..][..TILE_ROWS]);
        let (stride, first) = (self.stride, (self.first + start) as u32);
        let state = &self.state[start * stride..][..TILE_ROWS * stride];
        let (mut gradients, mut curvatures) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS]);
        if stride == 1 {
            draw.loss.derivatives(targets, state, &mut gradients, &mut curvatures);
        } else {
            // No group's gradient is larger than this, so the draw suits every class's step.
            for ((gradient, &label), chances) in
                gradients.iter_mut().zip(targets).zip(state.chunks_exact(stride))
            {
                *gradient = 1.0 - chances[label as i32 as usize];
            }
        }
        let (mut is_drawn, mut undone) = ([0u8; TILE_ROWS], [0.0; TILE_ROWS]);
        let (factor, least) = draw.factor.map_or((0.0, 1.0), |factor| (factor, 0.0));
        for row in 0..TILE_ROWS {
            let size = weights[row] * (gradients[row].abs() + draw.floor * curvatures[row]);
            let chance = factor * size + least;
            let chance = if chance < 1.0 { chance } else { 1.0 };
            is_drawn[row] = u8::from(uniform(draw.seed, first + row as u32) < chance);
            undone[row] = weights[row] / chance;
        }
        is_drawn[TILE_ROWS.min(self.rows.len() - start)..].fill(0);
        let (mut places, mut count) = ([0u16; TILE_ROWS], 0);
        for (place, &is_drawn) in is_drawn.iter().enumerate() {
            places[count % TILE_ROWS] = place as u16;
            count += usize::from(is_drawn);
        }
        self.drawn.extend(places[..count].iter().map(
            #[inline(always)]
            |&place| {
                let (row, weight) = (usize::from(place), undone[usize::from(place)]);
                let (gradient, curvature) = if stride == 1 {
                    (gradients[row], curvatures[row])
                } else {
                    let chance =
                        softmax::group_chance(&state[row * stride..][..stride], draw.group);
                    (chance - draw.group[targets[row] as i32 as usize], chance * (1.0 - chance))
                };
                Drawn {
                    row: first + u32::from(place),
                    weight,
                    gradient: weight * gradient,
                    curvature: weight * curvature,
                }
            },
        ));
    }
}

/// A hash of the row, strictly between 0 and 1, which vectorises as a generator would not.
#[inline(always)]
fn uniform(seed: u32, row: u32) -> f32 {
    let mut bits = row.wrapping_mul(0x9E37_79B9) ^ seed;
    bits = (bits ^ bits >> 16).wrapping_mul(0x85EB_CA6B);
    bits = (bits ^ bits >> 13).wrapping_mul(0xC2B2_AE35);
    ((bits >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32
}
