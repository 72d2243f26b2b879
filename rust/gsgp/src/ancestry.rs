//! The graph of individuals that still have descendants.

use crate::recipe::Recipe;

/// Recipes whose parents are earlier positions.
#[derive(Default)]
pub struct Ancestry {
    nodes: Vec<Recipe>,
    size_when_pruned: usize,
}

impl Ancestry {
    pub fn push(&mut self, recipe: Recipe) -> u32 {
        self.nodes.push(recipe);
        self.nodes.len() as u32 - 1
    }

    /// Once the graph has doubled, drops what no root descends from, and renumbers the roots.
    pub fn prune(&mut self, roots: &mut [&mut u32]) {
        if self.nodes.len() > 2 * self.size_when_pruned {
            let places = self.places(roots.iter().map(|root| **root));
            roots.iter_mut().for_each(|root| **root = places[**root as usize].unwrap_or_default());
            self.nodes = gather(std::mem::take(&mut self.nodes).into_iter(), &places, |node| node);
            self.size_when_pruned = self.nodes.len();
        }
    }

    /// The ancestors of `root` alone, and then `root`.
    pub fn lineage(&self, root: u32) -> Vec<Recipe> {
        gather(self.nodes.iter(), &self.places([root].into_iter()), Recipe::clone)
    }

    /// For each node that a root descends from, its position among those.
    fn places(&self, roots: impl Iterator<Item = u32>) -> Vec<Option<u32>> {
        let mut places = vec![None; self.nodes.len()];
        roots.for_each(|root| places[root as usize] = Some(0));
        for (position, node) in self.nodes.iter().enumerate().rev() {
            if places[position].is_some() {
                node.parents().iter().for_each(|&parent| places[parent as usize] = Some(0));
            }
        }
        places.iter_mut().flatten().zip(0..).for_each(|(place, number)| *place = number);
        places
    }
}

fn gather<T>(
    nodes: impl Iterator<Item = T>,
    places: &[Option<u32>],
    own: impl Fn(T) -> Recipe,
) -> Vec<Recipe> {
    let mut kept =
        Vec::from_iter(nodes.zip(places).filter_map(|(node, place)| place.map(|_| own(node))));
    kept.iter_mut()
        .for_each(|node| node.renumber(|parent| places[parent as usize].unwrap_or_default()));
    kept
}
