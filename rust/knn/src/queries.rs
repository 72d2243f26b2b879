//! Up to `BLOCK` queries, the best that each has found so far, and their scan of one block.

use std::collections::BinaryHeap;
use std::ops::Range;

use pulp::Simd;
use pulp::bytemuck::cast_slice;

use crate::boxes::{Boxes, Interval, ones};
use crate::filter::{self, STAGE};
use crate::order::BLOCK;
use crate::sketch::Norm;
use crate::tiles::{GROUP, Line};
use crate::{Index, Neighbour};

/// Before a query's list is full, its limit is expected to be this share of a block's size.
const EXPECTED_SHARE: f64 = 1.0 / 16.0;
/// Sites that are measured exactly in one go.
const BATCH: usize = 4;
/// The lowest bits of a key hold a site's place in its window of `BLOCK` sites.
const PLACE: u32 = BLOCK as u32 - 1;

/// For each site of a window, the leading bits of the least distance that it can have.
type Keys = [u32; BLOCK];

struct Query<'a> {
    row: &'a [f64],
    blur: f64,
    nearest: BinaryHeap<Neighbour>,
}

pub struct Tile<'a> {
    index: &'a Index<'a>,
    k: usize,
    queries: Vec<Query<'a>>,
    /// The last tile's results, whose memory the next one takes over.
    lists: Vec<Vec<Neighbour>>,
    pub points: Boxes,
    /// For each query, the distance between coordinates beyond which no row can enter its list.
    pub limits: [f64; BLOCK],
    /// The same between sketches.
    sketch_limits: [f32; BLOCK],
    /// For each query, the distance below which its sketch is too coarse to be of use.
    resolutions: [f64; BLOCK],
    sketches: Vec<f32>,
    /// For each stage, each query's offset over the coordinates so far.
    offsets: Vec<[f32; BLOCK]>,
    /// One block's coordinates, axis by axis.
    gathered: Vec<[f64; BLOCK]>,
}

impl<'a> Tile<'a> {
    pub fn new(index: &'a Index<'a>, k: usize) -> Self {
        Self {
            index,
            k,
            queries: Vec::with_capacity(BLOCK),
            lists: Vec::new(),
            points: Boxes::new(index.sketch.axes()),
            limits: [0.0; BLOCK],
            sketch_limits: [0.0; BLOCK],
            resolutions: [0.0; BLOCK],
            sketches: Vec::new(),
            offsets: vec![[0.0; BLOCK]; filter::stages(index.sketch.width())],
            gathered: Vec::new(),
        }
    }

    pub fn load(&mut self, rows: impl ExactSizeIterator<Item = &'a [f64]>) {
        let sketch = &self.index.sketch;
        self.points.clear();
        self.limits = [f64::NEG_INFINITY; BLOCK];
        self.sketches.resize(rows.len() * sketch.width(), 0.0);
        for (query, (row, point)) in rows.zip(self.sketches.chunks_mut(sketch.width())).enumerate()
        {
            sketch.project(row, point);
            self.points.push(sketch.coordinates(row).map(Interval::point));
            let mut offset = 0.0;
            for (stage, offsets) in point.chunks(STAGE).zip(&mut self.offsets) {
                offset += sketch.offset(stage);
                offsets[query] = offset as f32;
            }
            let (blur, resolution) = sketch.precision(point);
            (self.limits[query], self.sketch_limits[query]) = (f64::INFINITY, f32::INFINITY);
            self.resolutions[query] = resolution;
            let mut list = self.lists.pop().unwrap_or_else(|| Vec::with_capacity(self.k));
            list.clear();
            self.queries.push(Query { row, blur, nearest: list.into() });
        }
    }

    /// Each query's neighbours, the nearest first.
    pub fn finish(&mut self) -> &[Vec<Neighbour>] {
        self.lists.clear();
        self.lists.extend(self.queries.drain(..).map(|query| query.nearest.into_vec()));
        self.lists.iter_mut().for_each(|list| list.sort_unstable());
        &self.lists
    }

