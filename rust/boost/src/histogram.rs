//! Sums of gradients and curvatures for each bin of each column.
//!
//! A number's bin holds the sum of all bins up to it, which is what the search for a split needs.
//! A sibling that is found by subtraction then needs no summing of its own.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Interrupted, Isa, Job, Stream};
use rand::seq::SliceRandom;

use crate::Edges;
use crate::edges::Column;
use crate::sample::Sample;

/// A gradient in the high half and a curvature in the low half, so that one addition sums both.
/// Integers make any order of summing, and a sibling found by subtraction, exact.
pub type Sum = i64;

/// Each column's bins are padded to a multiple of this, so that their search has no scalar tail.
pub const PADDING: usize = 16;
/// The rows of one task, at least and at most. Each task pays for a pass over the bins.
const TASK_ROWS: (usize, usize) = (1 << 11, 1 << 16);

#[inline(always)]
pub fn gradient(sum: Sum) -> i32 {
    (sum >> 32) as i32
}

#[inline(always)]
pub fn curvature(sum: Sum) -> i32 {
    sum as i32
}

/// Each sum's gradient and curvature. Read so, twice as many fit a vector.
#[inline(always)]
pub fn halves(sums: &[Sum]) -> impl Iterator<Item = (i32, i32)> {
    let low = usize::from(cfg!(target_endian = "big"));
    bytemuck::cast_slice::<Sum, [i32; 2]>(sums).iter().map(move |pair| (pair[1 - low], pair[low]))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Category,
    Bundle,
}

/// One column's part of a histogram.
#[derive(Clone)]
pub struct Slot {
    pub column: usize,
    pub kind: Kind,
    pub span: Range<usize>,
    /// Each 2 to this power of a number's bins are merged. Missing cells stay apart.
    pub shift: u32,
}

impl Slot {
    pub fn all(edges: &Edges, most_bins: usize) -> Vec<Self> {
        let mut end = 0;
        let slot = |(nth, column): (usize, &Column)| {
            let merged = |shift: u32| 1 + (column.bins() - 1).div_ceil(1 << shift);
            let (kind, shift) = match column {
                Column::Number { .. } => (
                    Kind::Number,
                    (0..8).find(|&shift| merged(shift) <= most_bins + 1).unwrap_or(7),
                ),
                Column::Category { .. } => (Kind::Category, 0),
                Column::Bundle(_) => (Kind::Bundle, 0),
            };
            let start = end;
            end += merged(shift).next_multiple_of(PADDING);
            Self { column: nth, kind, span: start..end, shift }
        };
        edges.columns.iter().enumerate().map(slot).collect()
    }

    /// A random share of the slots, in their order and with no gaps between them.
    pub fn draw(all: &[Self], share: f64, rng: &mut Stream) -> Vec<Self> {
        let (mut slots, mut end) = (all.to_vec(), 0);
        slots.shuffle(rng);
        slots.truncate(((share * all.len() as f64).round() as usize).max(1));
        slots.sort_unstable_by_key(|slot| slot.column);
        for slot in &mut slots {
            slot.span = end..end + slot.span.len();
            end = slot.span.end;
        }
        slots
    }

    #[inline(always)]
    pub fn merge(&self, bin: u8) -> u8 {
        ((u32::from(bin) + (1 << self.shift) - 1) >> self.shift) as u8
    }
}

/// The length of a histogram.
pub fn length(slots: &[Slot]) -> usize {
    slots.last().map_or(0, |slot| slot.span.end)
}

/// Where the rows of up to eight columns are summed, within the fastest cache. It is all zero
/// between uses, and has room for any byte, which spares the check of each index.
pub struct Tally(Box<[[Sum; 256]; 8]>);

impl Default for Tally {
    fn default() -> Self {
        Self(Box::new([[0; 256]; 8]))
    }
}

/// Makes `histogram` that of these rows of the sample.
pub fn build(
    histogram: &mut [Sum],
    tally: &mut Tally,
    slots: &[Slot],
    sample: &Sample,
    rows: &[u32],
    job: &Job,
) -> Result<(), Interrupted> {
    let task_rows = rows.len().div_ceil(job.threads()).clamp(TASK_ROWS.0, TASK_ROWS.1);
    if rows.len() <= task_rows {
        tally.fill(histogram, slots, sample, rows, job.isa());
        return Ok(());
    }
    histogram.fill(0);
    let (whole, isa) = (Mutex::new(histogram), job.isa());
    job.for_each_with(
        rows.chunks(task_rows),
        || (Tally::default(), vec![0; length(slots)]),
        |(tally, part), rows| {
            tally.fill(part, slots, sample, rows, isa);
            let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
            whole.iter_mut().zip(part).for_each(|(whole, part)| *whole += *part);
        },
    )
}

impl Tally {
    fn fill(
        &mut self,
        histogram: &mut [Sum],
        slots: &[Slot],
        sample: &Sample,
        rows: &[u32],
        isa: Isa,
    ) {
        for slots in slots.chunk_by(|a, b| a.column / 8 == b.column / 8) {
            let add = match slots.len() {
                1 => Self::add::<1>,
                2 => Self::add::<2>,
                3 => Self::add::<3>,
                4 => Self::add::<4>,
                5 => Self::add::<5>,
                6 => Self::add::<6>,
                7 => Self::add::<7>,
                _ => Self::add::<8>,
            };
            add(self, slots, sample, rows);
            isa.run(
                #[inline(always)]
                || {
                    for (slot, bins) in slots.iter().zip(self.0.iter_mut()) {
                        let (sums, bins) =
                            (&mut histogram[slot.span.clone()], &mut bins[..slot.span.len()]);
                        match slot.kind {
                            Kind::Number => accumulate(bins, sums),
                            _ => sums.copy_from_slice(bins),
                        }
                        bins.fill(0);
                    }
                },
            );
        }
    }

    fn add<const COLUMNS: usize>(&mut self, slots: &[Slot], sample: &Sample, rows: &[u32]) {
        let bytes: [usize; COLUMNS] =
            std::array::from_fn(|nth| if COLUMNS == 8 { nth } else { slots[nth].column % 8 });
        let (columns, sums) = (&mut *self.0, sample.sums.as_slice());
        let words = &sample.planes[slots[0].column / 8][..sums.len()];
        for &row in rows {
            let (sum, bins) = (sums[row as usize], &words[row as usize]);
            for (column, byte) in columns.iter_mut().zip(bytes) {
                let cell = &mut column[usize::from(bins[byte])];
                *cell = cell.wrapping_add(sum);
            }
        }
    }
}

/// Makes each of `sums` the sum of the bins up to it.
#[inline(always)]
fn accumulate(bins: &[Sum], sums: &mut [Sum]) {
    let mut total: Sum = 0;
    for (sums, bins) in
        sums.as_chunks_mut::<PADDING>().0.iter_mut().zip(bins.as_chunks::<PADDING>().0)
    {
        for (sum, &bin) in sums.iter_mut().zip(bins) {
            total += bin;
            *sum = total;
        }
    }
}
