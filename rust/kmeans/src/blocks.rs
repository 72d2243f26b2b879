//! Rows packed into panels, and the scan that finds each row's cheapest centres.

use aligned_vec::{AVec, avec};
use coresift_knn::tiles::{GROUP, Line, Term, accumulate};
use coresift_runtime::{Interrupted, Isa, Job};
use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::points::{Points, squared_length};

/// Rows that share one list of candidate centres. It is a whole number of panels at every width.
pub const BLOCK: usize = 32;
/// Coordinates that one parallel task handles: enough to be worth handing to another thread.
const TASK_COORDINATES: usize = 1 << 16;
/// A scan handles about this many pairs of coordinates in the time that packing handles one.
const SCAN_SPEED: usize = 32;

/// Blocks in one task, when each row meets so many centres.
pub fn task_blocks(width: usize, centres: usize) -> usize {
    TASK_COORDINATES.div_ceil(BLOCK * (width + 8) * (1 + centres / SCAN_SPEED))
}

pub struct Centres {
    width: usize,
    coordinates: Vec<f32>,
    /// Half of each centre's squared length.
    offsets: Vec<f32>,
    /// A centre's cost for a row is this times their squared distance.
    pub factors: Vec<f32>,
    /// `Product` is twice as fast, but cannot tell apart points that are close for their length.
    pub term: Term,
}

impl Centres {
    pub fn new(width: usize, term: Term) -> Self {
        Self { width, coordinates: Vec::new(), offsets: Vec::new(), factors: Vec::new(), term }
    }

    pub fn len(&self) -> usize {
        self.factors.len()
    }

    pub fn push(&mut self, points: &Points, row: u32) {
        let start = self.coordinates.len();
        self.coordinates.resize(start + self.width, 0.0);
        points.project(row, &mut self.coordinates[start..]);
        self.offsets.push(squared_length(&self.coordinates[start..]) / 2.0);
        self.factors.push(1.0);
    }

    #[inline(always)]
    pub fn get(&self, centre: usize) -> &[f32] {
        &self.coordinates[centre * self.width..][..self.width]
    }

    /// Lets `change` move the centres, which it gets one after another.
    pub fn update<T>(&mut self, isa: Isa, change: impl FnOnce(&mut [f32]) -> T) -> T {
        let outcome = change(&mut self.coordinates);
        isa.run(
            #[inline(always)]
            || {
                for (offset, centre) in
                    self.offsets.iter_mut().zip(self.coordinates.chunks(self.width))
                {
                    *offset = squared_length(centre) / 2.0;
                }
            },
        );
        outcome
    }
}

/// A centre, and its cost for a row.
#[derive(Clone, Copy)]
pub struct Choice {
    pub centre: u32,
    pub cost: f32,
}

/// Each row's `N` cheapest centres. A key is a cost whose lowest bits hold the centre's number, so
/// that one minimum finds both.
pub struct Cheapest<const N: usize> {
    keys: [[f32; BLOCK]; N],
    centre_bits: u32,
}

impl<const N: usize> Cheapest<N> {
    /// Cheapest first. There are fewer than `N` only if the candidates were.
    #[inline(always)]
    pub fn of(&self, row: usize) -> impl Iterator<Item = Choice> + Clone {
        self.keys.iter().map(move |keys| keys[row]).filter(|&key| key < f32::MAX).map(|key| {
            Choice {
                centre: key.to_bits() & self.centre_bits,
                cost: f32::from_bits(key.to_bits() & !self.centre_bits),
            }
        })
    }
}

/// For each panel, half of its rows' squared lengths and then their coordinates.
pub struct Blocks {
    values: AVec<f32>,
    width: usize,
    isa: Isa,
}

impl Blocks {
    pub fn new(rows: usize, width: usize, isa: Isa) -> Self {
        Self { values: avec![0.0; rows.next_multiple_of(BLOCK) * (width + 1)], width, isa }
    }

    fn block_len(&self) -> usize {
        BLOCK * (self.width + 1)
    }

    pub fn pack(&mut self, points: &Points, rows: &[u32], job: &Job) -> Result<(), Interrupted> {
        let (blocks, len, isa) = (task_blocks(self.width, 0), self.block_len(), self.isa);
        let tasks = rows.chunks(blocks * BLOCK).zip(self.values.chunks_mut(blocks * len));
        job.for_each_with(tasks, Vec::new, |projected, (rows, values)| {
            for (rows, block) in rows.chunks(BLOCK).zip(values.chunks_mut(len)) {
                isa.dispatch(Pack { points, rows, projected, block });
            }
        })
    }

    /// Fills the first block. `projected` is scratch space.
    pub fn pack_one(&mut self, points: &Points, rows: &[u32], projected: &mut Vec<f32>) {
        self.isa.dispatch(Pack { points, rows, projected, block: &mut self.values });
    }

