//! Each tree against one that is grown by trying every split on the rows themselves.

use std::collections::HashSet;

use coresift_boost::{Bins, Edges, Error, Examples, Loss, Model, Settings, Task, fit_all};
use coresift_runtime::{Interrupted, Isa, Job, Workers, stream};
use rand::RngExt;

const COLUMNS: usize = 4;
const ALL: [usize; COLUMNS] = [0, 1, 2, 3];
const CATEGORY: usize = 3;
const LEVELS: usize = 5;
const LOSSES: [Loss; 10] = [
    Loss::Squared,
    Loss::Huber(0.4),
    Loss::Pinball(0.5),
    Loss::Pinball(0.9),
    Loss::Tweedie(1.0),
    Loss::Tweedie(1.5),
    Loss::Tweedie(2.0),
    Loss::Logistic,
    Loss::Softmax(3),
    Loss::Softmax(5),
];

struct Table {
    values: Vec<f64>,
    bins: Bins,
    rows: Vec<u32>,
    targets: Vec<f64>,
    weights: Vec<f64>,
}

impl Table {
    /// Two numbers, a number with missing cells and a category. Its weights have a mean of 1.
    fn new(count: usize, loss: Loss, seed: u64) -> Self {
        let rng = &mut stream(seed, 0, 0);
        let (mut values, mut targets) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let [a, b, c] = [0; 3].map(|_| f64::from(rng.random_range(-20..20)) / 20.0);
            let (level, is_missing) = (rng.random_range(0..LEVELS), rng.random_bool(0.2));
            values.extend([a, b, if is_missing { f64::NAN } else { c }, level as f64]);
            let signal = a * b + if is_missing { 1.0 } else { c } + (level % 2) as f64;
            let noisy = signal + rng.random::<f64>();
            targets.push(match loss {
                Loss::Tweedie(_) => noisy.exp(),
                Loss::Logistic => f64::from(noisy > 1.2),
                Loss::Softmax(classes) => (1.5 * noisy).rem_euclid(classes as f64).floor(),
                _ => noisy,
            });
        }
        let weights: Vec<f64> = (0..count).map(|_| 0.5 + rng.random::<f64>()).collect();
        let mean = weights.iter().sum::<f64>() / count as f64;
        let weights = weights.iter().map(|weight| weight / mean).collect();
        let bins = binned(&values, COLUMNS, &[CATEGORY]);
        Self { values, bins, rows: (0..count as u32).collect(), targets, weights }
    }

    fn examples(&self, span: std::ops::Range<usize>) -> Examples<'_> {
        Examples {
            rows: &self.rows[span.clone()],
            targets: &self.targets[span.clone()],
            weights: Some(&self.weights[span]),
        }
    }

    fn fit(&self, loss: Loss, settings: &Settings, job: &Job) -> Result<Model, Error> {
        let task = Task { training: self.examples(0..self.rows.len()), stopping: None, seed: 7 };
        Ok(fit_all(&self.bins, &[task], loss, settings, job)?.remove(0))
    }

    /// The scores before the first tree, and after each.
    fn stages(&self, loss: Loss, settings: &Settings, trees: usize) -> Vec<Vec<f64>> {
        let fit = |trees| self.fit(loss, &Settings { trees, ..settings.clone() }, &Job::default());
        (0..=trees).map(|trees| self.scores(&fit(trees).unwrap())).collect()
    }

    fn scores(&self, model: &Model) -> Vec<f64> {
        let scores = model.predict(&self.bins, &self.rows, &Job::default()).unwrap();
        scores.into_iter().map(f64::from).collect()
    }
}

fn binned(values: &[f64], columns: usize, categorical: &[usize]) -> Bins {
    let job = Job::default();
    Edges::learn(values, columns, categorical, &job).unwrap().bin(values, &job).unwrap()
}

