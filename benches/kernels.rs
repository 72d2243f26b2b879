//! Each kernel on one thread, on seeded tables of several sizes.

use std::time::Duration;

use coresift_boost::{Edges, Examples, Loss, Task, fit_all};
use coresift_gsgp::{Evolution, Precision, TrainingSet, Variant};
use coresift_knn::Metric;
use coresift_linear::{LabelledRows, Ridge, Targets};
use coresift_nsga2::{Search, Space};
use coresift_runtime::{Job, Matrix, stream};
use coresift_smits::{Problem, Weighting};
use criterion::{Criterion, criterion_group, criterion_main};
use rand::RngExt;

fn uniform(count: usize, seed: u64) -> Vec<f64> {
    let rng = &mut stream(seed, 0, 0);
    (0..count).map(|_| rng.random()).collect()
}

fn boost(criterion: &mut Criterion) {
    let (count, columns, job) = (50_000, 12, Job::default());
    let (values, rows) = (uniform(count * columns, 0), (0..count as u32).collect::<Vec<_>>());
    let bin = || Edges::learn(&values, columns, &[], &job).unwrap().bin(&values, &job).unwrap();
    criterion.bench_function(&format!("boost/bin/{count}x{columns}"), |bencher| bencher.iter(bin));
    let (bins, settings) =
        (bin(), coresift_boost::Settings { drawn_rows: count / 4, ..Default::default() });
    for (loss, levels) in
        [(Loss::Squared, 50.0), (Loss::Logistic, 2.0), (Loss::Softmax(100), 100.0)]
    {
        let target = |row: &[f64]| ((row[0] * row[1] + row[2]).fract() * levels).floor();
        let targets: Vec<f64> = values.chunks(columns).map(target).collect();
        let training = Examples { rows: &rows, targets: &targets, weights: None };
        let tasks = [Task { training, stopping: None, seed: 0 }];
        let fit = || fit_all(&bins, &tasks, loss, &settings, &job).unwrap().remove(0);
        criterion.bench_function(&format!("boost/fit/{loss:?}"), |bencher| bencher.iter(fit));
        let model = fit();
        criterion.bench_function(&format!("boost/predict/{loss:?}"), |bencher| {
            bencher.iter(|| model.predict(&bins, &rows, &job).unwrap());
        });
    }
}

fn knn(criterion: &mut Criterion) {
    for (rows, columns, p) in
        [(20_000, 2, 2.0), (2000, 16, 2.0), (8000, 16, 2.0), (2000, 16, 1.0), (2000, 256, 2.0)]
    {
        let values = uniform(rows * columns, 0);
        let (data, metric) = (Matrix::new(&values, columns).unwrap(), Metric::new(p).unwrap());
        criterion.bench_function(&format!("knn/{rows}x{columns}/p={p}"), |bencher| {
            bencher.iter(|| coresift_knn::knn(data, None, 5, metric, &Job::default()).unwrap());
        });
    }
}

fn kmeans(criterion: &mut Criterion) {
    for (rows, columns, count) in [(20_000, 16, 200), (5000, 384, 100), (130, 384, 10)] {
        let (values, job) = (uniform(rows * columns, 0), Job::default());
        let table = coresift_kmeans::Table::Double(Matrix::new(&values, columns).unwrap());
        let settings = coresift_kmeans::Settings { count, ..Default::default() };
        criterion.bench_function(&format!("kmeans/{rows}x{columns}/{count}"), |bencher| {
            bencher.iter(|| coresift_kmeans::kmeans(table, &settings, &job).unwrap());
        });
    }
}

