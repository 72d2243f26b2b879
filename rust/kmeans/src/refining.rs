//! Hartigan's method: move a row wherever that lowers the inertia, counting how both means shift.
//!
//! A parallel scan proposes the moves, and one thread checks and makes them in a fixed order, so the
//! inertia only falls. Most scans show each block only the centres that were among its rows'
//! cheapest in the last full scan.

use coresift_runtime::{Interrupted, Job};

use crate::Settings;
use crate::blocks::{BLOCK, Blocks, Centres, task_blocks};
use crate::points::{Points, squared_distance};
use crate::sample::Sample;

/// Each row names this many centres as candidates for its block.
const SHORTLIST: usize = 3;
const FULL_SCANS: usize = 2;
const SCANS_PER_FULL: usize = 4;
/// Scans end when one lowers the inertia by less than this share.
const TOLERANCE: f64 = 2e-3;
/// A row stays when the rest of its cluster has less than this share of the weight, because their
/// mean would be lost to rounding.
const LEAST_REST: f64 = 1e-3;
/// Rows between two checks for an interruption.
const MOVES_PER_CHECK: usize = 4096;

/// The sample's rows, which come cluster by cluster at the start, and their clusters.
pub struct Partition<'a> {
    pub points: &'a Points<'a>,
    pub sample: &'a Sample,
    pub clusters: &'a mut [u32],
    pub centres: &'a mut Centres,
}

