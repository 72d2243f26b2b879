//! Lower bounds on nonlinearity, which cost `k²` for each change of neighbour rather than `k³`.
//!
//! With one more neighbour than there are inputs, the vectors from a row to its neighbours are the
//! rows of a square matrix `A`. Their plane is `u · v = 1`, where `A u = 1`, and lies `1 / |u|`
//! away. A change of neighbour changes `A`'s inverse by rank one. As in `bounds`, the result only
//! keeps a row waiting until it might be the lightest.

use coresift_runtime::{Interrupted, Job, filled};

use crate::lanes::{add_scaled, dot};
use crate::neighbourhoods::Neighbourhoods;
use crate::plane::CUTOFF;
use crate::weights::TASK_COST;
use crate::{Problem, Weighting};

/// With fewer neighbours, fitting afresh is as fast.
const LEAST_K: usize = 8;
/// Rows beyond what this holds are fitted afresh.
const MOST_BYTES: usize = 1 << 28;
/// Changes for which a row is fitted afresh after a failed inversion, which costs more than a fit.
const PATIENCE: u32 = 32;
/// Where inversions mostly fail, only one change in about so many tries one.
const CHANGES_PER_FAILURE: i64 = 128;

pub struct Inverses<'a> {
    problem: Problem<'a>,
    /// Empty where no row can have an inverse.
    rows: Vec<State>,
    /// How many more rows may have one.
    room: usize,
    /// Rises with each change and each bound, and falls with each try. Tries stop at zero.
    allowance: i64,
}

#[derive(Default)]
enum State {
    #[default]
    Untried,
    Known(Box<Inverse>),
    /// This many more changes come before the next try.
    Failed(u32),
}

impl<'a> Inverses<'a> {
    pub fn new(problem: Problem<'a>) -> Self {
        let k = problem.k;
        let applies =
            problem.weighting == Weighting::Nonlinearity && k == problem.axes() && k >= LEAST_K;
        let mut rows = Vec::new();
        rows.resize_with(if applies { problem.inputs.rows() } else { 0 }, State::default);
        Self { problem, rows, room: MOST_BYTES / size_of::<f64>() / k / (k + 2), allowance: 0 }
    }

    /// Takes from `touched`, whose rows have lost the neighbour `leaver`, each whose least weight
    /// is known, and passes both to `found`.
    pub fn bound(
        &mut self,
        touched: &mut Vec<u32>,
        leaver: u32,
        near: &Neighbourhoods,
        job: &Job,
        mut found: impl FnMut(u32, f64),
    ) -> Result<(), Interrupted> {
        let Some(gone) = self.rows.get_mut(leaver as usize) else { return Ok(()) };
        self.room += usize::from(matches!(std::mem::take(gone), State::Known(_)));
        self.allowance += touched.len() as i64;
        let mut changes = Vec::new();
        touched.retain(|&row| {
            let state = &mut self.rows[row as usize];
            match std::mem::replace(state, State::Failed(PATIENCE)) {
                State::Known(inverse) => changes.push((row, Some(inverse), 0.0)),
                State::Failed(wait @ 1..) => *state = State::Failed(wait - 1),
                _ if self.room == 0 || self.allowance <= 0 => *state = State::Untried,
                _ => {
                    self.room -= 1;
                    self.allowance -= CHANGES_PER_FAILURE;
                    changes.push((row, None, 0.0));
                }
            }
            changes.last().is_none_or(|change| change.0 != row)
        });
        let (problem, isa) = (&self.problem, job.isa());
        job.for_each(changes.chunks_mut(TASK_COST.div_ceil(problem.k.pow(2))), |changes| {
            for (row, inverse, least) in changes {
                (*inverse, *least) = isa.run(
                    #[inline(always)]
                    || follow(inverse.take(), problem, *row, leaver, near),
                );
            }
        })?;
        for (row, inverse, least) in changes {
            if let Some(inverse) = inverse {
                self.rows[row as usize] = State::Known(inverse);
                self.allowance += CHANGES_PER_FAILURE;
                found(row, least);
            } else {
                self.room += 1;
                touched.push(row);
            }
        }
        Ok(())
    }
}

/// The inverse for `row`'s present neighbours and the bound that it gives, if it gives one.
#[inline(always)]
fn follow(
    before: Option<Box<Inverse>>,
    problem: &Problem,
    row: u32,
    leaver: u32,
    near: &Neighbourhoods,
) -> (Option<Box<Inverse>>, f64) {
    if let Some(mut inverse) = before
        && let Some(slot) = inverse.neighbours.iter().position(|&other| other == leaver)
    {
        let entrant = near.farthest(row);
        inverse.express(problem, row, entrant);
        inverse.replace(slot, entrant);
        if let Some(least) = inverse.least_distance() {
            return (Some(inverse), least);
        }
    }
    if let Some(inverse) = Inverse::new(problem, row, near)
        && let Some(least) = inverse.least_distance()
    {
        return (Some(Box::new(inverse)), least);
    }
    (None, 0.0)
}

