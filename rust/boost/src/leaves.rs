//! The step that each leaf of a grown tree takes.

use coresift_runtime::{Interrupted, Job};

use crate::block::Block;
use crate::frontier::Leaf;
use crate::growing::Grower;
use crate::histogram::{curvature, gradient};
use crate::loss::quantile;
use crate::sample::Sample;
use crate::softmax::{self, LANES};
use crate::{Loss, Settings};

/// These rows' chances stay in the cache while they are summed for a few classes at a time.
const BATCH_ROWS: usize = 64;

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
    // A sampled row's weight, target and state.
    let find = |&row: &u32| {
        let (row, weight) = sample.origins[row as usize];
        let (target, state) = Block::find(blocks, row);
        (weight, target, state)
    };
    let rows = |leaf: &Leaf| &grower.order[leaf.span.clone()];
    let mut values = vec![0.0; leaves.len().next_multiple_of(32)];
    match loss {
        Loss::Softmax(classes) => {
            let (stride, isa) = (classes.next_multiple_of(LANES), job.isa());
            values = vec![0.0; stride * leaves.len()];
            let tasks = values.chunks_exact_mut(stride).zip(leaves);
            job.for_each_with(
                tasks,
                || (vec![0.0; 2 * stride], Vec::new()),
                |(sums, batch), (values, leaf)| {
                    sums.fill(0.0);
                    let (gradients, curvatures) = sums.split_at_mut(stride);
                    for rows in rows(leaf).chunks(BATCH_ROWS) {
                        batch.clear();
                        batch.extend(rows.iter().map(find));
                        isa.run(
                            #[inline(always)]
                            || softmax::accumulate(batch, gradients, curvatures),
                        );
                    }
                    for (class, value) in values[..classes].iter_mut().enumerate() {
                        *value = newton(gradients[class].into(), curvatures[class].into());
                    }
                },
            )?;
        }
        // It has no curvature, so each leaf takes the quantile of its rows' misses.
        Loss::Pinball(share) => {
            job.for_each_with(values.iter_mut().zip(leaves), Vec::new, |misses, (value, leaf)| {
                misses.clear();
                misses.extend(
                    rows(leaf)
                        .iter()
                        .map(find)
                        .map(|(weight, target, score)| (target - score[0], weight)),
                );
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
