//! The rows that one tree sees, side by side so that they stay in the cache.

use coresift_runtime::{Interrupted, Job};

use crate::Bins;
use crate::block::Block;
use crate::histogram::{Slot, Sum};

/// What all rows' absolute gradients add up to, and their curvatures. Rounding has room above it.
const WHOLE: f64 = (1 << 30) as f64;
/// Keeps the scales finite once a fit is perfect.
const LEAST_MASS: f64 = 1e-6;

/// For each eight columns, each row's merged bins.
pub type Planes = Vec<Vec<[u8; 8]>>;

pub fn planes(bins: &Bins, rows: &[u32], slots: &[Slot], job: &Job) -> Result<Planes, Interrupted> {
    let mut planes = vec![Vec::new(); slots.len().div_ceil(8)];
    job.for_each(planes.iter_mut().zip(slots.chunks(8)).enumerate(), |(nth, (plane, slots))| {
        plane.extend(rows.iter().map(|&row| bins.word(row, 8 * nth).to_le_bytes()));
        for (byte, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.shift > 0) {
            plane.iter_mut().for_each(|bins| bins[byte] = slot.merge(bins[byte]));
        }
    })?;
    Ok(planes)
}

#[derive(Default)]
pub struct Sample {
    pub planes: Planes,
    pub sums: Vec<Sum>,
    /// Each row's place among the fit's rows, and its weight.
    pub origins: Vec<(u32, f32)>,
    /// What a gradient and a curvature of 1 are as integers.
    pub scales: [f64; 2],
}

impl Sample {
    /// Takes the blocks' drawn rows from `all`. Without that, it keeps the planes that it has.
    pub fn fill(
        &mut self,
        blocks: &[Block],
        all: Option<&Planes>,
        job: &Job,
    ) -> Result<(), Interrupted> {
        self.scales = masses(blocks).map(|mass| WHOLE / mass.max(LEAST_MASS));
        let [per_gradient, per_curvature] = self.scales.map(|scale| scale as f32);
        let count = blocks.iter().map(|block| block.drawn.len()).sum();
        self.sums.resize(count, 0);
        self.origins.resize(count, (0, 0.0));
        let mut planes: Vec<&mut [[u8; 8]]> = Vec::new();
        if let Some(all) = all {
            self.planes.resize(all.len(), Vec::new());
            self.planes.iter_mut().for_each(|plane| plane.resize(count, [0; 8]));
            planes.extend(self.planes.iter_mut().map(Vec::as_mut_slice));
        }
        let (mut sums, mut origins) = (self.sums.as_mut_slice(), self.origins.as_mut_slice());
        let tasks = blocks.iter().map(|block| {
            let (drawn, room) = (&block.drawn, "there is room for every drawn row");
            let planes: Vec<_> = planes
                .iter_mut()
                .map(|plane| plane.split_off_mut(..drawn.len()).expect(room))
                .collect();
            let origins = origins.split_off_mut(..drawn.len()).expect(room);
            (drawn, sums.split_off_mut(..drawn.len()).expect(room), origins, planes)
        });
        let isa = job.isa();
        job.for_each(tasks, |(drawn, sums, origins, planes)| {
            isa.run(
                #[inline(always)]
                || {
                    for (sum, row) in sums.iter_mut().zip(drawn) {
                        *sum = (whole(row.gradient * per_gradient) << 32)
                            + whole(row.curvature * per_curvature);
                    }
                },
            );
            origins.iter_mut().zip(drawn).for_each(|(origin, row)| *origin = (row.row, row.weight));
            for (plane, all) in planes.into_iter().zip(all.into_iter().flatten()) {
                plane.iter_mut().zip(drawn).for_each(|(bins, row)| *bins = all[row.row as usize]);
            }
        })
    }
}

/// The drawn rows' sums of absolute gradients, and of curvatures.
pub fn masses(blocks: &[Block]) -> [f64; 2] {
    [0, 1].map(|nth| blocks.iter().map(|block| block.masses[nth]).sum())
}

/// The nearest integer. A cast would check the range, and so not vectorise.
#[inline(always)]
fn whole(value: f32) -> i64 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(value) + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}
