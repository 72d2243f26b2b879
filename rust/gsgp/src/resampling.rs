//! PSE: the fitness uses rows drawn in proportion to how badly the population predicts them.

use coresift_runtime::{Interrupted, Job, Stream};
use coresift_wide::{Line, vectorised};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use crate::fitting::{Goal, Workshop};
use crate::recipe::Recipe;
use crate::table::Tile;

/// For each of the goal's rows, the median absolute error over the brood.
pub fn median_errors(
    brood: &[Recipe],
    parents: &[&[Line]],
    goal: Goal,
    job: &Job,
) -> Result<Vec<f64>, Interrupted> {
    let (precision, rows) = (goal.table.precision(), goal.table.precision().rows());
    let mut medians = vec![0.0; rows * goal.weights.len()];
    let memory = || (Box::<Workshop>::default(), vec![0.0; rows * brood.len()]);
    job.for_each_with(
        medians.chunks_mut(rows).enumerate(),
        memory,
        |(shop, misses), (line, medians)| {
            for (member, recipe) in brood.iter().enumerate() {
                vectorised!(goal.table.vectors, simd, (
                    recipe: &'a Recipe = recipe,
                    parents: &'a [&'a [Line]] = parents,
                    tile: Tile<'a> = goal.table.tile(line..line + 1),
                    shop: &'a mut Workshop = shop,
                ) -> () {
                    let semantics = |parent: u32| tile.of(parents[parent as usize]);
                    recipe.express(simd, tile, semantics, &mut shop.scratch, &mut shop.child[..]);
                });
                for (row, (value, target)) in precision
                    .values(&shop.child[..1])
                    .zip(precision.values(&goal.targets[line..]))
                    .enumerate()
                {
                    misses[row * brood.len() + member] = (value - target).abs();
                }
            }
            for (median, misses) in medians.iter_mut().zip(misses.chunks_mut(brood.len())) {
                *median = *misses.select_nth_unstable_by(brood.len() / 2, f64::total_cmp).1;
            }
        },
    )?;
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
    use coresift_wide::{Precision, Vectors};

    use super::*;
    use crate::recipe::Scaling;
    use crate::table::Table;
    use crate::tree::{Token, Tree};

    #[test]
    fn rows_are_drawn_by_their_median_error() {
        let constant = |value| Recipe::Seed {
            tree: Tree(vec![Token::Constant(value)]),
            bounds: [-1e9, 1e9],
            scaling: Scaling::NONE,
        };
        let targets = [0.0, 1.0, 4.0].repeat(1000);
        let (job, lines) = (Job::default(), Precision::Double.to_lines(&targets, 94));
        let table = Table::new(
            Matrix::new(&targets, 1).unwrap(),
            0..3000,
            Vectors(job.isa(), Precision::Double),
            &|| Ok(()),
        )
        .unwrap();
        let goal = Goal { table: &table, targets: &lines, weights: &lines };
        let medians = median_errors(&[0.0, 0.0, 1e6].map(constant), &[], goal, &job).unwrap();
        let medians = medians[..3000].to_vec();
        assert_eq!(medians, targets);
        let mut counts = vec![1.0; 3000];
        redraw(&mut counts, medians.into_iter(), stream(0, 0, 0));
        let [easy, middling, hard] =
            [0, 1, 2].map(|first| counts[first..].iter().step_by(3).sum::<f64>());
        assert_eq!((easy, middling + hard), (0.0, 3000.0));
        assert!((hard - 2400.0).abs() < 100.0);
    }
}
