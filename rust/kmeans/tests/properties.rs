//! What every clustering must satisfy, on every vector path.

use coresift_kmeans::{Clusters, Settings, Table, kmeans};
use coresift_runtime::{Job, Matrix, stream};
use rand::RngExt;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn cluster(values: &[f64], columns: usize, settings: Settings, job: &Job) -> Clusters {
    kmeans(Table::Double(Matrix::new(values, columns).unwrap()), &settings, job).unwrap()
}

#[test]
fn centres_are_weighted_means_and_rows_are_near_their_own() {
    for (seed, job) in (0..).zip(Job::every_path()) {
        for (rows, columns, count) in [(1, 1, 1), (33, 2, 33), (300, 37, 7), (900, 3, 40)] {
            let rng = &mut stream(seed, 0, 0);
            let values = Vec::from_iter((0..rows * columns).map(|_| 1e6 + rng.random::<f64>()));
            let weights = Vec::from_iter((0..rows).map(|_| rng.random_range(0.5..3.0)));
            let settings =
                Settings { count, fixed: &[0], weights: Some(&weights), ..Settings::default() };
            let found = cluster(&values, columns, settings, &job);
            assert_eq!(found.centres.len(), count * columns);
            let (mut sums, mut sizes) = (vec![0.0; count * columns], vec![0.0; count]);
            let (mut own, mut nearest) = (0.0, 0.0);
            for (row, point) in values.chunks(columns).enumerate() {
                let label = found.labels[row] as usize;
                sizes[label] += weights[row];
                for (sum, value) in sums[label * columns..].iter_mut().zip(point) {
                    *sum += weights[row] * value;
                }
                let all = Vec::from_iter(found.centres.chunks(columns).map(|c| distance(c, point)));
                assert!((all[label] - found.distances[row]).abs() < 1e-5);
                own += all[label];
                nearest += all.into_iter().fold(f64::INFINITY, f64::min);
            }
            assert!(own <= 1.01 * nearest + 1e-5, "{own} against {nearest}");
            assert!(distance(&found.centres[..columns], &values) < 1e-6);
            for at in columns..count * columns {
                assert!((found.centres[at] - sums[at] / sizes[at / columns]).abs() < 1e-5);
            }
        }
    }
}

#[test]
fn tight_distant_groups_are_all_found_at_any_scale() {
    // More rows than the sample takes. Products cannot tell apart the groups of one day.
    let groups = Vec::from_iter((0..12_000).map(|row| row % 12));
    for (job, scale) in Job::every_path().iter().zip([1.0, 1e-200, 1e200, 1e-20, 1e20]) {
        let point = |&group: &usize| [(group / 4) as f64 * 1e9 * scale, (group % 4) as f64 * scale];
        let values = Vec::from_iter(groups.iter().flat_map(point));
        let found = cluster(&values, 2, Settings { count: 20, ..Settings::default() }, job);
        assert_eq!(found.centres.len(), 2 * 12);
        assert!(found.distances.iter().all(|&distance| distance == 0.0));
    }
}
