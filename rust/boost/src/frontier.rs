//! The order in which a tree's leaves are split: always the one that gains most.
//!
//! Dividing a node depends on no other node. So threads divide the most promising nodes ahead of
//! their turn, and a division joins the tree only when its turn comes, if it ever does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::dividing::Branch;
use crate::histogram::Sum;
use crate::splitting::Candidate;

pub struct Leaf {
    /// Its part of the grower's `order`.
    pub span: Range<usize>,
    pub total: Sum,
    /// Whether its rows were divided in vain, and so are out of order.
    pub is_divided: bool,
}

struct Node<'a> {
    span: Range<usize>,
    total: Sum,
    best: Option<Candidate>,
    /// Until a thread takes it.
    branch: Option<Branch<'a>>,
    /// The node of the rows that stay, and that of those that move.
    children: Option<[usize; 2]>,
}

/// A gain's bits, which sort as it does, and a number of which the lowest wins a tie.
type Rank = (u32, Reverse<usize>);

/// A node to divide.
pub struct Turn<'a> {
    pub node: usize,
    pub branch: Branch<'a>,
    pub split: Candidate,
    /// Whether it completes the tree, so that its children need no search.
    pub is_last: bool,
}

pub struct Frontier<'a> {
    most_leaves: usize,
    nodes: Vec<Node<'a>>,
    /// The nodes that have a split, and that no thread has taken.
    waiting: BinaryHeap<Rank>,
    /// The node of each of the tree's leaves.
    leaves: Vec<usize>,
    /// The leaves that have a split.
    open: BinaryHeap<Rank>,
    /// The tree's splits, each with the leaf that it splits.
    pub splits: Vec<(usize, Candidate)>,
}

impl<'a> Frontier<'a> {
    pub fn new(root: (Branch<'a>, Option<Candidate>), most_leaves: usize) -> Self {
        let mut frontier = Self {
            most_leaves,
            nodes: Vec::with_capacity(2 * most_leaves.min(root.0.rows.len())),
            waiting: BinaryHeap::new(),
            leaves: vec![0],
            open: BinaryHeap::new(),
            splits: Vec::new(),
        };
        frontier.add(root);
        frontier.open(0);
        frontier
    }

    pub fn is_complete(&self) -> bool {
        self.leaves.len() == self.most_leaves || self.open.is_empty()
    }

    /// The waiting node that gains most, if it has at least this many rows.
    pub fn take(&mut self, least_rows: usize) -> Option<Turn<'a>> {
        let (&(_, Reverse(node)), &(_, Reverse(next))) = (self.waiting.peek()?, self.open.peek()?);
        if self.is_complete() || self.nodes[node].span.len() < least_rows {
            return None;
        }
        self.waiting.pop();
        let is_last = self.leaves.len() + 1 == self.most_leaves && self.leaves[next] == node;
        Some(Turn {
            node,
            branch: self.nodes[node].branch.take()?,
            split: self.nodes[node].best?,
            is_last,
        })
    }

    /// Records a node's children, and makes every split whose turn has come.
    pub fn record(&mut self, node: usize, children: [(Branch<'a>, Option<Candidate>); 2]) {
        self.nodes[node].children = Some(children.map(|child| self.add(child)));
        while self.leaves.len() < self.most_leaves
            && let Some(&(_, Reverse(leaf))) = self.open.peek()
            && let Node { best: Some(split), children: Some([stayed, moved]), .. } =
                self.nodes[self.leaves[leaf]]
        {
            self.open.pop();
            self.splits.push((leaf, split));
            self.leaves[leaf] = stayed;
            self.leaves.push(moved);
            self.open(leaf);
            self.open(self.leaves.len() - 1);
        }
    }

    pub fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.leaves.iter().map(|&node| &self.nodes[node]).map(|node| Leaf {
            span: node.span.clone(),
            total: node.total,
            is_divided: node.children.is_some(),
        })
    }

    /// Those of the nodes that were not divided.
    pub fn into_histograms(self) -> impl Iterator<Item = Vec<Sum>> {
        self.nodes.into_iter().filter_map(|node| node.branch?.histogram)
    }

    fn add(&mut self, (branch, best): (Branch<'a>, Option<Candidate>)) -> usize {
        let (node, span) = (self.nodes.len(), branch.start..branch.start + branch.rows.len());
        self.waiting.extend(best.map(|best| (best.gain.to_bits(), Reverse(node))));
        self.nodes.push(Node {
            span,
            total: branch.total,
            best,
            branch: Some(branch),
            children: None,
        });
        node
    }

    fn open(&mut self, leaf: usize) {
        let best = self.nodes[self.leaves[leaf]].best;
        self.open.extend(best.map(|best| (best.gain.to_bits(), Reverse(leaf))));
    }
}
