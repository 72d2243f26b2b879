//! The best split of a leaf, from its histogram.

use coresift_runtime::Isa;

use crate::histogram::{Kind, PADDING, Slot, Sum, curvature, gradient, halves};
use crate::rule::{BinSet, Rule};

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

/// The state of one leaf's search.
struct Search {
    /// The least curvature of a side.
    least: i32,
    best: f32,
    scores: [u32; 256],
}

impl Node {
    fn row_curvature(&self) -> f32 {
        curvature(self.total) as f32 / self.rows as f32
    }

    /// The least curvature of a side.
    fn least_curvature(&self) -> i32 {
        (((self.least_rows as f32 - 0.5) * self.row_curvature()) as i32).max(1)
    }

    /// The first place of the best of `sides`, each less `without`, if it scores over the best so
    /// far, which it then raises.
    #[inline(always)]
    fn improve(self, sides: &[Sum], without: Sum, search: &mut Search) -> Option<usize> {
        // Scores are not negative, so their bits compare as integers do, which vectorises.
        let (scores, least, mut highest) = (&mut search.scores[..sides.len()], search.least, 0);
        for (bits, (g, h)) in scores.iter_mut().zip(halves(sides)) {
            let (g, h) = (g.wrapping_sub(gradient(without)), h.wrapping_sub(curvature(without)));
            let (other_g, other_h) =
                (gradient(self.total).wrapping_sub(g), curvature(self.total).wrapping_sub(h));
            let is_allowed = h.min(other_h) >= least;
            let (g, other_g) = (g as f32, other_g as f32);
            let (h, other_h) = (h as f32 + self.penalty, other_h as f32 + self.penalty);
            let score = (g * g * other_h + other_g * other_g * h) / (h * other_h);
            *bits = score.to_bits() & u32::from(is_allowed).wrapping_neg();
            highest = highest.max(*bits);
        }
        if highest <= search.best.to_bits() {
            return None;
        }
        search.best = f32::from_bits(highest);
        let mut first = u32::MAX;
        for (place, &bits) in (0..).zip(&*scores) {
            first = first.min(if bits == highest { place } else { u32::MAX });
        }
        Some(first as usize)
    }

    pub fn best_split(&self, histogram: &[Sum], slots: &[Slot], isa: Isa) -> Option<Candidate> {
        if self.rows < 2 * self.least_rows || curvature(self.total) < 2 {
            return None;
        }
        let unsplit =
            (gradient(self.total) as f32).powi(2) / (curvature(self.total) as f32 + self.penalty);
        let mut search = Search {
            least: self.least_curvature(),
            best: unsplit * (1.0 + LEAST_GAIN),
            scores: [0; 256],
        };
        let (mut found, mut sides) = (None, [0; 256]);
        isa.run(
            #[inline(always)]
            || {
                for slot in slots {
                    let column = slot.column;
                    let bins = &histogram[slot.span.clone()];
                    let split = match slot.kind {
                        Kind::Number => self.split_number(bins, &mut search),
                        Kind::Category => self.split_category(bins, &mut sides, &mut search),
                        Kind::Bundle => self
                            .improve(bins, 0, &mut search)
                            .map(|bin| (Rule::Among(BinSet::of([bin as u8])), bins[bin])),
                    };
                    if let Some((rule, moved)) = split {
                        found =
                            Some(Candidate { gain: search.best - unsplit, column, rule, moved });
                    }
                }
            },
        );
        found
    }

    /// The higher values move, with or without the missing cells.
    #[inline(always)]
    fn split_number(&self, sums: &[Sum], search: &mut Search) -> Option<(Rule, Sum)> {
        let (runs, mut found) = (sums.as_chunks::<PADDING>().0, None);
        for (moves_missing, without) in [(false, 0), (true, sums[0])] {
            // The curvatures rise, so the cuts that leave enough on both sides are in one stretch.
            let (least, most) = (search.least, curvature(self.total) - search.least);
            let start = runs.partition_point(|run| curvature(run[PADDING - 1] - without) < least);
            let end = runs.partition_point(|run| curvature(run[0] - without) <= most).max(start);
            if let Some(place) = self.improve(runs[start..end].as_flattened(), without, search) {
                let last = start * PADDING + place;
                // An empty run of bins is cut in its middle, which suits unseen rows best.
                let empty = sums[last + 1..].iter().take_while(|&&sum| sum == sums[last]).count();
                let first = (last + 1 + if last > 0 { empty / 2 } else { 0 }) as u8;
                found = Some((
                    Rule::Above { first, moves_missing },
                    self.total - (sums[last] - without),
                ));
            }
            if sums[0] == 0 {
                break;
            }
        }
        found
    }

    /// The categories of the lowest or the highest means move. Rare and unseen ones stay.
    #[inline(always)]
    fn split_category(
        &self,
        bins: &[Sum],
        sides: &mut [Sum],
        search: &mut Search,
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
            if let Some(last) = self.improve(sides, 0, search) {
                found = Some((
                    Rule::Among(BinSet::of(keys[..=last].iter().map(|&key| key as u8))),
                    sides[last],
                ));
            }
            keys.reverse();
        }
        found
    }
}
