//! Ctrl-C during a call.
//!
//! Python runs a signal's handler only on its main thread, and only when that asks. So a long call
//! runs on a thread of its own, while the caller's keeps asking.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use firnace::binding::Interrupt;
use pyo3::prelude::*;

use crate::error::Result;

const BETWEEN_CHECKS: Duration = Duration::from_millis(20);

/// What becomes of a call at Ctrl-C.
#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    /// It is too short to repay a thread.
    Finish,
    /// It stops at its next tile, and the caller waits for that.
    Wait,
    /// The same without the wait, since one large transform can take seconds. Nothing that it
    /// writes may be within the user's reach.
    Abandon,
}

impl OnInterrupt {
    pub fn if_long(self, is_long: bool) -> Self {
        if is_long { self } else { Self::Finish }
    }

    /// Runs `work` without the GIL.
    pub fn run<V: Send + 'static>(
        self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<V> + Send + 'static,
    ) -> Result<V> {
        if self == Self::Finish {
            return py.detach(work);
        }
        let (interrupt, (running, ended)) = (Interrupt::default(), mpsc::channel::<()>());
        let watched = interrupt.clone();
        let worker = thread::Builder::new().spawn(move || {
            let _running = running;
            watched.cover(work)
        });
        let worker = worker.map_err(PyErr::from)?;
        py.detach(move || {
            while ended.recv_timeout(BETWEEN_CHECKS) == Err(RecvTimeoutError::Timeout) {
                if let Err(raised) = Python::attach(|py| py.check_signals()) {
                    interrupt.raise();
                    if self == Self::Wait {
                        _ = worker.join();
                    }
                    return Err(raised.into());
                }
            }
            worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }
}
