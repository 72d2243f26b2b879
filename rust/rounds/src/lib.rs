//! The loops over rows of a selection that grows in rounds. A round draws a pool of candidates,
//! has a student predict them, and keeps those that gain most.
//!
//! ```
//! use coresift_rounds::{Candidates, Gain};
//!
//! let mut candidates = Candidates::new(&[1.0; 4], &[1.0; 4], &[0], 0.5, 7)?;
//! assert_eq!(candidates.draw(3), [1, 2, 3]);
//! assert_eq!(candidates.choose(Some(&[0.2, 0.9, 0.1]), Gain::Given, 1, 0)?, [2]);
//! # Ok::<(), coresift_rounds::Error>(())
//! ```

use coresift_runtime::{Stream, stream};
use rand::Rng;

/// Why the arguments do not fit the candidates.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("the {0} do not match the candidates")]
pub struct Error(&'static str);

/// What keeping a row gains, given the student's guess for it. Slices have an entry for each row.
#[derive(Clone, Copy)]
pub enum Gain<'a> {
    /// How much nearer to the teacher, in squares, the student would get by moving the share
    /// `pull` of the way to the row's target.
    #[allow(missing_docs)]
    Number { teacher: &'a [f64], targets: &'a [f64], pull: f64 },
    /// The teacher's belief in the label, times the logarithm of that over the student's. Both
    /// are raised by `floor` inside the logarithm.
    #[allow(missing_docs)]
    Class { beliefs: &'a [f64], floor: f64 },
    /// The guess itself.
    Given,
}

impl Gain<'_> {
    fn of(&self, row: usize, guess: f64) -> f64 {
        match *self {
            Self::Number { teacher, targets, pull } => {
                let gap = teacher[row] - guess;
                gap.powi(2) - (gap - pull * (targets[row] - guess)).powi(2)
            }
            Self::Class { beliefs, floor } => {
                beliefs[row] * ((beliefs[row] + floor) / (guess + floor)).ln()
            }
            Self::Given => guess,
        }
    }

    fn has_rows(&self, rows: usize) -> bool {
        match *self {
            Self::Number { teacher, targets, .. } => teacher.len() == rows && targets.len() == rows,
            Self::Class { beliefs, .. } => beliefs.len() == rows,
            Self::Given => true,
        }
    }
}

/// The rows that are not kept yet, and what the students have made of them.
pub struct Candidates {
    /// The inverse of each row's chance, which is infinite once it is kept.
    rarities: Vec<f32>,
    weights: Vec<f32>,
    guesses: Vec<f64>,
    memory: f64,
    staying: Vec<u32>,
    pool: Vec<u32>,
    keys: Vec<f32>,
    rng: Stream,
}

impl Candidates {
    /// A row's weight multiplies its chance and its gain. `memory` is the share of earlier
    /// students in a guess.
    pub fn new(
        chances: &[f64],
        weights: &[f64],
        kept: &[u32],
        memory: f64,
        seed: u64,
    ) -> Result<Self, Error> {
        let rows = chances.len();
        if weights.len() != rows || rows >= u32::MAX as usize {
            return Err(Error("weights"));
        }
        let rarity = |(chance, weight): (&f64, &f64)| (1.0 / (chance * weight).max(1e-12)) as f32;
        let mut rarities: Vec<f32> = chances.iter().zip(weights).map(rarity).collect();
        for &row in kept {
            *rarities.get_mut(row as usize).ok_or(Error("kept rows"))? = f32::INFINITY;
        }
        Ok(Self {
            rarities,
            weights: weights.iter().map(|&weight| weight as f32).collect(),
            guesses: vec![f64::NAN; rows],
            memory,
            staying: Vec::new(),
            pool: Vec::new(),
            keys: vec![0.0; rows],
            rng: stream(seed, 0, 0),
        })
    }

    /// An ascending pool of up to `size` rows: the last round's runners-up, and others drawn about
    /// in proportion to their chances.
    pub fn draw(&mut self, size: usize) -> &[u32] {
        // Ohlsson's sequential Poisson sampling, whose keys need no logarithm.
        for (key, rarity) in self.keys.iter_mut().zip(&self.rarities) {
            *key = ((self.rng.next_u32() >> 8) as f32 + 0.5) * rarity;
        }
        self.staying.iter().for_each(|&row| self.keys[row as usize] = 0.0);
        self.pool.clear();
        if let Some(last) = size.min(self.keys.len()).checked_sub(1) {
            // Keys are not negative, so their bits sort as they do.
            let mut bits: Vec<u32> = self.keys.iter().map(|key| key.to_bits()).collect();
            let (lower, &mut highest, _) = bits.select_nth_unstable(last);
            let mut ties = 1 + lower.iter().filter(|&&bits| bits == highest).count();
            ties *= usize::from(highest != f32::INFINITY.to_bits());
            self.pool.resize(last + 2, 0);
            let mut count = 0;
            for (row, key) in (0..).zip(&self.keys) {
                let is_tied = key.to_bits() == highest && ties > 0;
                ties -= usize::from(is_tied);
                // Each row is written, since a branch would be mispredicted.
                self.pool[count] = row;
                count += usize::from(is_tied | (key.to_bits() < highest));
            }
            self.pool.truncate(count);
        }
        &self.pool
    }

    /// Keeps the `count` rows of the pool that gain most, and returns them, the best first. The
    /// next `staying` join the next pool. Without new `guesses`, earlier ones and the draw decide.
    pub fn choose(
        &mut self,
        guesses: Option<&[f64]>,
        gain: Gain,
        count: usize,
        staying: usize,
    ) -> Result<Vec<u32>, Error> {
        if guesses.is_some_and(|new| new.len() != self.pool.len())
            || !gain.has_rows(self.keys.len())
        {
            return Err(Error("guesses or aims"));
        }
        for (&row, &new) in self.pool.iter().zip(guesses.into_iter().flatten()) {
            let guess = &mut self.guesses[row as usize];
            *guess = if guess.is_nan() { new } else { new + self.memory * (*guess - new) };
        }
        // The gain, made to sort as an integer with the highest first, then the key and the row.
        let rank = |row: u32| {
            let at = row as usize;
            let gain = gain.of(at, self.guesses[at]) as f32 * self.weights[at];
            let bits = if gain.is_nan() { 0 } else { (gain + 0.0).to_bits() };
            let order = if bits >> 31 == 0 { !bits << 1 >> 1 } else { bits };
            u128::from(order) << 64 | u128::from(self.keys[at].to_bits()) << 32 | u128::from(row)
        };
        let mut ranks: Vec<u128> = self.pool.drain(..).map(rank).collect();
        for cut in [count.saturating_add(staying), count] {
            if cut < ranks.len() {
                ranks.select_nth_unstable(cut);
            }
            self.staying = ranks.drain(cut.min(ranks.len())..).map(|rank| rank as u32).collect();
        }
        ranks.sort_unstable();
        let chosen: Vec<u32> = ranks.iter().map(|&rank| rank as u32).collect();
        chosen.iter().for_each(|&row| self.rarities[row as usize] = f32::INFINITY);
        Ok(chosen)
    }
}
