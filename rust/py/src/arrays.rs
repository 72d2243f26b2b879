//! NumPy arrays as the crates' types, and back.

use coresift_runtime::Matrix;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::run::value_error;

pub type Input1<'py, T> = PyReadonlyArray1<'py, T>;
pub type Input2<'py> = PyReadonlyArray2<'py, f64>;
/// Results are flat; Python gives them their shape.
pub type Output<'py, T> = Bound<'py, PyArray1<T>>;

/// Subsets end to end, and the offsets at which each starts and the last one ends.
pub type Ragged<'py> = (Input1<'py, u32>, Input1<'py, i64>);
pub type RaggedOutput<'py> = (Output<'py, u32>, Output<'py, i64>);

pub fn matrix<'a>(name: &str, array: &'a Input2) -> PyResult<Matrix<'a>> {
    // `as_slice` would accept Fortran order too.
    if !array.is_c_contiguous() {
        return Err(value_error(format!("{name} must be C-contiguous")));
    }
    Matrix::new(array.as_slice()?, array.shape()[1])
        .map_err(|error| value_error(format!("{name}: {error}")))
}

pub fn optional_matrix<'a>(name: &str, array: &'a Option<Input2>) -> PyResult<Option<Matrix<'a>>> {
    array.as_ref().map(|array| matrix(name, array)).transpose()
}

pub fn optional_slice<'a, T: Element>(array: &'a Option<Input1<T>>) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

pub fn subsets<'a>((items, offsets): &'a Ragged) -> PyResult<Vec<&'a [u32]>> {
    let items = items.as_slice()?;
    let cut = |bounds: &[i64]| items.get(bounds[0] as usize..bounds[1] as usize);
    let subsets: Option<_> = offsets.as_slice()?.windows(2).map(cut).collect();
    subsets.ok_or_else(|| value_error("offsets must ascend within the items"))
}

pub fn ragged<'py, 'a>(
    py: Python<'py>,
    subsets: impl Iterator<Item = &'a Vec<u32>> + Clone,
) -> RaggedOutput<'py> {
    let mut items = Vec::with_capacity(subsets.clone().map(Vec::len).sum());
    let mut offsets = vec![0];
    for subset in subsets {
        items.extend_from_slice(subset);
        offsets.push(items.len() as i64);
    }
    (items.into_pyarray(py), offsets.into_pyarray(py))
}