/// The gradient and curvature of the chance that the label is in `group`, or of a plain score.
fn derivatives(loss: Loss, target: f64, scores: &[f64], group: u32) -> [f64; 2] {
    let (score, miss) = (scores[0], scores[0] - target);
    let of_chance = |chance: f64, target: f64| [chance - target, chance * (1.0 - chance)];
    match loss {
        Loss::Squared => [miss, 1.0],
        Loss::Huber(reach) => {
            let reach = f64::from(reach);
            [miss.clamp(-reach, reach), (reach / miss.abs()).min(1.0)]
        }
        Loss::Pinball(_) if score as f32 == target as f32 => [0.0, 1.0],
        Loss::Pinball(share) => [f64::from(miss > 0.0) - f64::from(share), 1.0],
        Loss::Tweedie(power) => {
            let (mean, power) = (score.exp(), f64::from(power));
            [(mean - target) * mean.powf(1.0 - power), mean.powf(2.0 - power)]
        }
        Loss::Logistic => of_chance(1.0 / (1.0 + (-score).exp()), target),
        Loss::Softmax(classes) => {
            let mass = |group: u32| -> f64 {
                let members = (0..classes).filter(|class| group >> class & 1 == 1);
                members.map(|class| scores[class].exp()).sum()
            };
            of_chance(mass(group) / mass(u32::MAX), f64::from(group >> target as u32 & 1))
        }
    }
}

fn sum(rows: &[usize], each: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|nth| rows.iter().map(|&row| each[row][nth]).sum())
}

/// The gain and both sides of the best split of `rows` by the `seen` columns.
fn best_split(
    table: &Table,
    rows: &[usize],
    each: &[[f64; 2]],
    seen: &[usize],
    settings: &Settings,
) -> Option<(f64, [Vec<usize>; 2])> {
    let value = |row: usize, column: usize| table.values[row * COLUMNS + column];
    let row_curvature = sum(rows, each)[1] / rows.len() as f64;
    let mut splits: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    for &column in seen.iter().filter(|&&column| column != CATEGORY) {
        for missing in [f64::MIN, f64::MAX] {
            let filled = |row| Some(value(row, column)).filter(|v| !v.is_nan()).unwrap_or(missing);
            let mut pivots: Vec<f64> = rows.iter().map(|&row| filled(row)).collect();
            pivots.sort_by(f64::total_cmp);
            pivots.dedup();
            splits.extend(
                pivots.iter().map(|&pivot| rows.iter().partition(|&&row| filled(row) <= pivot)),
            );
        }
    }
    // Categories with enough rows are ordered by their shrunk means, and cut from either end.
    let shrinking = settings.least_rows as f64 * row_curvature;
    let mut levels: Vec<(f64, f64)> = (0..LEVELS)
        .filter(|_| seen.contains(&CATEGORY))
        .filter_map(|level| {
            let is_member = |row: &usize| value(*row, CATEGORY) == level as f64;
            let [g, h] = sum(&rows.iter().copied().filter(is_member).collect::<Vec<_>>(), each);
            (h > 0.95 * shrinking).then_some((g / (h + shrinking), level as f64))
        })
        .collect();
    levels.sort_by(|a, b| a.0.total_cmp(&b.0));
    for set in (0..=levels.len()).flat_map(|cut| [&levels[..cut], &levels[cut..]]) {
        let is_in = |row: usize| set.iter().any(|level| level.1 == value(row, CATEGORY));
        splits.push(rows.iter().partition(|&&row| is_in(row)));
    }
    let score =
        |rows: &[usize]| sum(rows, each)[0].powi(2) / (sum(rows, each)[1] + settings.penalty);
    let least = (settings.least_rows as f64 - 0.5) * row_curvature;
    let allowed = splits.into_iter().filter(|(a, b)| {
        rows.len() >= 2 * settings.least_rows && sum(a, each)[1].min(sum(b, each)[1]) >= least
    });
    let gains = allowed.map(|(a, b)| (score(&a) + score(&b) - score(rows), [a, b]));
    gains.filter(|split| split.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))
}

