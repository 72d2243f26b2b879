//! The ranking against Algorithm 1 run from scratch after every removal.

use coresift_knn::Metric;
use coresift_runtime::{Job, Matrix, stream};
use coresift_smits::{Problem, Weighting, instance_weights, rank};
use rand::RngExt;

#[test]
fn every_removal_takes_the_lightest_row() {
    let jobs = Job::every_path();
    for seed in 0..48 {
        let rng = &mut stream(seed, 0, 0);
        let (rows, columns, k) =
            (rng.random_range(14..150), rng.random_range(1..4), rng.random_range(1..13));
        let levels = [1, 2, 4, 1000][seed as usize % 4];
        let weighting = [Weighting::Proximity, Weighting::Surrounding, Weighting::Nonlinearity]
            [seed as usize % 3];
        let mut draw =
            |count| Vec::from_iter((0..count).map(|_| f64::from(rng.random_range(0..levels))));
        check(&draw(rows * columns), &draw(rows), weighting, k, seed, &jobs);
    }
}

/// With one more neighbour than inputs, rows wait on bounds, which these tables strain.
#[test]
fn nonlinearity_waits_only_on_true_bounds() {
    let jobs = Job::every_path();
    for seed in 0..20 {
        let rng = &mut stream(seed, 0, 0);
        let (rows, columns) = (50, rng.random_range(7..12));
        let levels = [2, 5, 1 << 30][seed as usize % 3];
        let mut draw = || f64::from(rng.random_range(0..levels)) / f64::from(levels);
        let mut x = Vec::from_iter((0..rows * columns).map(|_| draw()));
        let (thinness, noise) =
            [(1.0, 1.0), (1e-4, 1.0), (1e-10, 1.0), (1.0, 1e-5), (1.0, 1e-14)][seed as usize % 5];
        x.iter_mut().step_by(columns).for_each(|value| *value *= thinness);
        let y = Vec::from_iter(x.chunks(columns).map(|row| row[1] - row[2] + noise * draw()));
        check(&x, &y, Weighting::Nonlinearity, columns + 1, seed, &jobs);
    }
}

fn check(x: &[f64], y: &[f64], weighting: Weighting, k: usize, seed: u64, jobs: &[Job]) {
    let (rows, columns, metric) = (y.len(), x.len() / y.len(), Metric::EUCLIDEAN);
    let (inputs, targets) = (Matrix::new(x, columns).unwrap(), Matrix::new(y, 1).unwrap());
    let mut living = Vec::from_iter(0..rows as u32);
    let mut removed = Vec::new();
    while living.len() > k {
        let take =
            |table: Matrix| Vec::from_iter(living.iter().flat_map(|&row| table.row(row)).copied());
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
    for job in jobs {
        let mut order = rank(problem, seed, job).unwrap().order;
        assert_eq!(order[k..], removed, "seed {seed}, {:?}", job.isa());
        order[..k].sort_unstable();
        assert_eq!(order[..k], living);
    }
}
