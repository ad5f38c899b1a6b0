//! Filtering a signal that arrives in chunks.

mod budget;
mod copy;
mod filter;
mod recursion;
mod schedule;
mod state;

use std::fmt;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndarray::{Array2, ArrayView2, Axis};

use super::plan::Plan;
use crate::array::{Sample, Stored, copy_elements};
use crate::device::{Device, DeviceView2, DeviceViewMut2, Source, Target};
use crate::error::{Error, Result};
use crate::exec::Explanation;
use crate::ops::iir::causal::RecursiveFilter;
use crate::ops::resample::Timing;
use crate::plan::AnyPlan;
use crate::plan::layout::to_dense;
use crate::size;
use filter::WindowFilter;
use recursion::RecursiveStream;
use state::StreamState;

/// More than the first outputs that most filters hold back.
const SPARE_OUTPUTS: usize = 4096;

/// A filter in the middle of a signal, made by [`Plan::streaming`], [`RankFilter::streaming`](crate::RankFilter::streaming),
/// [`SpectraPlan::streaming`](crate::SpectraPlan::streaming) or [`ChannelizerPlan::streaming`](crate::ChannelizerPlan::streaming).
///
/// Push chunks of any size, then flush. The outputs, joined, are those of one call on the whole
/// signal on the same device: bit for bit by [`Method::Direct`](crate::Method::Direct), and within
/// rounding by FFT. An output is given as soon as no later sample can change it, so
/// [`Mode::Causal`](crate::Mode::Causal) holds nothing back, unless the edge is a reflection of
/// samples still to come.
///
/// The history, or the state of a recursive filter, lives on the plan's device, in memory of a fixed size. A slice holds the channels one
/// after another, and every length is that of one channel. A call that fails changes nothing.
///
/// ```
/// use firnace::{Device, Fir, Mode};
///
/// let plan = Fir::new(&[1.0, 10.0])?.mode(Mode::Full).plan::<f32>(&Device::auto())?;
/// let mut live = plan.streaming(1)?;
/// assert_eq!(live.push(&[1.0, 2.0])?, [1.0, 12.0]);
/// assert_eq!(live.push(&[3.0])?, [23.0]);
/// assert_eq!(live.flush()?, [30.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct Streaming<T, I = T, O = T> {
    kind: StreamKind<T, I, O>,
    /// An interleaved chunk and its outputs, channel after channel.
    planar: (Vec<I>, Vec<O>),
    /// Whether the latest chunk from the host came by [`Streaming::push_interleaved`].
    is_interleaved: bool,
}

enum StreamKind<T, I, O> {
    Window(Box<StreamState<T, I, O>>),
    Recursion(Box<RecursiveStream<I, O>>),
}

/// Evaluates `$body` on whichever `$state` a stream has. Both have fields and methods of the same names.
macro_rules! either {
    ($kind:expr, |$state:ident| $body:expr) => {
        match $kind {
            StreamKind::Window($state) => $body,
            StreamKind::Recursion($state) => $body,
        }
    };
}

impl<T: Sample, I: Stored, O: Stored> Plan<T, I, O> {
    /// Starts a stream of `channels` signals. A bank gives them all for each filter in turn.
    ///
    /// # Errors
    ///
    /// [`Edge::Wrap`](crate::Edge::Wrap) is refused, since it needs the signal's end. So is a plan with
    /// [`Fir::outputs`](crate::Fir::outputs) or zero phase.
    pub fn streaming(&self, channels: usize) -> Result<Streaming<T, I, O>> {
        Streaming::new(&self.0, channels)
    }
}

impl<T: Pod, I: Pod, O: Pod> Streaming<T, I, O> {
    /// The plan works along one axis.
    pub(super) fn new(plan: &AnyPlan, channels: usize) -> Result<Self> {
        if channels == 0 {
            return Err(Error::unsupported("a stream of 0 channels", "it needs at least one"));
        }
        let filter = plan
            .downcast::<RecursiveFilter>()
            .is_none()
            .then(|| WindowFilter::of(plan))
            .transpose()?;
        let (placement, cpu) = (&plan.device().0, Device::cpu());
        let kind = placement.or_on_the_cpu(placement.queue(), |queue| {
            let device = if queue.is_some() { plan.device() } else { &cpu };
            Ok(match filter.clone() {
                Some(filter) => {
                    StreamKind::Window(StreamState::new(plan, filter, device, channels)?.into())
                }
                None => StreamKind::Recursion(RecursiveStream::new(plan, device, channels)?.into()),
            })
        })?;
        Ok(Self { kind, planar: Default::default(), is_interleaved: false })
    }

