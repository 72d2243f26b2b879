//! Rounds against sorting every candidate.

use coresift_rounds::{Candidates, Gain};
use coresift_runtime::stream;
use rand::RngExt;

#[test]
fn a_round_keeps_the_highest_gains_and_offers_the_runners_up_again() {
    let rng = &mut stream(0, 0, 0);
    let mut uniform = |count: usize| -> Vec<f64> { (0..count).map(|_| rng.random()).collect() };
    let [teacher, targets, weights] = [0; 3].map(|_| uniform(200));
    for is_class in [false, true] {
        let gain = match is_class {
            true => Gain::Class { beliefs: &teacher, floor: 0.1 },
            false => Gain::Number { teacher: &teacher, targets: &targets, pull: 0.8 },
        };
        let mut candidates = Candidates::new(&[1.0; 200], &weights, &[3], 0.25, 1).unwrap();
        let (mut kept, mut staying, mut guesses) = (vec![3], Vec::new(), [None::<f64>; 200]);
        while kept.len() < 200 {
            let mut pool = candidates.draw(60).to_vec();
            assert!(pool.is_sorted_by(|a, b| a < b) && pool.len() == 60.min(200 - kept.len()));
            assert!(staying.iter().all(|row| pool.contains(row)));
            assert!(!kept.iter().any(|row| pool.contains(row)));
            let new = uniform(pool.len());
            for (&row, &new) in pool.iter().zip(&new) {
                let guess = &mut guesses[row as usize];
                *guess = Some(guess.map_or(new, |old| 0.25 * old + 0.75 * new));
            }
            let expected = |&row: &u32| {
                let (t, y, s) =
                    (teacher[row as usize], targets[row as usize], guesses[row as usize].unwrap());
                weights[row as usize]
                    * match is_class {
                        true => t * ((t + 0.1) / (s + 0.1)).ln(),
                        false => (t - s).powi(2) - (t - (s + 0.8 * (y - s))).powi(2),
                    }
            };
            pool.sort_by(|a, b| expected(b).total_cmp(&expected(a)));
            let chosen = candidates.choose(Some(&new), gain, 15, 10).unwrap();
            assert_eq!(chosen, pool[..15.min(pool.len())]);
            staying = pool.into_iter().skip(15).take(10).collect();
            kept.extend(chosen);
        }
    }
}

#[test]
fn rows_are_drawn_in_proportion_to_their_chances_and_weights() {
    let chances: Vec<f64> = (0..30_000).map(|row| [1.0, 3.0, 3.0][row % 3]).collect();
    let weights: Vec<f64> = (0..30_000).map(|row| [1.0, 1.0, 2.0][row % 3]).collect();
    let mut candidates = Candidates::new(&chances, &weights, &[], 0.5, 2).unwrap();
    let mut counts = [0i32; 3];
    candidates.draw(10_000).iter().for_each(|row| counts[*row as usize % 3] += 1);
    assert!(counts.iter().zip([1000, 3000, 6000]).all(|(a, b)| (a - b).abs() < 150), "{counts:?}");
    // Without a student, the draw decides, rather than the rows' order.
    let chosen = candidates.choose(None, Gain::Given, 100, 0).unwrap();
    assert!(chosen.iter().any(|&row| row > 20_000));
}
