//! What holds for every search and every simplification, against a plain evaluation.

use coresift_formula::{Formula, Node, Op, Search, Table};
use coresift_runtime::{Job, Matrix, Stream, stream};
use rand::RngExt;
use rand::seq::IndexedRandom;

fn value(formula: &Formula, row: &[f64]) -> f64 {
    let leaf = |node| match node {
        Node::Constant(value) => Some(value),
        Node::Feature(feature) => Some(row[feature as usize]),
        Node::Op(_) => None,
    };
    formula.fold(leaf, |op, a, b| Some(op.apply(a, b.unwrap_or_default()))).unwrap()
}

fn random(depth: usize, rng: &mut Stream, nodes: &mut Vec<Node>) {
    if depth == 0 || rng.random_bool(0.15) {
        let constant = Node::Constant(*[1.0, -1.0, 2.0, 0.37, -1.9].choose(rng).unwrap());
        return nodes.push(*[constant, Node::Feature(0), Node::Feature(1)].choose(rng).unwrap());
    }
    let among = if rng.random_bool(0.6) { 4 } else { Op::ALL.len() };
    let op = Op::ALL[rng.random_range(0..among)].0;
    (0..=usize::from(op.is_binary())).for_each(|_| random(depth - 1, rng, nodes));
    nodes.push(Node::Op(op));
}

#[test]
fn bounds_hold_and_simplifying_keeps_the_values() {
    let (rng, domain, mut spared) = (&mut stream(0, 0, 0), [[0.5, 2.0], [-1.0, 1.0]], 0);
    for _ in 0..20_000 {
        let mut formula = Formula::default();
        random(4, rng, &mut formula.0);
        let Some([low, high]) = formula.bounds(&domain) else { continue };
        let row = domain.map(|[low, high]| rng.random_range(low..high));
        let expected = value(&formula, &row);
        assert!((low..=high).contains(&expected), "{formula:?}");
        for simple in [
            formula.simplified(&Op::ALL.map(|own| own.0), None),
            formula.simplified(&[], Some(rng)),
        ] {
            // The search keeps the original where a simpler form has no bounds.
            if simple.bounds(&domain).is_some() {
                let miss = (value(&simple, &row) - expected).abs();
                assert!(miss <= 1e-7 * (1.0 + expected.abs()), "{formula:?} {simple:?}");
                spared += formula.size() - simple.size();
            }
        }
    }
    assert!(spared > 30_000, "{spared}");
}

#[test]
fn every_path_finds_the_same_formulas_and_reports_their_true_errors() {
    let rng = &mut stream(0, 0, 0);
    let values = Vec::from_iter((0..3 * 45).map(|_| rng.random_range(0.5..3.0)));
    let law = |row: &[f64]| row[0].sin() * row[1] + row[2].ln();
    let targets =
        Vec::from_iter(values.chunks(3).map(|row| law(row) + rng.random_range(-0.1..0.1)));
    let weights = Vec::from_iter((0..45).map(|_| rng.random_range(0.5..1.5)));
    let fronts = Vec::from_iter(Job::every_path().iter().map(|job| {
        let inputs = Matrix::new(&values, 3).unwrap();
        let table = || Table::new(inputs, &targets, &weights, &[[0.5, 3.0]; 3], job).unwrap();
        let mut search = Search::new(table(), Op::ALL.map(|own| own.0).to_vec(), 20, 0);
        search.advance(0.9, None, job).unwrap();
        Vec::from_iter(table().finish(&search.front(), job).unwrap().into_iter().flatten())
    }));
    assert!(fronts.iter().all(|front| *front == fronts[0]));
    let squares = |formula: &Formula| -> f64 {
        let rows = values.chunks(3).zip(&targets).zip(&weights);
        rows.map(|((row, target), weight)| weight * (value(formula, row) - target).powi(2)).sum()
    };
    let unit = squares(&fronts[0][0].formula) / fronts[0][0].error;
    for member in &fronts[0] {
        assert!((squares(&member.formula) / unit / member.error - 1.0).abs() < 1e-8);
    }
    assert!(fronts[0].iter().any(|member| member.error < 0.02));
}
