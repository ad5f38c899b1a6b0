//! The memory that pieces pass through, and the threads that drive them.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread;

use ndarray::{ArrayViewMutD, Axis, IxDyn, ShapeBuilder};

use super::pieces::{ALIGNMENT, FEWEST_LANES, Piece, Pieces, Transfer};
use super::staging;
use crate::array::PerAxis;
use crate::error::Result;
use crate::exec::step::Addresses;
use crate::interrupt::{self, Interrupt};
use crate::lock::lock;
use crate::runtime::{Allocator, Memory, Pinned, RoundTrip, Staging, Stream, is_pinned};

/// A core copies several times more slowly than the bus, so staging takes more threads.
const MOST_LANES: usize = 16;
/// Where a long filter makes pieces large, there are fewer lanes, so as to pin no more than this.
const MOST_PINNED_BYTES: usize = 512 << 20;
/// Smaller lanes would only be allocated again as calls grow.
const LEAST_BYTES: usize = 64 << 10;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Device memory of one size for each lane, kept from call to call.
#[derive(Default)]
pub(crate) struct Lanes {
    memory: Vec<Memory>,
}

/// Pinned and device memory, each for a piece's input and then its output.
struct Lane<'a> {
    pinned: &'a mut Pinned,
    address: u64,
    stream: &'a dyn Stream,
    /// Whether other lanes run beside it.
    overlap: bool,
    state: Option<&'a CarriedState>,
}

/// What pieces pass on. Their copies still overlap, but they queue their kernels in turn.
///
/// Lanes take pieces in order, so the earliest unfinished piece always has a thread, and never waits.
struct CarriedState {
    memory: Memory,
    /// The number of the piece whose turn it is.
    turn: Mutex<usize>,
    changed: Condvar,
}

impl CarriedState {
    fn zeroed(allocator: &Allocator, bytes: usize) -> Result<Self> {
        let memory = allocator.allocate(bytes)?;
        allocator.stream().fill_zero(memory.address(), bytes)?;
        Ok(Self { memory, turn: Mutex::new(0), changed: Condvar::new() })
    }

    fn wait_for_turn(&self, piece: usize) {
        let waited = self.changed.wait_while(lock(&self.turn), |turn| *turn < piece);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    fn end_turn(&self, piece: usize) {
        let mut turn = lock(&self.turn);
        *turn = (piece + 1).max(*turn);
        self.changed.notify_all();
    }
}

/// Ends a piece's turn when dropped, so that later pieces never wait for one that failed or panicked.
struct TurnGuard<'a> {
    state: &'a CarriedState,
    piece: usize,
}

impl Drop for TurnGuard<'_> {
    fn drop(&mut self) {
        self.state.end_turn(self.piece);
    }
}

impl Lanes {
    pub fn run(
        &mut self,
        allocator: &Allocator,
        staging: &Staging,
        transfer: &Transfer<'_>,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let pieces = Pieces::choose(transfer, allocator.budget())?;
        let staged = !(is_pinned(input) && is_pinned(output));
        let wanted = (*CORES).clamp(FEWEST_LANES, if staged { MOST_LANES } else { MOST_LANES / 2 });
        // Lanes kept from a call with larger pieces are held to this too.
        let room = transfer.room(allocator.budget()).min(MOST_PINNED_BYTES.max(pieces.bytes()));
        let count = wanted.min(room / pieces.bytes()).min(pieces.count()).min(pieces.most_queued());
        let (bytes, stream) =
            (self.reserve(allocator, count, pieces.bytes(), room)?, &**allocator.stream());
        let state = (transfer.state_bytes > 0)
            .then(|| CarriedState::zeroed(allocator, transfer.state_bytes));
        let state = state.transpose()?;
        staging.lend(stream.gpu(), count, bytes, MOST_PINNED_BYTES, |pinned| {
            let lanes = pinned.iter_mut().zip(&self.memory[..count]).map(|(pinned, memory)| Lane {
                pinned,
                address: memory.address(),
                stream,
                overlap: count > 1,
                state: state.as_ref(),
            });
            drive(lanes, &pieces, input, output)
        })
    }

    /// Makes sure of `count` lanes of at least `bytes`, within `room` in all, and gives their size.
    fn reserve(
        &mut self,
        allocator: &Allocator,
        count: usize,
        bytes: usize,
        room: usize,
    ) -> Result<usize> {
        let mut size = self.memory.first().map_or(0, Memory::bytes);
        if size < bytes || size.saturating_mul(count.max(self.memory.len())) > room {
            self.memory.clear();
            let step = (bytes.next_power_of_two() / 4).max(LEAST_BYTES);
            size = bytes.next_multiple_of(step).min(room / count);
        }
        while self.memory.len() < count {
            self.memory.push(allocator.allocate(size)?);
        }
        Ok(size)
    }
}

