//! A table packed for searching.

use std::ops::Range;

use aligned_vec::{AVec, avec};
use coresift_runtime::{Interrupted, Isa, Job, Matrix};

use crate::boxes::{Boxes, Interval};
use crate::filter::{STAGE, panel_lines};
use crate::order::{BLOCK, Cut, compact_order, shelve};
use crate::sketch::Sketch;
use crate::{Metric, Sites};

/// One parallel task packs about this many coordinates of a full block.
const PACKED_LINES: usize = 1024;

/// Some rows of a table, ready to be searched. It takes about half the table's memory.
pub struct Index<'a> {
    pub(crate) data: Matrix<'a>,
    pub(crate) metric: Metric,
    pub(crate) sketch: Sketch,
    pub(crate) sites: Sites,
    /// The instruction set that the panels are laid out for.
    pub(crate) isa: Isa,
    /// The sites' sketches, two vectors' worth of sites to a panel.
    pub(crate) panels: AVec<f32>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) shelves: Vec<Shelf>,
    /// The shelves' own bounds.
    pub(crate) shelf_bounds: Vec<Boxes>,
}

/// Sites that lie close together.
pub struct Block {
    pub sites: Range<usize>,
    /// A low depth means that the block before this one may be far away.
    pub depth: u32,
    /// The length of its box's diagonal, in the sketch's norm.
    pub size: f64,
}

/// Blocks that lie close together.
pub struct Shelf {
    pub first_block: usize,
    pub bounds: Boxes,
}

impl<'a> Index<'a> {
    /// Packs the given distinct rows of `data`, which must ascend.
    pub fn new(
        data: Matrix<'a>,
        rows: &[u32],
        metric: Metric,
        job: &Job,
    ) -> Result<Self, Interrupted> {
        let groups = Sites::group(data, rows, job)?;
        let sketch = Sketch::new(data, &groups.leaders, metric, job)?;
        let (order, cuts) = compact_order(data, groups.leaders.iter().copied(), &sketch, job)?;

        let (isa, lines) = (job.isa(), panel_lines(sketch.width()));
        let mut panels = avec![0.0; order.len().next_multiple_of(BLOCK) * lines];
        let task = BLOCK * PACKED_LINES.div_ceil(lines);
        job.for_each(order.chunks(task).zip(panels.chunks_mut(task * lines)), |(rows, panels)| {
            pack(data, rows, &sketch, 2 * isa.f32_lanes(), panels);
        })?;

        let ends = cuts.iter().skip(1).map(|cut| cut.start).chain([order.len()]);
        let block = |(&Cut { start, depth }, end)| Block { sites: start..end, depth, size: 0.0 };
        let mut blocks = Vec::from_iter(cuts.iter().zip(ends).map(block));
        let (starts, mut rest) = (shelve(&cuts), &mut blocks[..]);
        let shelf = |&first_block| Shelf { first_block, bounds: Boxes::new(sketch.axes()) };
        let mut shelves = Vec::from_iter(starts[..starts.len() - 1].iter().map(shelf));
        let parts = starts.windows(2).filter_map(|ends| rest.split_off_mut(..ends[1] - ends[0]));
        job.for_each(shelves.iter_mut().zip(parts), |(shelf, blocks)| {
            for block in blocks {
                let mut sides = vec![Interval::EMPTY; sketch.axes()];
                for &row in &order[block.sites.clone()] {
                    for (side, value) in sides.iter_mut().zip(sketch.coordinates(data.row(row))) {
                        side.include(Interval::point(value));
                    }
                }
                block.size = sides.iter().map(|side| sketch.norm.term(side.high - side.low)).sum();
                shelf.bounds.push(sides.into_iter());
            }
        })?;
        let bound_each = |shelves: &[Shelf]| {
            let mut bounds = Boxes::new(sketch.axes());
            shelves.iter().for_each(|shelf| bounds.push(shelf.bounds.hull().iter().copied()));
            bounds
        };
        let shelf_bounds = shelves.chunks(BLOCK).map(bound_each).collect();
        let sites = groups.numbered(order);
        Ok(Self { data, metric, sketch, sites, isa, panels, blocks, shelves, shelf_bounds })
    }

    /// The groups of equal rows, numbered so that near numbers lie close together.
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// Hides a row that is still in the index from later searches.
    pub fn remove(&mut self, row: u32) {
        self.sites.remove(row);
    }

    /// The rows of `queries`, in an order that makes [`Index::search`] fast.
    pub fn compact_order(&self, queries: Matrix, job: &Job) -> Result<Vec<u32>, Interrupted> {
        Ok(compact_order(queries, 0..queries.rows() as u32, &self.sketch, job)?.0)
    }
}

fn pack(data: Matrix, rows: &[u32], sketch: &Sketch, panel_sites: usize, panels: &mut [f32]) {
    let mut point = vec![0.0; sketch.width()];
    let panels = panels.chunks_mut(panel_sites * panel_lines(sketch.width()));
    for (rows, panel) in rows.chunks(panel_sites).zip(panels) {
        for (lane, &row) in rows.iter().enumerate() {
            sketch.project(data.row(row), &mut point);
            for (stage, lines) in
                point.chunks(STAGE).zip(panel.chunks_mut(panel_sites * (STAGE + 1)))
            {
                lines[lane] = sketch.offset(stage) as f32;
                for (line, &value) in lines.chunks_exact_mut(panel_sites).skip(1).zip(stage) {
                    line[lane] = value;
                }
            }
        }
    }
}