    /// The largest limit.
    #[inline(always)]
    pub fn reach(&self) -> f64 {
        f64::from_bits(
            self.limits.iter().fold(0, |most, limit| most.max(limit.to_bits() as i64)) as u64
        )
    }

    /// One bit for each query whose gap is within its limit.
    #[inline(always)]
    pub fn within(&self, gaps: &[f64; BLOCK]) -> u64 {
        self.points.within(gaps, |query| self.limits[query])
    }

    /// One bit for each query that has no limit yet.
    #[inline(always)]
    pub fn unfilled(&self) -> u64 {
        self.within(&[f64::INFINITY; BLOCK])
    }

    /// Offers a block to the queries in `near`.
    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S, norm: Norm, block: usize, near: u64) {
        // Each arm is compiled once, with its norm as a constant.
        match norm {
            Norm::Euclidean => simd.vectorize(
                #[inline(always)]
                || self.filter(simd, Norm::Euclidean, block, near),
            ),
            Norm::Manhattan => simd.vectorize(
                #[inline(always)]
                || self.filter(simd, Norm::Manhattan, block, near),
            ),
        }
    }

    #[inline(always)]
    fn filter<S: Simd>(&mut self, simd: S, norm: Norm, block: usize, near: u64) {
        let block = &self.index.blocks[block];
        let mut blurred = 0;
        for query in 0..BLOCK {
            let limit = self.limits[query];
            let expected = if limit == f64::INFINITY { EXPECTED_SHARE * block.size } else { limit };
            blurred |= u64::from(expected < self.resolutions[query]) << query;
        }
        if near & blurred != 0 {
            self.filter_coordinates(norm, block.sites.clone(), near & blurred);
        }
        let mut clear = ones(near & !blurred);
        while let Some(first) = clear.next() {
            let (mut group, mut len) = ([first; GROUP], 1);
            for (slot, query) in group[1..].iter_mut().zip(&mut clear) {
                (*slot, len) = (query, len + 1);
            }
            self.filter_sketches(simd, norm, block.sites.clone(), group, len);
        }
    }

    /// The float32 filter, for the first `len` queries of `group`.
    #[inline(always)]
    fn filter_sketches<S: Simd>(
        &mut self,
        simd: S,
        norm: Norm,
        sites: Range<usize>,
        group: [usize; GROUP],
        len: usize,
    ) {
        let (width, panel_sites) = (self.index.sketch.width(), 2 * S::F32_LANES);
        let (lines, last_stage) = (filter::panel_lines(width), filter::stages(width) - 1);
        let panels: &[Line<S>] = cast_slice(&self.index.panels);
        let mut sketches = [&[][..]; GROUP];
        for nth in 0..GROUP {
            sketches[nth] = &self.sketches[group[nth] * width..][..width];
        }
        // The closeness that a site needs after a stage to stay within the query's limit.
        let cut = |stage: usize, nth: usize| match norm {
            Norm::Euclidean => {
                self.offsets[stage][group[nth] % BLOCK]
                    - 0.5 * self.sketch_limits[group[nth] % BLOCK]
            }
            Norm::Manhattan => -self.sketch_limits[group[nth] % BLOCK],
        };
        let (mut passed, mut all_sums) = (0_u64, None);
        for panel in sites.start / panel_sites..sites.end.div_ceil(panel_sites) {
            let lines = &panels[panel * lines..][..lines];
            let Some(sums) = filter::closeness(simd, norm, lines, sketches, cut) else { continue };
            let all_sums = all_sums.get_or_insert([[f32::NEG_INFINITY; BLOCK]; GROUP]);
            for (nth, sum) in sums.iter().enumerate() {
                all_sums[nth][panel * panel_sites % BLOCK..][..panel_sites]
                    .copy_from_slice(cast_slice(sum));
                let closest = simd.reduce_max_f32s(simd.max_f32s(sum[0], sum[1]));
                passed |= u64::from(closest >= cut(last_stage, nth)) << nth;
            }
        }
        let Some(all_sums) = &all_sums else { return };
        for nth in ones(passed & ((1 << len) - 1)) {
            let (query, mut keys) = (group[nth], [0; BLOCK]);
            let offset = self.offsets[last_stage][query];
            for (key, sum) in keys.iter_mut().zip(&all_sums[nth]) {
                let least = if norm == Norm::Euclidean { 2.0 * (offset - sum) } else { -sum };
                *key = (least.to_bits() as i32).max(0) as u32;
            }
            self.admit(query, sites.clone(), keys, |tile| tile.sketch_limits[query].to_bits());
        }
    }

    /// The float64 filter, which subtracts before it multiplies and so tells apart near copies.
    #[inline(always)]
    fn filter_coordinates(&mut self, norm: Norm, sites: Range<usize>, queries: u64) {
        let Index { data, sketch, .. } = self.index;
        self.gathered.resize(sketch.width(), [0.0; BLOCK]);
        for (site, &row) in sites.clone().zip(&self.index.sites.examples()[sites.clone()]) {
            for (line, value) in self.gathered.iter_mut().zip(sketch.coordinates(data.row(row))) {
                line[site % BLOCK] = value;
            }
        }
        let leading_bits = |distance: f64| (distance.to_bits() >> 32) as u32;
        for query in ones(queries) {
            let mut sums = [0.0; BLOCK];
            for (line, own) in self.gathered.iter().zip(sketch.coordinates(self.queries[query].row))
            {
                for (sum, value) in sums.iter_mut().zip(line) {
                    *sum += norm.term(value - own);
                }
            }
            let mut keys = [0; BLOCK];
            keys.iter_mut().zip(&sums).for_each(|(key, &sum)| *key = leading_bits(sum));
            self.admit(query, sites.clone(), keys, |tile| leading_bits(tile.limits[query]));
        }
    }

    /// Offers the sites whose key is within `limit`, the lowest first.
    #[inline(always)]
    fn admit(
        &mut self,
        query: usize,
        sites: Range<usize>,
        mut keys: Keys,
        limit: impl Fn(&Self) -> u32,
    ) {
        let (window, first) = (sites.start / BLOCK * BLOCK, (sites.start % BLOCK) as u32);
        for (place, key) in (0_u32..).zip(&mut keys) {
            let is_inside = place.wrapping_sub(first) < sites.len() as u32;
            *key = if is_inside { *key & !PLACE | place } else { u32::MAX >> 1 };
        }
        let mut floor = 0;
        loop {
            let (limit, mut batch, mut len) = (limit(self) | PLACE, [0; BATCH], 0);
            while len < BATCH {
                // Keys below the floor wrap around to the top.
                let above =
                    keys.iter().fold(u32::MAX, |least, key| least.min(key.wrapping_sub(floor)));
                let Some(key) = above.checked_add(floor).filter(|&key| key <= limit) else { break };
                (batch[len], floor) = (window + (key & PLACE) as usize, key + 1);
                len += usize::from(self.index.sites.is_inhabited(batch[len]));
            }
            if len > 0 {
                self.offer(query, &batch[..len]);
            }
            if len < BATCH {
                return;
            }
        }
    }

    /// Measures some sites exactly and lets their rows into the query's list.
    #[inline(never)]
    fn offer(&mut self, query: usize, batch: &[usize]) {
        let Index { data, metric, sites, sketch, .. } = self.index;
        let Query { row, blur, nearest } = &mut self.queries[query];
        let mut others = [[&[][..]]; BATCH];
        for (other, &site) in others.iter_mut().zip(batch) {
            *other = [data.row(sites.examples()[site])];
        }
        let distances: [_; BATCH] = metric.distances([row], &others[..batch.len()]);
        for ((&site, distance), [other]) in batch.iter().zip(distances).zip(others) {
            let rank = metric.rank(distance, row, other);
            for row in sites.members(site) {
                let candidate = Neighbour { rank, row };
                if nearest.len() < self.k {
                    nearest.push(candidate);
                } else {
                    match nearest.peek_mut() {
                        Some(mut worst) if candidate < *worst => *worst = candidate,
                        _ => break,
                    }
                }
            }
        }
        if let Some(worst) = nearest.peek().filter(|_| nearest.len() == self.k) {
            (self.limits[query], self.sketch_limits[query]) =
                sketch.limits(worst.distance(), *blur);
        }
    }
}