/// Runs all pieces, with a thread for each lane.
fn drive<'a>(
    mut lanes: impl Iterator<Item = Lane<'a>>,
    pieces: &Pieces<'_>,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    // The first error takes the place of the remaining pieces, which stops every thread.
    let work = Mutex::new(Ok(with_outputs(pieces, output).enumerate()));
    let interrupt = Interrupt::current();
    let take_pieces = |mut lane: Lane<'_>| {
        let next = || lock(&work).as_mut().ok()?.next();
        while let Some((number, (piece, to))) = next() {
            let _turn = lane.state.map(|state| TurnGuard { state, piece: number });
            let run = |()| lane.run(pieces.transfer, number, &piece, input, to);
            if let Err(error) = interrupt.cover(interrupt::check).and_then(run) {
                let mut work = lock(&work);
                if work.is_ok() {
                    *work = Err(error);
                }
            }
        }
    };
    match lanes.next() {
        // Not `rayon`: a worker that waits there takes up other tasks, which may want these lanes.
        Some(own) if own.overlap => thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the rest.
            lanes.for_each(|lane| {
                _ = thread::Builder::new().spawn_scoped(scope, || take_pieces(lane))
            });
            take_pieces(own);
        }),
        own => own.into_iter().for_each(take_pieces),
    }
    lock(&work).as_ref().map(|_| ()).map_err(Clone::clone)
}

impl Lane<'_> {
    /// Takes a piece from `input` to `output`.
    fn run(
        &mut self,
        transfer: &Transfer<'_>,
        number: usize,
        piece: &Piece,
        input: &[u8],
        mut output: ArrayViewMutD<'_, u8>,
    ) -> Result<()> {
        let samples = piece.samples.iter().map(|samples| (samples.end - samples.start) as usize);
        let input_bytes = samples.product::<usize>() * transfer.volume.sizes().input;
        let output_offset = input_bytes.next_multiple_of(ALIGNMENT);
        let (staged_input, staged_output) = self.pinned.split_at_mut(output_offset);
        let staged_output = &mut staged_output[..output.len()];

        let uploads =
            &staging::gather(&transfer.volume, piece, input, &mut staged_input[..input_bytes]);
        let (input, to) = (self.address, self.address + output_offset as u64);
        let state = self.state.map_or(0, |state| state.memory.address());
        let compute = &|| {
            (transfer.compute)(
                piece,
                Addresses { input, output: to, state, ..Addresses::default() },
            )?;
            self.state.inspect(|state| state.end_turn(number));
            Ok(())
        };
        self.state.inspect(|state| state.wait_for_turn(number));
        let round_trip = |download: &mut [u8]| {
            let overlap = self.overlap;
            self.stream.round_trip(RoundTrip {
                uploads,
                input,
                compute,
                output: to,
                download,
                overlap,
            })
        };
        match output.as_slice_mut() {
            Some(direct) if is_pinned(direct) => round_trip(direct),
            _ => round_trip(staged_output).map(|()| staging::scatter(staged_output, output)),
        }
    }
}

/// Each piece with its own part of the output, whose last axis counts bytes.
fn with_outputs<'a>(
    pieces: &'a Pieces<'a>,
    output: &'a mut [u8],
) -> impl Iterator<Item = (Piece, ArrayViewMutD<'a, u8>)> + Send {
    let volume = &pieces.transfer.volume;
    let (size, last) = (volume.sizes().output, volume.axes.len() - 1);
    let (mut shape, mut most) = (volume.shape(), pieces.shape.clone());
    let mut strides: PerAxis<usize> =
        volume.axes.iter().map(|axis| axis.strides.output * size).collect();
    (shape[last], most[last], strides[last]) = (shape[last] * size, most[last] * size, 1);
    let output = ArrayViewMutD::from_shape(IxDyn(&shape).strides(IxDyn(&strides)), output)
        .expect("a call's outputs lie within its slice and do not overlap");

    // What is left beside the latest piece along each axis, and its first indices.
    let mut left = PerAxis::new();
    left.push((output, PerAxis::from_elem(0, shape.len())));
    std::iter::from_fn(move || {
        let (mut part, first) = left.pop()?;
        for (axis, &most) in most.iter().enumerate() {
            if part.len_of(Axis(axis)) > most {
                let (later, mut next);
                ((part, later), next) = (part.split_at(Axis(axis), most), first.clone());
                next[axis] += pieces.shape[axis];
                left.push((later, next));
            }
        }
        Some((pieces.piece(&first), part))
    })
}
