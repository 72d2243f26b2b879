//! Swaps rows of a subset so that its ridge model points the way that a given model does.
//!
//! Adding or dropping a row changes the inverse moments by a rank-one term. One pass applies that
//! change to what is known of every row in a pool, and thereby prices all the next moves exactly.
//! A model's miss is the squared sine of its angle to the aim, since a classifier's scale is free.

use coresift_runtime::{Interrupted, Job, Matrix, Stream, stream};
use rand::RngExt;

use crate::Error;

/// Rows that are stored side by side, so that one vector holds one value of several rows.
const TILE: usize = 16;
/// Values in one parallel task: enough to be worth handing to another thread.
const TASK_VALUES: usize = 40_000;
/// A dropped row stays out for up to this many swaps, so that the search leaves a local optimum.
const MOST_SWAPS_OUT: usize = 20;
/// An added row stays in for up to the subset's size over this, and at most the second.
const MEMBERS_PER_SWAP_IN: usize = 5;
const MOST_SWAPS_IN: usize = 100;

type Lanes = [f64; TILE];

/// Rows to choose from, and the ridge model of the first `members` of them.
#[derive(Clone, Copy)]
pub struct Pool<'a> {
    /// In coordinates where the angle between two models is the Euclidean one.
    pub rows: Matrix<'a>,
    /// Each row times the inverse of the members' penalised moments.
    pub solved: Matrix<'a>,
    /// Each row's targets, less the model's scores.
    pub residuals: Matrix<'a>,
    /// No class that the members have is lost.
    pub labels: &'a [u32],
    /// The subset's size.
    pub members: usize,
    /// The coefficients of each output.
    pub model: Matrix<'a>,
    /// The model to match, of the same shape.
    pub aim: Matrix<'a>,
}

/// The subset with the least miss that `swaps` swaps pass through, and that miss.
pub fn exchange(pool: Pool, swaps: usize, seed: u64, job: &Job) -> Result<(Vec<u32>, f64), Error> {
    let shape = |matrix: Matrix| (matrix.rows(), matrix.columns());
    let ((count, columns), outputs) = (shape(pool.rows), pool.aim.rows());
    let fits = shape(pool.solved) == (count, columns)
        && shape(pool.residuals) == (count, outputs)
        && [shape(pool.model), shape(pool.aim)] == [(outputs, columns); 2]
        && pool.labels.len() == count
        && (2..=count).contains(&pool.members);
    if !fits {
        return Err(Error::Pool);
    }
    let (mut state, rng) = (State::new(pool, job)?, &mut stream(seed, 0, 0));
    let (mut members, mut free_from) = (Vec::from_iter(0..pool.members), vec![0; count]);
    let mut best = (members.clone(), state.angle.miss());
    let most_swaps_in = (pool.members / MEMBERS_PER_SWAP_IN).min(MOST_SWAPS_IN);
    let after = |swap: usize, most: usize, rng: &mut Stream| swap + 1 + rng.random_range(0..=most);
    for swap in 0..swaps {
        let free = members.iter().copied().filter(|&row| free_from[row] <= swap);
        let Some(leaving) = state.cheapest(free) else { continue };
        state.toggle(leaving, job)?;
        free_from[leaving] = after(swap, MOST_SWAPS_OUT, rng);
        members.retain(|&row| row != leaving);

        let label = pool.labels[leaving];
        let keeps_class = members.iter().any(|&row| pool.labels[row] == label);
        let allowed = (0..count).filter(|&row| {
            state.signs[row] > 0.0
                && (keeps_class || pool.labels[row] == label)
                && (free_from[row] <= swap || state.misses[row] < best.1 * (1.0 - 1e-6))
        });
        let entering = state.cheapest(allowed).unwrap_or(leaving);
        state.toggle(entering, job)?;
        free_from[entering] = after(swap, most_swaps_in, rng);
        members.push(entering);
        if state.angle.miss() < best.1 {
            best = (members.clone(), state.angle.miss());
        }
        job.poll()?;
    }
    Ok((best.0.into_iter().map(|row| row as u32).collect(), best.1))
}

/// The inner products that give the angle between the model and the aim.
#[derive(Clone, Copy)]
struct Angle {
    shared: f64,
    model: f64,
    aim: f64,
}

