//! Runs a kernel's threads on coroutines.

use std::boxed::Box;
use std::rc::Rc;
use std::string::{String, ToString};

use super::coroutine::Coroutine;
use super::fault::FaultKind;
use super::lane::{Lane, Pause, Resume};
use super::launch::Launch;
use super::thread::Simulated;

/// A kernel with its arguments bound.
pub(super) type Body = Rc<dyn Fn(Simulated<'_>)>;

/// A coroutine that runs one thread after another, so that a kernel without barriers needs one.
pub(super) struct Worker {
    coroutine: Coroutine<Resume, Pause>,
    is_idle: bool,
}

impl Worker {
    pub fn new(launch: Rc<Launch>, body: Body) -> Result<Self, FaultKind> {
        let coroutine = Coroutine::new(move |suspender, mut next: Resume| {
            while let Some(index) = next {
                body(Simulated(&Lane { launch: &launch, suspender, index }));
                next = suspender.suspend(Pause::Returned);
            }
        });
        let coroutine =
            coroutine.map_err(|error| FaultKind::NoStack { reason: error.to_string() })?;
        Ok(Self { coroutine, is_idle: true })
    }

    /// Starts the thread `index`, or lets it go on from where it waits.
    pub fn run(&mut self, index: u32) -> Pause {
        let pause = match self.coroutine.resume(Some(index)) {
            Ok(pause) => pause.expect("a worker returns only when retired"),
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
                Pause::Faulted(Box::new(FaultKind::Panic { message: message.into() }), None)
            }
        };
        self.is_idle = matches!(pause, Pause::Returned);
        pause
    }

    pub fn retire(mut self) {
        if self.is_idle {
            self.coroutine.resume(None).expect("an idle worker runs no kernel code");
        } else if cfg!(not(panic = "unwind")) {
            // Only unwinding can end a thread in the middle, and here that would abort the program.
            return core::mem::forget(self);
        }
        self.coroutine.end();
    }
}
