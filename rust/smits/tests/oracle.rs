//! The ranking against Algorithm 1 run from scratch after every removal.

use coresift_knn::Metric;
use coresift_runtime::{Job, Matrix, stream};
use coresift_smits::{Problem, Weighting, instance_weights, rank};
use rand::RngExt;

#[test]
fn every_removal_takes_the_lightest_row() {
    let (jobs, metric) = (Job::every_path(), Metric::new(2.0).unwrap());
    for seed in 0..48 {
        let rng = &mut stream(seed, 0, 0);
        let (rows, columns, k) =
            (rng.random_range(14..150), rng.random_range(1..4), rng.random_range(1..13));
        let levels = [1, 2, 4, 1000][seed as usize % 4];
        let weighting = [Weighting::Proximity, Weighting::Surrounding, Weighting::Nonlinearity]
            [seed as usize % 3];
        let mut draw =
            |count| Vec::from_iter((0..count).map(|_| f64::from(rng.random_range(0..levels))));
        let (x, y) = (draw(rows * columns), draw(rows));
        let (inputs, targets) = (Matrix::new(&x, columns).unwrap(), Matrix::new(&y, 1).unwrap());

        let mut living = Vec::from_iter(0..rows as u32);
        let mut removed = Vec::new();
        while living.len() > k {
            let take = |table: Matrix| {
                Vec::from_iter(living.iter().flat_map(|&row| table.row(row)).copied())
            };
            let (x, y) = (take(inputs), take(targets));
            let rest = Problem::new(
                Matrix::new(&x, columns).unwrap(),
                Matrix::new(&y, 1).ok(),
                weighting,
                k,
                metric,
            );
            let weights = instance_weights(rest.unwrap(), &Job::default()).unwrap();
            let lightest =
                (0..living.len()).min_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap();
            removed.insert(0, living.remove(lightest));
        }
        let problem = Problem::new(inputs, Some(targets), weighting, k, metric).unwrap();
        for job in &jobs {
            let mut order = rank(problem, seed, job).unwrap().order;
            assert_eq!(order[k..], removed, "seed {seed}, {:?}", job.isa());
            order[..k].sort_unstable();
            assert_eq!(order[..k], living);
        }
    }
}
