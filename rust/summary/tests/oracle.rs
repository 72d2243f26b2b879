//! The kernels against their definitions.

use coresift_runtime::{Job, stream};
use coresift_summary::{Error, Points, Start, choose, distance_sums};
use rand::RngExt;

fn table(seed: u64, len: usize) -> Vec<f32> {
    let mut rng = stream(seed, 0, 0);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn distance(first: &[f32], second: &[f32]) -> f64 {
    first.iter().zip(second).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
}

#[test]
fn sums_match_brute_force_and_are_the_same_on_every_path() {
    for (rows, others, columns) in [(1, 1, 1), (70, 7, 3), (300, 205, 20), (5, 0, 2)] {
        let (own, theirs) = (table(1, rows * columns), table(2, others * columns));
        let weights: Vec<f32> = table(3, others).iter().map(|own| own + 1.0).collect();
        let [points, reference] = [&own, &theirs].map(|own| Points::new(own, columns).unwrap());
        let sums = distance_sums(points, reference, &weights, &Job::default()).unwrap();
        for (row, sum) in own.chunks(columns).zip(&sums) {
            let terms = theirs.chunks(columns).zip(&weights);
            let exact: f64 = terms.map(|(to, &weight)| f64::from(weight) * distance(row, to)).sum();
            assert!((sum - exact).abs() <= 1e-5 * exact, "{sum} is not {exact}");
        }
        for job in Job::every_path() {
            assert_eq!(distance_sums(points, reference, &weights, &job).unwrap(), sums);
        }
    }
}

#[test]
fn no_single_swap_improves_the_result_on_any_path() {
    for (rows, columns, count) in [(1, 1, 1), (9, 2, 9), (130, 1, 7), (200, 5, 12)] {
        let values = table(4, rows * columns);
        let (points, job) = (Points::new(&values, columns).unwrap(), Job::default());
        let costs =
            distance_sums(points, points, &vec![count as f32 / rows as f32; rows], &job).unwrap();
        let row = |nth: u32| &values[nth as usize * columns..][..columns];
        let total = |kept: &[u32]| -> f64 {
            let spread = |a| kept.iter().map(|&b| distance(row(a), row(b))).sum::<f64>();
            kept.iter().map(|&own| costs[own as usize] - spread(own) / 2.0).sum()
        };
        let start = Start { rows: &[], count, seed: 5 };
        let kept = choose(points, &costs, start, 100, &job).unwrap();
        assert_eq!(kept.iter().collect::<std::collections::HashSet<_>>().len(), count);
        for slot in 0..count {
            for new in (0..rows as u32).filter(|own| !kept.contains(own)) {
                let mut other = kept.clone();
                other[slot] = new;
                assert!(total(&other) > total(&kept) - 1e-4);
            }
        }
        for job in Job::every_path() {
            assert_eq!(choose(points, &costs, start, 100, &job).unwrap(), kept);
        }
    }
}

#[test]
fn bad_input_is_refused() {
    assert_eq!(Points::new(&[f32::NAN], 1).unwrap_err(), Error::TooLarge);
    let points = Points::new(&[0.0, 1.0], 1).unwrap();
    for (rows, count) in [(&[0, 0][..], 2), (&[2], 1), (&[], 3), (&[0, 1], 1)] {
        let outcome = choose(points, &[0.0; 2], Start { rows, count, seed: 0 }, 1, &Job::default());
        assert!(matches!(outcome, Err(Error::Mismatch(_))));
    }
}
