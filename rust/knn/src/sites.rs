//! Equal rows merged, so that a table of duplicates costs no more than its distinct rows.

use coresift_runtime::{Interrupted, Job, Matrix};
use pulp::bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

const NONE: u32 = u32::MAX;
const HASH_CHUNK: usize = 4096;

/// Groups of equal rows. Each group is a linked list in row order, from which rows can be removed.
#[derive(Clone)]
pub struct Sites {
    examples: Vec<u32>,
    first: Vec<u32>,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    site: u32,
    previous: u32,
    next: u32,
}

impl Sites {
    pub(crate) fn new(data: Matrix, rows: &[u32], job: &Job) -> Result<Self, Interrupted> {
        let mut hashed: Vec<(u64, u32)> = rows.iter().map(|&row| (0, row)).collect();
        job.for_each(hashed.chunks_mut(HASH_CHUNK), |chunk| {
            for (hash, row) in chunk {
                *hash = xxh3_64(cast_slice(data.row(*row)));
            }
        })?;
        hashed.sort_unstable();
        // A hash collision can split a group in two, which costs time but changes no result.
        let mut links = vec![Link { site: NONE, previous: NONE, next: NONE }; data.rows()];
        for pair in hashed.windows(2) {
            let [(hash, row), (next_hash, next)] = [pair[0], pair[1]];
            if hash == next_hash && data.row(row) == data.row(next) {
                links[row as usize].next = next;
                links[next as usize].previous = row;
            }
        }
        let leaders = rows.iter().copied().filter(|&row| links[row as usize].previous == NONE);
        Ok(Self::numbered(leaders.collect(), links))
    }

    /// The same groups, where site `nth` is the former site `order[nth]`.
    pub(crate) fn reordered(self, order: &[u32]) -> Self {
        Self::numbered(order.iter().map(|&site| self.first[site as usize]).collect(), self.links)
    }

    fn numbered(first: Vec<u32>, mut links: Vec<Link>) -> Self {
        for (site, &leader) in (0..).zip(&first) {
            let mut row = leader;
            while let Some(link) = links.get_mut(row as usize) {
                link.site = site;
                row = link.next;
            }
        }
        Self { examples: first.clone(), first, links }
    }

    /// One row for each site. It stays here when it is removed.
    pub fn examples(&self) -> &[u32] {
        &self.examples
    }

    /// The site that holds, or held, `row`.
    pub fn of(&self, row: u32) -> usize {
        self.links[row as usize].site as usize
    }

    /// The rows that remain at `site`, in ascending order.
    pub fn members(&self, site: usize) -> impl Iterator<Item = u32> {
        let mut next = self.first.get(site).copied().unwrap_or(NONE);
        std::iter::from_fn(move || {
            let row = next;
            next = self.links.get(row as usize)?.next;
            Some(row)
        })
    }

    /// Unlinks a row that is still a member.
    pub fn remove(&mut self, row: u32) {
        let Link { site, previous, next } = self.links[row as usize];
        match self.links.get_mut(previous as usize) {
            Some(link) => link.next = next,
            None => self.first[site as usize] = next,
        }
        if let Some(link) = self.links.get_mut(next as usize) {
            link.previous = previous;
        }
    }
}
