//! Dividing one node: its children's rows, histograms and best splits.

use coresift_runtime::{Interrupted, Job};

use crate::Settings;
use crate::histogram::{self, Kind, Slot, Sum, Tally};
use crate::partition::partition;
use crate::sample::Sample;
use crate::splitting::{Candidate, Node};

/// A smaller node keeps no histogram, since summing its rows again costs about as much as fetching
/// one. So the rows bound the histograms' memory, however many leaves there are.
const KEPT_ROWS: usize = 128;

/// All that dividing a node needs to change, so that threads can divide several at once.
pub struct Branch<'a> {
    /// Where its rows are in the grower's `order`.
    pub start: usize,
    pub rows: &'a mut [u32],
    /// Scratch of the same length.
    room: &'a mut [u32],
    pub total: Sum,
    pub histogram: Option<Vec<Sum>>,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Scratch {
    tally: Tally,
    pub histograms: Vec<Vec<Sum>>,
}

/// What one tree is grown on.
pub struct Divider<'a> {
    pub sample: &'a Sample,
    pub slots: &'a [Slot],
    pub settings: &'a Settings,
}

impl Divider<'_> {
    /// The node of all the rows, and its best split.
    pub fn root<'a>(
        &self,
        rows: &'a mut [u32],
        room: &'a mut [u32],
        scratch: &mut Scratch,
        job: &Job,
    ) -> Result<(Branch<'a>, Option<Candidate>), Interrupted> {
        let histogram = self.histogram(rows, scratch, job)?;
        let bins = &histogram[self.slots[0].span.clone()];
        let total = match self.slots[0].kind {
            Kind::Number => bins[bins.len() - 1],
            _ => bins.iter().sum(),
        };
        let root = Branch { start: 0, rows, room, total, histogram: Some(histogram) };
        Ok(self.searched(root, scratch, job))
    }

    /// The node of the rows that stay and that of those that move, each with its best split.
    pub fn divide<'a>(
        &self,
        parent: Branch<'a>,
        split: &Candidate,
        is_last: bool,
        scratch: &mut Scratch,
        job: &Job,
    ) -> Result<[(Branch<'a>, Option<Candidate>); 2], Interrupted> {
        let Branch { start, rows, room, total, histogram } = parent;
        let middle = partition(self.sample, rows, room, split, job)?;
        let (rows, room) = (rows.split_at_mut(middle), room.split_at_mut(middle));
        let mut stayed = Branch {
            start,
            rows: rows.0,
            room: room.0,
            total: total - split.moved,
            histogram: None,
        };
        let mut moved = Branch {
            start: start + middle,
            rows: rows.1,
            room: room.1,
            total: split.moved,
            histogram: None,
        };
        let (smaller, larger) = match moved.rows.len() < stayed.rows.len() {
            true => (&mut moved, &mut stayed),
            false => (&mut stayed, &mut moved),
        };
        let can_split =
            |child: &Branch| !is_last && child.rows.len() >= 2 * self.settings.least_rows;
        match histogram {
            Some(mut rest) if can_split(larger) => {
                let part = self.histogram(smaller.rows, scratch, job)?;
                job.isa().run(
                    #[inline(always)]
                    || rest.iter_mut().zip(&part).for_each(|(sum, part)| *sum -= part),
                );
                (smaller.histogram, larger.histogram) = (Some(part), Some(rest));
            }
            unused => {
                scratch.histograms.extend(unused);
                for child in [smaller, larger].into_iter().filter(|child| can_split(child)) {
                    child.histogram = Some(self.histogram(child.rows, scratch, job)?);
                }
            }
        }
        Ok([stayed, moved].map(|child| self.searched(child, scratch, job)))
    }

    fn histogram(
        &self,
        rows: &[u32],
        scratch: &mut Scratch,
        job: &Job,
    ) -> Result<Vec<Sum>, Interrupted> {
        let mut sums = scratch.histograms.pop().unwrap_or_default();
        sums.resize(histogram::length(self.slots), 0);
        histogram::build(&mut sums, &mut scratch.tally, self.slots, self.sample, rows, job)?;
        Ok(sums)
    }

    fn searched<'a>(
        &self,
        mut branch: Branch<'a>,
        scratch: &mut Scratch,
        job: &Job,
    ) -> (Branch<'a>, Option<Candidate>) {
        let node = Node {
            total: branch.total,
            rows: branch.rows.len(),
            penalty: (self.settings.penalty * self.sample.scales[1]).min(1e15) as f32,
            least_rows: self.settings.least_rows,
        };
        let best =
            branch.histogram.as_ref().and_then(|sums| node.best_split(sums, self.slots, job.isa()));
        if best.is_none() || node.rows < KEPT_ROWS {
            scratch.histograms.extend(branch.histogram.take());
        }
        (branch, best)
    }
}