    /// The packed rows' squared lengths.
    pub fn squared_lengths(&self) -> impl Iterator<Item = f32> {
        let panel_rows = 2 * self.isa.f32_lanes();
        let panels = self.values.chunks(panel_rows * (self.width + 1));
        panels.flat_map(move |panel| &panel[..panel_rows]).map(|offset| 2.0 * offset)
    }

    pub fn scan<const N: usize>(
        &self,
        block: usize,
        centres: &Centres,
        candidates: &[u32],
    ) -> Cheapest<N> {
        let block = &self.values[block * self.block_len()..][..self.block_len()];
        self.isa.dispatch(Scan::<N> { block, centres, candidates })
    }
}

struct Pack<'a> {
    points: &'a Points<'a>,
    rows: &'a [u32],
    projected: &'a mut Vec<f32>,
    block: &'a mut [f32],
}

impl WithSimd for Pack<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { points, rows, projected, block } = self;
        let width = points.width();
        projected.resize(BLOCK * width, 0.0);
        for (&row, point) in rows.iter().zip(projected.chunks_exact_mut(width)) {
            points.project(row, point);
        }
        let panels = cast_slice_mut::<_, Line<S>>(block).chunks_exact_mut(width + 1);
        for (panel, points) in panels.zip(projected.chunks_exact(2 * S::F32_LANES * width)) {
            let mut lengths = [simd.splat_f32s(0.0); 2];
            // Sixteen coordinates at a time keep both sides of the transposition in the cache.
            for (part, lines) in panel[1..].chunks_mut(16).enumerate() {
                for (lane, point) in points.chunks_exact(width).enumerate() {
                    for (line, &value) in lines.iter_mut().zip(&point[part * 16..]) {
                        cast_slice_mut(line)[lane] = value;
                    }
                }
            }
            for line in &panel[1..] {
                for half in 0..2 {
                    lengths[half] = simd.mul_add_e_f32s(line[half], line[half], lengths[half]);
                }
            }
            let half = simd.splat_f32s(0.5);
            panel[0] = [simd.mul_f32s(lengths[0], half), simd.mul_f32s(lengths[1], half)];
        }
    }
}

struct Scan<'a, const N: usize> {
    block: &'a [f32],
    centres: &'a Centres,
    candidates: &'a [u32],
}

impl<const N: usize> WithSimd for Scan<'_, N> {
    type Output = Cheapest<N>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Cheapest<N> {
        // Each arm is compiled with its term as a constant.
        match self.centres.term {
            Term::Product => self.run(simd, Term::Product),
            _ => self.run(simd, Term::SquaredDifference),
        }
    }
}

impl<const N: usize> Scan<'_, N> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, term: Term) -> Cheapest<N> {
        let Self { block, centres, candidates } = self;
        let centre_bits = centres.len().next_power_of_two() as u32 - 1;
        // Rounding can make a cost of zero negative, so the sign is dropped too.
        let cost_bits = simd.splat_u32s(!centre_bits & (u32::MAX >> 1));
        let mut keys = [[0.0; BLOCK]; N];
        let panels = cast_slice::<_, Line<S>>(block).chunks_exact(centres.width + 1);
        for (nth_panel, panel) in panels.enumerate() {
            let mut best = [[simd.splat_f32s(f32::MAX); 2]; N];
            for group in candidates.chunks(GROUP) {
                let mut queries = [&[][..]; GROUP];
                let mut sums = [[simd.splat_f32s(0.0); 2]; GROUP];
                for nth in 0..GROUP {
                    let centre = group[nth.min(group.len() - 1)] as usize;
                    queries[nth] = centres.get(centre);
                    if term == Term::Product {
                        let offset = simd.splat_f32s(-centres.offsets[centre]);
                        sums[nth] = [
                            simd.sub_f32s(offset, panel[0][0]),
                            simd.sub_f32s(offset, panel[0][1]),
                        ];
                    }
                }
                accumulate(simd, term, &panel[1..], queries, &mut sums);
                for (nth, sum) in sums.iter().enumerate() {
                    let Some(&centre) = group.get(nth) else { break };
                    let sign = if term == Term::Product { -2.0 } else { -1.0 };
                    let factor = simd.splat_f32s(sign * centres.factors[centre as usize]);
                    for half in 0..2 {
                        let cost = simd.transmute_u32s_f32s(simd.mul_f32s(sum[half], factor));
                        let cost = simd.and_u32s(cost, cost_bits);
                        let mut key =
                            simd.transmute_f32s_u32s(simd.or_u32s(cost, simd.splat_u32s(centre)));
                        for best in &mut best {
                            (best[half], key) =
                                (simd.min_f32s(best[half], key), simd.max_f32s(best[half], key));
                        }
                    }
                }
            }
            for (keys, best) in keys.iter_mut().zip(&best) {
                let lanes = 2 * S::F32_LANES;
                keys[nth_panel * lanes..][..lanes].copy_from_slice(cast_slice(best));
            }
        }
        Cheapest { keys, centre_bits }
    }
}