struct Inverse {
    /// Whose vector each row of `A` is.
    neighbours: Vec<u32>,
    /// The inverse, column by column.
    columns: Vec<f64>,
    /// Their sum, `u`.
    normal: Vec<f64>,
    /// The next vector, as a combination of `A`'s rows.
    shares: Vec<f64>,
    /// At least the Frobenius norm of every `A` so far.
    size: f64,
    /// The inverse's Frobenius norm.
    inverse_size: f64,
    /// Rounding has made this the inverse of a matrix that is at most so far from `A`.
    drift: f64,
}

impl Inverse {
    const NOBODY: u32 = u32::MAX;

    /// Gauss-Jordan elimination: the neighbours replace the rows of a diagonal matrix.
    #[inline(always)]
    fn new(problem: &Problem, row: u32, near: &Neighbourhoods) -> Option<Self> {
        let k = problem.k;
        let scale = problem.vector(row, near.farthest(row)).map(f64::abs).fold(0.0, f64::max);
        let mut this = Self {
            neighbours: vec![Self::NOBODY; k],
            columns: filled(k, k, 0.0).ok()?,
            normal: vec![0.0; k],
            shares: vec![0.0; k],
            size: (k as f64).sqrt() * scale,
            inverse_size: (k as f64).sqrt() / scale,
            drift: 0.0,
        };
        this.columns.iter_mut().step_by(k + 1).for_each(|entry| *entry = scale.recip());
        for other in near.of(row) {
            this.express(problem, row, other);
            let free = (0..k).filter(|&slot| this.neighbours[slot] == Self::NOBODY);
            this.replace(free.max_by_key(|&slot| this.shares[slot].abs().to_bits())?, other);
            (this.drift * this.inverse_size < 1.0).then_some(())?;
        }
        Some(this)
    }

    /// Fills `shares` for the vector from `row` to `other`, and spoils `normal`.
    #[inline(always)]
    fn express(&mut self, problem: &Problem, row: u32, other: u32) {
        let vector = &mut self.normal;
        problem.vector(row, other).enumerate().for_each(|(axis, step)| vector[axis] = step);
        self.size = self.size.max((problem.k as f64 * dot(vector, vector)).sqrt());
        for (share, column) in self.shares.iter_mut().zip(self.columns.chunks_exact(problem.k)) {
            *share = dot(vector, column);
        }
    }

    /// Puts the vector that was last expressed in row `slot` of `A`.
    #[inline(always)]
    fn replace(&mut self, slot: usize, entrant: u32) {
        let k = self.neighbours.len();
        self.neighbours[slot] = entrant;
        let (before, rest) = self.columns.split_at_mut(slot * k);
        let (pivot, after) = rest.split_at_mut(k);
        let shrink = self.shares[slot].recip();
        pivot.iter_mut().for_each(|entry| *entry *= shrink);
        self.normal.copy_from_slice(pivot);
        let mut squares = dot(pivot, pivot);
        for (others, shares) in [(before, &self.shares[..]), (after, &self.shares[slot + 1..])] {
            for (column, share) in others.chunks_exact_mut(k).zip(shares) {
                add_scaled(column, pivot, -share);
                add_scaled(&mut self.normal, column, 1.0);
                squares += dot(column, column);
            }
        }
        // An error E in the inverse is an error A E A in A. The entries round by three units of
        // their sizes before and after, and the shares by what is left of this factor.
        let rounding = ((k as f64).sqrt() + 8.0) * f64::EPSILON;
        self.drift += rounding * self.size.powi(2) * (self.inverse_size + squares.sqrt());
        self.inverse_size = squares.sqrt();
    }

    /// The least that `Plane::distance` can return.
    #[inline(always)]
    fn least_distance(&self) -> Option<f64> {
        let k = self.neighbours.len();
        // That fit is backward stable: its plane misses the neighbours by no more than this.
        let miss = 16.0 * (k as f64).powi(2) * f64::EPSILON * self.size;
        let doubt = 2.0 * self.inverse_size * (self.drift + miss);
        let length = dot(&self.normal, &self.normal).sqrt();
        // The fit is this plane only if it keeps all singular values of the centred inputs.
        let least_singular = (self.normal[k - 1].abs() / length - doubt) / self.inverse_size / 2.0;
        let is_sure = least_singular > 2.0 * CUTOFF * self.size;
        (is_sure && (1e-100..1e100).contains(&self.size)).then_some((1.0 - doubt) / length)
    }
}
