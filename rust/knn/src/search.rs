//! One tile of queries against the whole index.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Checkpoint, Interrupted, Job, Matrix};
use pulp::bytemuck::cast_slice;
use pulp::{Simd, WithSimd};

use crate::Index;
use crate::blocks::{self, BLOCK, Boxes, Interval, nearest, nearest_first};
use crate::filter::{self, STAGE};
use crate::sketch::Norm;
use crate::tiles::{GROUP, Line};

const BLOCKS_PER_CHECK: usize = 16;

/// A row and its distance from a query. Neighbours are ordered by distance, then by row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Neighbour {
    pub distance: f64,
    pub row: u32,
}

impl Eq for Neighbour {}

impl Ord for Neighbour {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Distances are never negative or NaN, so their bits order them.
        (self.distance.to_bits(), self.row).cmp(&(other.distance.to_bits(), other.row))
    }
}

impl PartialOrd for Neighbour {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Index<'_> {
    /// Calls `found(nth, neighbours)`, in any order, with the `k` rows nearest to row `which[nth]`
    /// of `queries`, or all rows if fewer remain. It is fastest when `which` is in a compact order.
    pub fn search(
        &self,
        queries: Matrix,
        which: &[u32],
        k: usize,
        job: &Job,
        found: impl FnMut(usize, &[Neighbour]) + Send,
    ) -> Result<(), Interrupted> {
        let found = Mutex::new(found);
        // Other exponents need many slow powers, so smaller tiles keep the search interruptible.
        let most = if matches!(self.metric.p(), 1.0 | 2.0) { BLOCK } else { GROUP };
        let sites = self.sites.examples().len();
        let are_scattered = which.len() * 2 < sites && sites > 4 * BLOCK;
        let share = which.len().div_ceil(2 * job.threads()).next_multiple_of(GROUP);
        let tile_len = if are_scattered { share.clamp(GROUP, most) } else { most };
        let tiles = which.chunks(tile_len).enumerate();
        job.for_each_long(
            tiles,
            || Tile::new(self, k, are_scattered),
            |tile, (nth_tile, rows), checkpoint| {
                tile.load(rows.iter().map(|&row| queries.row(row)));
                self.isa.dispatch(Scan(tile, checkpoint))?;
                let lists = tile.finish();
                let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
                (nth_tile * tile_len..).zip(&lists).for_each(|(nth, list)| found(nth, list));
                Ok(())
            },
        )
    }
}

struct Query<'a> {
    row: &'a [f64],
    blur: f64,
    nearest: BinaryHeap<Neighbour>,
}

/// Up to `BLOCK` queries and the best that each has found so far.
struct Tile<'a> {
    index: &'a Index<'a>,
    k: usize,
    /// Whether the queries lie too far apart to share one order of visits.
    are_scattered: bool,
    queries: Vec<Query<'a>>,
    sketches: Vec<f32>,
    points: Boxes,
    /// For each stage, each query's offset over the coordinates so far.
    offsets: Vec<[f32; BLOCK]>,
    /// For each query, the sketch distance beyond which no row can enter its list.
    limits: [f32; BLOCK],
}

struct Scan<'s, 'a>(&'s mut Tile<'a>, Checkpoint<'s>);

impl WithSimd for Scan<'_, '_> {
    type Output = Result<(), Interrupted>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self(tile, checkpoint) = self;
        // Each arm is compiled with its norm as a constant.
        match tile.index.sketch.norm {
            Norm::Euclidean => tile.scan(simd, Norm::Euclidean, checkpoint),
            Norm::Manhattan => tile.scan(simd, Norm::Manhattan, checkpoint),
        }
    }
}

impl<'a> Tile<'a> {
    fn new(index: &'a Index<'a>, k: usize, are_scattered: bool) -> Self {
        let width = index.sketch.width();
        Self {
            index,
            k,
            are_scattered,
            queries: Vec::with_capacity(BLOCK),
            sketches: vec![0.0; BLOCK * width],
            points: Boxes::new(blocks::leading(&index.sketch)),
            offsets: vec![[0.0; BLOCK]; filter::stages(width)],
            limits: [0.0; BLOCK],
        }
    }

    fn load(&mut self, rows: impl Iterator<Item = &'a [f64]>) {
        let sketch = &self.index.sketch;
        self.points.clear();
        self.limits = [f32::NEG_INFINITY; BLOCK];
        for (query, (row, point)) in rows.zip(self.sketches.chunks_mut(sketch.width())).enumerate()
        {
            sketch.project(row, point);
            self.points.push(point.iter().copied().map(Interval::point));
            let mut offset = 0.0;
            for (stage, offsets) in point.chunks(STAGE).zip(&mut self.offsets) {
                offset += sketch.offset(stage);
                offsets[query] = offset as f32;
            }
            self.limits[query] = f32::INFINITY;
            let nearest = BinaryHeap::with_capacity(self.k);
            self.queries.push(Query { row, blur: sketch.blur(point), nearest });
        }
    }

