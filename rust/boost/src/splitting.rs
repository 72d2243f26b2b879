//! The best split of a leaf, from its histogram.

use coresift_runtime::Isa;

use crate::histogram::{Kind, PADDING, Slot, Sum, curvature, gradient};
use crate::routing::Rule;

/// A category needs this many rows to be placed, and its mean is shrunk by as many.
const CATEGORY_ROWS: f32 = 10.0;
/// A gain under this share of the leaf's own score is rounding error.
const LEAST_GAIN: f32 = 1e-6;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub gain: f32,
    pub column: usize,
    /// On merged bins.
    pub rule: Rule,
    /// Of the rows that move to the new leaf.
    pub moved: Sum,
}

/// One leaf, in the histogram's integer units.
#[derive(Clone, Copy)]
pub struct Node {
    pub total: Sum,
    pub rows: usize,
    pub penalty: f32,
    /// Histograms hold no counts, so rows are counted by their share of the leaf's curvature.
    pub least_rows: usize,
}

impl Node {
    fn row_curvature(&self) -> f32 {
        curvature(self.total) as f32 / self.rows as f32
    }

    /// The place of the best of `sides`, if it scores over `best`, which it then raises.
    #[inline(always)]
    fn improve(&self, sides: &[Sum], best: &mut f32) -> Option<usize> {
        let least = (((self.least_rows as f32 - 0.5) * self.row_curvature()) as i32).max(1);
        // Scores are not negative, so their bits compare as integers do, which vectorises.
        let (mut scores, mut highest) = ([0; 256], 0);
        for (bits, &side) in scores.iter_mut().zip(sides) {
            let (g, h) = (gradient(side), curvature(side));
            let (other_g, other_h) =
                (gradient(self.total).wrapping_sub(g), curvature(self.total).wrapping_sub(h));
            let is_allowed = h.min(other_h) >= least;
            let (g, other_g) = (g as f32, other_g as f32);
            let (h, other_h) = (h as f32 + self.penalty, other_h as f32 + self.penalty);
            let score = (g * g * other_h + other_g * other_g * h) / (h * other_h);
            *bits = if is_allowed { score.to_bits() } else { 0 };
            highest = highest.max(*bits);
        }
        if highest <= best.to_bits() {
            return None;
        }
        *best = f32::from_bits(highest);
        scores.iter().position(|&bits| bits == highest)
    }

    pub fn best_split(&self, histogram: &[Sum], slots: &[Slot], isa: Isa) -> Option<Candidate> {
        if self.rows < 2 * self.least_rows || curvature(self.total) < 2 {
            return None;
        }
        let unsplit =
            (gradient(self.total) as f32).powi(2) / (curvature(self.total) as f32 + self.penalty);
        let (mut best, mut found, mut sides) = (unsplit * (1.0 + LEAST_GAIN), None, [0; 256]);
        isa.run(
            #[inline(always)]
            || {
                for slot in slots {
                    let column = slot.column;
                    let bins = &histogram[slot.span.clone()];
                    let sides = &mut sides[..bins.len()];
                    let split = match slot.kind {
                        Kind::Number => self.split_number(bins, sides, &mut best),
                        Kind::Category => self.split_category(bins, sides, &mut best),
                        Kind::Bundle => self
                            .improve(bins, &mut best)
                            .map(|bin| (Rule::Range { first: bin as u8, span: 0 }, bins[bin])),
                    };
                    if let Some((rule, moved)) = split {
                        found = Some(Candidate { gain: best - unsplit, column, rule, moved });
                    }
                }
            },
        );
        found
    }

    /// The higher values move, with or without the missing cells.
    #[inline(always)]
    fn split_number(&self, bins: &[Sum], sides: &mut [Sum], best: &mut f32) -> Option<(Rule, Sum)> {
        let mut sum: Sum = 0;
        for (sides, bins) in
            sides.as_chunks_mut::<PADDING>().0.iter_mut().zip(bins.as_chunks::<PADDING>().0)
        {
            for (side, &bin) in sides.iter_mut().zip(bins) {
                sum += bin;
                *side = sum;
            }
        }
        let mut found = None;
        for moves_missing in [false, true] {
            if let Some(last) = self.improve(sides, best) {
                // An empty run of bins is cut in its middle, which suits unseen rows best.
                let empty = bins[last + 1..].iter().take_while(|&&bin| bin == 0).count();
                let first = (last + 1 + if last > 0 { empty / 2 } else { 0 }) as u8;
                let span = (u8::MAX - first).wrapping_add(u8::from(moves_missing));
                found = Some((Rule::Range { first, span }, self.total - sides[last]));
            }
            if bins[0] == 0 || moves_missing {
                break;
            }
            sides.iter_mut().for_each(|side| *side -= bins[0]);
        }
        found
    }

    /// The categories of the lowest or the highest means move. Rare and unseen ones stay.
    #[inline(always)]
    fn split_category(
        &self,
        bins: &[Sum],
        sides: &mut [Sum],
        best: &mut f32,
    ) -> Option<(Rule, Sum)> {
        let shrinking = CATEGORY_ROWS.min(self.least_rows as f32) * self.row_curvature();
        // A key is the mean's leading bits, made to sort as integers, and then the bin.
        let (mut keys, mut count) = ([0; 256], 0);
        for (bin, &sum) in bins.iter().enumerate() {
            let mean =
                (gradient(sum) as f32 / (curvature(sum) as f32 + shrinking)).to_bits() as i32;
            keys[count % 256] = (mean ^ ((mean >> 31) as u32 >> 1) as i32) & !255 | bin as i32;
            count += usize::from(curvature(sum) as f32 > 0.95 * shrinking);
        }
        let (keys, mut found) = (&mut keys[..count], None);
        keys.sort_unstable();
        for _ in 0..2 {
            let (sides, mut sum) = (&mut sides[..count.next_multiple_of(PADDING)], 0);
            for (side, &key) in sides.iter_mut().zip(&*keys) {
                sum += bins[usize::from(key as u8)];
                *side = sum;
            }
            sides[count..].fill(0);
            if let Some(last) = self.improve(sides, best) {
                found = Some((Rule::set(keys[..=last].iter().map(|&key| key as u8)), sides[last]));
            }
            keys.reverse();
        }
        found
    }
}
