//! Runs kernels on the CPU, with every memory access and barrier checked.
//!
//! Each GPU thread is a coroutine that runs until it must wait for others, so a kernel is the same
//! code here as on a GPU, and gives the same bits. Blocks run one after another and out of order. A race is
//! found whichever of its two accesses runs first. [`FaultKind`] lists what is checked.
//!
//! ```
//! use firnace_kernels::simulator::{FaultKind, Simulator};
//! use firnace_kernels::{Footprint, Shape, Span, Thread, View, kernels};
//!
//! fn double(thread: impl Thread, &data: &Span<f32>) {
//!     let data = thread.global(data);
//!     data.store(thread.index(), 2.0 * data.load(thread.index()));
//! }
//!
//! kernels! {
//!     static DOUBLE: Span<f32> = double, threads = 32;
//! }
//!
//! let simulator = Simulator::new();
//! let data = simulator.upload(&[1.0, 2.0, 3.0])?;
//! let launch = |threads| {
//!     let shape = Shape::new(1, threads);
//!     simulator.launch(&DOUBLE, shape, &data, &[Footprint::of(data)])
//! };
//!
//! launch(3)?;
//! assert_eq!(simulator.download(data)?, [2.0, 4.0, 6.0]);
//!
//! let fault = launch(4).unwrap_err();
//! assert_eq!(fault.thread(), Some(3));
//! assert!(matches!(fault.kind(), FaultKind::OutsideSpan { .. }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each group imports only from those after it.
mod scheduler;

mod exchange;
mod worker;

mod thread;

mod view;

mod region;

mod lane;

mod coroutine;
mod launch;

mod history;
mod outputs;

mod clock;
mod memory;

mod fault;
mod storage;

use std::rc::Rc;
use std::vec;
use std::vec::Vec;

pub use fault::{Fault, FaultKind};
pub use memory::MemoryError;
#[doc(hidden)]
pub use thread::Simulated;

use crate::{Arguments, Element, Footprint, Kernel, Shape, Span};
use launch::Launch;
use memory::Memory;

/// A simulated GPU: its memory, and the means to launch kernels on it.
///
/// Several host threads may use one at a time.
#[derive(Debug)]
pub struct Simulator {
    memory: Memory,
    step_limit: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

impl Simulator {
    /// A simulator with 4 GiB of memory, which it takes from the host only as it is allocated.
    pub fn new() -> Self {
        Self::with_capacity(4 << 30)
    }

    /// A simulator with `bytes` of memory.
    pub fn with_capacity(bytes: u64) -> Self {
        Self { memory: Memory::new(bytes), step_limit: 1 << 30 }
    }

    /// A simulator with another limit than 2^30 on the steps of one block, past which a loop counts as
    /// endless. A step is one thread's access, barrier or warp operation. Arithmetic is not counted.
    ///
    /// ```
    /// let impatient = firnace_kernels::simulator::Simulator::new().with_step_limit(100_000);
    /// ```
    #[must_use]
    pub fn with_step_limit(self, steps: u64) -> Self {
        Self { step_limit: steps, ..self }
    }

    /// Allocates at a multiple of 256. A kernel may not read it before it is written. To the host
    /// every bit starts set, so an unwritten float reads as NaN.
    pub fn allocate(&self, bytes: u64) -> Result<u64, MemoryError> {
        self.memory.allocate(bytes)
    }

    /// Frees what [`Simulator::allocate`] gave. No address is used again, so a later access faults.
    pub fn free(&self, address: u64) -> Result<(), MemoryError> {
        self.memory.free(address)
    }

    /// The bytes allocated and not yet freed.
    pub fn allocated_bytes(&self) -> u64 {
        self.memory.allocated_bytes()
    }

    /// Copies from device memory.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        let memory = self.memory.snapshot();
        let (storage, offset) = memory.find(address, bytes.len() as u64)?;
        storage.read(offset, bytes);
        Ok(())
    }

    /// Copies to device memory.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let memory = self.memory.snapshot();
        let (storage, offset) = memory.find(address, bytes.len() as u64)?;
        storage.write(offset, bytes);
        Ok(())
    }

    /// Sets `bytes` bytes of device memory to `value`.
    pub fn fill(&self, address: u64, bytes: u64, value: u8) -> Result<(), MemoryError> {
        let memory = self.memory.snapshot();
        let (storage, offset) = memory.find(address, bytes)?;
        storage.fill(offset, bytes as usize, value);
        Ok(())
    }

    /// Copies `values` to a new allocation.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Span<T>, MemoryError> {
        let mut bytes = Vec::with_capacity(size_of_val(values));
        for value in values {
            for part in 0..T::PARTS {
                bytes.extend_from_slice(&value.part(part).to_le_bytes()[..T::PART_BYTES]);
            }
        }
        let address = self.allocate(bytes.len() as u64)?;
        self.write(address, &bytes)?;
        Ok(Span::new(address, values.len() as u64))
    }

    /// Another name for [`Simulator::upload`].
    ///
    /// ```
    /// let simulator = firnace_kernels::simulator::Simulator::new();
    /// let span = simulator.upload_elements(&[-1_i8, 2, 3])?;
    /// assert_eq!(simulator.download(span)?, [-1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn upload_elements<T: Element>(&self, values: &[T]) -> Result<Span<T>, MemoryError> {
        self.upload(values)
    }

    /// Copies a span to the host.
    pub fn download<T: Element>(&self, span: Span<T>) -> Result<Vec<T>, MemoryError> {
        let len = span.len().saturating_mul(size_of::<T>() as u64);
        let memory = self.memory.snapshot();
        let (storage, offset) = memory.find(span.address(), len)?;
        let mut bytes = vec![0; len as usize];
        storage.read(offset, &mut bytes);
        let decode = |element: &[u8]| {
            T::from_parts(|part| {
                let mut bits = [0; 8];
                let source = &element[part * T::PART_BYTES..][..T::PART_BYTES];
                bits[..T::PART_BYTES].copy_from_slice(source);
                u64::from_le_bytes(bits)
            })
        };
        Ok(bytes.chunks_exact(size_of::<T>()).map(decode).collect())
    }

    /// Runs a kernel to its end or its first fault. `writes` lists all that it may store to.
    pub fn launch<A: Arguments>(
        &self,
        kernel: &Kernel<A>,
        shape: Shape,
        arguments: &A,
        writes: &[Footprint],
    ) -> Result<(), Fault> {
        let (name, max_threads) = (kernel.name(), kernel.max_threads());
        let launch =
            Launch::new(shape, max_threads, self.memory.snapshot(), writes, self.step_limit)
                .map_err(|kind| Fault::of_launch(name, kind))?;
        let (entry, arguments) = (kernel.entry(), *arguments);
        scheduler::run(name, launch, Rc::new(move |thread| entry(thread, &arguments)))
    }
}
