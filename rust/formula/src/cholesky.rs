//! Damped normal equations of a few dozen unknowns.

/// The lower factor L of a Gram matrix, row after row.
#[derive(Default)]
pub struct Cholesky {
    size: usize,
    /// The diagonal is stored inverted, and is zero for a column that adds nothing.
    cells: Vec<f64>,
}

pub fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Cholesky {
    /// Of the first `size` rows of `gram`, which are `stride` apart, with the diagonal raised by
    /// the share `damping`.
    pub fn new(gram: &[f64], size: usize, stride: usize, damping: f64) -> Self {
        let mut cells = vec![0.0; size * size];
        for column in 0..size {
            let (above, below) = cells.split_at_mut((column + 1) * size);
            let own = &mut above[column * size..][..=column];
            let diagonal = gram[column * stride + column];
            let pivot = diagonal * (1.0 + damping) - inner(&own[..column], &own[..column]);
            own[column] =
                if pivot > 1e-14 * diagonal + 1e-280 { pivot.sqrt().recip() } else { 0.0 };
            for (row, cells) in (column + 1..).zip(below.chunks_mut(size)) {
                cells[column] =
                    (gram[row * stride + column] - inner(&cells[..column], own)) * own[column];
            }
        }
        Self { size, cells }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.size..][..=row]
    }

    /// L⁻¹ times `side`.
    pub fn forward(&self, mut side: Vec<f64>) -> Vec<f64> {
        for row in 0..self.size {
            side[row] = (side[row] - inner(self.row(row), &side[..row])) * self.row(row)[row];
        }
        side
    }

    /// L⁻ᵀ times `side`.
    pub fn backward(&self, mut side: Vec<f64>) -> Vec<f64> {
        for row in (0..self.size).rev() {
            let solved = side[row] * self.row(row)[row];
            side.iter_mut().zip(self.row(row)).for_each(|(value, cell)| *value -= cell * solved);
            side[row] = solved;
        }
        side
    }
}
