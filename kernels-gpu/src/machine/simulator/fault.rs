//! What the simulator reports.

use core::fmt;
use core::panic::Location;
use std::boxed::Box;
use std::string::String;

use crate::machine::primitives::SourceLine;
use crate::{Footprint, Shape};

/// The shared memory that an H100 grants a block.
pub(super) const MAX_SHARED_BYTES: u32 = 227 << 10;

/// A mistake that the simulator caught, and where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kernel: &'static str,
    culprit: Option<(u32, u32)>,
    location: Option<SourceLine>,
    kind: Box<FaultKind>,
}

impl Fault {
    pub(super) fn of_launch(kernel: &'static str, kind: FaultKind) -> Self {
        Self { kernel, culprit: None, location: None, kind: Box::new(kind) }
    }

    pub(super) fn by(self, block: u32, thread: u32, location: Option<SourceLine>) -> Self {
        Self { culprit: Some((block, thread)), location, ..self }
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &'static str {
        self.kernel
    }

    /// The block at fault, unless the launch as a whole is.
    pub fn block(&self) -> Option<u32> {
        self.culprit.map(|(block, _)| block)
    }

    /// The thread at fault, by its index in the block, unless the launch as a whole is.
    pub fn thread(&self) -> Option<u32> {
        self.culprit.map(|(_, thread)| thread)
    }

    /// The access or barrier in the kernel's source. A panic prints its own line instead.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// What went wrong.
    pub fn kind(&self) -> &FaultKind {
        &self.kind
    }
}

/// The simulator's checks. Offsets and sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum FaultKind {
    /// An access of `bytes`, `offset` into a span of `span_bytes`, leaves it.
    #[non_exhaustive]
    OutsideSpan { offset: i64, bytes: u32, span_bytes: u64 },
    /// An access at `address` is in its span, but not in the allocation that the span starts in.
    #[non_exhaustive]
    OutsideAllocation { address: u64 },
    /// An access of `bytes` at `offset` leaves the launch's `shared_bytes`.
    #[non_exhaustive]
    OutsideShared { offset: i64, bytes: u32, shared_bytes: u32 },
    /// An access of `bytes` has an `address` that is no multiple of them.
    #[non_exhaustive]
    Misaligned { address: u64, bytes: u32 },
    /// Shared memory is read at an `offset` that this block has not written.
    #[non_exhaustive]
    UnwrittenShared { offset: u32 },
    /// No barrier orders this access to the shared word at `offset` after that of `other_thread` at
    /// `other_location`, and one of the two writes.
    #[non_exhaustive]
    Race { offset: u32, other_thread: u32, other_location: &'static Location<'static> },
    /// The output at `address` is written a second time.
    #[non_exhaustive]
    WrittenTwice { address: u64 },
    /// A write at `address` lies in none of the launch's footprints.
    #[non_exhaustive]
    OutsideFootprints { address: u64 },
    /// The launch left `bytes` of a footprint unwritten, the first at `address`.
    #[non_exhaustive]
    MissedOutput { address: u64, bytes: u64 },
    /// The thread returned while `waiting_thread` waits for it at a barrier.
    #[non_exhaustive]
    SkippedBarrier { waiting_thread: u32 },
    /// The thread waits at one barrier, and `other_thread` at another, at `other_location`.
    #[non_exhaustive]
    DifferentBarriers { other_thread: u32, other_location: &'static Location<'static> },
    /// The kernel panicked with `message`.
    #[non_exhaustive]
    Panic { message: String },
    /// No GPU would start `shape` for a kernel whose blocks have at most `max_threads`.
    #[non_exhaustive]
    BadShape { shape: Shape, max_threads: u32 },
    /// The `footprint` does not lie in one allocation.
    #[non_exhaustive]
    BadFootprint { footprint: Footprint },
    /// The host could not provide a thread's stack, for the `reason` given.
    #[non_exhaustive]
    NoStack { reason: String },
    /// Device memory is read at an `address` that no copy and no kernel has written.
    #[non_exhaustive]
    UnwrittenGlobal { address: u64 },
    /// Nothing orders this access to device memory at `address` after that of `other_thread` of
    /// `other_block` at `other_location`, and one of the two writes.
    #[non_exhaustive]
    GlobalRace {
        address: u64,
        other_block: u32,
        other_thread: u32,
        other_location: &'static Location<'static>,
    },
    /// The thread does not come to a warp operation where `waiting_thread` names its lane.
    #[non_exhaustive]
    SkippedWarpOperation { waiting_thread: u32 },
    /// A warp operation is called by, or reads from, a `lane` that is not among its `lanes`.
    #[non_exhaustive]
    AbsentLane { lane: u32, lanes: u32 },
    /// The block has taken its `limit` of steps.
    #[non_exhaustive]
    TooManySteps { limit: u64 },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}", self.kernel)?;
        if let Some((block, thread)) = self.culprit {
            write!(f, ", block {block}, thread {thread}")?;
        }
        if let Some(location) = self.location {
            write!(f, ", at {location}")?;
        }
        write!(f, ": {}", self.kind)
    }
}

