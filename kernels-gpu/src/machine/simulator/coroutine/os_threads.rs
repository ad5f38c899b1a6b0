//! Coroutines as threads that take turns: far slower, but for any processor.

#![allow(unsafe_code, reason = "what a coroutine holds is not `Send`")]

use std::boxed::Box;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::{io, panic};

/// Something that passes between a coroutine and its owner.
struct Handoff<T>(T);

// SAFETY: a coroutine runs only while its owner waits in `resume` or `drop`, and the channels and the
// join order their turns. What the simulator passes (`Rc`s and `Cell`s) is tied to no thread's identity.
unsafe impl<T> Send for Handoff<T> {}

impl<T> Handoff<T> {
    fn take(self) -> T {
        self.0
    }
}

pub struct Suspender<I, O> {
    inputs: Receiver<Handoff<I>>,
    outputs: Sender<Handoff<O>>,
}

impl<I, O> Suspender<I, O> {
    pub fn suspend(&self, output: O) -> I {
        let input = self.outputs.send(Handoff(output)).ok().and_then(|()| self.inputs.recv().ok());
        input.map_or_else(|| panic::resume_unwind(Box::new("ended by its owner")), Handoff::take)
    }
}

/// A function that is resumed with an `I`, and suspends itself with an `O`.
pub struct Coroutine<I, O> {
    /// `None` once the function has ended.
    running: Option<(Sender<Handoff<I>>, JoinHandle<()>)>,
    outputs: Receiver<Handoff<O>>,
}

impl<I: 'static, O: 'static> Coroutine<I, O> {
    pub fn new(body: impl FnOnce(&Suspender<I, O>, I) + 'static) -> io::Result<Self> {
        let ((to_body, inputs), (outputs, from_body)) = (channel(), channel());
        let (body, suspender) = (Handoff(body), Suspender { inputs, outputs });
        let handle =
            thread::Builder::new().stack_size(super::size::STACK_BYTES).spawn(move || {
                if let Ok(first) = suspender.inputs.recv() {
                    body.take()(&suspender, first.take());
                }
            })?;
        Ok(Self { running: Some((to_body, handle)), outputs: from_body })
    }

    /// Runs it until it suspends itself, returns (`None`) or panics.
    pub fn resume(&mut self, input: I) -> thread::Result<Option<O>> {
        let sent = self.running.as_ref().and_then(|(inputs, _)| inputs.send(Handoff(input)).ok());
        match sent.and_then(|()| self.outputs.recv().ok()) {
            Some(output) => Ok(Some(output.take())),
            None => self.join().map(|()| None),
        }
    }

    /// Unwinds it if it is suspended.
    pub fn end(self) {}
}

impl<I, O> Coroutine<I, O> {
    fn join(&mut self) -> thread::Result<()> {
        let Some((inputs, handle)) = self.running.take() else { return Ok(()) };
        drop(inputs);
        handle.join()
    }
}

impl<I, O> Drop for Coroutine<I, O> {
    fn drop(&mut self) {
        // The error is the unwinding that this causes.
        self.join().ok();
    }
}
