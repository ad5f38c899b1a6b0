//! Ending a long call early, from another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Interrupt> = const { RefCell::new(Interrupt(None)) };
}

/// A flag that calls look at between tiles or pieces. Clones share it.
#[derive(Clone)]
pub struct Interrupt(Option<Arc<AtomicBool>>);

impl Default for Interrupt {
    fn default() -> Self {
        Self(Some(Arc::default()))
    }
}

impl Interrupt {
    /// Makes the calls that it covers end with [`Error::Interrupted`].
    pub fn raise(&self) {
        self.0.iter().for_each(|flag| flag.store(true, Relaxed));
    }

    /// Runs `work`, whose calls look at this flag.
    pub fn cover<V>(&self, work: impl FnOnce() -> V) -> V {
        /// A thread of `rayon` goes on to other callers' tasks, even after a panic.
        struct RestoreOnDrop(Interrupt);
        impl Drop for RestoreOnDrop {
            fn drop(&mut self) {
                CURRENT.with_borrow_mut(|current| std::mem::swap(current, &mut self.0));
            }
        }
        let _restore = RestoreOnDrop(CURRENT.replace(self.clone()));
        work()
    }

    /// This thread's flag, for the threads that share its work.
    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }
}

/// Fails if this thread's flag is raised.
pub(crate) fn check() -> Result<()> {
    let is_raised = |current: &Interrupt| current.0.as_ref().is_some_and(|flag| flag.load(Relaxed));
    if CURRENT.with_borrow(is_raised) { Err(Error::Interrupted) } else { Ok(()) }
}
