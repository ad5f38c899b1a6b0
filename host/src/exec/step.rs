//! One entry in the list of what a call does on a GPU.

use std::fmt::Display;
use std::ops::Add;

use crate::array::{InOut, Method};
use crate::error::Result;
use crate::runtime::Launcher;
use crate::size;

/// Gets the steps of a call, in order.
pub(crate) type TakeStep<'a> = dyn FnMut(Step<'_>) -> Result<()> + 'a;

/// Kernels that take one array to another.
pub(crate) struct Step<'a> {
    pub kernels: &'a dyn Launchable,
    /// Steps of one stage do the same to different pieces. They share their tables, and are explained once.
    pub stage: usize,
    pub input: Address,
    pub output: Address,
    /// The bytes of scratch memory that lie before its own, and hold the arrays between steps.
    pub scratch_offset: usize,
    /// Whether its call has no other.
    pub is_only: bool,
}

impl<'a> Step<'a> {
    /// The step of a call that has no other.
    pub fn only(kernels: &'a dyn Launchable) -> Self {
        let (input, output) = (Address::Input(0), Address::Output(0));
        Self { kernels, stage: 0, input, output, scratch_offset: 0, is_only: true }
    }

    /// Refuses a call that has steps for each of its pieces, if it has too many samples to list them.
    pub fn check_count(samples: u128) -> Result<()> {
        size::at_most("the number of samples", samples, 1 << 40).map(drop)
    }
}

/// Kernels that have been chosen for a problem. They print as their explanation.
pub(crate) trait Launchable: Display {
    fn requirements(&self) -> Requirements;

    fn launch(&self, launcher: Launcher<'_>, addresses: Addresses) -> Result<()>;
}

/// What a step or a call takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Requirements {
    /// [`Method::Fft`] if any part goes by it.
    pub method: Method,
    pub scratch_bytes: usize,
    pub table_bytes: usize,
    /// The planner's estimate.
    pub microseconds: f64,
}

impl Requirements {
    pub const NONE: Self =
        Self { method: Method::Direct, scratch_bytes: 0, table_bytes: 0, microseconds: 0.0 };
}

/// An offset in bytes into one of a call's arrays.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    Input(usize),
    Output(usize),
    Scratch(usize),
}

impl Add<usize> for Address {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        match self {
            Self::Input(offset) => Self::Input(offset + bytes),
            Self::Output(offset) => Self::Output(offset + bytes),
            Self::Scratch(offset) => Self::Scratch(offset + bytes),
        }
    }
}

/// Where the arrays of a call or of a step lie in device memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Addresses {
    pub input: u64,
    pub output: u64,
    /// Aligned to 256 bytes.
    pub scratch: u64,
    /// For a recursion: what the call or the piece of host data before it left.
    pub state: u64,
    /// For a recursion whose coefficients each call brings.
    pub coefficients: u64,
}

impl Addresses {
    pub fn arrays(self) -> InOut<u64> {
        InOut { input: self.input, output: self.output }
    }

    pub(super) fn of_step(self, step: &Step<'_>) -> Self {
        let resolve = |address| match address {
            Address::Input(offset) => self.input + offset as u64,
            Address::Output(offset) => self.output + offset as u64,
            Address::Scratch(offset) => self.scratch + offset as u64,
        };
        let scratch = self.scratch + step.scratch_offset as u64;
        Self { input: resolve(step.input), output: resolve(step.output), scratch, ..self }
    }
}
