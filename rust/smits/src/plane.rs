//! The least-squares plane through a row's neighbours.
//!
//! The slope is the one of least norm, with singular values below `CUTOFF` of the largest taken as
//! zero. A ranking fits about `n * k` planes, so pivoted Gram-Schmidt stands in for the SVD
//! whenever its pivots leave no doubt about the rank.

use coresift_knn::Metric;
use coresift_runtime::Isa;
use faer::MatRef;

use crate::Problem;
use crate::lanes::{Lanes, column_sums, dot, times};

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
    /// What the pivots leave of the other columns: `k` rows of eight, then of the next eight.
    residuals: Vec<Lanes>,
    /// Which columns those are.
    columns: Vec<usize>,
    direction: Vec<f64>,
    /// One row for each pivot: every column's component along it.
    components: Vec<f64>,
    squared_norms: Vec<Lanes>,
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
        miss.abs()
            / match (1.0 + dot(&self.slope, &self.slope)).sqrt() {
                f64::INFINITY => Metric::EUCLIDEAN.length(self.slope.iter().copied()),
                length => length,
            }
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
        let Self {
            points, residuals, columns, direction, components, squared_norms, pivots, ..
        } = self;
        let width = inputs + 1;
        components.clear();
        pivots.clear();
        columns.clear();
        columns.extend(0..width);
        direction.resize(k, 0.0);
        residuals.clear();
        residuals.resize(k * width.div_ceil(8), [0.0; 8]);
        for (place, column) in points.chunks(k).enumerate() {
            for (row, &value) in residuals[place / 8 * k..].iter_mut().zip(column) {
                row[place % 8] = value;
            }
        }
        squared_norms.clear();
        for rows in residuals.chunks_exact(k) {
            squared_norms.push(column_sums(
                k,
                #[inline(always)]
                |nth| times(rows[nth], rows[nth]),
            ));
        }
        let first = squared_norms.as_flattened()[..inputs].iter().copied().fold(0.0, f64::max);
        if !(1e-200..1e200).contains(&first) {
            return None;
        }
        loop {
            // The largest norm and, among equals, the last column. The target is never a pivot.
            let (mut best, mut place) = ((0, 0), 0);
            for (nth, (norm, &column)) in
                squared_norms.as_flattened().iter().zip(&*columns).enumerate()
            {
                if column < inputs && (norm.to_bits(), column) >= best {
                    (best, place) = ((norm.to_bits(), column), nth);
                }
            }
            let (norm, pivot) = (f64::from_bits(best.0), best.1);
            if norm <= first * SURELY_ZERO * SURELY_ZERO {
                return Some(());
            } else if norm.is_nan() || norm < first * SURELY_KEPT * SURELY_KEPT {
                return None;
            }
            let shrink = norm.sqrt().recip();
            for (unit, row) in direction.iter_mut().zip(&residuals[place / 8 * k..]) {
                *unit = row[place % 8] * shrink;
            }
            let start = components.len();
            components.resize(start + width, 0.0);
            let groups = residuals.chunks_exact_mut(k).zip(squared_norms.iter_mut());
            for ((rows, norms), columns) in groups.zip(columns.chunks(8)) {
                let along = remove_direction(rows, direction, norms);
                for (&column, component) in columns.iter().zip(along) {
                    components[start + column] = component;
                }
            }
            // The last column takes the pivot's place, so that no lane is spent on a finished one.
            let last = columns.len() - 1;
            for nth in 0..k {
                residuals[place / 8 * k + nth][place % 8] = residuals[last / 8 * k + nth][last % 8];
            }
            let norms = squared_norms.as_flattened_mut();
            (norms[place], norms[last]) = (norms[last], 0.0);
            columns.swap_remove(place);
            pivots.push(pivot);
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

/// Takes from eight columns their components along a unit vector, and returns those.
#[inline(always)]
fn remove_direction(rows: &mut [Lanes], direction: &[f64], squared_norms: &mut Lanes) -> Lanes {
    let direction = &direction[..rows.len()];
    let mut along = column_sums(
        rows.len(),
        #[inline(always)]
        |nth| times(rows[nth], [direction[nth]; 8]),
    );
    for lane in 0..8 {
        along[lane] = if squared_norms[lane] > 0.0 { along[lane] } else { 0.0 };
    }
    *squared_norms = column_sums(
        rows.len(),
        #[inline(always)]
        |nth| {
            let (mut row, taken) = (rows[nth], times(along, [direction[nth]; 8]));
            for lane in 0..8 {
                row[lane] -= taken[lane];
            }
            rows[nth] = row;
            times(row, row)
        },
    );
    along
}

#[inline(always)]
fn add_scaled(sum: &mut [f64], vector: &[f64], factor: f64) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += factor * value;
    }
}
