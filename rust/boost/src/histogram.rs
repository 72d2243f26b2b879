//! Sums of gradients and curvatures for each bin of each column.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Interrupted, Job, Stream};
use rand::seq::SliceRandom;

use crate::Edges;
use crate::edges::Column;
use crate::sample::Sample;

/// A gradient in the high half and a curvature in the low half, so that one addition sums both.
/// Integers make any order of summing, and a sibling found by subtraction, exact.
pub type Sum = i64;

/// Each column's bins are padded to a multiple of this, so that their search has no scalar tail.
pub const PADDING: usize = 16;
const TASK_CELLS: usize = 1 << 16;

#[inline(always)]
pub fn gradient(sum: Sum) -> i32 {
    (sum >> 32) as i32
}

#[inline(always)]
pub fn curvature(sum: Sum) -> i32 {
    sum as i32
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

/// The length of a histogram. It has room for any byte past the last column's start, which spares
/// the check of each index.
pub fn length(slots: &[Slot]) -> usize {
    slots.last().map_or(0, |slot| slot.span.end + 256)
}

/// Makes `histogram` that of these rows of the sample.
pub fn build(
    histogram: &mut [Sum],
    slots: &[Slot],
    sample: &Sample,
    rows: &[u32],
    job: &Job,
) -> Result<(), Interrupted> {
    histogram[..slots.last().map_or(0, |slot| slot.span.end)].fill(0);
    let tasks = rows.chunks((TASK_CELLS / slots.len()).max(2048));
    if job.threads() == 1 || tasks.len() < 3 {
        for rows in tasks {
            add_rows(histogram, slots, sample, rows);
            job.poll()?;
        }
        return Ok(());
    }
    let whole = Mutex::new(histogram);
    job.for_each_with(
        tasks,
        || vec![0; length(slots)],
        |part, rows| {
            add_rows(part, slots, sample, rows);
            let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
            whole.iter_mut().zip(part).for_each(|(whole, part)| *whole += std::mem::take(part));
        },
    )
}

fn add_rows(histogram: &mut [Sum], slots: &[Slot], sample: &Sample, rows: &[u32]) {
    let cells = Cell::from_mut(histogram).as_slice_of_cells();
    for slots in slots.chunk_by(|a, b| a.column / 8 == b.column / 8) {
        let words = &sample.planes[slots[0].column / 8];
        let add = match slots.len() {
            1 => add_plane::<1>,
            2 => add_plane::<2>,
            3 => add_plane::<3>,
            4 => add_plane::<4>,
            5 => add_plane::<5>,
            6 => add_plane::<6>,
            7 => add_plane::<7>,
            _ => add_plane::<8>,
        };
        add(cells, slots, words, &sample.sums, rows);
    }
}

fn add_plane<const COLUMNS: usize>(
    cells: &[Cell<Sum>],
    slots: &[Slot],
    words: &[[u8; 8]],
    sums: &[Sum],
    rows: &[u32],
) {
    let windows: [&[Cell<Sum>; 256]; COLUMNS] = std::array::from_fn(|nth| {
        cells[slots[nth].span.start..].first_chunk().expect("a histogram has room for any byte")
    });
    let bytes: [usize; COLUMNS] =
        std::array::from_fn(|nth| if COLUMNS == 8 { nth } else { slots[nth].column % 8 });
    let words = &words[..sums.len()];
    for &row in rows {
        let (sum, bins) = (sums[row as usize], &words[row as usize]);
        for (window, byte) in windows.iter().zip(bytes) {
            let cell = &window[usize::from(bins[byte])];
            cell.set(cell.get().wrapping_add(sum));
        }
    }
}
