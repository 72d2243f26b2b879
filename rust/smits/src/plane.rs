//! The least-squares plane through a row's neighbours.
//!
//! The slope is the one of least norm, with singular values below `CUTOFF` of the largest taken as
//! zero. A ranking fits about `n * k` planes, so pivoted Gram-Schmidt stands in for the SVD
//! whenever its pivots leave no doubt about the rank.

use coresift_runtime::Isa;
use faer::MatRef;

use crate::Problem;
use crate::lanes::dot;

const CUTOFF: f64 = 1e-10;
/// Pivots track singular values to within a small factor, so those between these go to the SVD.
const SURELY_KEPT: f64 = 1e-7;
const SURELY_ZERO: f64 = 1e-13;

/// Buffers that one thread reuses.
#[derive(Default)]
pub struct Plane {
    /// The centred neighbours, column by column, the target last.
    points: Vec<f64>,
    /// The row itself, from the neighbours' centre.
    offset: Vec<f64>,
    residuals: Vec<f64>,
    /// One row for each pivot: every column's component along it.
    components: Vec<f64>,
    squared_norms: Vec<f64>,
    pivots: Vec<usize>,
    slope: Vec<f64>,
}

impl Plane {
    /// The Euclidean distance from `row` to the plane, in inputs and target.
    pub fn distance(
        &mut self,
        problem: &Problem,
        row: u32,
        neighbours: impl Iterator<Item = u32>,
        isa: Isa,
    ) -> f64 {
        let (k, inputs) = (problem.k, problem.inputs.columns());
        let point = |row: u32| problem.inputs.row(row).iter().chain(problem.target(row));
        self.points.resize(k * (inputs + 1), 0.0);
        for (nth, other) in neighbours.enumerate() {
            point(other).enumerate().for_each(|(axis, &value)| self.points[axis * k + nth] = value);
        }
        self.offset.clear();
        for (column, own) in self.points.chunks_mut(k).zip(point(row)) {
            // Going through the first neighbour makes a constant column exactly zero.
            let origin = column[0];
            let mean = column.iter().map(|value| value - origin).sum::<f64>() / k as f64;
            column.iter_mut().for_each(|value| *value = (*value - origin) - mean);
            self.offset.push((own - origin) - mean);
        }
        let solved = isa.run(
            #[inline(always)]
            || self.solve_by_pivoting(k, inputs),
        );
        if solved.or_else(|| self.solve_by_svd(k, inputs)).is_none() {
            return f64::NAN;
        }
        let miss = self.offset[inputs] - dot(&self.slope, &self.offset[..inputs]);
        miss.abs() / (1.0 + dot(&self.slope, &self.slope)).sqrt()
    }

    #[inline(always)]
    fn solve_by_pivoting(&mut self, k: usize, inputs: usize) -> Option<()> {
        self.orthogonalise(k, inputs)?;
        self.slope.clear();
        self.slope.resize(inputs, 0.0);
        let width = inputs + 1;
        if self.pivots.len() == inputs {
            for (equation, &pivot) in self.components.chunks(width).zip(&self.pivots).rev() {
                let known = dot(&equation[..inputs], &self.slope);
                self.slope[pivot] = (equation[inputs] - known) / equation[pivot];
            }
            return Some(());
        }
        // Once the equations are orthogonal, the least-norm solution is a sum along them.
        let mut later = &mut self.components[..];
        while let Some((equation, rest)) = later.split_at_mut_checked(width) {
            let normal = &equation[..inputs];
            let squared_norm = dot(normal, normal);
            add_scaled(&mut self.slope, normal, equation[inputs] / squared_norm);
            for other in rest.chunks_mut(width) {
                let overlap = dot(&other[..inputs], normal) / squared_norm;
                add_scaled(other, equation, -overlap);
            }
            later = rest;
        }
        Some(())
    }

    /// Fills `components` and `pivots`, unless the rank is in doubt.
    #[inline(always)]
    fn orthogonalise(&mut self, k: usize, inputs: usize) -> Option<()> {
        self.residuals.clone_from(&self.points);
        self.components.clear();
        self.pivots.clear();
        self.squared_norms.clear();
        for column in self.points.chunks(k) {
            self.squared_norms.push(dot(column, column));
        }
        let first = self.squared_norms[..inputs].iter().copied().fold(0.0, f64::max);
        if !(1e-200..1e200).contains(&first) {
            return None;
        }
        let mut direction = vec![0.0; k];
        loop {
            let norms = &mut self.squared_norms;
            let pivot = (0..inputs).max_by(|&a, &b| norms[a].total_cmp(&norms[b]))?;
            if norms[pivot] <= first * SURELY_ZERO * SURELY_ZERO {
                return Some(());
            } else if norms[pivot] < first * SURELY_KEPT * SURELY_KEPT {
                return None;
            }
            let shrink = norms[pivot].sqrt().recip();
            for (unit, value) in direction.iter_mut().zip(&self.residuals[pivot * k..]) {
                *unit = value * shrink;
            }
            for (column, norm) in self.residuals.chunks_mut(k).zip(norms.iter_mut()) {
                let component = if *norm > 0.0 { dot(column, &direction) } else { 0.0 };
                self.components.push(component);
                if component != 0.0 {
                    add_scaled(column, &direction, -component);
                    *norm = dot(column, column);
                }
            }
            norms[pivot] = 0.0;
            self.pivots.push(pivot);
        }
    }

    fn solve_by_svd(&mut self, k: usize, inputs: usize) -> Option<()> {
        self.slope.clear();
        self.slope.resize(inputs, 0.0);
        let largest =
            self.points[..k * inputs].iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        if largest == 0.0 {
            return Some(());
        }
        self.points.iter_mut().for_each(|value| *value /= largest);
        self.points.iter().all(|value| value.is_finite()).then_some(())?;
        let (design, target) = self.points.split_at(k * inputs);
        let svd = MatRef::from_column_major_slice(design, k, inputs).thin_svd().ok()?;
        let values = svd.S().column_vector();
        for nth in (0..values.nrows()).filter(|&nth| values[nth] > CUTOFF * values[0]) {
            let along: f64 = svd.U().col(nth).iter().zip(target).map(|(u, y)| u * y).sum();
            for (slope, v) in self.slope.iter_mut().zip(svd.V().col(nth).iter()) {
                *slope += v * along / values[nth];
            }
        }
        Some(())
    }
}

#[inline(always)]
fn add_scaled(sum: &mut [f64], vector: &[f64], factor: f64) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += factor * value;
    }
}
