//! The feasible subsets, and the EvoCore paper's operators on them (its section 3.4).

use std::ops::RangeInclusive;

use coresift_runtime::Stream;
use rand::seq::{IndexedRandom, SliceRandom, index};
use rand::{Rng, RngExt};

use crate::Error;

/// Distinct items in ascending order.
pub type Genome = Vec<u32>;

/// Subsets within size bounds that hold at least one item of every group.
pub struct Space {
    items: u32,
    sizes: RangeInclusive<usize>,
    /// Each item's group, or nothing when there are no groups.
    group_of: Vec<u32>,
    groups: Vec<Vec<u32>>,
}

impl Space {
    /// `labels` gives each item's group. The least size rises to the number of groups.
    pub fn new(items: u32, min: usize, max: usize, labels: Option<&[u32]>) -> Result<Self, Error> {
        if min == 0 || min > max || max > items as usize {
            return Err(Error::Sizes { min, max, items });
        }
        let (mut group_of, mut groups) = (Vec::new(), Vec::new());
        if let Some(labels) = labels {
            if labels.len() != items as usize {
                return Err(Error::GroupsLength { groups: labels.len(), items });
            }
            let mut by_label = Vec::from_iter(0..items);
            by_label.sort_by_key(|&item| labels[item as usize]);
            groups.extend(
                by_label.chunk_by(|&a, &b| labels[a as usize] == labels[b as usize]).map(Vec::from),
            );
            group_of.resize(labels.len(), 0);
            for (group, members) in (0..).zip(&groups) {
                members.iter().for_each(|&item| group_of[item as usize] = group);
            }
        }
        if groups.len() > max {
            return Err(Error::TooManyGroups { max, groups: groups.len() });
        }
        Ok(Self { items, sizes: min.max(groups.len())..=max, group_of, groups })
    }

    pub(crate) fn check(&self, genome: &[u32]) -> Result<(), Error> {
        match genome.iter().find(|&&item| item >= self.items) {
            Some(&item) => Err(Error::Item { item, items: self.items }),
            None => Ok(()),
        }
    }

    /// Random items, of a uniformly random size.
    pub(crate) fn sample(&self, rng: &mut Stream) -> Genome {
        let size = rng.random_range(self.sizes.clone());
        let mut genome = Vec::from_iter(
            index::sample(rng, self.items as usize, size).into_iter().map(|item| item as u32),
        );
        genome.sort_unstable();
        self.repair_within(&mut genome, size..=size, rng);
        genome
    }

    /// Deals every item of both parents to one child or the other. An item that they share is
    /// dealt twice, and a child that gets both copies keeps one.
    pub(crate) fn cross(&self, a: &[u32], b: &[u32], rng: &mut Stream) -> [Genome; 2] {
        let mut first = merge(a, b);
        let mut second = vec![0; first.len()];
        let (mut lengths, mut previous) = ([0, 0], u64::MAX);
        for start in (0..first.len()).step_by(64) {
            let mut coins = rng.next_u64();
            for dealt in start..first.len().min(start + 64) {
                // Every item is written to both children, so that the coin needs no branch.
                let (item, coin) = (first[dealt], coins & 1);
                (first[lengths[0]], second[lengths[1]]) = (item, item);
                let card = u64::from(item) << 1 | coin;
                let is_new = u64::from(card != previous);
                lengths[0] += (is_new & coin) as usize;
                lengths[1] += (is_new & !coin) as usize;
                (previous, coins) = (card, coins >> 1);
            }
        }
        first.truncate(lengths[0]);
        second.truncate(lengths[1]);
        [first, second]
    }

    /// Adds or removes one item.
    pub(crate) fn mutate(&self, genome: &mut Genome, rng: &mut Stream) {
        if rng.random() && !genome.is_empty() {
            genome.remove(rng.random_range(0..genome.len()));
        } else {
            self.grow(genome, (genome.len() + 1).min(self.items as usize), rng);
        }
    }

    /// Restores every group and the size bounds.
    pub(crate) fn repair(&self, genome: &mut Genome, rng: &mut Stream) {
        if !(self.sizes.contains(&genome.len()) && self.surely_covers(genome)) {
            self.repair_within(genome, self.sizes.clone(), rng);
        }
    }

    /// A quick test that most children pass within their first few items.
    fn surely_covers(&self, genome: &[u32]) -> bool {
        let Some(mut lacking) = 1u128.checked_shl(self.groups.len() as u32).map(|bit| bit - 1)
        else {
            return false;
        };
        lacking == 0
            || genome.iter().any(|&item| {
                lacking &= !(1 << self.group_of[item as usize]);
                lacking == 0
            })
    }