fn weighted_quantile(mut pairs: Vec<[f64; 2]>, share: f64) -> f64 {
    pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let mut wanted = share * pairs.iter().map(|pair| pair[1]).sum::<f64>();
    let is_reached = |pair: &&[f64; 2]| {
        wanted -= pair[1];
        wanted <= 0.0
    };
    pairs.iter().find(is_reached).unwrap()[0]
}

/// `scores` after one more tree, on the `seen` columns.
fn boosted(
    table: &Table,
    loss: Loss,
    scores: &[f64],
    group: u32,
    seen: &[usize],
    settings: &Settings,
) -> Vec<f64> {
    let (count, outputs) = (table.rows.len(), scores.len() / table.rows.len());
    let weighted = |group: u32| -> Vec<[f64; 2]> {
        let both = |row: usize| {
            derivatives(loss, table.targets[row], &scores[row * outputs..][..outputs], group)
        };
        (0..count).map(|row| both(row).map(|value| value * table.weights[row])).collect()
    };
    let each = weighted(group);
    let searched = |rows: Vec<usize>| (best_split(table, &rows, &each, seen, settings), rows);
    let mut leaves = vec![searched((0..count).collect())];
    while leaves.len() < settings.leaves {
        let splits =
            leaves.iter().enumerate().filter_map(|(at, leaf)| Some((at, leaf.0.as_ref()?)));
        let Some((at, (_, sides))) = splits.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else { break };
        leaves.splice(at..=at, sides.clone().map(searched));
    }
    let (mut after, each): (_, Vec<_>) =
        (scores.to_vec(), (0..outputs).map(|at| weighted(1 << at)).collect());
    for (output, rows) in (0..outputs).flat_map(|at| leaves.iter().map(move |leaf| (at, &leaf.1))) {
        let [gradient, curvature] = sum(rows, &each[output]);
        let step = match loss {
            Loss::Pinball(share) => {
                let miss = |&row: &usize| [table.targets[row] - scores[row], table.weights[row]];
                weighted_quantile(rows.iter().map(miss).collect(), share.into())
            }
            Loss::Tweedie(_) => (-gradient / (curvature + settings.penalty)).clamp(-2.0, 2.0),
            _ => -gradient / (curvature + settings.penalty),
        };
        rows.iter().for_each(|row| after[row * outputs + output] += settings.rate * step);
    }
    after
}

fn is_close(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4)
}

#[test]
fn splits_and_leaf_values_match_the_oracle_for_every_loss() {
    for (seed, loss) in (0..).zip(LOSSES) {
        let table = Table::new(150, loss, seed);
        let settings = Settings { leaves: 6, least_rows: 4, rate: 0.5, ..Settings::default() };
        let scores = table.stages(loss, &settings, 3);
        // Softmax's group is random, so any half of the classes may be the one.
        let groups: Vec<u32> = match loss {
            Loss::Softmax(classes) => {
                (0..1u32 << classes).filter(|set| set.count_ones() == classes as u32 / 2).collect()
            }
            _ => vec![0],
        };
        for (nth, pair) in scores.windows(2).enumerate() {
            let agrees = |&group: &u32| {
                is_close(&boosted(&table, loss, &pair[0], group, &ALL, &settings), &pair[1])
            };
            assert!(pair[0] != pair[1] && groups.iter().any(agrees), "{loss:?}, tree {nth}");
        }
    }
}