impl Angle {
    fn between(model: &[f64], aim: &[f64]) -> Self {
        Self { shared: dot(model, aim), model: dot(model, model), aim: dot(aim, aim) }
    }

    /// Above 1 for an obtuse angle.
    #[inline(always)]
    fn miss(self) -> f64 {
        1.0 - self.shared * self.shared.abs() / (self.model * self.aim)
    }
}

/// One output of a tile's rows.
#[derive(Clone, Copy, Default)]
struct Output {
    residual: Lanes,
    /// The solved row times the model's coefficients, and times the aim's.
    along_model: Lanes,
    along_aim: Lanes,
}

struct Tile {
    solved: Vec<Lanes>,
    outputs: Vec<Output>,
    /// The solved row times the row, and times itself.
    leverage: Lanes,
    square: Lanes,
}

/// What adding or dropping one row does to the others.
struct Change<'a> {
    row: &'a [f64],
    solved: Vec<f64>,
    square: f64,
    /// The inverse moments lose this times the solved row's outer product.
    factor: f64,
    /// For each output: the model's step along the solved row, and the row's new products with the
    /// model and the aim, times `factor`.
    outputs: Vec<[f64; 3]>,
}

struct State<'a> {
    pool: Pool<'a>,
    tiles: Vec<Tile>,
    model: Vec<f64>,
    aim: Vec<f64>,
    angle: Angle,
    /// -1 for a member, which can be dropped, and +1 for a row that can be added.
    signs: Vec<f64>,
    /// The miss after that move.
    misses: Vec<f64>,
}

impl<'a> State<'a> {
    fn new(pool: Pool<'a>, job: &Job) -> Result<Self, Interrupted> {
        let flat = |matrix: Matrix| -> Vec<f64> {
            (0..matrix.rows() as u32).flat_map(|row| matrix.row(row)).copied().collect()
        };
        let (model, aim) = (flat(pool.model), flat(pool.aim));
        let padded = pool.rows.rows().next_multiple_of(TILE);
        let mut tiles = Vec::with_capacity(padded / TILE);
        for first in (0..padded).step_by(TILE) {
            tiles.push(job.isa().run(
                #[inline(always)]
                || Tile::new(pool, first),
            ));
            job.poll()?;
        }
        let mut signs = vec![1.0; padded];
        signs[..pool.members].fill(-1.0);
        let (angle, misses) = (Angle::between(&model, &aim), vec![0.0; padded]);
        let mut state = Self { pool, tiles, model, aim, angle, signs, misses };
        state.update(None, job)?;
        Ok(state)
    }

    /// The first of the rows whose move leaves the least miss. NaN is never the least.
    fn cheapest(&self, rows: impl Iterator<Item = usize>) -> Option<usize> {
        let (mut cheapest, mut least) = (None, f64::INFINITY);
        for row in rows {
            if self.misses[row] < least {
                (cheapest, least) = (Some(row), self.misses[row]);
            }
        }
        cheapest
    }

    fn toggle(&mut self, nth: usize, job: &Job) -> Result<(), Interrupted> {
        let (tile, lane, sign) = (&self.tiles[nth / TILE], nth % TILE, self.signs[nth]);
        let row = self.pool.rows.row(nth as u32);
        let solved = Vec::from_iter(tile.solved.iter().map(|column| column[lane]));
        // The row's products are taken anew. With the running ones, errors grow at every drop.
        let (factor, square) = (sign / (1.0 + sign * dot(&solved, row)), dot(&solved, &solved));
        let coefficients = self.model.chunks_mut(row.len()).zip(self.aim.chunks(row.len()));
        let mut outputs = Vec::with_capacity(tile.outputs.len());
        for ((model, aim), output) in coefficients.zip(&tile.outputs) {
            let step = factor * output.residual[lane];
            model.iter_mut().zip(&solved).for_each(|(own, solved)| *own += step * solved);
            outputs.push([step, factor * dot(&solved, model), factor * dot(&solved, aim)]);
        }
        (self.signs[nth], self.angle) = (-sign, Angle::between(&self.model, &self.aim));
        self.update(Some(&Change { row, solved, square, factor, outputs }), job)
    }