    /// For the Python package: a recursive filter's count of samples so far, and its state.
    #[doc(hidden)]
    pub fn snapshot(&self) -> Result<(u64, Vec<f64>)> {
        match &self.kind {
            StreamKind::Recursion(stream) => stream.snapshot(),
            StreamKind::Window(_) => Err(no_snapshot()),
        }
    }

    /// The inverse of [`Streaming::snapshot`].
    #[doc(hidden)]
    pub fn restore(&mut self, pushed: u64, state: &[f64]) -> Result<()> {
        match &mut self.kind {
            StreamKind::Recursion(stream) => stream.restore(pushed, state),
            StreamKind::Window(_) => Err(no_snapshot()),
        }
    }

    fn channels(&self) -> usize {
        either!(&self.kind, |state| state.channels)
    }

    /// The rows of outputs.
    fn lines(&self) -> usize {
        match &self.kind {
            StreamKind::Window(state) => state.lines,
            StreamKind::Recursion(state) => state.channels,
        }
    }

    fn device(&self) -> &Device {
        either!(&self.kind, |state| &state.device)
    }

    /// How many outputs the next chunk gives, if it has `chunk_len` samples.
    pub fn output_len(&self, chunk_len: usize) -> Result<usize> {
        either!(&self.kind, |state| state.push_len(chunk_len))
    }

    /// How many outputs a flush would give now.
    ///
    /// # Errors
    ///
    /// In [`Mode::Valid`](crate::Mode::Valid), a signal that is not empty must be as long as the filter.
    pub fn flush_len(&self) -> Result<usize> {
        either!(&self.kind, |state| state.flush_len())
    }

    /// Says where and how a chunk of `chunk_len` samples is filtered.
    ///
    /// Under [`Method::Auto`](crate::Method::Auto), chunks of other sizes, the first outputs of a long
    /// chunk, and the flush each choose for themselves.
    pub fn explain(&self, chunk_len: usize) -> Result<Explanation> {
        either!(&self.kind, |state| state.explain(chunk_len))
    }

    /// Forgets the signal so far, and the outputs that were held back.
    pub fn reset(&mut self) {
        self.start_at(0);
    }

    /// Like [`Streaming::reset`], with the next sample counted as number `index`.
    ///
    /// That sets the phase of a [shift](crate::Fir::shift) and of a channelizer's bands. The edge, and the
    /// outputs that a change of rate keeps, still count from the first sample that is pushed.
    pub fn start_at(&mut self, index: u64) {
        either!(&mut self.kind, |state| state.start_at(index));
    }

    /// Changes the [shift](crate::Fir::shift) from the next sample on, with no jump in phase.
    ///
    /// That sample has the phase that it would have had, and each after it `turns_per_sample` more. Earlier
    /// ones keep theirs, within a rounding. The new frequency outlasts a flush or a reset.
    ///
    /// # Errors
    ///
    /// A number that is not finite, a plan for real samples, or an edge other than [`Edge::Zero`](crate::Edge::Zero).
    pub fn retune(&mut self, turns_per_sample: f64) -> Result<()> {
        either!(&mut self.kind, |state| state.retune(turns_per_sample))
    }

    /// Moves a [variable resampler](crate::Fir::variable_resampler) to another ratio, evenly over the next `glide_len` outputs.
    ///
    /// It may come at any chunk, during another glide too. The new ratio outlasts a flush or a reset.
    ///
    /// # Errors
    ///
    /// A ratio outside the resampler's limits, a glide of 2^32 outputs or more, and any other filter.
    pub fn set_ratio(&mut self, ratio: f64, glide_len: usize) -> Result<()> {
        match &mut self.kind {
            StreamKind::Window(state) => state.set_ratio(ratio, glide_len),
            StreamKind::Recursion(_) => Err(Timing::is_fixed()),
        }
    }

    /// The latency in outputs: how long after a sample goes in its effect comes out.
    ///
    /// In [`Mode::Same`](crate::Mode::Same) so many are held back until the flush, and nothing is shifted. In
    /// [`Mode::Causal`](crate::Mode::Causal) it is as [`Live::delay`](crate::Live::delay).
    pub fn delay(&self) -> f64 {
        match &self.kind {
            StreamKind::Window(state) => state.delay(),
            StreamKind::Recursion(_) => 0.0,
        }
    }

