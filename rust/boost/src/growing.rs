//! Growing one tree, always at the leaf that gains most.

use std::ops::Range;

use coresift_runtime::{Interrupted, Job};

use crate::Settings;
use crate::histogram::{self, Slot, Sum};
use crate::routing::{Rule, Split};
use crate::sample::Sample;
use crate::splitting::{Candidate, Node};

pub struct Leaf {
    /// Its part of the grower's `order`.
    pub span: Range<usize>,
    pub total: Sum,
    /// Its best split and its histogram, if it can be split.
    next: Option<(Candidate, Vec<Sum>)>,
}

/// Keeps its buffers from tree to tree.
pub struct Grower<'a> {
    all: &'a [Slot],
    /// Those that the tree sees.
    slots: Vec<Slot>,
    settings: &'a Settings,
    /// The sample's rows, leaf by leaf, and ascending in each.
    pub order: Vec<u32>,
    pub leaves: Vec<Leaf>,
    moved: Vec<u32>,
    spare: Vec<Vec<Sum>>,
}

impl<'a> Grower<'a> {
    pub fn new(all: &'a [Slot], settings: &'a Settings) -> Self {
        Self {
            all,
            slots: Vec::new(),
            settings,
            order: Vec::new(),
            leaves: Vec::new(),
            moved: Vec::new(),
            spare: Vec::new(),
        }
    }

    pub fn grow(
        &mut self,
        sample: &Sample,
        slots: Vec<Slot>,
        job: &Job,
    ) -> Result<Vec<Split>, Interrupted> {
        self.slots = slots;
        let rows = sample.sums.len();
        self.spare.extend(self.leaves.drain(..).filter_map(|leaf| Some(leaf.next?.1)));
        self.order.clear();
        self.order.extend(0..rows as u32);
        self.moved.resize(rows, 0);
        let histogram = self.histogram(sample, 0..rows, job)?;
        let total = histogram[self.slots[0].span.clone()].iter().sum();
        let root = self.leaf(sample, 0..rows, total, Some(histogram), job);
        self.leaves.push(root);

        let mut splits = Vec::with_capacity(self.settings.leaves - 1);
        while let Some((nth, (best, mut larger))) = self.take_best() {
            let (span, total) = (self.leaves[nth].span.clone(), self.leaves[nth].total);
            let middle = self.partition(sample, span.clone(), &best);
            let (stayed, moved) = (span.start..middle, middle..span.end);
            let is_last = self.leaves.len() + 1 == self.settings.leaves;
            let histograms = if is_last
                || stayed.len().max(moved.len()) < 2 * self.settings.least_rows
            {
                self.spare.push(larger);
                (None, None)
            } else {
                let few_moved = moved.len() < stayed.len();
                let smaller = self.histogram(
                    sample,
                    if few_moved { moved.clone() } else { stayed.clone() },
                    job,
                )?;
                let used = self.slots[self.slots.len() - 1].span.end;
                job.isa().run(
                    #[inline(always)]
                    || larger[..used].iter_mut().zip(&smaller).for_each(|(sum, part)| *sum -= part),
                );
                if few_moved {
                    (Some(larger), Some(smaller))
                } else {
                    (Some(smaller), Some(larger))
                }
            };
            self.leaves[nth] = self.leaf(sample, stayed, total - best.moved, histograms.0, job);
            let new = self.leaf(sample, moved, best.moved, histograms.1, job);
            self.leaves.push(new);
            let rule = unmerged(best.rule, &self.all[best.column]);
            splits.push(Split { leaf: nth as u16, column: best.column as u32, rule });
        }
        Ok(splits)
    }

    fn take_best(&mut self) -> Option<(usize, (Candidate, Vec<Sum>))> {
        if self.leaves.len() == self.settings.leaves {
            return None;
        }
        let gain = |leaf: &Leaf| leaf.next.as_ref().map_or(0, |(best, _)| best.gain.to_bits());
        let (nth, leaf) =
            self.leaves.iter_mut().enumerate().rev().max_by_key(|(_, leaf)| gain(leaf))?;
        Some((nth, leaf.next.take()?))
    }

    fn histogram(
        &mut self,
        sample: &Sample,
        span: Range<usize>,
        job: &Job,
    ) -> Result<Vec<Sum>, Interrupted> {
        let mut sums = self.spare.pop().unwrap_or_else(|| vec![0; histogram::length(self.all)]);
        histogram::build(&mut sums, &self.slots, sample, &self.order[span], job)?;
        Ok(sums)
    }

    fn leaf(
        &mut self,
        sample: &Sample,
        span: Range<usize>,
        total: Sum,
        histogram: Option<Vec<Sum>>,
        job: &Job,
    ) -> Leaf {
        let penalty = (self.settings.penalty * sample.scales[1]).min(1e15) as f32;
        let node = Node { total, rows: span.len(), penalty, least_rows: self.settings.least_rows };
        let next = histogram.and_then(|histogram| {
            match node.best_split(&histogram, &self.slots, job.isa()) {
                Some(best) => Some((best, histogram)),
                None => {
                    self.spare.push(histogram);
                    None
                }
            }
        });
        Leaf { span, total, next }
    }

    /// Puts the rows that stay first, and returns where the others start.
    fn partition(&mut self, sample: &Sample, span: Range<usize>, split: &Candidate) -> usize {
        #[inline(always)]
        fn sort(rows: &mut [u32], moved: &mut [u32], moves: impl Fn(u32) -> bool) -> usize {
            let (mut stayed, moved) = (0, &mut moved[..rows.len()]);
            // Each row is written to both sides, since a branch would be mispredicted.
            for nth in 0..rows.len() {
                let row = rows[nth];
                (rows[stayed], moved[nth - stayed]) = (row, row);
                stayed += usize::from(!moves(row));
            }
            let count = rows.len() - stayed;
            rows[stayed..].copy_from_slice(&moved[..count]);
            stayed
        }
        let (plane, byte) = (&sample.planes[split.column / 8][..], split.column % 8);
        let (start, rows) = (span.start, &mut self.order[span]);
        start
            + match split.rule {
                Rule::Range { first, span } => sort(rows, &mut self.moved, |row| {
                    plane[row as usize][byte].wrapping_sub(first) <= span
                }),
                rule => sort(rows, &mut self.moved, |row| rule.moves(plane[row as usize][byte])),
            }
    }
}

/// The same rule on the table's own bins.
fn unmerged(rule: Rule, slot: &Slot) -> Rule {
    match rule {
        Rule::Range { first, span } if slot.shift > 0 => {
            let unmerged = (((u32::from(first) - 1) << slot.shift) + 1) as u8;
            Rule::Range { first: unmerged, span: span - (unmerged - first) }
        }
        _ => rule,
    }
}
