//! Runs a kernel without the GIL, on pools that survive `fork`, and lets Ctrl-C stop it.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

use coresift_runtime::{Interrupted, Isa, Job, Workers};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Any error that a kernel can return.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Called with the finished share of the work.
pub type Progress = Option<Py<PyAny>>;

pub fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn run<T: Send>(
    py: Python,
    threads: usize,
    progress: Progress,
    kernel: impl FnOnce(&Job) -> Result<T, Failure> + Send,
) -> PyResult<T> {
    let workers = workers(py, threads)?;
    py.detach(|| {
        let raised = Cell::new(None);
        let monitor = |share: f64| {
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                progress.iter().try_for_each(|callback| callback.call1(py, (share,)).map(drop))
            });
            outcome.map_err(|error| {
                raised.set(Some(error));
                Interrupted
            })
        };
        let outcome = kernel(&Job::new(workers, Isa::best(), Some(&monitor)));
        outcome.map_err(|failure| raised.take().unwrap_or_else(|| value_error(failure)))
    })
}

/// One pool for each size, shared by all Python threads.
///
/// A forked child inherits pools without their threads, so each is tagged with its process and
/// never dropped. The lock is only taken under the GIL, and so is never held during a fork.
fn workers(_holding_gil: Python, threads: usize) -> PyResult<Workers> {
    static POOLS: Mutex<Vec<(u32, Workers)>> = Mutex::new(Vec::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    let known = pools.iter().find(|(owner, pool)| *owner == process && pool.threads() == threads);
    if let Some((_, pool)) = known {
        return Ok(pool.clone());
    }
    let pool = Workers::new(threads).map_err(value_error)?;
    pools.push((process, pool.clone()));
    Ok(pool)
}