    /// Takes the next chunk, and gives the outputs that it settles.
    pub fn push(&mut self, chunk: &[I]) -> Result<Vec<O>> {
        let mut output = self.zeros(self.output_len(self.chunk_len(chunk)?)?)?;
        self.push_into(chunk, &mut output)?;
        Ok(output)
    }

    /// Like [`Streaming::push`], into memory of yours. It returns the outputs of each channel.
    ///
    /// `output` may be longer than needed. It is filled from its front, with no gap between channels.
    /// Once a chunk of that size has run it allocates nothing, unless the chunk is long enough to be
    /// shared among threads.
    pub fn push_into(&mut self, chunk: &[I], output: &mut [O]) -> Result<usize> {
        let len = self.chunk_len(chunk)?;
        let count = self.output_len(len)?;
        let output = self.front_of(output, count)?;
        either!(&mut self.kind, |state| state.push(
            (Source::Host(chunk), len),
            len,
            (output, count)
        ))?;
        self.is_interleaved = false;
        Ok(count)
    }

    /// Ends the signal, gives its remaining outputs, and is then ready for another signal.
    ///
    /// After [`Streaming::push_interleaved`] they are interleaved too.
    pub fn flush(&mut self) -> Result<Vec<O>> {
        let mut output = self.zeros(self.flush_len()?)?;
        self.flush_into(&mut output)?;
        Ok(output)
    }

    /// Like [`Streaming::flush`], into the front of a slice. It returns the outputs of each channel.
    pub fn flush_into(&mut self, output: &mut [O]) -> Result<usize> {
        self.flush_as(self.is_interleaved, output)
    }

    fn flush_as(&mut self, interleaved: bool, output: &mut [O]) -> Result<usize> {
        if interleaved {
            return self.interleaved(None, output);
        }
        let count = self.flush_len()?;
        let output = self.front_of(output, count)?;
        either!(&mut self.kind, |state| state.flush((output, count)))?;
        Ok(count)
    }

    /// Like [`Streaming::push_into`], for frames that hold a sample of each channel.
    pub fn push_interleaved(&mut self, chunk: &[I], output: &mut [O]) -> Result<usize> {
        self.interleaved(Some(chunk), output).inspect(|_| self.is_interleaved = true)
    }

    /// Like [`Streaming::push`], for an array with time along one axis and channels along the other.
    ///
    /// With time along axis 0 that is interleaved audio. The result is row-major.
    pub fn push_axis(&mut self, chunk: ArrayView2<'_, I>, time: Axis) -> Result<Array2<O>> {
        let interleaved = is_interleaved(time)?;
        let mut expected = [self.channels(); 2];
        expected[time.0] = chunk.len_of(time);
        size::expect_shape("the chunk", &expected, chunk.shape())?;
        let (chunk, count) = (to_dense(chunk.into_dyn())?, self.output_len(expected[time.0])?);
        self.arranged(count, interleaved, |stream, output| match interleaved {
            true => stream.interleaved(Some(&chunk), output),
            false => stream.push_into(&chunk, output),
        })
    }

    /// Like [`Streaming::flush`], laid out as by [`Streaming::push_axis`].
    pub fn flush_axis(&mut self, time: Axis) -> Result<Array2<O>> {
        let interleaved = is_interleaved(time)?;
        self.arranged(self.flush_len()?, interleaved, |stream, output| {
            stream.flush_as(interleaved, output)
        })
    }