impl core::error::Error for Fault {}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideSpan { offset, bytes, span_bytes } => {
                write!(f, "out of bounds: {bytes} bytes at byte {offset} of a span of {span_bytes}")
            }
            Self::OutsideAllocation { address } => {
                write!(f, "out of bounds: address {address:#x} is not in the span's allocation")
            }
            Self::OutsideShared { offset, bytes, shared_bytes } => write!(
                f,
                "out of bounds: {bytes} bytes at byte {offset} of {shared_bytes} of shared memory"
            ),
            Self::Misaligned { address, bytes } => {
                write!(f, "misaligned access of {bytes} bytes at address {address:#x}")
            }
            Self::UnwrittenShared { offset } => {
                write!(f, "byte {offset} of shared memory is read before it is written")
            }
            Self::Race { offset, other_thread, other_location } => write!(
                f,
                "race on byte {offset} of shared memory with thread {other_thread} at \
                 {other_location}; put a barrier between the two"
            ),
            Self::WrittenTwice { address } => {
                write!(f, "the output at address {address:#x} is written twice")
            }
            Self::OutsideFootprints { address } => {
                write!(f, "a write at address {address:#x} lies outside the launch's footprints")
            }
            Self::MissedOutput { address, bytes } => {
                write!(f, "{bytes} bytes of output were not written, the first at {address:#x}")
            }
            Self::SkippedBarrier { waiting_thread } => {
                write!(
                    f,
                    "returned without reaching this barrier, where thread {waiting_thread} waits"
                )
            }
            Self::DifferentBarriers { other_thread, other_location } => {
                write!(f, "waits here while thread {other_thread} waits at {other_location}")
            }
            Self::Panic { message } => write!(f, "panicked: {message}"),
            Self::BadShape { shape, max_threads } => write!(
                f,
                "cannot launch {shape:?}: it takes 1 to {} blocks of 1 to {max_threads} threads, \
                 with at most {} bytes of shared memory",
                Shape::MAX_BLOCKS,
                MAX_SHARED_BYTES
            ),
            Self::BadFootprint { footprint } => {
                write!(f, "{footprint:?} does not lie in one allocation")
            }
            Self::NoStack { reason } => write!(f, "no memory for a thread's stack: {reason}"),
            Self::UnwrittenGlobal { address } => {
                write!(f, "device memory at address {address:#x} is read before it is written")
            }
            Self::GlobalRace { address, other_block, other_thread, other_location } => write!(
                f,
                "race on device memory at address {address:#x} with block {other_block}, thread \
                 {other_thread} at {other_location}; a barrier orders the threads of one block, \
                 and only a new launch orders blocks"
            ),
            Self::SkippedWarpOperation { waiting_thread } => write!(
                f,
                "skips this warp operation, or names other lanes in it, while thread \
                 {waiting_thread} waits there for it"
            ),
            Self::AbsentLane { lane, lanes } => {
                write!(f, "needs lane {lane} in a warp operation of the lanes {lanes:#010x}")
            }
            Self::TooManySteps { limit } => write!(
                f,
                "the block has made {limit} accesses, barriers and warp operations; is this loop \
                 endless?"
            ),
        }
    }
}
