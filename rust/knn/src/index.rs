//! A table packed for searching.

use aligned_vec::{AVec, avec};
use coresift_runtime::{Interrupted, Isa, Job, Matrix};

use crate::blocks::{self, BLOCK, Boxes, Interval};
use crate::filter::{STAGE, panel_lines};
use crate::sketch::Sketch;
use crate::{Metric, Sites};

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
    /// For each shelf, its blocks' bounds.
    pub(crate) shelves: Vec<Boxes>,
    /// The shelves' own bounds.
    pub(crate) shelf_bounds: Vec<Boxes>,
}

impl<'a> Index<'a> {
    /// Packs the given distinct rows of `data`.
    pub fn new(
        data: Matrix<'a>,
        rows: &[u32],
        metric: Metric,
        job: &Job,
    ) -> Result<Self, Interrupted> {
        let sites = Sites::new(data, rows, job)?;
        let sketch = Sketch::new(data, sites.examples(), metric, job)?;
        let order = blocks::compact_order(data, sites.examples(), &sketch, job)?;
        let sites = sites.reordered(&order);

        let (axes, panel_sites) = (blocks::leading(&sketch), 2 * job.isa().f32_lanes());
        let block_len = BLOCK * panel_lines(sketch.width());
        let mut panels = avec![0.0; order.len().div_ceil(BLOCK) * block_len];
        let mut shelves = Vec::from_iter(order.chunks(BLOCK * BLOCK).map(|_| Boxes::new(axes)));
        let parts =
            sites.examples().chunks(BLOCK * BLOCK).zip(panels.chunks_mut(BLOCK * block_len));
        job.for_each(parts.zip(&mut shelves), |((rows, panels), shelf)| {
            for (rows, block) in rows.chunks(BLOCK).zip(panels.chunks_mut(block_len)) {
                shelf.push(pack_block(data, rows, &sketch, panel_sites, block).into_iter());
            }
        })?;
        let bound_each = |shelves: &[Boxes]| {
            let mut bounds = Boxes::new(axes);
            shelves.iter().for_each(|shelf| bounds.push(shelf.hull().into_iter()));
            bounds
        };
        let shelf_bounds = shelves.chunks(BLOCK).map(bound_each).collect();
        Ok(Self { data, metric, sketch, sites, isa: job.isa(), panels, shelves, shelf_bounds })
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
        blocks::compact_order(queries, &Vec::from_iter(0..queries.rows() as u32), &self.sketch, job)
    }
}

/// Fills one block's panels and returns its bounds.
fn pack_block(
    data: Matrix,
    rows: &[u32],
    sketch: &Sketch,
    panel_sites: usize,
    block: &mut [f32],
) -> Vec<Interval> {
    let mut bounds = vec![Interval::EMPTY; blocks::leading(sketch)];
    let mut point = vec![0.0; sketch.width()];
    let panels = block.chunks_mut(panel_sites * panel_lines(sketch.width()));
    for (rows, panel) in rows.chunks(panel_sites).zip(panels) {
        for (lane, &row) in rows.iter().enumerate() {
            sketch.project(data.row(row), &mut point);
            bounds
                .iter_mut()
                .zip(&point)
                .for_each(|(side, &value)| side.include(Interval::point(value)));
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
    bounds
}