    /// Queues a chunk that is on the device, a row for each channel, and returns without waiting.
    ///
    /// `output` has a row for each channel too, and may have more columns than needed. The result is
    /// how many are written. Host and device chunks may alternate.
    pub fn enqueue<'a>(
        &mut self,
        chunk: impl Into<DeviceView2<'a, I>>,
        output: impl Into<DeviceViewMut2<'a, O>>,
    ) -> Result<usize> {
        let (chunk, output) = (chunk.into(), output.into());
        let len = chunk.shape()[1];
        size::expect_shape("the chunk", &[self.channels(), len], &chunk.shape())?;
        self.device().owns(chunk.elements.device)?;
        let count = self.output_len(len)?;
        let output = self.rows_of(output, count)?;
        either!(&mut self.kind, |state| state.push(
            (chunk.elements.source, chunk.pitch()),
            len,
            output
        ))?;
        Ok(count)
    }

    /// Like [`Streaming::flush`], into device memory as by [`Streaming::enqueue`].
    pub fn enqueue_flush<'a>(&mut self, output: impl Into<DeviceViewMut2<'a, O>>) -> Result<usize> {
        let count = self.flush_len()?;
        let output = self.rows_of(output.into(), count)?;
        either!(&mut self.kind, |state| state.flush(output))?;
        Ok(count)
    }

    fn chunk_len(&self, chunk: &[I]) -> Result<usize> {
        size::per_channel(chunk.len(), self.channels())
    }

    fn all_lines(&self, count: usize) -> Result<usize> {
        size::product("the number of outputs", &[self.lines(), count])
    }

    fn zeros(&self, count: usize) -> Result<Vec<O>> {
        size::zeros(self.all_lines(count)?)
    }

    fn front_of<'a>(&self, output: &'a mut [O], count: usize) -> Result<Target<'a, O>> {
        let (needed, len) = (self.all_lines(count)?, output.len());
        let front =
            output.get_mut(..needed).ok_or_else(|| Error::shape("the output", &[needed], &[len]));
        Ok(Target::Host(front?))
    }

    fn rows_of<'a>(
        &self,
        output: DeviceViewMut2<'a, O>,
        count: usize,
    ) -> Result<(Target<'a, O>, usize)> {
        let [rows, columns] = output.shape();
        if rows != self.lines() || columns < count {
            return Err(Error::shape("the output", &[self.lines(), count], &[rows, columns]));
        }
        self.device().owns(output.elements.device)?;
        let pitch = output.pitch();
        Ok((output.elements.target, pitch))
    }

    /// Pushes a chunk, or else flushes. All memory is taken first, so that running out of it loses no outputs.
    fn interleaved(&mut self, chunk: Option<&[I]>, output: &mut [O]) -> Result<usize> {
        let len = chunk.map(|chunk| self.chunk_len(chunk)).transpose()?;
        let count = len.map_or_else(|| self.flush_len(), |len| self.output_len(len))?;
        self.front_of(output, count)?;
        let (channels, lines) = (self.channels(), self.lines());
        if self.planar.1.len() < lines * count {
            // Later chunks of this size may give more outputs, and should find room.
            self.planar.1 = self.zeros(count.saturating_mul(2).min(count + SPARE_OUTPUTS))?;
        }
        size::grow(&mut self.planar.0, chunk.map_or(0, <[I]>::len))?;
        let (mut samples, mut outputs) = std::mem::take(&mut self.planar);
        let outcome = match chunk {
            Some(chunk) => {
                transpose(chunk, [chunk.len() / channels, channels], &mut samples);
                self.push_into(&samples[..chunk.len()], &mut outputs)
            }
            None => self.flush_as(false, &mut outputs),
        };
        if outcome.is_ok() {
            transpose(&outputs, [lines, count], output);
        }
        self.planar = (samples, outputs);
        outcome
    }

    /// The `count` outputs of each line that `advance` writes.
    fn arranged(
        &mut self,
        count: usize,
        interleaved: bool,
        advance: impl FnOnce(&mut Self, &mut [O]) -> Result<usize>,
    ) -> Result<Array2<O>> {
        let mut outputs = self.zeros(count)?;
        advance(self, &mut outputs)?;
        let shape = if interleaved { (count, self.lines()) } else { (self.lines(), count) };
        Ok(Array2::from_shape_vec(shape, outputs).expect("it has that size"))
    }
}

/// Turns the rows at the front of `from` into columns, in runs along the longer side.
fn transpose<V: Pod>(from: &[V], [rows, columns]: [usize; 2], to: &mut [V]) {
    let (size, from, to) = (size_of::<V>(), cast_slice(from), cast_slice_mut(to));
    for run in 0..rows.min(columns) {
        if rows < columns {
            copy_elements(size, columns, (from, run * columns, 1), (to, run, rows as isize));
        } else {
            copy_elements(size, rows, (from, run, columns as isize), (to, run * rows, 1));
        }
    }
}

fn no_snapshot() -> Error {
    Error::unsupported("a snapshot of a stream of taps", "only a recursion has a state")
}

fn is_interleaved(Axis(time): Axis) -> Result<bool> {
    if time < 2 { Ok(time == 0) } else { Err(Error::Axis { axis: time, rank: 2 }) }
}

impl<T, I, O> fmt::Debug for Streaming<T, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let channels = either!(&self.kind, |state| state.channels);
        f.debug_struct("Streaming").field("channels", &channels).finish_non_exhaustive()
    }
}
