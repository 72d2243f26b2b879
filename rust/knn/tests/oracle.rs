//! The search against brute force, on every vector path.

use coresift_knn::{Index, Metric, Neighbours, knn};
use coresift_runtime::{Job, Matrix, Stream, stream};
use rand::RngExt;

type Cell = fn(&mut Stream) -> f64;

const TABLES: [(&str, Cell); 13] = [
    ("uniform", |rng| rng.random()),
    ("ties", |rng| rng.random_range(0..3).into()),
    ("near ties", |rng| f64::from(rng.random_range(0..3)) * 0.1 + rng.random::<f64>() * 1e-9),
    ("far from the origin", |rng| 1e9 + rng.random::<f64>()),
    ("distant clusters", |rng| f64::from(rng.random_range(0..2)) * 1e7 + rng.random::<f64>()),
    ("heavy tails", |rng| 10f64.powf(rng.random_range(-30.0..30.0))),
    ("overflow", |rng| rng.random_range(-1.0..1.0) * 1.7e308),
    ("underflow", |rng| rng.random::<f64>() * 3e-162),
    ("sentinels", |rng| if rng.random_bool(0.02) { -3.4e38 } else { rng.random() }),
    ("largest sentinels", |rng| if rng.random_bool(0.01) { f64::MAX } else { rng.random() }),
    ("subnormal", |rng| f64::from_bits(rng.random_range(0..1000))),
    ("signed zeros", |rng| [0.0, -0.0, 1.0][rng.random_range(0..3)]),
    ("constant", |_| 7.0),
];

fn brute_force(data: Matrix, queries: Option<Matrix>, k: usize, metric: Metric) -> Neighbours {
    let (mut distances, mut rows) = (Vec::new(), Vec::new());
    let asking = queries.unwrap_or(data);
    for query in 0..asking.rows() as u32 {
        let others = (0..data.rows() as u32).filter(|&row| queries.is_some() || row != query);
        let mut all = Vec::from_iter(others.map(|row| {
            let (a, b) = (asking.row(query), data.row(row));
            let distance = metric.distance(a, b);
            (metric.rank(distance, a, b), row, distance)
        }));
        all.sort_unstable_by_key(|entry| (entry.0, entry.1));
        distances.extend(all[..k].iter().map(|entry| entry.2));
        rows.extend(all[..k].iter().map(|entry| entry.1));
    }
    Neighbours { distances, rows }
}

fn table(rng: &mut Stream, cell: Cell, cells: usize) -> Vec<f64> {
    (0..cells).map(|_| cell(rng)).collect()
}

#[test]
fn equals_brute_force() {
    let jobs = Job::every_path();
    for (seed, (name, cell)) in (0..).zip(TABLES) {
        let rng = &mut stream(seed, 0, 0);
        for p in [0.001, 0.5, 1.0, 1.3, 1.7, 2.0, 3.0, 50.0, f64::INFINITY] {
            for columns in [1, 3, 33, 70] {
                let rows = rng.random_range(2..if columns > 3 { 60 } else { 250 });
                let k = rng.random_range(1..rows.min(12));
                let values = table(rng, cell, rows * columns);
                let mut outside = table(rng, cell, 10 * columns);
                outside[0] = -1e200;
                let (data, metric) =
                    (Matrix::new(&values, columns).unwrap(), Metric::new(p).unwrap());
                for queries in [None, Some(Matrix::new(&outside, columns).unwrap())] {
                    let expected = brute_force(data, queries, k, metric);
                    for job in &jobs {
                        let found = knn(data, queries, k, metric, job).unwrap();
                        assert!(
                            found == expected,
                            "{name}, p={p}, {rows}x{columns}, {:?}",
                            job.isa()
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn equals_brute_force_across_many_shelves() {
    let rng = &mut stream(1, 0, 0);
    let (values, outside) = (table(rng, TABLES[0].1, 2 * 270_000), table(rng, TABLES[0].1, 2 * 20));
    let (data, queries) = (Matrix::new(&values, 2).unwrap(), Matrix::new(&outside, 2).ok());
    let metric = Metric::new(2.0).unwrap();
    let found = knn(data, queries, 5, metric, &Job::default()).unwrap();
    assert_eq!(found, brute_force(data, queries, 5, metric));
}

#[test]
fn equals_brute_force_across_blocks_of_every_size() {
    let jobs = Job::every_path();
    for (seed, (name, cell)) in (0..).zip(TABLES) {
        let rng = &mut stream(seed, 1, 0);
        for (turn, (columns, p, k)) in
            [(2, 2.0, 3), (5, 1.0, 7), (7, 2.0, 80)].into_iter().enumerate()
        {
            let (values, metric) = (table(rng, cell, 6000 * columns), Metric::new(p).unwrap());
            let data = Matrix::new(&values, columns).unwrap();
            let first = Matrix::new(&values[..24 * columns], columns).ok();
            let expected = brute_force(data, first, k, metric);
            let job = &jobs[(seed as usize + turn) % jobs.len()];
            assert!(knn(data, first, k, metric, job).unwrap() == expected, "{name}, {columns}");
        }
    }
}

#[test]
fn removed_rows_are_not_found() {
    let data = Matrix::new(&[0.0, 0.0, 0.0, 1.0, 2.0], 1).unwrap();
    let job = Job::default();
    let mut index = Index::new(data, &[0, 1, 2, 3, 4], Metric::new(2.0).unwrap(), &job).unwrap();
    [1, 0, 3].into_iter().for_each(|row| index.remove(row));
    let mut rows = Vec::new();
    index.search(data, &[0], 3, &job, |_, found| rows.extend(found.iter().map(|n| n.row))).unwrap();
    assert_eq!(rows, [2, 4]);
}
