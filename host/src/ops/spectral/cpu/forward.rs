//! The rows of a call on the CPU.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::block::bins::{Quantity, magnitude};
use firnace_kernels::block::frames::{Detrend, median};
use num_complex::Complex;

use super::engine::{Engine, FrameScratch, frame_nanoseconds, scale_interior};
use crate::array::{Dimension, InOut, Volume};
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::{Real, vectorised};
use crate::exec::threads::SMALLEST_TASK_NS;
use crate::exec::{boxes, threads};
use crate::interrupt;
use crate::ops::fir::cpu::convert;
use crate::ops::spectral::frames::FramedLines;
use crate::ops::spectral::settings::Framing;
use crate::size;

/// About the samples that are gathered at a time, and those of their frames.
const PIECE_SAMPLES: usize = 1 << 16;
/// Interleaved lines are gathered this many at a time, which uses whole cache lines.
const COLUMNS: usize = 16;
/// Unless they would take more samples than this.
const MOST_GATHERED: usize = 1 << 22;
/// The partial sums of a trend, which fill a few vectors.
const SUMS: usize = 16;

struct Job<'a, R> {
    engine: &'a Engine<R>,
    framing: &'a Framing,
    lines: &'a FramedLines,
    input: &'a [u8],
    /// The frames of a piece.
    frames: usize,
}

pub(super) fn run<R: Real>(
    engine: &Engine<R>,
    framing: &Framing,
    lines: &FramedLines,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (problem, size) = (&lines.problem, framing.settings.size);
    let columns = size::even_part(problem.inner, (MOST_GATHERED / size).clamp(1, COLUMNS));
    let frames = (PIECE_SAMPLES / size.max(problem.filter.down)).clamp(1, problem.length);
    let job = Job { engine, framing, lines, input, frames };
    let (parts, width) = (framing.parts(), lines.width * framing.parts());
    let (pitch, row_pitch) = (problem.output.outer * parts, problem.inner * width);

    let work = |outputs: &[Range<usize>], output: &mut [u8]| {
        let (output, columns) = (cast_slice_mut::<_, R>(output), &outputs[2]);
        for outer in outputs[0].clone() {
            let output = &mut output[(outer - outputs[0].start) * pitch..];
            match lines.mean {
                Some(mean) => {
                    let sums = job.sums(outer, 0..problem.length, columns)?;
                    output
                        .iter_mut()
                        .zip(sums)
                        .for_each(|(to, sum)| *to = R::round_from(sum * mean.factor));
                }
                None => {
                    job.rows(outer, outputs[1].clone(), columns, &mut |frame, column, row| {
                        output[frame * row_pitch + column * width..][..width].copy_from_slice(row)
                    })?
                }
            }
        }
        Ok(())
    };
    let lengths = [problem.outer, lines.rows(), problem.inner, lines.width];
    let strides = [problem.output.outer, problem.inner * lines.width, lines.width, 1];
    let axis = |(len, output)| Dimension::batch(&problem.filter, len, InOut { input: 0, output });
    let volume = Volume {
        axes: lengths.into_iter().zip(strides).map(axis).collect(),
        conversion: problem.conversion,
    };
    let outers = (PIECE_SAMPLES / size / problem.length / problem.inner).max(1);
    let ns = frame_nanoseconds(framing) * problem.outputs() as f64;
    boxes::for_each(&volume, &[outers, frames, columns, lines.width], ns, output, &work)
}

