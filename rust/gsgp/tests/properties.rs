//! What holds for every run, on every vector path.

use coresift_gsgp::{Evolution, Model, Precision, Settings, TrainingSet, Variant};
use coresift_runtime::{Job, Matrix, stream};
use rand::RngExt;

/// Checks each generation, and returns the last model.
fn run(variant: Variant, precision: Precision, seed: u64, size: f64, job: &Job) -> Model {
    let rng = &mut stream(seed, 0, 0);
    let (rows, columns) = (rng.random_range(1..900), rng.random_range(1..5));
    let values = Vec::from_iter((0..rows * columns).map(|_| rng.random_range(-size..size)));
    let targets = Vec::from_iter(values.chunks(columns).map(|row| row[0].sin()));
    let weights = Vec::from_iter((0..rows).map(|_| rng.random_range(0.5..1.5)));
    let inputs = Matrix::new(&values, columns).unwrap();
    let data = TrainingSet { inputs, targets: &targets, weights: &weights, validation_rows: 0 };
    let settings = Settings {
        variant,
        precision,
        population: 30,
        tournament: 3,
        depth: 6,
        crossover_rate: 0.5,
        step: 0.1,
        resampling_period: None,
        seed,
    };
    let mut evolution = Evolution::new(data, settings, job).unwrap();
    // In float32 a least-squares fit foresees its error less exactly.
    let (rounding, rise) =
        if precision == Precision::Double { (1e-12, 1.0) } else { (1e-5, 1.001) };
    let mut before = f64::INFINITY;
    for _ in 0..15 {
        let error = evolution.advance(job).unwrap().training;
        assert!(
            error <= rise * before && error.is_finite(),
            "{variant:?}, {size:e}: {error:e} after {before:e}"
        );
        before = error;
        let predicted = evolution.model().unwrap().predict(inputs, precision, job).unwrap();
        assert_eq!(predicted, evolution.best_semantics());
        let squares =
            predicted.iter().zip(&targets).zip(&weights).map(|((p, t), w)| w * (p - t).powi(2));
        assert!(
            (squares.sum::<f64>() / weights.iter().sum::<f64>() - error).abs() <= rounding * error
        );
    }
    evolution.model().unwrap()
}

#[test]
fn the_error_never_rises_and_the_model_repeats_the_semantics_on_every_path() {
    let jobs = Job::every_path();
    for (seed, size) in (0..).zip([1.0, 3.0, 1e3, 1e300]) {
        for variant in [Variant::Paper, Variant::Scaled] {
            for precision in [Precision::Double, Precision::Single] {
                let run = |job| run(variant, precision, seed, size, job);
                let expected = run(&jobs[0]);
                jobs[1..].iter().for_each(|job| assert!(run(job) == expected));
            }
        }
    }
}

#[test]
fn a_blend_is_a_weighted_mean() {
    let job = Job::default();
    let [a, b] = [Variant::Paper, Variant::Scaled]
        .map(|variant| run(variant, Precision::Double, 7, 2.0, &job));
    let values = [0.3; 4];
    let inputs = (1..5).map(|columns| Matrix::new(&values[..columns], columns).unwrap());
    let row =
        inputs.into_iter().find(|&row| a.predict(row, Precision::Double, &job).is_ok()).unwrap();
    let [mean, a, b] = [&a.blend(3, &b).unwrap(), &a, &b]
        .map(|model| model.predict(row, Precision::Double, &job).unwrap()[0]);
    assert!((mean - (3.0 * a + b) / 4.0).abs() < 1e-14);
}

#[test]
fn any_damage_to_a_stored_model_is_noticed() {
    let model = run(Variant::Scaled, Precision::Double, 0, 1.0, &Job::default());
    let bytes = model.to_bytes().unwrap();
    assert_eq!(Model::from_bytes(&bytes), Ok(model));
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 4;
        assert!(Model::from_bytes(&flipped).is_err() && Model::from_bytes(&bytes[..at]).is_err());
    }
}
