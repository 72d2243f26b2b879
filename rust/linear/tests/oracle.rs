//! The kernels against their definitions, on every vector path.

use coresift_linear::{LabelledRows, Pool, Ridge, Targets, exchange};
use coresift_runtime::{Job, Matrix, stream};
use rand::RngExt;

fn predict(output: &[f64], row: &[f64]) -> f64 {
    output[row.len()] + output.iter().zip(row).map(|(slope, value)| slope * value).sum::<f64>()
}

#[test]
fn counts_equal_a_plain_argmax() {
    let jobs = Job::every_path();
    for (seed, classes) in (0..).zip([2, 2, 3, 4, 5, 6, 11]) {
        let rng = &mut stream(seed, 0, 0);
        let (rows, columns, count) =
            (rng.random_range(1..9000), rng.random_range(1..20), rng.random_range(1..40));
        let outputs = if classes == 2 { 1 } else { classes };
        // Whole numbers from 0 to 4 make float32 exact, ties included.
        let values =
            Vec::from_iter((0..rows * columns).map(|_| f64::from(rng.random_range(0..3) * 2)));
        let labels = Vec::from_iter((0..rows).map(|_| rng.random_range(0..classes as u32)));
        let models = Vec::from_iter(
            (0..count * outputs * (columns + 1)).map(|_| f64::from(rng.random_range(-3..4))),
        );
        let inputs = Matrix::new(&values, columns).unwrap();

        let mut expected = vec![[0; 2]; count * classes];
        for (model, counts) in
            models.chunks(outputs * (columns + 1)).zip(expected.chunks_mut(classes))
        {
            for (row, &label) in values.chunks(columns).zip(&labels) {
                let mut scores =
                    Vec::from_iter(model.chunks(columns + 1).map(|output| predict(output, row)));
                if classes == 2 {
                    scores.insert(0, 0.0);
                }
                let winner = (0..classes)
                    .fold(0, |best, class| if scores[class] > scores[best] { class } else { best });
                counts[winner][usize::from(winner == label as usize)] += 1;
            }
        }
        for job in &jobs {
            let table = LabelledRows::new(inputs, &labels, classes, job).unwrap();
            assert_eq!(
                table.count(&models, job).unwrap(),
                expected,
                "{classes} classes, {:?}",
                job.isa()
            );
        }
    }
}

#[test]
fn the_penalised_gradient_vanishes_in_both_forms() {
    let (rows, columns, alpha) = (2100, 12, 0.7);
    let rng = &mut stream(0, 0, 0);
    let values = Vec::from_iter((0..rows * columns).map(|_| rng.random_range(5.0..9.0)));
    let targets = Vec::from_iter((0..rows).map(|_| rng.random::<f64>()));
    let inputs = Matrix::new(&values, columns).unwrap();
    let ridge = Ridge::new(inputs, Targets::Values(&targets), alpha, false).unwrap();
    let all = Vec::from_iter(0..rows as u32);
    let subsets = [&all[..1], &all[3..10], &all[20..32], &all[..]];
    for job in Job::every_path() {
        for (subset, model) in
            subsets.iter().zip(ridge.fit(&subsets, &job).unwrap().chunks(columns + 1))
        {
            let miss = |row: u32| predict(model, inputs.row(row)) - targets[row as usize];
            assert!(subset.iter().map(|&row| miss(row)).sum::<f64>().abs() < 1e-9);
            for (column, slope) in model[..columns].iter().enumerate() {
                let pull: f64 = subset.iter().map(|&row| miss(row) * inputs.row(row)[column]).sum();
                assert!((pull + alpha * slope).abs() < 1e-8);
            }
        }
    }
}

/// With one row on each axis and a penalty of 1, each member's coefficient is half its target.
#[test]
fn the_exchange_reports_the_miss_of_its_subset_on_every_path() {
    let (count, members) = (230, 40);
    let rng = &mut stream(0, 0, 0);
    let [targets, aim] =
        [(); 2].map(|()| Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..1.0))));
    let shrunk = |row: usize| if row < members { 0.5 } else { 1.0 };
    let (mut rows, mut solved) = (vec![0.0; count * count], vec![0.0; count * count]);
    for row in 0..count {
        (rows[row * (count + 1)], solved[row * (count + 1)]) = (1.0, shrunk(row));
    }
    let residuals = Vec::from_iter((0..count).map(|row| targets[row] * shrunk(row)));
    let model = Vec::from_iter((0..count).map(|row| targets[row] - residuals[row]));
    let pool = Pool {
        rows: Matrix::new(&rows, count).unwrap(),
        solved: Matrix::new(&solved, count).unwrap(),
        residuals: Matrix::new(&residuals, 1).unwrap(),
        labels: &vec![0; count],
        members,
        model: Matrix::new(&model, count).unwrap(),
        aim: Matrix::new(&aim, count).unwrap(),
    };
    let (kept, miss) = exchange(pool, 60, 0, &Job::default()).unwrap();
    let sum = |other: &[f64]| -> f64 {
        kept.iter().map(|&row| targets[row as usize] * other[row as usize]).sum()
    };
    let aim_square: f64 = aim.iter().map(|value| value * value).sum();
    assert!((miss - (1.0 - sum(&aim).powi(2) / (sum(&targets) * aim_square))).abs() < 1e-9);
    assert!(miss < 0.8);
    for job in Job::every_path() {
        assert_eq!(exchange(pool, 60, 0, &job).unwrap(), (kept.clone(), miss));
    }
}
