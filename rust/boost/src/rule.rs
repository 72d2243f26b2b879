//! Which rows a split moves to its new leaf.

use serde::{Deserialize, Serialize};

/// A bit for each bin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BinSet(pub [u64; 4]);

impl BinSet {
    pub fn of(bins: impl IntoIterator<Item = u8>) -> Self {
        let mut words = [0; 4];
        bins.into_iter().for_each(|bin| words[usize::from(bin / 64)] |= 1 << (bin % 64));
        Self(words)
    }

    #[inline(always)]
    pub fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin / 64)] >> (bin % 64) & 1 == 1
    }
}

/// The bins that move.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// A number's, from `first` on, which is at least 1.
    Above { first: u8, moves_missing: bool },
    /// A category's or a bundle's.
    Among(BinSet),
}

impl Rule {
    pub fn bins(&self) -> BinSet {
        match *self {
            Self::Above { first, moves_missing } => {
                let from = |start| u64::MAX.unbounded_shl(first.saturating_sub(start).into());
                BinSet([from(0) | u64::from(moves_missing), from(64), from(128), from(192)])
            }
            Self::Among(set) => set,
        }
    }
}

/// A tree's nth split makes leaf n + 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub leaf: u16,
    pub column: u32,
    pub rule: Rule,
}
