//! Each row's nearest living rows, kept current as rows are removed.
//!
//! Equal rows share one list, which holds the nearest living rows to their site, themselves
//! included. The first `k + 1` living entries are the site's window: a member's neighbours are the first
//! `k` of them other than itself. The remaining entries are spares. Lists that run low wait in a
//! queue, and all are searched again together when the first of them runs out.

use coresift_knn::{Index, Sites};
use coresift_runtime::{Job, filled};

use crate::{Error, Problem};

/// Sites searched between two progress reports.
const SEARCH_BATCH: usize = 1 << 14;
const ENTRIES_PER_GAP: usize = 6;
/// The share of a ranking's time that the first search takes, roughly.
pub const FIRST_SEARCH_SHARE: f64 = 0.3;

pub struct Neighbourhoods<'a> {
    problem: Problem<'a>,
    index: Index<'a>,
    indexed_rows: usize,
    /// The first index's sites, whose numbers outlast it.
    sites: Sites,
    alive: Vec<bool>,
    living: usize,
    capacity: usize,
    lists: Vec<u32>,
    marks: Vec<Marks>,
    running_low: Vec<usize>,
}

/// Where a site's list stands.
#[derive(Clone, Copy, Default)]
struct Marks {
    length: u32,
    /// The place of the window's last entry.
    last: u32,
    /// How many rows lived when it was searched.
    living: u32,
}

impl<'a> Neighbourhoods<'a> {
    pub fn new(problem: Problem<'a>, spares: usize, job: &Job) -> Result<Self, Error> {
        let rows = problem.inputs.rows();
        let index =
            Index::new(problem.inputs, &Vec::from_iter(0..rows as u32), problem.metric, job)?;
        let sites = index.sites().clone();
        let (count, capacity) = (sites.examples().len(), (problem.k + 1 + spares).min(rows));
        let mut this = Self {
            problem,
            index,
            indexed_rows: rows,
            sites,
            alive: vec![true; rows],
            living: rows,
            capacity,
            lists: filled(count, capacity, 0)?,
            marks: vec![Marks::default(); count],
            running_low: Vec::new(),
        };
        for start in (0..count).step_by(SEARCH_BATCH) {
            job.report(FIRST_SEARCH_SHARE * start as f64 / count as f64)?;
            this.search(&Vec::from_iter(start..count.min(start + SEARCH_BATCH)), job)?;
        }
        Ok(this)
    }

    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    pub fn is_alive(&self, row: u32) -> bool {
        self.alive[row as usize]
    }

    /// It may still hold removed rows.
    pub fn window(&self, site: usize) -> &[u32] {
        &self.lists[site * self.capacity..][..=self.marks[site].last as usize]
    }

    /// The last row of `row`'s window.
    pub fn farthest(&self, row: u32) -> u32 {
        let site = self.sites.of(row);
        self.window(site)[self.marks[site].last as usize]
    }

    pub fn of(&self, row: u32) -> impl Iterator<Item = u32> + Clone {
        let window = self.window(self.sites.of(row)).iter().copied();
        window.filter(move |&other| other != row && self.is_alive(other)).take(self.problem.k)
    }

    /// Every window that holds `row` must then be advanced before it is read.
    pub fn remove(&mut self, row: u32) {
        self.alive[row as usize] = false;
        self.living -= 1;
        self.index.remove(row);
        self.sites.remove(row);
    }

    /// Returns the row that enters a window in place of the one last removed.
    pub fn advance(&mut self, site: usize, job: &Job) -> Result<u32, Error> {
        let (k, marks) = (self.problem.k, &mut self.marks[site]);
        if marks.living as usize != self.living {
            // Closing gaps reads the whole list, so it waits until there are several.
            let list = &self.lists[site * self.capacity..][..marks.length as usize];
            let mut next = marks.last as usize + 1..list.len().min(k + 1 + k / ENTRIES_PER_GAP);
            match next.find(|&at| self.alive[list[at] as usize]) {
                Some(at) => marks.last = at as u32,
                None => self.close_gaps(site, job)?,
            }
        }
        Ok(self.window(site)[self.marks[site].last as usize])
    }

    fn close_gaps(&mut self, site: usize, job: &Job) -> Result<(), Error> {
        let k = self.problem.k;
        let low = k + 1 + (self.capacity - k - 1) / 2;
        let before = self.marks[site].length as usize;
        let list = &mut self.lists[site * self.capacity..][..before];
        let mut after = 0;
        for at in 0..before {
            list[after] = list[at];
            after += usize::from(self.alive[list[at] as usize]);
        }
        self.marks[site] = Marks { length: after as u32, last: k as u32, ..self.marks[site] };
        // A list that holds every living row cannot run out.
        if after < low && after < self.living && (before >= low || after <= k) {
            self.running_low.push(site);
        }
        if after <= k {
            self.refill(job)?;
        }
        Ok(())
    }

    fn refill(&mut self, job: &Job) -> Result<(), Error> {
        if self.living * 3 < self.indexed_rows * 2 {
            let rows =
                Vec::from_iter((0..self.alive.len() as u32).filter(|&row| self.is_alive(row)));
            self.index = Index::new(self.problem.inputs, &rows, self.problem.metric, job)?;
            self.indexed_rows = rows.len();
        }
        let mut sites = std::mem::take(&mut self.running_low);
        sites.sort_unstable();
        sites.dedup();
        sites.retain(|&site| self.is_inhabited(site));
        self.search(&sites, job)
    }

    /// Whether any row of the site lives.
    pub fn is_inhabited(&self, site: usize) -> bool {
        self.sites.is_inhabited(site)
    }

    fn search(&mut self, sites: &[usize], job: &Job) -> Result<(), Error> {
        let examples = Vec::from_iter(sites.iter().map(|&site| self.sites.examples()[site]));
        let Self { index, lists, marks, capacity, problem, living, .. } = self;
        index.search(problem.inputs, &examples, *capacity, job, |nth, found| {
            let list = &mut lists[sites[nth] * *capacity..];
            list.iter_mut().zip(found).for_each(|(entry, neighbour)| *entry = neighbour.row);
            marks[sites[nth]] = Marks {
                length: found.len() as u32,
                last: problem.k as u32,
                living: *living as u32,
            };
        })?;
        Ok(())
    }
}
