//! PSE: the fitness uses rows drawn in proportion to how badly the population predicts them.

use coresift_runtime::{Interrupted, Job, Stream};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use crate::fitting::Workshop;
use crate::recipe::Recipe;
use crate::table::Table;

const ROWS_PER_TASK: usize = 64;

/// For each row that has a target, the median absolute error over the brood.
pub fn median_errors(
    brood: &[Recipe],
    parents: &[&[f64]],
    table: &Table,
    targets: &[f64],
    job: &Job,
) -> Result<Vec<f64>, Interrupted> {
    let (mut medians, isa) = (vec![0.0; targets.len()], job.isa());
    let memory = || (Box::<Workshop>::default(), vec![0.0; ROWS_PER_TASK * brood.len()]);
    let tasks = medians.chunks_mut(ROWS_PER_TASK).enumerate();
    job.for_each_with(tasks, memory, |(shop, misses), (task, medians)| {
        for tile in table.tiles(task * ROWS_PER_TASK..task * ROWS_PER_TASK + medians.len()) {
            for (member, recipe) in brood.iter().enumerate() {
                let semantics = |parent: u32| tile.of(parents[parent as usize]);
                let child = &mut shop.child.0[..tile.len];
                isa.run(
                    #[inline(always)]
                    || _ = recipe.express(tile, semantics, &mut shop.scratch, child),
                );
                for (row, (value, target)) in child.iter().zip(tile.of(targets)).enumerate() {
                    misses[row * brood.len() + member] = (value - target).abs();
                }
            }
        }
        for (median, misses) in medians.iter_mut().zip(misses.chunks_mut(brood.len())) {
            *median = *misses.select_nth_unstable_by(brood.len() / 2, f64::total_cmp).1;
        }
    })?;
    Ok(medians)
}

/// Draws as many rows as there are, with replacement, and counts each row's draws. If the
/// population makes no error there is nothing to draw by, and the counts stay.
pub fn redraw(counts: &mut [f64], chances: impl Iterator<Item = f64>, rng: Stream) {
    if let Ok(rows) = WeightedIndex::new(chances) {
        counts.fill(0.0);
        rows.sample_iter(rng).take(counts.len()).for_each(|row| counts[row] += 1.0);
    }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::{Matrix, stream};

    use super::*;
    use crate::recipe::Scaling;
    use crate::tree::{Token, Tree};

    #[test]
    fn rows_are_drawn_by_their_median_error() {
        let constant = |value| Recipe::Seed {
            tree: Tree(vec![Token::Constant(value)]),
            bounds: [-1e9, 1e9],
            scaling: Scaling::NONE,
        };
        let targets = [0.0, 1.0, 4.0].repeat(1000);
        let table = Table::new(Matrix::new(&targets, 1).unwrap(), 0..3000);
        let medians =
            median_errors(&[0.0, 0.0, 1e6].map(constant), &[], &table, &targets, &Job::default())
                .unwrap();
        assert_eq!(medians, targets);
        let mut counts = vec![1.0; 3000];
        redraw(&mut counts, medians.into_iter(), stream(0, 0, 0));
        let [easy, middling, hard] =
            [0, 1, 2].map(|first| counts[first..].iter().step_by(3).sum::<f64>());
        assert_eq!((easy, middling + hard), (0.0, 3000.0));
        assert!((hard - 2400.0).abs() < 100.0);
    }
}