impl Partition<'_> {
    pub fn refine(
        &mut self,
        blocks: &Blocks,
        settings: &Settings,
        job: &Job,
    ) -> Result<(), Interrupted> {
        // A fixed centre acts as a cluster of infinite weight.
        let mut sizes = vec![0.0; self.centres.len()];
        sizes[..settings.fixed.len()].fill(f64::INFINITY);
        for (&cluster, weight) in self.clusters.iter().zip(&self.sample.weights) {
            sizes[cluster as usize] += weight;
        }
        self.move_to_means(&sizes, job)?;
        if sizes.len() == 1 {
            return Ok(());
        }
        let mut shortlists = vec![Vec::new(); self.clusters.len().div_ceil(BLOCK)];
        let mut proposals = vec![(0, 0.0); self.clusters.len()];
        for _ in 0..FULL_SCANS {
            shortlists.iter_mut().for_each(Vec::clear);
            for scan in 0..SCANS_PER_FULL {
                if settings.is_late() {
                    return Ok(());
                }
                self.propose(blocks, &sizes, &mut shortlists, &mut proposals, job)?;
                let costs = proposals.iter().zip(&self.sample.weights);
                let inertia: f64 = costs.map(|(&(_, cost), weight)| f64::from(cost) * weight).sum();
                let gain = self.make_moves(&proposals, &mut sizes, job)?;
                if gain <= TOLERANCE * inertia {
                    if scan == 0 {
                        return Ok(());
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    fn move_to_means(&mut self, sizes: &[f64], job: &Job) -> Result<(), Interrupted> {
        let Self { points, sample, clusters, centres } = self;
        let (width, isa) = (points.width(), job.isa());
        let (mut members, mut start) = (vec![0..0; sizes.len()], 0);
        for run in clusters.chunk_by(|a, b| a == b) {
            members[run[0] as usize] = start..start + run.len();
            start += run.len();
        }
        let task = (BLOCK * task_blocks(width, 0) * sizes.len()).div_ceil(clusters.len());
        centres.update(isa, |coordinates| {
            let tasks = coordinates.chunks_mut(task * width).enumerate();
            let scratch = || (vec![0.0; width], vec![0.0; width]);
            job.for_each_with(tasks, scratch, |(point, sums), (nth_task, centres)| {
                for (cluster, centre) in (nth_task * task..).zip(centres.chunks_mut(width)) {
                    isa.run(
                        #[inline(always)]
                        || {
                            sums.fill(0.0);
                            for nth in members[cluster].clone() {
                                points.project(sample.rows[nth], point);
                                let share = sample.weights[nth] / sizes[cluster];
                                for ((sum, value), old) in
                                    sums.iter_mut().zip(&*point).zip(&*centre)
                                {
                                    *sum += share * f64::from(value - old);
                                }
                            }
                            centre
                                .iter_mut()
                                .zip(&*sums)
                                .for_each(|(old, &sum)| *old += sum as f32);
                        },
                    );
                }
            })
        })
    }

    /// For each row, the cluster that it seems best to be in, and its least cost. An empty
    /// shortlist stands for all centres, and is filled.
    fn propose(
        &mut self,
        blocks: &Blocks,
        sizes: &[f64],
        shortlists: &mut [Vec<u32>],
        proposals: &mut [(u32, f32)],
        job: &Job,
    ) -> Result<(), Interrupted> {
        for (factor, &size) in self.centres.factors.iter_mut().zip(sizes) {
            // As for a row of the mean weight, but light clusters must not attract every row.
            *factor = (1.0 + 1.0 / size.max(1.0)).recip() as f32;
        }
        let (centres, clusters, weights) = (&*self.centres, &*self.clusters, &self.sample.weights);
        let all = Vec::from_iter(0..sizes.len() as u32);
        let candidates = if shortlists[0].is_empty() { all.len() } else { 0 };
        let task = task_blocks(self.points.width(), candidates);
        let tasks = shortlists.chunks_mut(task).zip(proposals.chunks_mut(task * BLOCK)).enumerate();
        job.for_each(tasks, |(nth_task, (shortlists, proposals))| {
            let parts = shortlists.iter_mut().zip(proposals.chunks_mut(BLOCK));
            for (block, (shortlist, proposals)) in (nth_task * task..).zip(parts) {
                let is_full = shortlist.is_empty();
                let cheapest = blocks.scan::<SHORTLIST>(
                    block,
                    centres,
                    if is_full { &all } else { shortlist },
                );
                for (row, proposal) in proposals.iter_mut().enumerate() {
                    let (own, weight) =
                        (clusters[block * BLOCK + row], weights[block * BLOCK + row]);
                    let mut choices = cheapest.of(row);
                    if is_full {
                        shortlist.extend(choices.clone().map(|choice| choice.centre).chain([own]));
                    }
                    let Some(first) = choices.next() else { continue };
                    *proposal = (first.centre, first.cost);
                    // Leaving a cluster saves more than joining it would cost.
                    let rest = (1.0 - weight / sizes[own as usize]) as f32;
                    if let Some(second) = choices.next().filter(|_| first.centre == own)
                        && second.cost * rest * centres.factors[own as usize] < first.cost
                    {
                        proposal.0 = second.centre;
                    }
                }
                if is_full {
                    shortlist.sort_unstable();
                    shortlist.dedup();
                }
            }
        })
    }

    /// Returns how much the inertia fell.
    fn make_moves(
        &mut self,
        proposals: &[(u32, f32)],
        sizes: &mut [f64],
        job: &Job,
    ) -> Result<f64, Interrupted> {
        let Self { points, sample, clusters, centres } = self;
        let width = points.width();
        let (mut point, mut gain) = (vec![0.0; width], 0.0);
        let movers =
            Vec::from_iter((0..clusters.len()).filter(|&nth| proposals[nth].0 != clusters[nth]));
        centres.update(job.isa(), |coordinates| {
            for movers in movers.chunks(MOVES_PER_CHECK) {
                job.poll()?;
                job.isa().run(
                    #[inline(always)]
                    || {
                        for &nth in movers {
                            let (from, to) = (clusters[nth] as usize, proposals[nth].0 as usize);
                            let weight = sample.weights[nth];
                            let (rest, grown) =
                                (1.0 - weight / sizes[from], 1.0 + weight / sizes[to]);
                            points.project(sample.rows[nth], &mut point);
                            let spans = [from, to].map(|at| at * width..(at + 1) * width);
                            let [old, new] =
                                coordinates.get_disjoint_mut(spans).expect("two clusters");
                            let saving = f64::from(squared_distance(&point, old)) / rest
                                - f64::from(squared_distance(&point, new)) / grown;
                            if rest >= LEAST_REST && saving > 0.0 {
                                shift(old, &point, (1.0 - rest.recip()) as f32);
                                shift(new, &point, (1.0 - grown.recip()) as f32);
                                (sizes[from], sizes[to]) =
                                    (sizes[from] - weight, sizes[to] + weight);
                                clusters[nth] = to as u32;
                                gain += weight * saving;
                            }
                        }
                    },
                );
            }
            Ok(gain)
        })
    }
}

/// Moves `centre` by `share` of the way to `point`.
#[inline(always)]
fn shift(centre: &mut [f32], point: &[f32], share: f32) {
    for (centre, value) in centre.iter_mut().zip(point) {
        *centre += share * (value - *centre);
    }
}
