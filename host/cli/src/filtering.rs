//! Runs a filter over a file: in one call if it is short, else as a stream.

use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::{Context, Result};
use firnace::{Edge, Fir, Plan, Streaming};
use ndarray::{ArrayD, ArrayView2, Axis, Slice, s};

use crate::files::{Format, Header, Reader, Timeline, Writer};
use crate::signal::{self, Output, PIECE_BYTES, Signal};
use crate::value::{Value, with_kind};
use crate::{note, overlapping};

/// The most samples of a pipe that are read to filter it whole.
const LONGEST_PIPE: usize = 1 << 27;

/// Frames lie one after another, each with a sample of every channel.
const TIME: Axis = Axis(0);

/// A filter, and those of its settings that decide how a file passes through it.
pub struct Filtering {
    pub fir: Fir,
    pub complex: bool,
    /// The number of filters that one signal runs against.
    pub bank: Option<usize>,
    pub up: usize,
    pub down: usize,
    pub wraps: bool,
    pub zero_phase: bool,
    pub axis: usize,
    pub chunk: Option<NonZeroUsize>,
    /// As in [`Timeline`].
    pub first: i64,
    /// The outputs to drop at each end.
    pub trim: usize,
}

impl Filtering {
    pub fn run(&self, signal: Signal) -> Result<()> {
        with_kind!(signal::result_kind(&signal.reader, self.complex), T => self.run_as::<T>(signal))
    }

    fn run_as<T: Value>(&self, Signal { mut reader, mut output, device }: Signal) -> Result<()> {
        let plan = self.fir.plan::<T>(&device)?;
        if self.axis == 0 || !has_own_rows(&reader, &output) {
            output.options.timeline = Timeline { up: self.up, down: self.down, first: self.first };
        }
        let Header { frames, ref frame_shape, fortran_order, .. } = reader.header;
        let channels = reader.header.frame_samples();
        let has_frames =
            self.axis == 0 && channels > 0 && (frame_shape.is_empty() || !fortran_order);
        let writes_frames =
            !(self.gains_axis(&reader) && matches!(output.format, Format::Text { .. }));
        if !has_frames || !writes_frames {
            return self.whole(&plan, reader, Vec::new(), &output);
        }
        if let Some(chunk) = self.chunk {
            if self.zero_phase {
                let cuts = [chunk.get(), self.down];
                return overlapping::filter(&plan, cuts, reader, Vec::new(), &output);
            }
            let stream = plan.streaming(channels)?;
            return self.stream(
                &plan,
                stream,
                Route::straight(chunk.get()),
                reader,
                Vec::new(),
                &output,
            );
        }

        let piece = self.piece_frames(&plan, frames, channels);
        let mut head = Vec::new();
        if frames.is_none() {
            reader.read((piece + 1) * channels, &mut head)?;
        }
        let frames = frames.unwrap_or(head.len() / channels);
        if frames <= piece {
            return self.whole(&plan, reader, head, &output);
        }
        if self.zero_phase {
            return overlapping::filter(&plan, [piece, self.down], reader, head, &output);
        }
        if !self.wraps {
            return self.stream(
                &plan,
                plan.streaming(channels)?,
                Route::straight(piece),
                reader,
                head,
                &output,
            );
        }
        // A stream cannot wrap, but a file can be read with its end before it and its start after it.
        let margin = plan.reach()?.next_multiple_of(self.down);
        if !reader.can_seek() || margin > frames {
            return self.whole(&plan, reader, head, &output);
        }
        let mut stream =
            self.fir.clone().edge(Edge::Zero).plan::<T>(&device)?.streaming(channels)?;
        // A shift's phase repeats after 2^64 samples, so this is as good as a negative index.
        stream.start_at((margin as u64).wrapping_neg());
        let parts = vec![frames - margin..frames, 0..frames, 0..margin];
        let route = Route { piece, parts, skip: margin / self.down * self.up };
        self.stream(&plan, stream, route, reader, head, &output)
    }

