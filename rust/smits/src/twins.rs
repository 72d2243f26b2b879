//! Which rows need their weight kept current.
//!
//! Twins are rows with the same inputs and targets. From the `k + 1`-th living twin on, all have
//! the same neighbours and weight, and the lowest index goes first. So only the first `k + 1` are
//! awake, and `m` copies of a row cost `m * k` updates rather than `m²`.

use coresift_knn::Sites;

use crate::Problem;

const NONE: u32 = u32::MAX;

pub struct Twins {
    /// Each row's next twin.
    next_twin: Vec<u32>,
    /// Each row's first twin, which names the family.
    family: Vec<u32>,
    /// For each family, the twin that wakes next.
    first_asleep: Vec<u32>,
    /// For each site, a linked list of the rows that were woken.
    first_awake: Vec<u32>,
    next_awake: Vec<u32>,
}

impl Twins {
    pub fn new(problem: Problem, sites: &Sites) -> Self {
        let unlinked = vec![NONE; problem.inputs.rows()];
        let mut twins = Self {
            next_twin: unlinked.clone(),
            family: unlinked.clone(),
            first_asleep: unlinked.clone(),
            first_awake: vec![NONE; sites.examples().len()],
            next_awake: unlinked,
        };
        let target_bits = |row: u32| problem.target(row).iter().map(|value| value.to_bits());
        let mut members = Vec::new();
        for site in 0..sites.examples().len() {
            members.clear();
            members.extend(sites.members(site));
            members.sort_by(|&a, &b| target_bits(a).cmp(target_bits(b)));
            for family in members.chunk_by(|&a, &b| target_bits(a).eq(target_bits(b))) {
                family.iter().for_each(|&row| twins.family[row as usize] = family[0]);
                family.windows(2).for_each(|pair| twins.next_twin[pair[0] as usize] = pair[1]);
                twins.first_asleep[family[0] as usize] = family[0];
                for _ in family.iter().take(problem.k + 1) {
                    twins.wake_twin(family[0], site);
                }
            }
        }
        twins
    }

    /// Wakes the next twin of `row`, which lies at `site`, if one is asleep.
    pub fn wake_twin(&mut self, row: u32, site: usize) -> Option<u32> {
        let asleep = &mut self.first_asleep[self.family[row as usize] as usize];
        let twin = std::mem::replace(asleep, *self.next_twin.get(*asleep as usize)?);
        self.next_awake[twin as usize] = std::mem::replace(&mut self.first_awake[site], twin);
        Some(twin)
    }

    /// Visits the site's living, awake rows, and forgets its dead ones.
    pub fn visit_awake(
        &mut self,
        site: usize,
        is_alive: impl Fn(u32) -> bool,
        mut visit: impl FnMut(u32),
    ) {
        let mut row = std::mem::replace(&mut self.first_awake[site], NONE);
        while row != NONE {
            let next = self.next_awake[row as usize];
            if is_alive(row) {
                self.next_awake[row as usize] = std::mem::replace(&mut self.first_awake[site], row);
                visit(row);
            }
            row = next;
        }
    }
}