    fn update(&mut self, change: Option<&Change>, job: &Job) -> Result<(), Interrupted> {
        let values = TILE * (self.pool.rows.columns() + 3 * self.pool.aim.rows());
        let (per_task, isa, angle) = (TASK_VALUES.div_ceil(values), job.isa(), self.angle);
        let (signs, misses) = (self.signs.as_chunks().0, self.misses.as_chunks_mut().0);
        let moves = signs.chunks(per_task).zip(misses.chunks_mut(per_task));
        job.for_each(self.tiles.chunks_mut(per_task).zip(moves), |(tiles, (signs, misses))| {
            isa.run(
                #[inline(always)]
                || {
                    for ((tile, signs), misses) in tiles.iter_mut().zip(signs).zip(misses) {
                        if let Some(change) = change {
                            tile.apply(change);
                        }
                        *misses = tile.price(signs, angle);
                    }
                },
            );
        })
    }
}

impl Tile {
    /// Lanes past the pool's end are zero.
    #[inline(always)]
    fn new(pool: Pool, first: usize) -> Self {
        let mut tile = Self {
            solved: vec![[0.0; TILE]; pool.rows.columns()],
            outputs: vec![Output::default(); pool.aim.rows()],
            leverage: [0.0; TILE],
            square: [0.0; TILE],
        };
        for (lane, row) in (first as u32..pool.rows.rows() as u32).take(TILE).enumerate() {
            let solved = pool.solved.row(row);
            tile.solved.iter_mut().zip(solved).for_each(|(column, value)| column[lane] = *value);
            for (output, residual) in tile.outputs.iter_mut().zip(pool.residuals.row(row)) {
                output.residual[lane] = *residual;
            }
            tile.leverage[lane] = dot(solved, pool.rows.row(row));
            tile.square[lane] = dot(solved, solved);
        }
        for (nth, output) in (0..).zip(&mut tile.outputs) {
            (output.along_model, output.along_aim) =
                products(&tile.solved, pool.model.row(nth), pool.aim.row(nth));
        }
        tile
    }

    #[inline(always)]
    fn apply(&mut self, change: &Change) {
        let (similarity, overlap) = products(&self.solved, change.row, &change.solved);
        let mut scaled = [0.0; TILE];
        for lane in 0..TILE {
            scaled[lane] = change.factor * similarity[lane];
            self.leverage[lane] -= scaled[lane] * similarity[lane];
            self.square[lane] +=
                scaled[lane] * (scaled[lane] * change.square - 2.0 * overlap[lane]);
        }
        for (column, &value) in self.solved.iter_mut().zip(&change.solved) {
            for lane in 0..TILE {
                column[lane] -= scaled[lane] * value;
            }
        }
        for (output, &[step, model, aim]) in self.outputs.iter_mut().zip(&change.outputs) {
            for lane in 0..TILE {
                output.residual[lane] -= similarity[lane] * step;
                output.along_model[lane] += overlap[lane] * step - similarity[lane] * model;
                output.along_aim[lane] -= similarity[lane] * aim;
            }
        }
    }

    #[inline(always)]
    fn price(&self, signs: &Lanes, now: Angle) -> Lanes {
        let [mut toward_aim, mut toward_model, mut squares, mut misses] = [[0.0; TILE]; 4];
        for Output { residual, along_model, along_aim } in &self.outputs {
            for lane in 0..TILE {
                toward_aim[lane] += residual[lane] * along_aim[lane];
                toward_model[lane] += residual[lane] * along_model[lane];
                squares[lane] += residual[lane] * residual[lane];
            }
        }
        for lane in 0..TILE {
            let factor = signs[lane] / (1.0 + signs[lane] * self.leverage[lane]);
            let growth = 2.0 * toward_model[lane] + factor * self.square[lane] * squares[lane];
            let shared = now.shared + factor * toward_aim[lane];
            misses[lane] = Angle { shared, model: now.model + factor * growth, ..now }.miss();
        }
        misses
    }
}

/// Each of a tile's rows times two vectors.
#[inline(always)]
fn products(columns: &[Lanes], first: &[f64], second: &[f64]) -> (Lanes, Lanes) {
    let mut sums = ([0.0; TILE], [0.0; TILE]);
    for (column, (first, second)) in columns.iter().zip(first.iter().zip(second)) {
        for (lane, value) in column.iter().enumerate() {
            sums.0[lane] += value * first;
            sums.1[lane] += value * second;
        }
    }
    sums
}

/// In eight running sums, which the compiler can keep in vectors.
#[inline(always)]
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(left, right)| left * right);
    sums.into_iter().chain(rest).sum()
}
