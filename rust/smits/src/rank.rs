//! Algorithm 1: remove the lightest row, reweigh its associates, and repeat.

use coresift_runtime::{Job, filled, stream};
use rand::seq::SliceRandom;

use crate::bounds::Bounds;
use crate::inverses::Inverses;
use crate::neighbourhoods::{FIRST_SEARCH_SHARE, Neighbourhoods};
use crate::queue::Queue;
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
    let mut bounds = Bounds::new(problem, &near, job)?;
    let mut inverses = Inverses::new(problem);
    let mut has_only_bound = vec![false; rows];

    let mut order = Vec::with_capacity(rows);
    let (mut touched, mut weights) = (Vec::new(), Vec::new());
    for site in 0..near.sites().examples().len() {
        twins.visit_awake(site, |_| true, |row| touched.push(row));
    }
    touched.iter().for_each(|&row| queue.set(row, initial_weights[row as usize]));
    while let Some(lightest) = queue.pop() {
        if std::mem::take(&mut has_only_bound[lightest as usize]) {
            scales.weigh(&[lightest], &near, job, &mut weights)?;
            queue.set(lightest, weights[0]);
            continue;
        }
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
                let entrant = near.advance(site, job)?;
                associates.push(entrant, slot);
                twins.visit_awake(
                    site,
                    |row| near.is_alive(row),
                    |row| match bounds.replace(row, lightest, entrant, &scales) {
                        Some(least) => {
                            has_only_bound[row as usize] = true;
                            queue.set(row, least);
                        }
                        None => touched.push(row),
                    },
                );
            }
        }
        inverses.bound(&mut touched, lightest, &near, job, |row, least| {
            has_only_bound[row as usize] = true;
            queue.set(row, least);
        })?;
        scales.weigh(&touched, &near, job, &mut weights)?;
        for (&row, &weight) in touched.iter().zip(&weights) {
            has_only_bound[row as usize] = false;
            queue.set(row, weight);
        }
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