#[test]
fn deep_trees_match_the_oracle() {
    // Past 256 leaves their numbers need a second byte, and past 1,024 the rows walk. With some
    // seeds two splits tie within float32's rounding, and the oracle takes the other.
    for (rows, leaves) in [(2500, 300), (9000, 1500)] {
        let table = Table::new(rows, Loss::Squared, 12);
        let settings = Settings { leaves, least_rows: 3, penalty: 0.0, ..Settings::default() };
        let stages = table.stages(Loss::Squared, &settings, 2);
        let values: HashSet<u64> = stages[1].iter().map(|score| score.to_bits()).collect();
        assert!(values.len() > leaves * 99 / 100, "{} of {leaves} leaves", values.len());
        for pair in stages.windows(2) {
            let expected = boosted(&table, Loss::Squared, &pair[0], 0, &ALL, &settings);
            assert!(is_close(&expected, &pair[1]), "{leaves} leaves");
        }
    }
}

#[test]
fn each_tree_matches_the_oracle_on_its_share_of_the_columns() {
    let table = Table::new(300, Loss::Squared, 9);
    for (column_share, count) in [(1e-9, 1), (0.5, 2), (0.8, 3)] {
        let settings = Settings { leaves: 12, least_rows: 4, column_share, ..Settings::default() };
        let sets = (0..1u32 << COLUMNS).filter(|set| set.count_ones() == count);
        let sets: Vec<Vec<usize>> =
            sets.map(|set| ALL.into_iter().filter(|at| set >> at & 1 == 1).collect()).collect();
        let seen = |pair: &[Vec<f64>]| {
            let expected = |seen| boosted(&table, Loss::Squared, &pair[0], 0, seen, &settings);
            sets.iter().find(|seen| is_close(&expected(seen), &pair[1])).expect("one set agrees")
        };
        let seen: HashSet<_> =
            table.stages(Loss::Squared, &settings, 8).windows(2).map(seen).collect();
        assert!(seen.len() > 2, "the trees saw only {seen:?}");
    }
}

#[test]
fn a_share_of_many_columns_gives_the_tree_of_those_columns_alone() {
    let (count, width, rng) = (400, 27, &mut stream(10, 0, 0));
    let values: Vec<f64> =
        (0..count * width).map(|_| f64::from(rng.random_range(0..10)) / 10.0).collect();
    let scores = |columns: &[usize], column_share: f64, target: &dyn Fn(&[f64]) -> f64| {
        let targets = values.chunks(width).map(target).collect();
        let values: Vec<f64> =
            values.chunks(width).flat_map(|row| columns.iter().map(|&at| row[at])).collect();
        let (bins, rows) = (binned(&values, columns.len(), &[]), (0..count as u32).collect());
        let table = Table { values, bins, rows, targets, weights: vec![1.0; count] };
        table.stages(
            Loss::Squared,
            &Settings { least_rows: 3, column_share, ..Settings::default() },
            1,
        )
    };
    let all: Vec<usize> = (0..width).collect();
    let is_seen = |&column: &usize| {
        let alone = |row: &[f64]| f64::from(row[column] > 0.5);
        is_close(&scores(&all, 0.6, &alone)[1], &scores(&[column], 1.0, &alone)[1])
    };
    let (seen, total): (Vec<usize>, _) =
        (all.iter().copied().filter(is_seen).collect(), |row: &[f64]| row.iter().sum());
    assert_eq!(seen.len(), 16);
    assert_eq!(scores(&all, 0.6, &total), scores(&seen, 1.0, &total));
}

#[test]
fn a_fit_starts_from_the_best_constant() {
    for loss in LOSSES.into_iter().filter(|loss| !matches!(loss, Loss::Huber(_))) {
        let (table, settings) =
            (Table::new(500, loss, 1), Settings { trees: 0, ..Settings::default() });
        let model = table.fit(loss, &settings, &Job::default()).unwrap();
        let constant = &table.scores(&model)[..model.outputs()];
        for output in 0..model.outputs() {
            let slope = |(&target, weight): (&f64, &f64)| {
                weight * derivatives(loss, target, constant, 1 << output)[0]
            };
            let slope: f64 = table.targets.iter().zip(&table.weights).map(slope).sum();
            // A quantile is only balanced to within one row.
            let reach = if matches!(loss, Loss::Pinball(_)) { 1.5 } else { 0.01 };
            assert!(slope.abs() < reach, "{loss:?} has the slope {slope}");
        }
    }
}