impl<R: Real> Job<'_, R> {
    /// The sums of the rows of each column. They are added by halves, so the threads do not change the order.
    fn sums(&self, outer: usize, frames: Range<usize>, columns: &Range<usize>) -> Result<Vec<f64>> {
        let width = self.lines.width * self.framing.parts();
        if frames.len() <= self.frames {
            interrupt::check()?;
            let mut sums = size::zeros(columns.len() * width)?;
            self.rows(outer, frames, columns, &mut |_, column, row| {
                let sums: &mut [f64] = &mut sums[column * width..];
                vectorised(
                    #[inline(always)]
                    || sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += value.into()),
                )
            })?;
            return Ok(sums);
        }
        let middle = frames.start.midpoint(frames.end);
        let (low, high) = (
            || self.sums(outer, frames.start..middle, columns),
            || self.sums(outer, middle..frames.end, columns),
        );
        let ns = frame_nanoseconds(self.framing) * (frames.len() * columns.len()) as f64;
        let (low, high) =
            if ns < 2.0 * SMALLEST_TASK_NS { (low(), high()) } else { threads::join(low, high) };
        let mut sums = low?;
        sums.iter_mut().zip(high?).for_each(|(sum, other)| *sum += other);
        Ok(sums)
    }

    /// Calls `take(frame, column, row)` for a box of rows, counting from its corner.
    fn rows(
        &self,
        outer: usize,
        frames: Range<usize>,
        columns: &Range<usize>,
        take: &mut dyn FnMut(usize, usize, &[R]),
    ) -> Result<()> {
        let Self { engine, framing, .. } = *self;
        let (problem, signals) = (self.lines.part(frames).problem, framing.signals());
        let (window, parts) = (problem.window(), problem.filter.parts);
        let (line, size) = ((window.end - window.start) as usize * parts, framing.settings.size);
        let transforms = framing.settings.transforms;
        engine.scratch.lend(|FrameScratch { gathered, lines, frame, bins, spare }| {
            let lines = lines.take(signals * columns.len() * line)?;
            for (signal, lines) in lines.chunks_exact_mut(columns.len() * line).enumerate() {
                self.gather(signal, [outer..outer + 1, columns.clone()], &window, gathered, lines)?;
            }
            let frame = frame.take(size * engine.parts)?;
            let (bins, row) = bins
                .take(if transforms {
                    2 * framing.bins * (signals + 1) + self.lines.width
                } else {
                    0
                })?
                .split_at_mut(if transforms { 2 * framing.bins * signals } else { 0 });
            let bins: &mut [Complex<R>] = cast_slice_mut(bins);
            for (column, number) in (0..columns.len())
                .flat_map(|column| (0..problem.length).map(move |number| (column, number)))
            {
                let samples = |signal: usize| {
                    &lines[(signal * columns.len() + column) * line
                        + number * problem.filter.down * parts..][..problem.filter.len * parts]
                };
                for (signal, bins) in bins.chunks_exact_mut(framing.bins).enumerate() {
                    self.taper(samples(signal), frame);
                    engine.forward(
                        frame,
                        &mut bins[..if engine.parts == 1 { size / 2 + 1 } else { size }],
                        spare,
                    )?;
                }
                let row = match framing.settings.quantity {
                    _ if !transforms => {
                        self.taper(samples(0), frame);
                        &*frame
                    }
                    Quantity::Analytic => self.analytic(samples(0), bins, frame, spare)?,
                    _ => vectorised(
                        #[inline(always)]
                        || self.outputs(bins, row),
                    ),
                };
                take(number, column, row);
            }
            Ok(())
        })
    }

    /// Fills `lines` with the `samples` of some columns of one signal, one column after another.
    fn gather(
        &self,
        signal: usize,
        [outer, columns]: [Range<usize>; 2],
        samples: &Range<i64>,
        gathered: &mut Buffer<R>,
        lines: &mut [R],
    ) -> Result<()> {
        let (problem, signed) =
            (&self.lines.problem, |range: &Range<usize>| range.start as i64..range.end as i64);
        let input = &self.input[signal * self.lines.apart.unwrap_or(0) * problem.sizes().input..];
        let (volume, ranges) =
            (Volume::from(problem), [signed(&outer), samples.clone(), signed(&columns)]);
        if columns.len() == 1 {
            convert::gather(&volume, &ranges, input, lines);
            return Ok(());
        }
        let gathered = gathered.take(lines.len())?;
        convert::gather(&volume, &ranges, input, gathered);
        match problem.filter.parts {
            1 => transpose(gathered, columns.len(), lines),
            _ => transpose::<[R; 2]>(cast_slice(gathered), columns.len(), cast_slice_mut(lines)),
        }
        Ok(())
    }

    /// Fills `frame` with the `samples`, without their trend, under the window and padded.
    fn taper(&self, samples: &[R], frame: &mut [R]) {
        let (engine, len) = (self.engine, self.framing.settings.len);
        let (frame, padding) = frame.split_at_mut(len * engine.parts);
        padding.fill(R::zero());
        vectorised(
            #[inline(always)]
            || {
                let detrended = &mut frame[..samples.len()];
                match (self.framing.settings.detrend, samples.len() / len) {
                    (Detrend::None, _) => detrended.copy_from_slice(samples),
                    (Detrend::Constant, 1) => self.detrend::<1, false>(samples, detrended),
                    (Detrend::Constant, _) => self.detrend::<2, false>(samples, detrended),
                    (Detrend::Linear, 1) => self.detrend::<1, true>(samples, detrended),
                    (Detrend::Linear, _) => self.detrend::<2, true>(samples, detrended),
                }
                if engine.parts == 1 {
                    return frame
                        .iter_mut()
                        .zip(&engine.window)
                        .for_each(|(value, &weight)| *value = *value * weight);
                }
                if samples.len() == len {
                    (0..len).rev().for_each(|index| {
                        [frame[2 * index], frame[2 * index + 1]] = [frame[index], R::zero()]
                    });
                }
                let frame: &mut [Complex<R>] = cast_slice_mut(frame);
                frame
                    .iter_mut()
                    .zip(engine.complex_window())
                    .for_each(|(value, weight)| *value = *value * weight);
            },
        );
    }

    /// Works in `f64`, on differences from one sample, which are exact under a large offset.
    #[inline(always)]
    fn detrend<const PARTS: usize, const IS_LINEAR: bool>(
        &self,
        samples: &[R],
        detrended: &mut [R],
    ) {
        let (len, norms) = (samples.len() / PARTS, self.framing.trend_norms());
        let pivot: [f64; PARTS] = std::array::from_fn(|part| {
            median(self.framing.pivots().map(|sample| samples[sample * PARTS + part].into()))
        });
        let pivot: [f64; SUMS] = std::array::from_fn(|lane| pivot[lane % PARTS]);
        let places: [f64; SUMS] =
            std::array::from_fn(|lane| (lane / PARTS) as f64 - (len - 1) as f64 / 2.0);
        let (mut plain, mut moment) = ([0.0; SUMS], [0.0; SUMS]);
        let (chunks, rest) = samples.as_chunks::<SUMS>();
        let mut last = pivot.map(R::round_from);
        last[..rest.len()].copy_from_slice(rest);
        let mut add = |number: usize, chunk: &[R; SUMS]| {
            let first = (number * SUMS / PARTS) as f64;
            for lane in 0..SUMS {
                let difference = chunk[lane].into() - pivot[lane];
                plain[lane] += difference;
                if IS_LINEAR {
                    moment[lane] += difference * (places[lane] + first);
                }
            }
        };
        chunks.iter().enumerate().for_each(
            #[inline(always)]
            |(number, chunk)| add(number, chunk),
        );
        add(chunks.len(), &last);

        let total = |sums: [f64; SUMS], norm: f64| -> [f64; PARTS] {
            std::array::from_fn(|part| norm * sums[part..].iter().step_by(PARTS).sum::<f64>())
        };
        let (mean, slope) = (total(plain, norms[0]), total(moment, norms[1]));
        let (samples, detrended) =
            (samples.as_chunks::<PARTS>().0, detrended.as_chunks_mut::<PARTS>().0);
        for (index, (to, sample)) in detrended.iter_mut().zip(samples).enumerate() {
            for part in 0..PARTS {
                let rise = if IS_LINEAR {
                    slope[part] * (places[0] + f64::from(index as i32))
                } else {
                    0.0
                };
                to[part] = R::round_from(sample[part].into() - pivot[part] - (mean[part] + rise));
            }
        }
    }

    /// The row of a frame, in `bins` or in `row`.
    #[inline(always)]
    fn outputs<'r>(&self, bins: &'r mut [Complex<R>], row: &'r mut [R]) -> &'r [R] {
        let (framing, settings) = (self.framing, &self.framing.settings);
        let (bins, others) = bins.split_at_mut(framing.bins);
        let (reals, bands) = row.split_at_mut(framing.bins);
        let row = match settings.quantity {
            Quantity::Power => {
                reals.iter_mut().zip(&*bins).for_each(|(to, bin)| *to = bin.norm_sqr());
                reals
            }
            Quantity::Magnitude => {
                reals.iter_mut().zip(&*bins).for_each(|(to, bin)| *to = magnitude_of(*bin));
                reals
            }
            Quantity::Cross => {
                bins.iter_mut().zip(&*others).for_each(|(bin, other)| *bin = bin.conj() * other);
                cast_slice_mut(bins)
            }
            Quantity::Complex | Quantity::Analytic => {
                bins.iter_mut()
                    .zip(&self.engine.phases)
                    .for_each(|(bin, phase)| *bin = *bin * phase);
                cast_slice_mut(bins)
            }
        };
        scale_interior(framing, row, framing.parts());
        let Some(matrix) = &settings.bands else { return row };
        for (to, (first, weights)) in bands.iter_mut().zip(matrix.rows()) {
            *to = R::round_from(
                row[first..].iter().zip(weights).map(|(&bin, weight)| bin.into() * weight).sum(),
            );
        }
        &bands[..matrix.count()]
    }

    /// Turns the one-sided spectrum at the front of `bins` into the analytic signal.
    fn analytic<'r>(
        &self,
        samples: &[R],
        bins: &'r mut [Complex<R>],
        frame: &mut [R],
        spare: &mut Buffer<R>,
    ) -> Result<&'r [R]> {
        let size = frame.len();
        let (half, factor) = (&mut bins[..size / 2 + 1], R::round_from(1.0 / size as f64));
        half.iter_mut().for_each(|bin| *bin = Complex::new(bin.im * factor, -bin.re * factor));
        half[0] = Complex::default();
        half[size.div_ceil(2)..].fill(Complex::default());
        self.engine.inverse(half, frame, spare)?;
        let samples = samples.iter().copied().chain(std::iter::repeat(R::zero()));
        bins.iter_mut()
            .zip(samples.zip(&*frame))
            .for_each(|(to, (re, &im))| *to = Complex::new(re, im));
        Ok(cast_slice(bins))
    }
}

#[inline(always)]
fn magnitude_of<R: Real>(bin: Complex<R>) -> R {
    let (re, im): (f64, f64) = (bin.re.into(), bin.im.into());
    // The square of an `f32` never leaves the range of an `f64`.
    R::round_from(if size_of::<R>() == 4 {
        (re * re + im * im).sqrt()
    } else {
        magnitude(firnace_kernels::Complex::new(re, im))
    })
}

/// From rows of so many `columns`, in blocks that stay in the first-level cache.
fn transpose<E: Copy>(rows: &[E], columns: usize, lines: &mut [E]) {
    const ROWS: usize = 64;
    let len = rows.len() / columns;
    for (number, block) in rows.chunks(ROWS * columns).enumerate() {
        for column in 0..columns {
            let line = &mut lines[column * len + number * ROWS..];
            line.iter_mut()
                .zip(block.chunks_exact(columns))
                .for_each(|(to, row)| *to = row[column]);
        }
    }
}
