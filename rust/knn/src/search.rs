//! Which blocks a tile of queries visits, and in what order.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Checkpoint, Interrupted, Job, Matrix};
use pulp::{Simd, WithSimd};

use crate::boxes::{Interval, min, ones};
use crate::order::BLOCK;
use crate::queries::Tile;
use crate::sketch::Norm;
use crate::tiles::GROUP;
use crate::{Index, Neighbour};

const VISITS_PER_CHECK: usize = 16;
/// With no more blocks than this, finding a query's own block costs more than it saves.
const FEW_BLOCKS: usize = 8;
const MOST_UNMEASURED: usize = 8;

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
        let most = if matches!(self.metric.p(), 1.0 | 2.0 | f64::INFINITY) { BLOCK } else { GROUP };
        let is_shared = job.threads() > 1 && self.blocks.len() > FEW_BLOCKS / 2;
        let share = which.len().div_ceil(2 * job.threads()).next_multiple_of(GROUP);
        let tile_len = if is_shared { share.clamp(GROUP, most) } else { most };
        job.for_each_long(
            which.chunks(tile_len).enumerate(),
            || Tile::new(self, k),
            |tile, (nth_tile, rows), checkpoint| {
                tile.load(rows.iter().map(|&row| queries.row(row)));
                self.fill(tile, checkpoint)?;
                let lists = tile.finish();
                let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
                (nth_tile * tile_len..).zip(lists).for_each(|(nth, list)| found(nth, list));
                Ok(())
            },
        )
    }

    /// Not generic and never inlined, so that the large vector code is compiled only once.
    #[inline(never)]
    fn fill<'s>(&'s self, tile: &mut Tile<'s>, checkpoint: Checkpoint) -> Result<(), Interrupted> {
        self.isa.dispatch(Route {
            index: self,
            tile,
            checkpoint,
            homes: [const { 0..0 }; BLOCK],
            order: Vec::new(),
            visits: 0,
            futile: 0,
            unmeasured: 0,
        })
    }

    /// The block nearest to `point` on the nearest shelves: its gap, its shelf, and its place there.
    #[inline(always)]
    fn nearest_block(&self, point: &[Interval], norm: Norm) -> (f64, usize, usize) {
        let (mut least, mut best) = (f64::INFINITY, (f64::INFINITY, 0, 0));
        for (set, bounds) in self.shelf_bounds.iter().enumerate() {
            let gaps = bounds.gaps(point, norm);
            least = gaps[..bounds.len()].iter().copied().fold(least, min);
            for shelf in ones(bounds.within(&gaps, |_| least)).map(|nth| set * BLOCK + nth) {
                let bounds = &self.shelves[shelf].bounds;
                for (nth, &gap) in bounds.gaps(point, norm)[..bounds.len()].iter().enumerate() {
                    if gap == 0.0 {
                        return (gap, shelf, nth);
                    } else if gap < best.0 {
                        best = (gap, shelf, nth);
                    }
                }
            }
        }
        best
    }
}

/// One tile's way through the index. Near blocks come first, so that the limits fall early.
struct Route<'s, 'a> {
    index: &'a Index<'a>,
    tile: &'s mut Tile<'a>,
    checkpoint: Checkpoint<'s>,
    /// For each query, the blocks that it visited first.
    homes: [Range<u32>; BLOCK],
    /// The blocks of one shelf that are worth a visit, each after the key that orders them.
    order: Vec<(u64, usize)>,
    visits: usize,
    /// How many blocks in a row had bounds that ruled out no query, as in many dimensions.
    futile: usize,
    /// How many of the next blocks are therefore visited without a look at their bounds.
    unmeasured: usize,
}

impl WithSimd for Route<'_, '_> {
    type Output = Result<(), Interrupted>;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Self::Output {
        self.follow(simd, self.index.sketch.norm)
    }
}

impl Route<'_, '_> {
    #[inline(always)]
    fn follow<S: Simd>(&mut self, simd: S, norm: Norm) -> Result<(), Interrupted> {
        let home_shelves = self.visit_homes(simd, norm)?;
        let (hull, reach, mut shelves) = (self.tile.points.hull(), self.tile.reach(), Vec::new());
        for (set, bounds) in self.index.shelf_bounds.iter().enumerate() {
            let near = bounds.within(&bounds.gaps(hull, norm), |_| reach);
            if near != 0 {
                let remoteness = bounds.remoteness(hull);
                for (nth, shelf) in ones(near).map(|nth| (nth, set * BLOCK + nth)) {
                    let is_home = home_shelves.contains(&shelf);
                    shelves.push((if is_home { 0 } else { remoteness[nth].to_bits() }, shelf));
                }
            }
        }
        shelves.sort_unstable();
        let mut gaps = Vec::new();
        for (_, shelf) in shelves {
            self.visit_shelf(simd, norm, shelf, &mut gaps)?;
        }
        Ok(())
    }

