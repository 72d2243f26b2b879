//! Parallel loops that the calling thread takes part in and can interrupt.
//!
//! Python only delivers Ctrl-C to its main thread, so the caller works through tasks like any
//! helper and asks its monitor in between. rayon's global pool is never used: it hangs in a
//! forked child.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::Isa;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a thread waits awake. Waking one takes tens of microseconds, and a search runs
/// thousands of short loops in a row.
const PATIENCE: Duration = Duration::from_micros(200);

/// The monitor asked the job to stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Is told the finished share of the work, and may stop it.
pub type Monitor<'a> = &'a dyn Fn(f64) -> Result<(), Interrupted>;

/// Tells a long task whether to go on.
pub type Checkpoint<'a> = &'a dyn Fn() -> Result<(), Interrupted>;

/// The calling thread and its helpers. The default has no helpers.
#[derive(Clone, Default)]
pub struct Workers(Option<Arc<Helpers>>);

struct Helpers {
    pool: ThreadPool,
    loops_started: Arc<AtomicUsize>,
}

impl Helpers {
    /// Runs `help` on `count` helpers while the caller runs `own`, and then `idle` now and then
    /// until they are all done.
    fn join(&self, count: usize, help: impl Fn() + Sync, own: impl FnOnce(), idle: impl Fn()) {
        let (busy, caller) = (AtomicUsize::new(count), std::thread::current());
        let is_over = || busy.load(Ordering::Relaxed) == 0;
        self.pool.in_place_scope(|scope| {
            for _ in 0..count {
                scope.spawn(|_| {
                    let _even_after_a_panic = Shift { busy: &busy, caller: &caller };
                    help();
                    self.linger();
                });
            }
            self.loops_started.fetch_add(1, Ordering::Relaxed);
            own();
            wait_awake(is_over);
            while !is_over() {
                std::thread::park_timeout(POLL_INTERVAL);
                idle();
            }
        });
    }

    /// Keeps a helper awake for the next loop.
    fn linger(&self) {
        let started = Arc::clone(&self.loops_started);
        let so_far = started.load(Ordering::Relaxed);
        self.pool.spawn(move || wait_awake(|| started.load(Ordering::Relaxed) != so_far));
    }
}

/// A helper's part in one loop. Its end wakes the caller.
struct Shift<'a> {
    busy: &'a AtomicUsize,
    caller: &'a Thread,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.busy.fetch_sub(1, Ordering::Relaxed);
        self.caller.unpark();
    }
}

fn wait_awake(is_over: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_over() && start.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}

impl Workers {
    /// Starts enough helpers to make `threads` in all.
    pub fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        if threads <= 1 {
            return Ok(Self(None));
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads - 1).build()?;
        Ok(Self(Some(Arc::new(Helpers { pool, loops_started: Arc::default() }))))
    }

    /// The number of threads, the caller included.
    pub fn threads(&self) -> usize {
        1 + self.0.as_ref().map_or(0, |helpers| helpers.pool.current_num_threads())
    }
}

/// One call's threads, instruction set and monitor. It is not `Sync`, so only the calling thread
/// can reach the monitor.
pub struct Job<'a> {
    workers: Workers,
    isa: Isa,
    monitor: Option<Monitor<'a>>,
    last_poll: Cell<Instant>,
    progress: Cell<f64>,
}

impl Default for Job<'_> {
    fn default() -> Self {
        Self::new(Workers::default(), Isa::best(), None)
    }
}

impl<'a> Job<'a> {
    /// A job that has not started.
    pub fn new(workers: Workers, isa: Isa, monitor: Option<Monitor<'a>>) -> Self {
        Self {
            workers,
            isa,
            monitor,
            last_poll: Cell::new(Instant::now()),
            progress: Cell::new(0.0),
        }
    }

    /// One job for every instruction set, on one to three threads in turn.
    #[cfg(feature = "testing")]
    pub fn every_path() -> Vec<Self> {
        let workers = |nth: usize| Workers::new(1 + nth % 3).expect("threads start");
        let paths = Isa::all().into_iter().enumerate();
        paths.map(|(nth, isa)| Self::new(workers(nth), isa, None)).collect()
    }

    /// The instruction set that kernels should use.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The number of threads, the caller included.
    pub fn threads(&self) -> usize {
        self.workers.threads()
    }

    /// Records the finished share of the work, and lets the monitor stop it.
    pub fn report(&self, progress: f64) -> Result<(), Interrupted> {
        self.progress.set(progress);
        self.poll()
    }

