//! Running tasks on threads that the caller supplies.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::Cpu;

/// A source of threads.
///
/// It only lends workers. They take tasks from a queue, and the calling thread finishes what they
/// leave, so no implementation can make a result wrong.
pub trait Parallel: Send + Sync {
    /// How many workers can run at once.
    fn threads(&self) -> usize;

    /// Calls `work` on up to `workers` threads at once, and returns when those calls have.
    fn run(&self, workers: usize, work: &(dyn Fn() + Sync));
}

/// The calling thread alone. Unlike [`Rayon`], it also works in a forked child.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

impl Parallel for Serial {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, _workers: usize, work: &(dyn Fn() + Sync)) {
        work();
    }
}

/// The calling thread and rayon's current pool, which `RAYON_NUM_THREADS` sizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rayon;

impl Parallel for Rayon {
    fn threads(&self) -> usize {
        rayon::current_num_threads()
    }

    fn run(&self, workers: usize, work: &(dyn Fn() + Sync)) {
        rayon::in_place_scope(|scope| share(scope, workers, work));
    }
}

impl Parallel for rayon::ThreadPool {
    fn threads(&self) -> usize {
        self.current_num_threads()
    }

    fn run(&self, workers: usize, work: &(dyn Fn() + Sync)) {
        self.in_place_scope(|scope| share(scope, workers, work));
    }
}

fn share<'a>(scope: &rayon::Scope<'a>, workers: usize, work: &'a (dyn Fn() + Sync)) {
    for _ in 1..workers {
        scope.spawn(|_| work());
    }
    work();
}

/// More tasks than threads even out skew and late starts.
const TASKS_PER_THREAD: usize = 4;

impl Cpu {
    /// How many tasks to make of work that moves `bytes` bytes. Small work is one task.
    pub(crate) fn tasks(&self, bytes: usize) -> usize {
        if bytes / 2 < self.grain {
            return 1;
        }
        match self.parallel.threads() {
            0 | 1 => 1,
            threads => match bytes / self.grain {
                few if few < threads => few,
                // A whole number each, or the last task would run alone.
                many => (many / threads).min(TASKS_PER_THREAD) * threads,
            },
        }
    }

    /// The size of the chunks that make [`tasks`](Self::tasks) of `len` items; at least 1.
    pub(crate) fn chunk_len(&self, len: usize, bytes_per_item: usize) -> usize {
        len.div_ceil(self.tasks(len.saturating_mul(bytes_per_item))).max(1)
    }

    /// Calls `task` exactly once on each of `items`, in parallel if there are several.
    pub(crate) fn for_each<I>(&self, items: I, task: impl Fn(I::Item) + Sync)
    where
        I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
    {
        let mut items = items.into_iter();
        let count = items.len();
        // Behind a pointer, a large task is compiled once for both ways of calling it.
        let task: &(dyn Fn(I::Item) + Sync) = std::hint::black_box(&task);
        if count <= 1 {
            return items.next().into_iter().for_each(task);
        }
        let queue = Mutex::new(items);
        self.drain(count, &|| {
            let item = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            item.map(task).is_some()
        });
    }

    /// Like [`for_each`](Self::for_each), and returns the results in order.
    pub(crate) fn map<I, R: Send>(&self, items: I, task: impl Fn(I::Item) -> R + Sync) -> Vec<R>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
    {
        let items = items.into_iter();
        let mut results: Vec<_> = (0..items.len()).map(|_| None).collect();
        self.for_each(items.zip(&mut results), |(item, result)| *result = Some(task(item)));
        results.into_iter().flatten().collect()
    }

    /// Like [`for_each`](Self::for_each), and returns whether every task returned true.
    pub(crate) fn all<I>(&self, items: I, task: impl Fn(I::Item) -> bool + Sync) -> bool
    where
        I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
    {
        let all = AtomicBool::new(true);
        self.for_each(items, |item| {
            if !task(item) {
                all.store(false, Ordering::Relaxed);
            }
        });
        all.into_inner()
    }

    /// Calls `run_next` until it finds no task, and makes sure that all `count` have finished.
    fn drain(&self, count: usize, run_next: &(dyn Fn() -> bool + Sync)) {
        let finished = AtomicUsize::new(0);
        let work = || {
            while run_next() {
                finished.fetch_add(1, Ordering::Release);
            }
        };
        self.parallel.run(count.min(self.parallel.threads()), &work);
        work();
        // Kernels declare their outputs initialised on return, so a swallowed panic must not pass.
        assert_eq!(finished.load(Ordering::Acquire), count, "a task panicked");
    }
}

/// `0..len` in consecutive ranges of at most `size`.
pub(crate) fn ranges(
    len: usize,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(size).map(move |start| start..len.min(start.saturating_add(size)))
}

/// The last number of `first..=last` that `fits`, or `first`. Those that fit come before the rest.
pub(crate) fn last_where(mut first: usize, mut last: usize, fits: impl Fn(usize) -> bool) -> usize {
    if fits(last) {
        return last;
    }
    while first < last {
        let middle = (first + last).div_ceil(2);
        (first, last) = if fits(middle) { (middle, last) } else { (first, middle - 1) };
    }
    first
}
