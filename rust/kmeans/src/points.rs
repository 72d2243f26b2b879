//! The caller's rows, in either precision, as float32 coordinates around a typical row.

use coresift_runtime::Matrix;

/// Rows that decide the origin and the scale. Medians keep outliers from deciding them.
const TYPICAL_ROWS: usize = 15;
/// Coordinates are clamped to this many typical sizes, so that their squares cannot overflow.
const REACH: f32 = 1e14;

/// A table of either precision.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Table<'a> {
    Single(Matrix<'a, f32>),
    Double(Matrix<'a>),
}

impl Table<'_> {
    pub(crate) fn shape(self) -> (usize, usize) {
        match self {
            Self::Single(table) => (table.rows(), table.columns()),
            Self::Double(table) => (table.rows(), table.columns()),
        }
    }

    fn row(self, row: u32) -> Vec<f64> {
        match self {
            Self::Single(table) => table.row(row).iter().map(|&value| value.into()).collect(),
            Self::Double(table) => table.row(row).to_vec(),
        }
    }
}

pub struct Points<'a> {
    table: Table<'a>,
    scaled_origin: Vec<f64>,
    scale: f64,
}

impl<'a> Points<'a> {
    /// `shuffled` holds at least one row.
    pub fn new(table: Table<'a>, shuffled: &[u32]) -> Self {
        let typical = Vec::from_iter(shuffled.iter().take(TYPICAL_ROWS).map(|&row| table.row(row)));
        let mut values = Vec::new();
        let origin = Vec::from_iter((0..table.shape().1).map(|axis| {
            values.clear();
            values.extend(typical.iter().map(|row| row[axis]));
            *values.select_nth_unstable_by(typical.len() / 2, f64::total_cmp).1
        }));
        let half_size = |row: &[f64]| {
            row.iter().zip(&origin).map(|(a, b)| (a / 2.0 - b / 2.0).abs()).fold(0.0, f64::max)
        };
        let sizes = shuffled.iter().map(|&row| half_size(&table.row(row)));
        let mut sizes = Vec::from_iter(sizes.filter(|&size| size > 0.0).take(TYPICAL_ROWS));
        sizes.sort_unstable_by(f64::total_cmp);
        // The second bound keeps the scaled origin finite.
        let least = origin.iter().fold(1e-300, |least: f64, value| least.max(value.abs() * 1e-300));
        let size = sizes.get(sizes.len() / 2).map_or(1.0, |&size| size).max(least);
        let scale = 2f64.powi(-(size.log2().min(1000.0) as i32));
        Self { table, scaled_origin: origin.iter().map(|value| value * scale).collect(), scale }
    }

    pub fn width(&self) -> usize {
        self.scaled_origin.len()
    }

    #[inline(always)]
    pub fn project(&self, row: u32, out: &mut [f32]) {
        match self.table {
            Table::Single(table) => self.project_values(table.row(row), out),
            Table::Double(table) => self.project_values(table.row(row), out),
        }
    }

    #[inline(always)]
    fn project_values<T: Copy + Into<f64>>(&self, values: &[T], out: &mut [f32]) {
        for ((out, &value), origin) in out.iter_mut().zip(values).zip(&self.scaled_origin) {
            *out = ((value.into() * self.scale - origin) as f32).clamp(-REACH, REACH);
        }
    }

    /// A point in the table's own units.
    pub fn restore(&self, point: &[f32]) -> impl Iterator<Item = f64> {
        let axes = point.iter().zip(&self.scaled_origin);
        axes.map(|(&value, origin)| (f64::from(value) + origin) / self.scale)
    }

    /// A distance in the table's own units.
    pub fn restore_distance(&self, squared: f32) -> f64 {
        f64::from(squared).sqrt() / self.scale
    }
}

/// A sum over two points' coordinates, in sixteen fixed lanes on every instruction set.
#[inline(always)]
fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut total = 0.0;
    if !a_lanes.is_empty() {
        let mut sums = [0.0; 16];
        for (a, b) in a_lanes.iter().zip(b_lanes) {
            for lane in 0..16 {
                sums[lane] += term(a[lane], b[lane]);
            }
        }
        // Without this barrier the compiler vectorises for the last sum, two lanes at a time.
        let sums = std::hint::black_box(sums);
        for lane in 0..4 {
            total += (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]);
        }
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    total
}

#[inline(always)]
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_over(a, b, |a, b| (a - b) * (a - b))
}

#[inline(always)]
pub fn squared_length(point: &[f32]) -> f32 {
    sum_over(point, point, |a, b| a * b)
}
