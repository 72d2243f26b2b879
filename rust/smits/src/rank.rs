//! Algorithm 1: remove the lightest row, reweigh its associates, and repeat.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use coresift_runtime::{Job, filled, stream};
use rand::seq::SliceRandom;

use crate::neighbourhoods::{FIRST_SEARCH_SHARE, Neighbourhoods};
use crate::twins::Twins;
use crate::weights::Scales;
use crate::{Error, Problem};

/// Rows in order of importance.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranking {
    /// Every row, the most important first.
    pub order: Vec<u32>,
    /// Each row's weight before any removal.
    pub initial_weights: Vec<f64>,
}

/// Ranks all rows. `seed` orders the last `k`, which have too few neighbours to be weighed.
pub fn rank(problem: Problem, seed: u64, job: &Job) -> Result<Ranking, Error> {
    let (rows, k) = (problem.inputs.rows(), problem.k);
    let mut near = Neighbourhoods::new(problem, 10 + k, job)?;
    let (scales, initial_weights) = Scales::calibrate(problem, &near, job)?;
    let mut associates = Associates::new(&near, rows, k)?;
    let mut twins = Twins::new(problem, near.sites());
    let mut queue = Queue::new(rows);

    let mut order = Vec::with_capacity(rows);
    let (mut touched, mut weights) = (Vec::new(), Vec::new());
    for site in 0..near.sites().examples().len() {
        twins.collect_awake(site, |_| true, &mut touched);
    }
    touched.iter().for_each(|&row| queue.set(row, initial_weights[row as usize]));
    while let Some(lightest) = queue.pop() {
        order.push(lightest);
        near.remove(lightest);
        if order.len() == rows - k {
            break;
        }
        touched.clear();
        touched.extend(twins.wake_twin(lightest, near.sites().of(lightest)));
        while let Some(slot) = associates.pop(lightest) {
            let site = slot / (k + 1);
            if near.is_inhabited(site) {
                associates.push(near.advance(site, job)?, slot);
                twins.collect_awake(site, |row| near.is_alive(row), &mut touched);
            }
        }
        scales.weigh(&touched, &near, job, &mut weights)?;
        touched.iter().zip(&weights).for_each(|(&row, &weight)| queue.set(row, weight));
        job.report(
            FIRST_SEARCH_SHARE + (1.0 - FIRST_SEARCH_SHARE) * order.len() as f64 / rows as f64,
        )?;
    }
    order.extend((0..rows as u32).filter(|&row| near.is_alive(row)));
    order[rows - k..].shuffle(&mut stream(seed, 0, 0));
    order.reverse();
    Ok(Ranking { order, initial_weights })
}

/// For each row, the window slots that hold it, as linked lists. A slot passes from a removed row
/// to the row that replaces it, so nothing is allocated after the start.
struct Associates {
    first: Vec<usize>,
    next: Vec<usize>,
}

impl Associates {
    const NONE: usize = usize::MAX;

    fn new(near: &Neighbourhoods, rows: usize, k: usize) -> Result<Self, Error> {
        let sites = near.sites().examples().len();
        let mut this =
            Self { first: vec![Self::NONE; rows], next: filled(sites, k + 1, Self::NONE)? };
        let slots = (0..sites).flat_map(|site| near.window(site));
        slots.enumerate().for_each(|(slot, &row)| this.push(row, slot));
        Ok(this)
    }

    fn push(&mut self, row: u32, slot: usize) {
        self.next[slot] = std::mem::replace(&mut self.first[row as usize], slot);
    }

    fn pop(&mut self, row: u32) -> Option<usize> {
        let first = &mut self.first[row as usize];
        let next = *self.next.get(*first)?;
        Some(std::mem::replace(first, next))
    }
}

/// Rows by (weight, index). Weights are not negative, so their bits order them.
///
/// Most updates make a row heavier. Those leave its entry in place, to be moved if it surfaces.
struct Queue {
    heap: BinaryHeap<Reverse<(u64, u32)>>,
    /// For each row, its weight and the weight on its entry. Any other entry for it is stale.
    rows: Vec<(u64, u64)>,
}

impl Queue {
    const ABSENT: u64 = u64::MAX;

    fn new(rows: usize) -> Self {
        Self { heap: BinaryHeap::with_capacity(rows), rows: vec![(0, Self::ABSENT); rows] }
    }

    fn set(&mut self, row: u32, weight: f64) {
        let (current, entered) = &mut self.rows[row as usize];
        *current = weight.abs().to_bits();
        if current < entered {
            *entered = *current;
            self.heap.push(Reverse((*current, row)));
        }
    }

    fn pop(&mut self) -> Option<u32> {
        loop {
            let Reverse((weight, row)) = self.heap.pop()?;
            let (current, entered) = &mut self.rows[row as usize];
            if weight == *entered && weight == *current {
                *entered = Self::ABSENT;
                return Some(row);
            } else if weight == *entered {
                *entered = *current;
                self.heap.push(Reverse((*current, row)));
            }
        }
    }
}
