//! A borrowed table of finite numbers, and allocation that can fail.

use crate::{Interrupted, Job};

/// Why some values are not a [`Matrix`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MatrixError {
    #[error("{values} values do not make rows of {columns} columns")]
    Shape { values: usize, columns: usize },
    #[error("{0} rows are more than the limit of {max}", max = u32::MAX - 1)]
    TooManyRows(usize),
    #[error("row {row}, column {column} is {value}; every value must be finite")]
    NotFinite { row: usize, column: usize, value: f64 },
}

/// Finite values in row-major order, with at least one column and row indices that fit `u32`.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T = f64> {
    values: &'a [T],
    columns: usize,
}

impl<'a, T: Copy + Into<f64>> Matrix<'a, T> {
    /// Checks the shape and the values.
    pub fn new(values: &'a [T], columns: usize) -> Result<Self, MatrixError> {
        if columns == 0 || !values.len().is_multiple_of(columns) {
            return Err(MatrixError::Shape { values: values.len(), columns });
        }
        if values.len() / columns >= u32::MAX as usize {
            return Err(MatrixError::TooManyRows(values.len() / columns));
        }
        // A fold vectorises, where a search that can stop early does not.
        if !values.iter().fold(true, |finite, &value| finite & value.into().is_finite()) {
            let at = values.iter().take_while(|&&value| value.into().is_finite()).count();
            let (row, column) = (at / columns, at % columns);
            return Err(MatrixError::NotFinite { row, column, value: values[at].into() });
        }
        Ok(Self { values, columns })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: u32) -> &'a [T] {
        &self.values[row as usize * self.columns..][..self.columns]
    }

    /// All values, row after row.
    pub fn values(&self) -> &'a [T] {
        self.values
    }
}

/// A [`Matrix`] that owns its values, so that they are checked only once.
#[derive(Clone, Debug)]
pub struct OwnedMatrix {
    values: Vec<f64>,
    columns: usize,
}

impl OwnedMatrix {
    /// A copy of `matrix`.
    pub fn new(matrix: Matrix, job: &Job) -> Result<Self, Interrupted> {
        let mut values = Vec::with_capacity(matrix.values.len());
        for part in matrix.values.chunks(1 << 20) {
            job.poll()?;
            values.extend_from_slice(part);
        }
        Ok(Self { values, columns: matrix.columns })
    }

    /// Borrows the values.
    pub fn view(&self) -> Matrix<'_> {
        Matrix { values: &self.values, columns: self.columns }
    }
}

/// An allocation was refused.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs {:.1} GB of memory, which is not available", .bytes / 1e9)]
pub struct OutOfMemory {
    /// The size asked for.
    pub bytes: f64,
}

/// `rows * columns` copies of `value`. For sizes that a parameter sets, where `vec!` would abort.
pub fn filled<T: Clone>(rows: usize, columns: usize, value: T) -> Result<Vec<T>, OutOfMemory> {
    let refused = OutOfMemory { bytes: rows as f64 * columns as f64 * size_of::<T>() as f64 };
    let len = rows.checked_mul(columns).ok_or(refused)?;
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| refused)?;
    values.resize(len, value);
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_is_located() {
        let error = Matrix::new(&[0.0, 1.0, 2.0, f64::INFINITY], 2).unwrap_err();
        assert_eq!(error, MatrixError::NotFinite { row: 1, column: 1, value: f64::INFINITY });
    }

    #[test]
    fn an_impossible_allocation_is_an_error() {
        assert_eq!(filled(1 << 40, 1 << 20, 0u8).unwrap_err().bytes, 2f64.powi(60));
    }
}
