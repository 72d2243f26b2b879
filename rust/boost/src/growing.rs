//! Growing one tree on all of a job's threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Interrupted, Job, Workers};

use crate::Settings;
use crate::dividing::{Divider, Scratch};
use crate::frontier::{Frontier, Leaf, Turn};
use crate::histogram::Slot;
use crate::rule::{Rule, Split};
use crate::sample::Sample;

/// Each thread that divides nodes needs this many of the tree's leaves and cells to be of use.
const THREAD_LEAVES: usize = 4;
const THREAD_CELLS: usize = 1 << 13;

/// Keeps its buffers from tree to tree.
pub struct Grower<'a> {
    slots: &'a [Slot],
    settings: &'a Settings,
    /// The sample's rows, leaf by leaf, and ascending in each.
    pub order: Vec<u32>,
    pub leaves: Vec<Leaf>,
    room: Vec<u32>,
    scratches: Vec<Scratch>,
}

impl<'a> Grower<'a> {
    pub fn new(slots: &'a [Slot], settings: &'a Settings) -> Self {
        Self {
            slots,
            settings,
            order: Vec::new(),
            leaves: Vec::new(),
            room: Vec::new(),
            scratches: Vec::new(),
        }
    }

    /// A tree that splits only the columns of `seen`.
    pub fn grow(
        &mut self,
        sample: &Sample,
        seen: &[Slot],
        job: &Job,
    ) -> Result<Vec<Split>, Interrupted> {
        let (rows, leaves) = (sample.sums.len(), self.settings.leaves);
        let threads =
            (leaves / THREAD_LEAVES).min(rows * seen.len() / THREAD_CELLS).clamp(1, job.threads());
        self.scratches.resize_with(threads, Scratch::default);
        self.order.clear();
        self.order.extend(0..rows as u32);
        self.room.resize(rows, 0);

        let (divider, scratch) =
            (Divider { sample, slots: seen, settings: self.settings }, &mut self.scratches[0]);
        let mut frontier =
            Frontier::new(divider.root(&mut self.order, &mut self.room, scratch, job)?, leaves);
        // The threads share each of the first nodes, until there are enough to take one each.
        let shared_rows = if threads == 1 { 0 } else { rows * 3 / (5 * threads) };
        while let Some(Turn { node, branch, split, is_last }) = frontier.take(shared_rows) {
            frontier.record(node, divider.divide(branch, &split, is_last, scratch, job)?);
            job.poll()?;
        }
        if !frontier.is_complete() {
            divide_side_by_side(&mut frontier, &divider, &mut self.scratches, job)?;
        }

        let splits = frontier.splits.iter().map(|(leaf, split)| Split {
            leaf: *leaf as u16,
            column: split.column as u32,
            rule: unmerged(split.rule, &self.slots[split.column]),
        });
        let splits = splits.collect();
        self.leaves = frontier.leaves().collect();
        // Histograms pass between threads, so all are dealt out anew, or one would hoard them.
        let mut spare: Vec<_> = frontier.into_histograms().collect();
        self.scratches.iter_mut().for_each(|scratch| spare.append(&mut scratch.histograms));
        for (nth, histogram) in spare.into_iter().enumerate() {
            self.scratches[nth % threads].histograms.push(histogram);
        }
        for leaf in self.leaves.iter().filter(|leaf| leaf.is_divided) {
            self.order[leaf.span.clone()].sort();
        }
        Ok(splits)
    }
}

/// Completes the tree, with one thread for each scratch.
fn divide_side_by_side(
    frontier: &mut Frontier,
    divider: &Divider,
    scratches: &mut [Scratch],
    job: &Job,
) -> Result<(), Interrupted> {
    /// Tells the other threads to wait no longer, also after a panic.
    struct Ending<'a>(&'a AtomicBool);
    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (frontier, has_ended, isa) = (Mutex::new(frontier), AtomicBool::new(false), job.isa());
    job.for_each_long(
        scratches.iter_mut(),
        || (),
        |(), scratch, checkpoint| {
            let (_ending, monitor) = (Ending(&has_ended), |_| checkpoint());
            let (alone, mut divided) = (Job::new(Workers::default(), isa, Some(&monitor)), None);
            loop {
                let mut frontier = frontier.lock().unwrap_or_else(PoisonError::into_inner);
                if let Some((node, children)) = divided.take() {
                    frontier.record(node, children);
                }
                if frontier.is_complete() || has_ended.load(Ordering::Relaxed) {
                    return Ok(());
                }
                let turn = frontier.take(0);
                drop(frontier);
                match turn {
                    Some(Turn { node, branch, split, is_last }) => {
                        divided =
                            Some((node, divider.divide(branch, &split, is_last, scratch, &alone)?));
                    }
                    None => std::thread::yield_now(),
                }
                checkpoint()?;
            }
        },
    )
}

/// The same rule on the table's own bins.
fn unmerged(rule: Rule, slot: &Slot) -> Rule {
    match rule {
        Rule::Above { first, moves_missing } => {
            Rule::Above { first: ((first - 1) << slot.shift) + 1, moves_missing }
        }
        Rule::Among(_) => rule,
    }
}
