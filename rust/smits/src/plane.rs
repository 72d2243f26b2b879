//! The least-squares plane through a row's neighbours.
//!
//! The slope is the one of least norm, with singular values below `CUTOFF` of the largest taken as
//! zero. A ranking fits about `n * k` planes, so pivoted Gram-Schmidt stands in for the SVD
//! whenever its pivots leave no doubt about the rank.

use coresift_knn::Metric;
use coresift_runtime::Isa;
use faer::MatRef;

use crate::Problem;
use crate::lanes::{
    Lanes, add, add_scaled, change_rows, column_dots, column_sums, dot, minus, over, times,
};

pub const CUTOFF: f64 = 1e-10;
/// Pivots track singular values to within a small factor, so those between these go to the SVD.
const SURELY_KEPT: f64 = 1e-7;
const SURELY_ZERO: f64 = 1e-13;

/// Buffers that one thread reuses.
#[derive(Default)]
pub struct Plane {
    /// The row itself, from the neighbours' centre.
    offset: Vec<f64>,
    /// The centred neighbours, the target last, and then what the pivots leave of the other
    /// columns: `k` rows of eight, then of the next eight.
    residuals: Vec<Lanes>,
    /// Which columns those are.
    columns: Vec<usize>,
    direction: Vec<f64>,
    /// One row for each pivot: every column's component along it.
    components: Vec<f64>,
    /// The same with eight pivots side by side, for one column after another.
    equations: Vec<Lanes>,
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
        neighbours: impl Iterator<Item = u32> + Clone,
        isa: Isa,
    ) -> f64 {
        let (k, inputs) = (problem.k, problem.inputs.columns());
        let solved = isa.run(
            #[inline(always)]
            || {
                self.centre(problem, row, neighbours.clone());
                self.solve_by_pivoting(k, inputs)
            },
        );
        if solved.is_none() {
            self.centre(problem, row, neighbours);
            if self.solve_by_svd(k, inputs).is_none() {
                return f64::NAN;
            }
        }
        let miss = self.offset[inputs] - dot(&self.slope, &self.offset[..inputs]);
        miss.abs()
            / match (1.0 + dot(&self.slope, &self.slope)).sqrt() {
                f64::INFINITY => Metric::EUCLIDEAN.length(self.slope.iter().copied()),
                length => length,
            }
    }

    /// Fills `residuals` and `offset`.
    #[inline(always)]
    fn centre(&mut self, problem: &Problem, row: u32, neighbours: impl Iterator<Item = u32>) {
        let (k, whole_groups) = (problem.k, problem.inputs.columns() / 8);
        self.residuals.resize(k * (whole_groups + 1), [0.0; 8]);
        for (nth, other) in neighbours.enumerate() {
            let (groups, rest) = problem.inputs.row(other).as_chunks::<8>();
            for (group, &values) in groups.iter().enumerate() {
                self.residuals[group * k + nth] = values;
            }
            let last = &mut self.residuals[whole_groups * k + nth];
            for (lane, value) in last.iter_mut().enumerate() {
                *value = rest.get(lane).copied().unwrap_or(0.0);
            }
            last[rest.len()] = problem.target(other)[0];
        }
        self.offset.clear();
        self.offset.extend_from_slice(problem.inputs.row(row));
        self.offset.push(problem.target(row)[0]);
        for (rows, own) in self.residuals.chunks_exact_mut(k).zip(self.offset.chunks_mut(8)) {
            // Going through the first neighbour makes a constant column exactly zero.
            let (origin, mut sum) = (rows[0], [0.0; 8]);
            for row in &*rows {
                sum = add(sum, minus(*row, origin));
            }
            let mean = over(sum, k as f64);
            change_rows(
                rows,
                0..,
                #[inline(always)]
                |row, _| minus(minus(row, origin), mean),
            );
            for ((own, origin), mean) in own.iter_mut().zip(origin).zip(mean) {
                *own = (*own - origin) - mean;
            }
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
        } else {
            self.solve_for_least_norm(inputs);
        }
        Some(())
    }

    /// Once the equations are orthogonal, the least-norm solution is a sum along them.
    #[inline(always)]
    fn solve_for_least_norm(&mut self, inputs: usize) {
        let Self { components, equations, pivots, slope, .. } = self;
        let width = inputs + 1;
        equations.clear();
        equations.resize(width * pivots.len().div_ceil(8), [0.0; 8]);
        for (nth, equation) in components.chunks(width).enumerate() {
            for (lanes, &value) in equations[nth / 8 * width..].iter_mut().zip(equation) {
                lanes[nth % 8] = value;
            }
        }
        for (nth, equation) in components.chunks_mut(width).enumerate() {
            for (value, lanes) in equation.iter_mut().zip(&equations[nth / 8 * width..]) {
                *value = lanes[nth % 8];
            }
            let normal = &equation[..inputs];
            let squared_norm = dot(normal, normal);
            add_scaled(slope, normal, equation[inputs] / squared_norm);
            // Lanes of finished equations change too, but are not read again.
            for later in equations[(nth + 1) / 8 * width..].chunks_exact_mut(width) {
                let overlaps = over(column_dots(&mut later[..inputs], normal), squared_norm);
                change_rows(
                    later,
                    equation.iter(),
                    #[inline(always)]
                    |row, &value| minus(row, times(overlaps, [value; 8])),
                );
            }
        }
    }

    /// Fills `components` and `pivots`, unless the rank is in doubt.
    #[inline(always)]
    fn orthogonalise(&mut self, k: usize, inputs: usize) -> Option<()> {
        let Self { residuals, columns, direction, components, squared_norms, pivots, .. } = self;
        let width = inputs + 1;
        components.clear();
        pivots.clear();
        columns.clear();
        columns.extend(0..width);
        direction.resize(k, 0.0);
        squared_norms.clear();
        for rows in residuals.chunks_exact_mut(k) {
            squared_norms.push(column_sums(
                rows,
                direction,
                #[inline(always)]
                |row, _| times(*row, *row),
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
        let columns = (0..=inputs).map(|axis| (&self.residuals[axis / 8 * k..][..k], axis % 8));
        let mut points =
            Vec::from_iter(columns.flat_map(|(rows, lane)| rows.iter().map(move |row| row[lane])));
        let largest =
            points[..k * inputs].iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        if largest == 0.0 {
            return Some(());
        }
        points.iter_mut().for_each(|value| *value /= largest);
        points.iter().all(|value| value.is_finite()).then_some(())?;
        let (design, target) = points.split_at(k * inputs);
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
    let mut along = column_dots(rows, direction);
    for lane in 0..8 {
        along[lane] = if squared_norms[lane] > 0.0 { along[lane] } else { 0.0 };
    }
    *squared_norms = column_sums(
        rows,
        direction,
        #[inline(always)]
        |row, unit| {
            *row = minus(*row, times(along, unit));
            times(*row, *row)
        },
    );
    along
}