fn smits(criterion: &mut Criterion) {
    for rows in [1000, 4000] {
        let (x, y, job) = (uniform(rows * 8, 0), uniform(rows, 1), Job::default());
        let (inputs, targets) = (Matrix::new(&x, 8).unwrap(), Matrix::new(&y, 1).ok());
        for (weighting, k) in
            [(Weighting::Proximity, 5), (Weighting::Remoteness, 5), (Weighting::Nonlinearity, 9)]
        {
            let problem =
                Problem::new(inputs, targets, weighting, k, Metric::new(2.0).unwrap()).unwrap();
            criterion.bench_function(&format!("weights/{weighting:?}/{rows}"), |bencher| {
                bencher.iter(|| coresift_smits::instance_weights(problem, &job).unwrap());
            });
            criterion.bench_function(&format!("rank/{weighting:?}/{rows}"), |bencher| {
                bencher.iter(|| coresift_smits::rank(problem, 0, &job).unwrap());
            });
        }
    }
}

fn nsga2(criterion: &mut Criterion) {
    for population in [100, 1000] {
        let (noise, job) = (uniform(10_000, 0), Job::default());
        let settings = coresift_nsga2::Settings { population, offspring: 2 * population, seed: 0 };
        criterion.bench_function(&format!("nsga2/ten generations/{population}"), |bencher| {
            bencher.iter(|| {
                let mut search =
                    Search::new(Space::new(10_000, 2, 200, None).unwrap(), settings).unwrap();
                while search.generation() < 10 {
                    let genomes = search.ask(usize::MAX, &job).unwrap();
                    let errors =
                        Vec::from_iter(genomes.iter().map(|genome| noise[genome[0] as usize]));
                    search.tell(&errors).unwrap();
                }
            });
        });
    }
}

fn ridge(criterion: &mut Criterion) {
    for (rows, columns, count, size) in
        [(1000, 20, 2, 30), (20_000, 16, 26, 700), (2000, 300, 10, 50)]
    {
        let (values, job) = (uniform(rows * columns, 0), Job::default());
        let inputs = Matrix::new(&values, columns).unwrap();
        let labels = Vec::from_iter((0..rows).map(|row| (row % count) as u32));
        let all = Vec::from_iter(0..rows as u32);
        let subsets = Vec::from_iter(all.windows(size).take(50));
        let ridge =
            Ridge::new(inputs, Targets::Classes { labels: &labels, count }, 1.0, false).unwrap();
        let table = LabelledRows::new(inputs, &labels, count, &job).unwrap();
        let models = ridge.fit(&subsets, &job).unwrap();
        criterion.bench_function(&format!("ridge fit/{size}x{columns}"), |bencher| {
            bencher.iter(|| ridge.fit(&subsets, &job).unwrap());
        });
        criterion.bench_function(&format!("ridge count/{rows}x{columns}"), |bencher| {
            bencher.iter(|| table.count(&models, &job).unwrap());
        });
    }
}

fn gsgp(criterion: &mut Criterion) {
    for (rows, variant) in [(800, Variant::Paper), (4000, Variant::Paper), (800, Variant::Scaled)] {
        let (values, targets, job) = (uniform(rows * 8, 0), uniform(rows, 1), Job::default());
        let inputs = Matrix::new(&values, 8).unwrap();
        let data = TrainingSet {
            inputs,
            targets: &targets,
            weights: &vec![1.0; rows],
            validation_rows: 0,
        };
        let settings = coresift_gsgp::Settings {
            variant,
            precision: Precision::Double,
            population: 1000,
            tournament: 10,
            depth: 6,
            crossover_rate: 0.5,
            step: 0.03,
            resampling_period: None,
            seed: 0,
        };
        let evolve = || {
            let mut evolution = Evolution::new(data, settings.clone(), &job).unwrap();
            (0..10).for_each(|_| _ = evolution.advance(&job).unwrap());
            evolution.model().unwrap()
        };
        criterion.bench_function(&format!("gsgp ten generations/{variant:?}/{rows}"), |bencher| {
            bencher.iter(evolve)
        });
        let model = evolve();
        criterion.bench_function(&format!("gsgp predict/{variant:?}/{rows}"), |bencher| {
            bencher.iter(|| model.predict(inputs, Precision::Double, &job).unwrap());
        });
    }
}

criterion_group! {
    name = kernels;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = boost, knn, kmeans, smits, nsga2, ridge, gsgp
}
criterion_main!(kernels);
