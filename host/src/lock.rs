//! Locking that outlives a panic on another thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::tally::{self, Event};

/// The library's locks guard caches and buffers that are valid at every step, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    tally::add(Event::Lock, 1);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
