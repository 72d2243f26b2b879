//! Rows by (weight, index). Weights are not negative, so their bits order them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const ABSENT: u64 = u64::MAX;
/// The heap starts with one row in so many, which keeps it in the cache.
const ROWS_PER_ENTRY: usize = 32;
const LEAST_ENTRIES: usize = 64;

/// Only the lightest rows have an entry in the heap. Most updates make a row heavier. Those leave
/// its entry in place, to be moved if it surfaces.
pub struct Queue {
    heap: BinaryHeap<Reverse<(u64, u32)>>,
    /// Every row before this one has an entry.
    horizon: (u64, u32),
    /// For each row, its weight and the weight on its entry. Any other entry for it is stale.
    rows: Vec<(u64, u64)>,
}

impl Queue {
    pub fn new(rows: usize) -> Self {
        Self { heap: BinaryHeap::new(), horizon: (0, 0), rows: vec![(ABSENT, ABSENT); rows] }
    }

    pub fn set(&mut self, row: u32, weight: f64) {
        let (current, entered) = &mut self.rows[row as usize];
        *current = weight.abs().to_bits();
        if current < entered && (*current, row) < self.horizon {
            *entered = *current;
            self.heap.push(Reverse((*current, row)));
        }
    }

    pub fn pop(&mut self) -> Option<u32> {
        loop {
            if self.heap.is_empty() {
                self.refill();
            }
            let Reverse((weight, row)) = self.heap.pop()?;
            let (current, entered) = self.rows[row as usize];
            if weight == entered {
                self.rows[row as usize] = (ABSENT, ABSENT);
                if weight == current {
                    return Some(row);
                }
                self.set(row, f64::from_bits(current));
            }
        }
    }

    fn refill(&mut self) {
        let weights = self.rows.iter().map(|row| row.0).zip(0..);
        let mut waiting = Vec::from_iter(weights.filter(|row| row.0 != ABSENT));
        let count = LEAST_ENTRIES.max(self.rows.len() / ROWS_PER_ENTRY);
        self.horizon =
            if count < waiting.len() { *waiting.select_nth_unstable(count).1 } else { (ABSENT, 0) };
        for &(weight, row) in waiting.iter().take(count) {
            self.set(row, f64::from_bits(weight));
        }
    }
}