    /// As many frames as keep a piece of input and its output small, but enough to cover the filter.
    fn piece_frames<T: Value>(
        &self,
        plan: &Plan<T>,
        frames: Option<usize>,
        channels: usize,
    ) -> usize {
        let growth = (self.bank.unwrap_or(1) * self.up).div_ceil(self.down);
        let small = PIECE_BYTES / size_of::<T>() / channels / growth;
        if frames.is_some_and(|frames| frames <= small) {
            return small;
        }
        match plan.reach() {
            Ok(reach) if self.zero_phase => small.max(2 * reach.min(1 << 40)),
            // A recursion keeps a state, and no samples.
            _ if plan.state_len().is_ok() => small,
            Ok(reach) => small.max(reach),
            // Any other filter that does not decay takes a signal whole, or refuses it.
            Err(_) => frames.unwrap_or(LONGEST_PIPE / channels),
        }
    }

    /// A bank turns a list into rows.
    fn gains_axis(&self, input: &Reader) -> bool {
        self.bank.is_some() && input.header.frame_shape.is_empty()
    }

    /// The outputs that are kept, of `len`.
    fn trimmed(&self, len: usize) -> Range<usize> {
        if len > 2 * self.trim { self.trim..len - self.trim } else { 0..0 }
    }

    /// Holds input and output in memory. `head` has been read already.
    fn whole<T: Value>(
        &self,
        plan: &Plan<T>,
        mut reader: Reader,
        mut head: Vec<T>,
        output: &Output,
    ) -> Result<()> {
        if reader.count().is_none() {
            reader.read(usize::MAX, &mut head)?;
        }
        let (mut shape, mut axis) = (reader.header.shape(head.len()), Axis(self.axis));
        let gains_axis = self.gains_axis(&reader);
        if gains_axis {
            shape.insert(0, 1);
            axis = Axis(1);
        }
        let interleaves = match output.format {
            Format::Wav | Format::Sigmf => {
                gains_axis || axis == Axis(1) && !has_own_rows(&reader, output)
            }
            Format::Raw(_) => gains_axis,
            _ => false,
        };
        let result_shape = plan.output_shape(&shape, axis)?;
        let (kept, mut file_shape) = (self.trimmed(result_shape[axis.0]), result_shape.clone());
        file_shape[axis.0] = kept.len();
        if interleaves {
            file_shape.reverse();
        }
        let writer = output.create_array(T::KIND, &file_shape)?;

        let mut input = reader.read_rest(head)?;
        if gains_axis {
            input.insert_axis_inplace(Axis(0));
        }
        let result = match self.chunk {
            Some(chunk) if !input.is_empty() && !self.zero_phase => {
                apply_in_chunks(plan, &input, axis, chunk.get(), result_shape)?
            }
            _ => {
                note!("{}", plan.explain_axis(&shape, axis)?);
                plan.apply_axis(input.view(), axis)?
            }
        };
        let result = result.slice_axis(axis, Slice::from(kept));
        signal::write_array(writer, if interleaves { result.t() } else { result.view() })
    }

