//! `rayon`, where it has threads.
//!
//! A forked child inherits a pool without its threads and would wait for them forever, and a pool
//! that cannot start panics. In both cases the work stays on the caller's thread.

use std::error::Error;
use std::process;
use std::sync::OnceLock;

use rayon::prelude::*;

use crate::interrupt::Interrupt;
use crate::tally::{self, Event};

/// Less work than this is not worth waking a thread for.
pub(crate) const SMALLEST_TASK_NS: f64 = 50_000.0;

/// The first process to use the library.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// Whether the global pool runs. Like any other use of it, asking starts it.
static STARTED: OnceLock<bool> = OnceLock::new();

/// Marks this process as the one whose pools have threads, unless it was forked from such a one.
pub(super) fn claim() {
    PROCESS.get_or_init(process::id);
}

fn has_pool() -> bool {
    tally::add(Event::Pool, 1);
    // An error without a cause says that the pool was started before.
    let start = || {
        rayon::ThreadPoolBuilder::new()
            .build_global()
            .err()
            .is_none_or(|error| error.source().is_none())
    };
    *PROCESS.get_or_init(process::id) == process::id()
        && (rayon::current_thread_index().is_some() || *STARTED.get_or_init(start))
}

pub(crate) fn count() -> usize {
    if has_pool() { rayon::current_num_threads() } else { 1 }
}

pub(crate) fn join<V: Send>(
    first: impl FnOnce() -> V + Send,
    second: impl FnOnce() -> V + Send,
) -> (V, V) {
    if !has_pool() {
        return (first(), second());
    }
    let interrupt = Interrupt::current();
    rayon::join(|| interrupt.cover(first), || interrupt.cover(second))
}

/// Calls `work(index, chunk)` for each chunk of `len` values, in parallel if that is `worthwhile`.
pub(crate) fn for_chunks<V: Send, E: Send>(
    values: &mut [V],
    len: usize,
    worthwhile: bool,
    work: impl Fn((usize, &mut [V])) -> Result<(), E> + Send + Sync,
) -> Result<(), E> {
    if worthwhile && has_pool() {
        let interrupt = Interrupt::current();
        values.par_chunks_mut(len).enumerate().try_for_each(|chunk| interrupt.cover(|| work(chunk)))
    } else {
        values.chunks_mut(len).enumerate().try_for_each(work)
    }
}