#[test]
fn every_path_gives_the_same_bins_model_and_scores() {
    for loss in LOSSES.into_iter().chain([Loss::Softmax(19)]) {
        let table = Table::new(if loss == Loss::Squared { 70_000 } else { 2100 }, loss, 2);
        let drawn_rows = table.rows.len() * 3 / 4;
        let settings =
            Settings { trees: 3, leaves: 70, least_rows: 3, drawn_rows, ..Settings::default() };
        let outcome = |job: &Job| {
            let edges = Edges::learn(&table.values, COLUMNS, &[CATEGORY], job).unwrap();
            let (bins, model) = (edges.bin(&table.values, job), table.fit(loss, &settings, job));
            (model.clone().unwrap().predict(&bins.unwrap(), &table.rows, job).unwrap(), model)
        };
        let expected = outcome(&Job::default());
        assert!(Job::every_path().iter().all(|job| outcome(job) == expected), "{loss:?}");
    }
}

#[test]
fn threads_that_divide_nodes_ahead_of_their_turn_grow_the_same_trees() {
    // The pinball loss has few gradients, so many of its gains tie.
    for (loss, leaves) in [(Loss::Squared, 1500), (Loss::Pinball(0.5), 200), (Loss::Softmax(3), 40)]
    {
        let mut table = Table::new(12_000, loss, 11);
        table.weights.fill(1.0);
        let settings =
            Settings { trees: 3, leaves, least_rows: 2, column_share: 0.75, ..Settings::default() };
        let (training, stopping) = (table.examples(0..11_000), Some(table.examples(6000..12_000)));
        let fit = |job: &Job| {
            fit_all(&table.bins, &[Task { training, stopping, seed: 0 }], loss, &settings, job)
                .unwrap()
        };
        let expected = fit(&Job::default());
        assert_eq!(expected[0].trees(), 3);
        assert!(Job::every_path().iter().all(|job| fit(job) == expected), "{loss:?}");
    }
}

#[test]
fn every_path_routes_categories_past_the_128th() {
    let codes: Vec<f64> = (0..5000).map(|row| f64::from(row % 250)).collect();
    let targets: Vec<f64> = codes.iter().map(|code| f64::from(code * code % 7.0 < 2.0)).collect();
    let (bins, rows) = (binned(&codes, 1, &[0]), (0..5000).collect());
    let table = Table { values: codes, bins, rows, targets, weights: vec![1.0; 5000] };
    let settings = Settings { trees: 1, leaves: 2, rate: 1.0, penalty: 0.0, ..Settings::default() };
    for job in Job::every_path() {
        let model = table.fit(Loss::Squared, &settings, &job).unwrap();
        let scores = model.predict(&table.bins, &table.rows, &job).unwrap();
        assert!(scores.iter().zip(&table.targets).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4));
    }
}

#[test]
fn drawing_a_quarter_of_the_rows_loses_little() {
    let table = Table::new(8000, Loss::Squared, 3);
    let [all, quarter] = [8000, 2000].map(|drawn_rows| {
        let settings = Settings { trees: 30, leaves: 15, drawn_rows, ..Settings::default() };
        let scores = table.scores(&table.fit(Loss::Squared, &settings, &Job::default()).unwrap());
        scores.iter().zip(&table.targets).map(|(score, y)| (score - y).powi(2)).sum::<f64>()
    });
    assert!(all != quarter && quarter < 1.08 * all, "{quarter} against {all}");
}