    fn finish(&mut self) -> Vec<Vec<Neighbour>> {
        self.queries.drain(..).map(|query| query.nearest.into_sorted_vec()).collect()
    }

    /// Visits near blocks first, so that the limits fall early and rule out the far ones.
    #[inline(always)]
    fn scan<S: Simd>(
        &mut self,
        simd: S,
        norm: Norm,
        checkpoint: Checkpoint,
    ) -> Result<(), Interrupted> {
        let (index, hull) = (self.index, self.points.hull());
        let mut homes = [usize::MAX; BLOCK];
        if self.are_scattered {
            for (query, home) in homes.iter_mut().enumerate().take(self.queries.len()) {
                let point = Vec::from_iter(self.points.get(query));
                let shelf = nearest(&index.shelf_bounds, &point, norm);
                *home = shelf * BLOCK + nearest(&index.shelves[shelf..=shelf], &point, norm);
                self.scan_block(simd, norm, *home, &[query]);
            }
        }
        let (mut reach, mut visits) = (self.reach(), 0_usize);
        for (shelf, gap) in nearest_first(&index.shelf_bounds, &hull, reach, norm) {
            if gap > reach {
                continue;
            }
            let bounds = &index.shelves[shelf];
            for (block, gap) in nearest_first(std::slice::from_ref(bounds), &hull, reach, norm) {
                if gap > reach {
                    continue;
                }
                visits += 1;
                if visits.is_multiple_of(BLOCKS_PER_CHECK) {
                    checkpoint()?;
                }
                let gaps = self.points.gaps(bounds.get(block), norm);
                let (mut near, mut count) = ([0; BLOCK], 0);
                for (query, (gap, limit)) in gaps.iter().zip(&self.limits).enumerate() {
                    near[count % BLOCK] = query;
                    count += usize::from((gap <= limit) & (homes[query] != shelf * BLOCK + block));
                }
                if self.scan_block(simd, norm, shelf * BLOCK + block, &near[..count]) {
                    reach = self.reach();
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn reach(&self) -> f32 {
        self.limits.iter().copied().fold(0.0, f32::max)
    }

    /// Offers one block to the queries in `near`. Returns whether any pair got through the filter.
    #[inline(always)]
    fn scan_block<S: Simd>(&mut self, simd: S, norm: Norm, block: usize, near: &[usize]) -> bool {
        let width = self.index.sketch.width();
        let (lines, last_stage) = (filter::panel_lines(width), filter::stages(width) - 1);
        let panels = &self.index.panels[block * BLOCK * lines..][..BLOCK * lines];
        let panels: &[Line<S>] = cast_slice(panels);
        let mut any_passed = false;
        for (nth_panel, panel) in panels.chunks_exact(lines).enumerate() {
            let first_site = block * BLOCK + nth_panel * 2 * S::F32_LANES;
            for group in near.chunks(GROUP) {
                let (mut padded, mut sketches) = ([0; GROUP], [&[][..]; GROUP]);
                for nth in 0..GROUP {
                    padded[nth] = group[nth.min(group.len() - 1)] % BLOCK;
                    sketches[nth] = &self.sketches[padded[nth] * width..][..width];
                }
                let cut = |stage: usize, nth: usize| self.cut(norm, stage, padded[nth]);
                let Some(sums) = filter::closeness(simd, norm, panel, sketches, cut) else {
                    continue;
                };
                any_passed = true;
                for (&query, sum) in group.iter().zip(&sums) {
                    let mut cut = self.cut(norm, last_stage, query);
                    if simd.reduce_max_f32s(simd.max_f32s(sum[0], sum[1])) < cut {
                        continue;
                    }
                    for (site, &closeness) in (first_site..).zip(cast_slice::<_, f32>(sum)) {
                        if closeness >= cut {
                            self.offer(query, site);
                            cut = self.cut(norm, last_stage, query);
                        }
                    }
                }
            }
        }
        any_passed
    }

    /// The closeness that a site needs after `stage` to stay within the query's limit.
    #[inline(always)]
    fn cut(&self, norm: Norm, stage: usize, query: usize) -> f32 {
        match norm {
            Norm::Euclidean => self.offsets[stage][query] - 0.5 * self.limits[query],
            Norm::Manhattan => -self.limits[query],
        }
    }

    /// Measures one site exactly and lets its rows into the query's list.
    #[inline(never)]
    fn offer(&mut self, query: usize, site: usize) {
        let Index { data, metric, sites, sketch, .. } = self.index;
        let Query { row, blur, nearest } = &mut self.queries[query];
        let mut members = sites.members(site).peekable();
        let Some(&example) = members.peek() else { return };
        let distance = metric.distance(row, data.row(example));
        for row in members {
            let candidate = Neighbour { distance, row };
            if nearest.len() < self.k {
                nearest.push(candidate);
            } else {
                match nearest.peek_mut() {
                    Some(mut worst) if candidate < *worst => *worst = candidate,
                    _ => break,
                }
            }
        }
        if let Some(worst) = nearest.peek().filter(|_| nearest.len() == self.k) {
            self.limits[query] = sketch.limit(worst.distance, *blur);
        }
    }
}
