//! Vectors with a value for each row, and their inner products.

use std::ops::{Index, IndexMut};

use bytemuck::{cast_slice, cast_slice_mut};
use coresift_runtime::{Checkpoint, Interrupted};
use coresift_wide::{Doubles, Lanes, Line, Precision, for_each_wide, vectorised};

/// Rows in a line.
pub const LINE: usize = Precision::Double.rows();
/// Lines of each column that are multiplied before the next ones, so that they stay in cache.
const STRETCH: usize = 64;

pub type Column = [Line];

/// Columns of equal length, in memory that is used again.
#[derive(Default)]
pub struct Columns {
    lines: usize,
    cells: Vec<Line>,
}

impl Columns {
    /// Makes room, and leaves any values.
    pub fn reserve(&mut self, count: usize, lines: usize) {
        self.lines = lines;
        // An odd stride keeps the columns from sharing cache sets.
        self.cells.resize(self.cells.len().max(count * (lines | 1)), Line::default());
    }

    /// The same a column at a time, because touching much new memory at once would delay Ctrl-C.
    pub fn reserve_long(
        &mut self,
        count: usize,
        lines: usize,
        checkpoint: Checkpoint,
    ) -> Result<(), Interrupted> {
        self.cells.reserve_exact((count * (lines | 1)).saturating_sub(self.cells.len()));
        (0..=count).try_for_each(|count| {
            self.reserve(count, lines);
            checkpoint()
        })
    }

    pub fn pick(&self, columns: impl IntoIterator<Item = usize>) -> Vec<&Column> {
        columns.into_iter().map(|column| &self[column]).collect()
    }
}

impl Index<usize> for Columns {
    type Output = Column;

    #[inline(always)]
    fn index(&self, column: usize) -> &Column {
        &self.cells[column * (self.lines | 1)..][..self.lines]
    }
}

impl IndexMut<usize> for Columns {
    #[inline(always)]
    fn index_mut(&mut self, column: usize) -> &mut Column {
        &mut self.cells[column * (self.lines | 1)..][..self.lines]
    }
}

pub fn dot(vectors: Doubles, a: &Column, b: &Column) -> f64 {
    vectorised!(vectors, simd, (a: &'a Column = a, b: &'a Column = &b[..a.len()]) -> f64 {
        let mut sums = Line::default();
        for_each_wide!(at in simd, a.len() => { at.accumulate(&mut sums, at.get(a), at.get(b)) });
        S::PRECISION.sum(sums)
    })
}

/// Sets `out` to `a * (b - shift)`.
pub fn multiply(vectors: Doubles, out: &mut Column, a: &Column, b: &Column, shift: f64) {
    vectorised!(vectors, simd, (out: &'a mut Column = out, a: &'a Column = a, b: &'a Column = b, shift: f64 = shift) -> () {
        for_each_wide!(at in simd, out.len() => { at.set(out, at.get(a) * (at.get(b) - at.constant(shift))) });
    });
}

/// Sets `out` to `a + scale * b`.
pub fn combine(vectors: Doubles, out: &mut Column, a: &Column, scale: f64, b: &Column) {
    vectorised!(vectors, simd, (out: &'a mut Column = out, a: &'a Column = a, b: &'a Column = b, scale: f64 = scale) -> () {
        for_each_wide!(at in simd, out.len() => { at.set(out, at.get(b).mul_add(at.constant(scale), at.get(a))) });
    });
}

/// The inner products of each of `left` with all of `right`. Without `right`, those of `left` with
/// itself, of which only the lower triangle is complete.
pub fn dots(vectors: Doubles, left: &[&Column], right: Option<&[&Column]>) -> Vec<f64> {
    let (is_lower, right) = (right.is_none(), right.unwrap_or(left));
    let mut sums = vec![0.0; left.len() * right.len()];
    let lines = left.first().map_or(0, |column| column.len());
    for start in (0..lines).step_by(STRETCH) {
        let stretch = start..lines.min(start + STRETCH);
        for row in (0..left.len()).step_by(4) {
            let a =
                std::array::from_fn(|nth| &left[(row + nth).min(left.len() - 1)][stretch.clone()]);
            let end = if is_lower { right.len().min(row + 4) } else { right.len() };
            for column in (0..end).step_by(3) {
                let b =
                    std::array::from_fn(|nth| &right[(column + nth).min(end - 1)][stretch.clone()]);
                let found = vectorised!(vectors, simd, (a: [&'a Column; 4] = a, b: [&'a Column; 3] = b) -> [[f64; 3]; 4] {
                    block(simd, a, b)
                });
                for (row, found) in (row..left.len()).zip(found) {
                    (column..end)
                        .zip(found)
                        .for_each(|(column, sum)| sums[row * right.len() + column] += sum);
                }
            }
        }
    }
    sums
}

/// Each sum runs in eight lanes, whatever the vectors' width, so that all widths give the same bits.
#[inline(always)]
fn block<S: Lanes>(simd: S, a: [&Column; 4], b: [&Column; 3]) -> [[f64; 3]; 4] {
    let parts = size_of::<[f64; 8]>() / size_of::<S::Vector>();
    let count = cast_slice::<_, S::Vector>(a[0]).len();
    let a: [&[S::Vector]; 4] = [
        &cast_slice(a[0])[..count],
        &cast_slice(a[1])[..count],
        &cast_slice(a[2])[..count],
        &cast_slice(a[3])[..count],
    ];
    let b: [&[S::Vector]; 3] =
        [&cast_slice(b[0])[..count], &cast_slice(b[1])[..count], &cast_slice(b[2])[..count]];
    let mut lanes = [Line::default(); 3];
    for part in 0..parts {
        let (mut sums, mut at) = ([[simd.splat(0.0); 3]; 4], part);
        while at < count {
            let b = [b[0][at], b[1][at], b[2][at]];
            // Written out, because only then do the sums stay in registers.
            sums = [
                add_products(simd, sums[0], a[0][at], b),
                add_products(simd, sums[1], a[1][at], b),
                add_products(simd, sums[2], a[2][at], b),
                add_products(simd, sums[3], a[3][at], b),
            ];
            at += parts;
        }
        for (nth, &sum) in sums.as_flattened().iter().enumerate() {
            cast_slice_mut(&mut lanes)[nth * parts + part] = sum;
        }
    }
    let mut totals = [[0.0; 3]; 4];
    for (total, s) in totals.as_flattened_mut().iter_mut().zip(cast_slice::<_, [f64; 8]>(&lanes)) {
        *total = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    }
    totals
}

#[inline(always)]
fn add_products<S: Lanes>(
    simd: S,
    sums: [S::Vector; 3],
    a: S::Vector,
    b: [S::Vector; 3],
) -> [S::Vector; 3] {
    [simd.mul_add(a, b[0], sums[0]), simd.mul_add(a, b[1], sums[1]), simd.mul_add(a, b[2], sums[2])]
}
