//! The step that each leaf of a grown tree takes.

use coresift_runtime::{Interrupted, Job};

use crate::block::Block;
use crate::growing::Grower;
use crate::histogram::{curvature, gradient};
use crate::loss::quantile;
use crate::sample::Sample;
use crate::softmax::{self, LANES};
use crate::{Loss, Settings};

/// As a tree holds them.
pub fn leaf_values(
    grower: &Grower,
    sample: &Sample,
    blocks: &[Block],
    loss: Loss,
    settings: &Settings,
    job: &Job,
) -> Result<Vec<f32>, Interrupted> {
    let newton = |gradient: f64, curvature: f64| {
        let step = -gradient / (curvature + settings.penalty).max(1e-12);
        (settings.rate * step.clamp(-loss.longest_step(), loss.longest_step())) as f32
    };
    let leaves = &grower.leaves;
    // The drawn rows with their leaves, in the order in which the blocks hold them.
    let drawn = || {
        let mut homes = vec![0; grower.order.len()];
        for (nth, leaf) in leaves.iter().enumerate() {
            grower.order[leaf.span.clone()]
                .iter()
                .for_each(|&row| homes[row as usize] = nth as u16);
        }
        blocks.iter().flat_map(|block| &block.drawn).zip(homes)
    };
    let mut values = vec![0.0; leaves.len().next_multiple_of(32)];
    match loss {
        Loss::Softmax(classes) => {
            let stride = classes.next_multiple_of(LANES);
            let mut sums = vec![0.0; 2 * stride * leaves.len()];
            job.isa().run(
                #[inline(always)]
                || {
                    for (row, leaf) in drawn() {
                        let (label, chances) = Block::find(blocks, row.row);
                        let (gradients, curvatures) = sums[2 * stride * usize::from(leaf)..]
                            [..2 * stride]
                            .split_at_mut(stride);
                        softmax::accumulate(chances, row.weight, gradients, curvatures);
                        gradients[label as i32 as usize] -= row.weight;
                    }
                },
            );
            values.clear();
            for (gradients, curvatures) in
                sums.chunks_exact(2 * stride).map(|sums| sums.split_at(stride))
            {
                values.extend(
                    gradients.iter().zip(curvatures).map(|(&g, &h)| newton(g.into(), h.into())),
                );
                let end = values.len();
                values[end - (stride - classes)..].fill(0.0);
            }
        }
        // It has no curvature, so each leaf takes the quantile of its rows' misses.
        Loss::Pinball(share) => {
            let mut misses: Vec<_> =
                leaves.iter().map(|leaf| Vec::with_capacity(leaf.span.len())).collect();
            for (row, leaf) in drawn() {
                let (target, score) = Block::find(blocks, row.row);
                misses[usize::from(leaf)].push((target - score[0], row.weight));
            }
            job.for_each(values.iter_mut().zip(&mut misses), |(value, misses)| {
                *value = settings.rate as f32 * quantile(misses, share);
            })?;
        }
        _ => {
            for (value, leaf) in values.iter_mut().zip(leaves) {
                let [per_gradient, per_curvature] = sample.scales;
                *value = newton(
                    f64::from(gradient(leaf.total)) / per_gradient,
                    f64::from(curvature(leaf.total)) / per_curvature,
                );
            }
        }
    }
    Ok(values)
}
