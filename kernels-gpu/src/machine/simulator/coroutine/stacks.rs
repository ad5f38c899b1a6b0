//! Coroutines that switch stacks within the calling thread.

use core::panic::AssertUnwindSafe;
use std::panic::catch_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;
use std::{io, thread};

pub use corosensei::Yielder as Suspender;
use corosensei::stack::DefaultStack;

/// Mapping a stack costs more than most threads' work, so stacks outlive their launch.
static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

fn spare_stacks() -> MutexGuard<'static, Vec<DefaultStack>> {
    SPARE_STACKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A function that is resumed with an `I`, and suspends itself with an `O`.
pub struct Coroutine<I, O>(corosensei::Coroutine<I, O, ()>);

impl<I: 'static, O: 'static> Coroutine<I, O> {
    pub fn new(body: impl FnOnce(&Suspender<I, O>, I) + 'static) -> io::Result<Self> {
        let spare = spare_stacks().pop();
        let stack = spare.map_or_else(|| DefaultStack::new(super::size::STACK_BYTES), Ok)?;
        Ok(Self(corosensei::Coroutine::with_stack(stack, body)))
    }

    /// Runs it until it suspends itself, returns (`None`) or panics.
    #[inline]
    pub fn resume(&mut self, input: I) -> thread::Result<Option<O>> {
        catch_unwind(AssertUnwindSafe(|| self.0.resume(input).as_yield()))
    }

    /// Unwinds it if it is suspended.
    pub fn end(mut self) {
        self.0.force_unwind();
        spare_stacks().push(self.0.into_stack());
    }
}
