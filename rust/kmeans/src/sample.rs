//! The rows that the centres are fitted on.

use coresift_runtime::Stream;
use rand::RngExt;

/// A priority sample: heavy rows are sure to be in it, and light ones stand for those left out.
pub struct Sample {
    /// In an order whose first rows are a sample too.
    pub rows: Vec<u32>,
    /// Above 0, with a mean of 1.
    pub weights: Vec<f64>,
}

impl Sample {
    /// Some weight must be above 0.
    pub fn draw(rows: usize, weights: Option<&[f64]>, most: usize, rng: &mut Stream) -> Self {
        let heaviest = weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let weight = |row: u32| weights.map_or(1.0, |weights| weights[row as usize] / heaviest);
        let priority = |row: u32| (weight(row) / (1.0 - rng.random::<f64>()), row);
        let mut drawn = Vec::from_iter((0..rows as u32).map(priority).filter(|row| row.0 > 0.0));
        let highest_first = |&(priority, row): &(f64, u32)| (!priority.to_bits(), row);
        let mut least = 0.0;
        if drawn.len() > most {
            least = drawn.select_nth_unstable_by_key(most, highest_first).1.0;
            drawn.truncate(most);
        }
        drawn.sort_unstable_by_key(highest_first);
        let rows = Vec::from_iter(drawn.into_iter().map(|(_, row)| row));
        let mut weights = Vec::from_iter(rows.iter().map(|&row| weight(row).max(least)));
        let mean = weights.iter().sum::<f64>() / rows.len() as f64;
        weights.iter_mut().for_each(|weight| *weight = (*weight / mean).max(1e-30));
        Self { rows, weights }
    }

    pub fn reordered(&self, order: &[u32]) -> Self {
        Self {
            rows: order.iter().map(|&nth| self.rows[nth as usize]).collect(),
            weights: order.iter().map(|&nth| self.weights[nth as usize]).collect(),
        }
    }
}
