//! Non-dominated sorting and crowding for two objectives.

use std::cmp::Ordering;

/// Two objectives to minimise. Neither is NaN.
pub type Point = [f64; 2];

/// A point's place in its population.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Standing {
    /// 0 for points that nothing dominates, 1 for those that only they dominate, and so on.
    pub front: usize,
    /// The gaps between its two neighbours in the front, as shares of the front's extent, summed.
    pub crowding: f64,
}

impl Standing {
    /// The crowded comparison: `Less` means better.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.front.cmp(&other.front).then(other.crowding.total_cmp(&self.crowding))
    }
}

/// Every point's standing, in O(N log N).
pub fn standings(points: &[Point]) -> Vec<Standing> {
    let mut standings = vec![Standing::default(); points.len()];
    for (front, mut members) in fronts(points).into_iter().enumerate() {
        members.iter().for_each(|&member| standings[member].front = front);
        for objective in [0, 1] {
            let value = |member: usize| points[member][objective];
            // The first objective is in order already; a stable sort keeps equal points by index.
            if objective == 1 {
                members.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
            }
            let (first, last) = (members[0], members[members.len() - 1]);
            let extent = value(last) - value(first);
            if extent > 0.0 && extent.is_finite() {
                for trio in members.windows(3) {
                    standings[trio[1]].crowding += (value(trio[2]) - value(trio[0])) / extent;
                }
            }
            standings[first].crowding = f64::INFINITY;
            standings[last].crowding = f64::INFINITY;
        }
    }
    standings
}

/// The fronts, best first, each in ascending order of the first objective.
///
/// In lexicographic order, a front dominates a point exactly when its latest member does, and if
/// one front does then so do all better ones. A binary search therefore places each point.
pub(crate) fn fronts(points: &[Point]) -> Vec<Vec<usize>> {
    let mut sorted = Vec::from_iter(points.iter().map(|point| point.map(order_key)).zip(0..));
    sorted.sort_unstable();
    let (mut fronts, mut latest): (Vec<Vec<usize>>, Vec<[i64; 2]>) = Default::default();
    for (point, index) in sorted {
        let front = latest.partition_point(|member| member[1] <= point[1] && *member != point);
        if front == fronts.len() {
            fronts.push(Vec::new());
            latest.push(point);
        }
        fronts[front].push(index);
        latest[front] = point;
    }
    fronts
}

/// An integer in the same order as `value`, with both zeros equal.
fn order_key(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use coresift_runtime::stream;
    use rand::RngExt;

    use super::*;

    #[test]
    fn a_front_is_one_past_its_worst_dominator() {
        for seed in 0..50 {
            let rng = &mut stream(seed, 0, 0);
            let mut value =
                || [-1.5, -0.0, 0.0, 1.0, 2.0, 7.0, f64::INFINITY][rng.random_range(0..7)];
            let points = Vec::from_iter((0..40).map(|_| [value(), value()]));
            let standings = standings(&points);
            for (point, standing) in points.iter().zip(&standings) {
                let dominates =
                    |other: &Point| other[0] <= point[0] && other[1] <= point[1] && other != point;
                let dominators =
                    points.iter().zip(&standings).filter(|(other, _)| dominates(other));
                assert_eq!(standing.front, dominators.map(|(_, s)| s.front + 1).max().unwrap_or(0));
                assert!(standing.crowding >= 0.0);
            }
        }
    }
}