#[test]
fn a_fit_ends_at_the_tree_that_suits_the_stopping_rows_best() {
    let (table, job) = (Table::new(600, Loss::Squared, 4), Job::default());
    let fit = |trees: usize, stopping| {
        let settings = Settings { trees, rate: 0.6, least_rows: 2, ..Settings::default() };
        let task = Task { training: table.examples(0..300), stopping, seed: 0 };
        fit_all(&table.bins, &[task], Loss::Squared, &settings, &job).unwrap().remove(0)
    };
    let loss = |trees: &usize| {
        let scores = table.scores(&fit(*trees, None));
        let miss = |row: usize| table.weights[row] * (scores[row] - table.targets[row]).powi(2);
        (300..600).map(miss).sum::<f64>()
    };
    let best = (0..12).min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap();
    assert!((1..7).contains(&best));
    assert_eq!(fit(500, Some(table.examples(300..600))), fit(best, None));
}

#[test]
fn bins_keep_the_order_a_heavy_tail_and_missing_cells() {
    let mut values: Vec<f64> = (0..20_000).map(|row| f64::from(row % 10)).collect();
    values.extend((0..400).map(|row| f64::from(row + 10).powi(3)).chain([f64::MAX, f64::NAN]));
    let bins = binned(&values, 1, &[]);
    let bin = |row: usize| bins.row(row as u32)[0];
    assert_eq!((0..10).map(bin).collect::<Vec<_>>(), (1..=10).collect::<Vec<_>>());
    assert!((20_000..20_401).map(bin).is_sorted());
    assert_eq!([bin(20_000), bin(20_400), bin(20_401)], [11, 255, 0]);
}

#[test]
fn one_hot_columns_share_a_byte_and_new_rows_get_the_same_edges() {
    let row = |nth: usize| {
        [7.0, nth as f64].into_iter().chain((0..9).map(move |at| f64::from(nth % 9 == at)))
    };
    let bins = binned(&(0..90).flat_map(row).collect::<Vec<_>>(), 11, &[]);
    assert_eq!(bins.width(), 2);
    let new: Vec<f32> = row(40).chain(row(1000)).map(|value| value as f32).collect();
    let new = bins.edges().clone().bin(&new, &Job::default()).unwrap();
    assert_eq!([new.row(0), new.row(1)], [bins.row(40), &[90, bins.row(1)[1]]]);
}

#[test]
fn bad_input_is_refused() {
    let (mut table, job) = (Table::new(50, Loss::Squared, 5), Job::default());
    let settings = Settings::default();
    let model = table.fit(Loss::Squared, &settings, &job).unwrap();
    assert_eq!(model.predict(&table.bins, &[50], &job), Err(Error::Position { row: 50, rows: 50 }));
    assert_eq!(model.predict(&binned(&[1.0, 2.0], 1, &[]), &[0], &job), Err(Error::OtherEdges));
    assert_eq!(table.fit(Loss::Pinball(1.0), &settings, &job), Err(Error::Setting("loss")));
    for column_share in [0.0, 1.5, f64::NAN] {
        let settings = Settings { column_share, ..Settings::default() };
        assert_eq!(table.fit(Loss::Squared, &settings, &job), Err(Error::Setting("column_share")));
    }
    let too_deep = Settings { leaves: 65_537, ..Settings::default() };
    assert_eq!(table.fit(Loss::Squared, &too_deep, &job), Err(Error::Setting("leaves")));
    table.targets[0] = -1.0;
    assert_eq!(table.fit(Loss::Tweedie(1.0), &settings, &job), Err(Error::Target(-1.0)));
    table.weights[0] = -1.0;
    assert_eq!(table.fit(Loss::Squared, &settings, &job), Err(Error::Weight(-1.0)));
}

#[test]
fn an_endless_fit_can_be_interrupted() {
    let table = Table::new(8000, Loss::Squared, 6);
    for threads in [1, 2] {
        let job =
            Job::new(Workers::new(threads).unwrap(), Isa::best(), Some(&|_| Err(Interrupted)));
        let settings = Settings { trees: usize::MAX, ..Settings::default() };
        assert_eq!(table.fit(Loss::Squared, &settings, &job), Err(Interrupted.into()));
    }
}