    fn repair_within(&self, genome: &mut Genome, sizes: RangeInclusive<usize>, rng: &mut Stream) {
        let group = |item: u32| self.group_of.get(item as usize).map(|&group| group as usize);
        let mut counts = vec![0u32; self.groups.len()];
        genome.iter().filter_map(|&item| group(item)).for_each(|group| counts[group] += 1);
        for (members, count) in
            self.groups.iter().zip(&mut counts).filter(|(_, count)| **count == 0)
        {
            members.choose(rng).into_iter().for_each(|&item| insert(genome, item));
            *count = 1;
        }
        let mut excess = genome.len().saturating_sub(*sizes.end());
        if excess > 0 {
            genome.shuffle(rng);
            genome.retain(|&item| {
                let count = group(item).map(|group| &mut counts[group]);
                let keep = excess == 0 || count.as_deref() == Some(&1);
                if !keep {
                    excess -= 1;
                    count.into_iter().for_each(|count| *count -= 1);
                }
                keep
            });
            genome.sort_unstable();
        }
        self.grow(genome, *sizes.start(), rng);
    }

    /// Adds random new items until there are `size`.
    fn grow(&self, genome: &mut Genome, size: usize, rng: &mut Stream) {
        while genome.len() < size {
            insert(genome, rng.random_range(0..self.items));
        }
    }
}

/// Works inwards from both ends, because each step of a merge waits for the one before.
fn merge(a: &[u32], b: &[u32]) -> Vec<u32> {
    let at = |items: &[u32], place: usize, beyond: i64| {
        items.get(place).map_or(beyond, |&item| item.into())
    };
    let mut merged = vec![0; a.len() + b.len()];
    let (lower, upper) = merged.split_at_mut((a.len() + b.len()) / 2);
    let (mut low_a, mut low_b) = (0, 0);
    let (mut high_a, mut high_b) = (a.len().wrapping_sub(1), b.len().wrapping_sub(1));
    for (low, high) in lower.iter_mut().zip(upper.iter_mut().rev()) {
        let (from_a, from_b) = (at(a, low_a, i64::MAX), at(b, low_b, i64::MAX));
        *low = from_a.min(from_b) as u32;
        low_a += usize::from(from_a <= from_b);
        low_b += usize::from(from_a > from_b);
        let (from_a, from_b) = (at(a, high_a, -1), at(b, high_b, -1));
        *high = from_a.max(from_b) as u32;
        high_a = high_a.wrapping_sub(usize::from(from_a > from_b));
        high_b = high_b.wrapping_sub(usize::from(from_a <= from_b));
    }
    if upper.len() > lower.len() {
        upper[0] = at(a, high_a, -1).max(at(b, high_b, -1)) as u32;
    }
    merged
}

fn insert(genome: &mut Genome, item: u32) {
    if let Err(at) = genome.binary_search(&item) {
        genome.insert(at, item);
    }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::stream;

    use super::*;

    #[test]
    fn merging_equals_sorting() {
        for seed in 0..500 {
            let rng = &mut stream(seed, 0, 0);
            let [a, b] = [(); 2].map(|()| {
                let share = rng.random();
                Vec::from_iter((0..12).filter(|_| rng.random_bool(share)))
            });
            let mut sorted = [&a[..], &b].concat();
            sorted.sort_unstable();
            assert_eq!(merge(&a, &b), sorted);
        }
    }

    #[test]
    fn every_operator_ends_in_a_feasible_genome() {
        for seed in 0..300 {
            let rng = &mut stream(seed, 0, 0);
            let items = rng.random_range(4..40);
            let labels =
                Vec::from_iter((0..items).map(|_| [7, 7, 7, 7, 2, 90][rng.random_range(0..6)]));
            let max = rng.random_range(3..=items as usize);
            let min = rng.random_range(1..=max);
            let space = Space::new(items, min, max, Some(&labels)).unwrap();
            let (a, b) = (space.sample(rng), space.sample(rng));
            let mut children = space.cross(&a, &b, rng);

            let union =
                |a: &[u32], b: &[u32]| std::collections::BTreeSet::from_iter([a, b].concat());
            assert_eq!(union(&children[0], &children[1]), union(&a, &b));
            for child in &mut children {
                let before = child.len();
                space.mutate(child, rng);
                assert!(child.len().abs_diff(before) == 1 || before == items as usize);
                space.repair(child, rng);
            }
            for genome in children.iter().chain([&a, &b]) {
                assert!(genome.is_sorted_by(|a, b| a < b) && (min..=max).contains(&genome.len()));
                assert!(
                    labels
                        .iter()
                        .all(|label| genome.iter().any(|&item| labels[item as usize] == *label))
                );
            }
        }
    }
}