    /// Lets the monitor stop the work. It is cheap enough to call often.
    pub fn poll(&self) -> Result<(), Interrupted> {
        match self.monitor {
            Some(monitor) if self.last_poll.get().elapsed() >= POLL_INTERVAL => {
                self.last_poll.set(Instant::now());
                monitor(self.progress.get())
            }
            _ => Ok(()),
        }
    }

    /// Runs `work` on every task, in any order. Keep tasks short: they cannot be interrupted.
    pub fn for_each<T>(
        &self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) -> Result<(), Interrupted> {
        self.for_each_with(tasks, || (), |(), task| work(task))
    }

    /// Like [`Job::for_each`], with one `scratch` value for each thread.
    pub fn for_each_with<T, S>(
        &self,
        tasks: impl Iterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T) + Sync,
    ) -> Result<(), Interrupted> {
        self.for_each_long(tasks, scratch, |scratch, task, _| {
            work(scratch, task);
            Ok(())
        })
    }

    /// Runs long tasks side by side, each with a job of its own for its inner loops. Those only
    /// get helpers if there are threads to spare, since a loop waits for every helper that it calls.
    pub fn map_nested<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        work: impl Fn(&T, &Job) -> R + Sync,
    ) -> Result<Vec<R>, Interrupted> {
        let has_spare = self.threads() >= 2 * tasks.len();
        let (workers, isa) =
            (if has_spare { self.workers.clone() } else { Workers::default() }, self.isa);
        let mut results: Vec<_> = tasks.iter().map(|_| None).collect();
        self.for_each_long(
            tasks.iter().zip(&mut results),
            || (),
            |(), (task, result), checkpoint| {
                *result =
                    Some(work(task, &Job::new(workers.clone(), isa, Some(&|_| checkpoint()))));
                Ok(())
            },
        )?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Like [`Job::for_each_with`], for tasks that pass on their checkpoint's refusal.
    pub fn for_each_long<T, S>(
        &self,
        tasks: impl Iterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T, Checkpoint) -> Result<(), Interrupted> + Sync,
    ) -> Result<(), Interrupted> {
        let most_tasks = tasks.size_hint().1.unwrap_or(usize::MAX);
        let helpers = self.threads().min(most_tasks).saturating_sub(1);
        let (queue, stopped) = (Mutex::new(tasks.fuse()), AtomicBool::new(false));
        let obey = || if stopped.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) };
        let ask = || {
            obey()?;
            self.poll().inspect_err(|_| stopped.store(true, Ordering::Relaxed))
        };
        let drain = |checkpoint: Checkpoint| {
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let mut own = None;
            std::iter::from_fn(next).try_for_each(|task| {
                work(own.get_or_insert_with(&scratch), task, checkpoint)?;
                checkpoint()
            })
        };
        match &self.workers.0 {
            Some(pool) if helpers > 0 => {
                pool.join(helpers, || _ = drain(&obey), || _ = drain(&ask), || _ = ask());
                obey()
            }
            _ => drain(&ask),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once() {
        for threads in 1..4 {
            let job = Job::new(Workers::new(threads).unwrap(), Isa::best(), None);
            let mut runs = [0; 1000];
            job.for_each(runs.iter_mut(), |count| *count += 1).unwrap();
            assert_eq!(runs, [1; 1000]);
        }
    }

    #[test]
    fn the_monitor_stops_the_helpers_too() {
        let job = Job::new(Workers::new(2).unwrap(), Isa::best(), Some(&|_| Err(Interrupted)));
        let done = AtomicUsize::new(0);
        let outcome = job.for_each(0..10_000, |_| {
            std::thread::sleep(Duration::from_millis(1));
            done.fetch_add(1, Ordering::Relaxed);
        });
        assert_eq!(outcome, Err(Interrupted));
        assert!(done.into_inner() < 10_000);
    }

    #[test]
    fn an_endless_task_stops_on_the_caller_or_on_a_helper() {
        for is_on_caller in [true, false] {
            let job = Job::new(Workers::new(2).unwrap(), Isa::best(), Some(&|_| Err(Interrupted)));
            let (caller, one_each) = (std::thread::current().id(), std::sync::Barrier::new(2));
            let work = |(): &mut (), _, checkpoint: Checkpoint| {
                one_each.wait();
                while (std::thread::current().id() == caller) == is_on_caller {
                    checkpoint()?;
                }
                Ok(())
            };
            assert_eq!(job.for_each_long(0..2, || (), work), Err(Interrupted));
        }
    }
}
