//! Equal rows merged, so that a table of duplicates costs no more than its distinct rows.

use coresift_runtime::{Interrupted, Job, Matrix};
use nohash_hasher::IntMap;
use pulp::bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

const NONE: u32 = u32::MAX;
const HASH_CHUNK: usize = 4096;

/// Groups of equal rows. Each group is a linked list in row order, from which rows can be removed.
#[derive(Clone)]
pub struct Sites {
    examples: Vec<u32>,
    first: Vec<u32>,
    /// Spares a site of one row the look at its link, which is seldom in the cache.
    has_copies: Vec<bool>,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    site: u32,
    previous: u32,
    next: u32,
}

/// Groups of equal rows that have no numbers yet.
pub struct Groups {
    /// The first row of each.
    pub leaders: Vec<u32>,
    links: Vec<Link>,
}

impl Groups {
    /// Sites whose first rows are `leaders`, in that order.
    pub fn numbered(self, leaders: Vec<u32>) -> Sites {
        let mut links = self.links;
        for (site, &leader) in (0..).zip(&leaders) {
            links[leader as usize].site = site;
        }
        for row in 0..links.len() {
            if let Some(previous) = links.get(links[row].previous as usize) {
                links[row].site = previous.site;
            }
        }
        let has_copies = leaders.iter().map(|&row| links[row as usize].next != NONE).collect();
        Sites { examples: leaders.clone(), first: leaders, has_copies, links }
    }
}

impl Sites {
    /// `rows` must ascend.
    pub(crate) fn group(data: Matrix, rows: &[u32], job: &Job) -> Result<Groups, Interrupted> {
        let mut hashes = vec![0; rows.len()];
        job.for_each(
            rows.chunks(HASH_CHUNK).zip(hashes.chunks_mut(HASH_CHUNK)),
            |(rows, hashes)| {
                for (hash, &row) in hashes.iter_mut().zip(rows) {
                    *hash = xxh3_64(cast_slice(data.row(row)));
                }
            },
        )?;
        let mut links = vec![Link { site: NONE, previous: NONE, next: NONE }; data.rows()];
        let mut latest = IntMap::with_capacity_and_hasher(rows.len(), Default::default());
        let mut leaders = Vec::new();
        for (rows, hashes) in rows.chunks(HASH_CHUNK).zip(hashes.chunks(HASH_CHUNK)) {
            job.poll()?;
            for (&row, &hash) in rows.iter().zip(hashes) {
                // A hash collision can split a group in two, which costs time but changes no result.
                match latest.insert(hash, row) {
                    Some(previous) if data.row(previous) == data.row(row) => {
                        links[previous as usize].next = row;
                        links[row as usize].previous = previous;
                    }
                    _ => leaders.push(row),
                }
            }
        }
        Ok(Groups { leaders, links })
    }

    /// One row for each site. It stays here when it is removed.
    pub fn examples(&self) -> &[u32] {
        &self.examples
    }

    /// The site that holds, or held, `row`.
    pub fn of(&self, row: u32) -> usize {
        self.links[row as usize].site as usize
    }

    /// Whether any row remains at `site`.
    #[inline]
    pub fn is_inhabited(&self, site: usize) -> bool {
        self.first[site] != NONE
    }

    /// The rows that remain at `site`, in ascending order.
    #[inline]
    pub fn members(&self, site: usize) -> impl Iterator<Item = u32> {
        let mut next = self.first[site];
        std::iter::from_fn(move || {
            let row = Some(next).filter(|&row| row != NONE)?;
            next = if self.has_copies[site] { self.links[row as usize].next } else { NONE };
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