    /// Fills each query's list from its nearest block and those beside it. Returns their shelves.
    #[inline(always)]
    fn visit_homes<S: Simd>(&mut self, simd: S, norm: Norm) -> Result<Vec<usize>, Interrupted> {
        let (index, mut shelves) = (self.index, Vec::new());
        let mut homeless = if index.blocks.len() > FEW_BLOCKS { self.tile.unfilled() } else { 0 };
        while let Some(first) = ones(homeless).next() {
            let points = &self.tile.points;
            let (gap, shelf, nth) = index.nearest_block(points.get(first), norm);
            let gaps = points.gaps(index.shelves[shelf].bounds.get(nth), norm);
            let mut near = (homeless & points.within(&gaps, |_| 2.0 * gap)) | 1 << first;
            homeless &= !near;
            shelves.push(shelf);
            let mut block = index.shelves[shelf].first_block + nth;
            let mut home = block..block + 1;
            while near != 0 {
                self.count_visit()?;
                self.tile.scan(simd, norm, block, near);
                ones(near).for_each(|query| self.homes[query] = home.start as u32..home.end as u32);
                near &= self.tile.unfilled();
                let after = index.blocks.get(home.end).map_or(0, |next| next.depth);
                match (index.blocks[home.start].depth, after) {
                    (0, 0) => break,
                    (before, after) if before > after => {
                        (home.start, block) = (home.start - 1, home.start - 1)
                    }
                    _ => (home.end, block) = (home.end + 1, home.end),
                }
            }
        }
        Ok(shelves)
    }

    /// Measures each near query against all blocks, or each near block against all queries,
    /// whichever are fewer.
    #[inline(always)]
    fn visit_shelf<S: Simd>(
        &mut self,
        simd: S,
        norm: Norm,
        shelf: usize,
        gaps_by_query: &mut Vec<[f64; BLOCK]>,
    ) -> Result<(), Interrupted> {
        let (shelf, points) = (&self.index.shelves[shelf], &self.tile.points);
        let bounds = &shelf.bounds;
        let queries = self.tile.within(&points.gaps(bounds.hull(), norm));
        if queries == 0 {
            return Ok(());
        }
        let reach = self.tile.reach();
        let mut blocks = bounds.within(&bounds.gaps(points.hull(), norm), |_| reach);
        let is_sparse = queries.count_ones() < blocks.count_ones();
        let mut keys = [f64::INFINITY; BLOCK];
        gaps_by_query.clear();
        if is_sparse {
            blocks = 0;
            for query in ones(queries) {
                let gaps = bounds.gaps(points.get(query), norm);
                blocks |= bounds.within(&gaps, |_| self.tile.limits[query]);
                keys.iter_mut().zip(&gaps).for_each(|(key, &gap)| *key = min(*key, gap));
                gaps_by_query.push(gaps);
            }
        } else {
            keys = bounds.remoteness(points.hull());
        }
        self.order.clear();
        self.order.extend(ones(blocks).map(|nth| (keys[nth].to_bits(), nth)));
        self.order.sort_unstable_by_key(|entry| entry.0);
        for turn in 0..self.order.len() {
            let (nth, mut near) = (self.order[turn].1 % BLOCK, 0);
            if is_sparse {
                for (query, gaps) in ones(queries).zip(&*gaps_by_query) {
                    near |= u64::from(gaps[nth] <= self.tile.limits[query]) << query;
                }
            } else if self.unmeasured > 0 {
                (near, self.unmeasured) = (queries, self.unmeasured - 1);
            } else {
                near = self.tile.within(&self.tile.points.gaps(bounds.get(nth), norm));
                self.futile = if near == queries { self.futile + 1 } else { 0 };
                self.unmeasured = (self.futile / 2).min(MOST_UNMEASURED);
            }
            let block = shelf.first_block + nth;
            for (query, home) in self.homes.iter().enumerate() {
                near &= !(u64::from((home.start <= block as u32) & ((block as u32) < home.end))
                    << query);
            }
            if near != 0 {
                self.count_visit()?;
                self.tile.scan(simd, norm, block, near);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn count_visit(&mut self) -> Result<(), Interrupted> {
        self.visits += 1;
        if self.visits.is_multiple_of(VISITS_PER_CHECK) { (self.checkpoint)() } else { Ok(()) }
    }
}