    /// Holds one piece at a time. `samples` has been read already.
    fn stream<T: Value>(
        &self,
        plan: &Plan<T>,
        mut stream: Streaming<T>,
        Route { piece, parts, skip }: Route,
        mut reader: Reader,
        mut samples: Vec<T>,
        output: &Output,
    ) -> Result<()> {
        let (input_frames, channels) = (reader.header.frames, reader.header.frame_samples());
        let frames = input_frames.map(|frames| plan.output_len(frames)).transpose()?;
        let (frames, skip) = (frames.map(|frames| self.trimmed(frames).len()), skip + self.trim);
        let frame_shape =
            self.bank.map_or(reader.header.frame_shape.clone(), |filters| vec![filters]);
        let writer = output.create(T::KIND, frames, &frame_shape, self.gains_axis(&reader))?;
        let mut window = Window { writer, skip, left: frames.unwrap_or(usize::MAX) };
        note!("{}, streamed", stream.explain(piece.min(input_frames.unwrap_or(1 << 30)))?);

        let progress = signal::progress_bar(reader.count())?;
        let mut push = |reader: &mut Reader, mut left: usize| -> Result<()> {
            loop {
                reader.read(
                    piece.min(left).saturating_mul(channels).saturating_sub(samples.len()),
                    &mut samples,
                )?;
                if samples.is_empty() {
                    return Ok(());
                }
                let chunk = ArrayView2::from_shape((samples.len() / channels, channels), &samples)?;
                window.write(stream.push_axis(chunk, TIME)?.view())?;
                left -= chunk.nrows();
                progress.inc(samples.len() as u64);
                samples.clear();
            }
        };
        if parts.is_empty() {
            push(&mut reader, usize::MAX)?;
        }
        for part in parts {
            reader.seek(part.start * channels)?;
            push(&mut reader, part.len())?;
        }
        let tail = stream.flush_axis(TIME)?;
        let kept = tail.nrows().saturating_sub(if frames.is_some() { 0 } else { self.trim });
        window.write(tail.slice(s![..kept, ..]))?;
        window.writer.finish()
    }
}

/// Whether the input's first axis is time whatever is filtered. Otherwise the filtered axis becomes time.
fn has_own_rows(input: &Reader, output: &Output) -> bool {
    let is_text = |format| matches!(format, Format::Text { .. });
    matches!(input.format, Format::Wav | Format::Sigmf)
        || is_text(input.format) && is_text(output.format)
}

/// How a file is fed to a stream, counted in frames.
struct Route {
    piece: usize,
    /// The parts of the file to read in turn. None means all of it, once.
    parts: Vec<Range<usize>>,
    /// Outputs that come before the first one wanted.
    skip: usize,
}

impl Route {
    fn straight(piece: usize) -> Self {
        Self { piece, parts: Vec::new(), skip: 0 }
    }
}

/// Drops `skip` frames, writes the next `left`, and drops the rest.
struct Window {
    writer: Writer,
    skip: usize,
    left: usize,
}

impl Window {
    fn write<T: Value>(&mut self, frames: ArrayView2<T>) -> Result<()> {
        let (len, channels) = frames.dim();
        let skipped = self.skip.min(len);
        let kept = self.left.min(len - skipped);
        (self.skip, self.left) = (self.skip - skipped, self.left - kept);
        let samples = frames.as_slice().context("a stream's output is not in C order")?;
        self.writer.write(&samples[skipped * channels..][..kept * channels])
    }
}

/// `--chunk` for an array whose frames do not lie one after another in its file.
fn apply_in_chunks<T: Value>(
    plan: &Plan<T>,
    input: &ArrayD<T>,
    axis: Axis,
    chunk: usize,
    result_shape: Vec<usize>,
) -> Result<ArrayD<T>> {
    let order: Vec<usize> =
        [axis.0].into_iter().chain((0..input.ndim()).filter(|&other| other != axis.0)).collect();
    let (len, lines) = (input.len_of(axis), input.len() / input.len_of(axis));
    let mut stream = plan.streaming(lines)?;
    note!("{}, streamed", stream.explain(chunk.min(len))?);

    let (mut samples, count) = (Vec::new(), result_shape.iter().product());
    samples.try_reserve_exact(count).context("the result does not fit in memory")?;
    let time_first = input.view().permuted_axes(order.clone());
    for frames in time_first.to_shape((len, lines))?.axis_chunks_iter(TIME, chunk) {
        samples.extend(stream.push_axis(frames, TIME)?);
    }
    samples.extend(stream.flush_axis(TIME)?);

    let result = ArrayD::from_shape_vec(
        order.iter().map(|&axis| result_shape[axis]).collect::<Vec<_>>(),
        samples,
    )?;
    let back: Vec<usize> = (1..=axis.0).chain([0]).chain(axis.0 + 1..input.ndim()).collect();
    Ok(result.permuted_axes(back))
}
