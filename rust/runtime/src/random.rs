//! Random streams that do not depend on which thread draws from them.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// A generator whose output is the same on every platform and in every release.
pub type Stream = Xoshiro256PlusPlus;

/// The stream of one slot in one generation.
pub fn stream(seed: u64, generation: u64, slot: u64) -> Stream {
    let mix = |state: u64| SplitMix64::seed_from_u64(state).next_u64();
    Stream::seed_from_u64(mix(mix(mix(seed) ^ generation) ^ slot))
}
