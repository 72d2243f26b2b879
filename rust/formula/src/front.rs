//! The best formula of each size.

use std::collections::BTreeMap;

use crate::study::Scored;

#[derive(Default)]
pub struct Front(BTreeMap<usize, Scored>);

impl Front {
    pub fn offer(&mut self, new: &Scored) {
        let size = new.formula.size();
        if self.0.get(&size).is_none_or(|own| new.score < own.score) {
            self.0.insert(size, new.clone());
        }
    }

    /// The smallest first.
    pub fn up_to(&self, limit: usize) -> impl Iterator<Item = &Scored> {
        self.0.range(..=limit).map(|(_, member)| member)
    }

    pub fn best(&self, limit: usize) -> Option<&Scored> {
        self.up_to(limit).min_by(|a, b| a.score.total_cmp(&b.score))
    }
}
