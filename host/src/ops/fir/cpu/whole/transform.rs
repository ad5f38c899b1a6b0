//! A circular convolution in any number of dimensions, by complex transforms along each.
//!
//! The two halves of a real array are the parts of one complex array. With weights that turn by a right angle along its
//! first axis, that gives a negacyclic convolution of the real one. A single line is laid out as a matrix, with twiddle
//! factors between the columns and the rows, so that every transform fits in the cache.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayViewMut3, Axis, s};
use num_complex::{Complex, Complex64};
use rustfft::{Fft, FftDirection};

use super::lengths::Lengths;
use crate::array::{Filter, PerAxis};
use crate::error::Result;
use crate::exec::simd::{Real, vectorised};
use crate::exec::threads::{self, SMALLEST_TASK_NS};
use crate::ops::fir::cpu::plans::{plan, planning_ns};
use crate::{interrupt, size};

/// Fitted: a transform in `f32`, for each point and again for each axis. One in `f64` takes this many times as long.
const POINT_NS: f64 = 1.5;
const AXIS_NS: f64 = 2.2;
const DOUBLE_RATIO: f64 = 1.7;
/// Columns are transformed so many bytes of each row at a time.
const STRIP_BYTES: usize = 256;
/// About the passes of a transform, each of which must be worth waking a thread.
const PASSES: f64 = 6.0;
/// The points of a task.
const TASK_POINTS: usize = 1 << 13;
/// The twiddle factors of a row are the products of two short tables, the first this long.
const FINE_TWIDDLES: usize = 32;

/// The least size from `least` on that `rustfft` is quick at.
fn quick(least: usize) -> usize {
    let sizes =
        [1, 3, 5, 9, 15, 27, 45, 81].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    sizes.into_iter().min().unwrap_or(least)
}

/// The shape of the complex array.
fn shape_of(axes: &[Lengths], parts: usize) -> PerAxis<usize> {
    let mut shape: PerAxis<_> = axes.iter().map(|axis| axis.circle()).collect();
    shape[0] = shape[0].div_ceil(2 / parts);
    if let [len] = shape[..] {
        let row = len.isqrt().next_power_of_two();
        shape = [len.div_ceil(row), row][..].into();
    }
    shape.into_iter().map(quick).collect()
}

/// The time of one transform on one core, and that of planning them.
pub(super) fn costs(axes: &[Lengths], filter: &Filter) -> [f64; 2] {
    let shape = shape_of(axes, filter.parts);
    let each = POINT_NS + AXIS_NS * (shape.len() + usize::from(axes.len() == 1)) as f64;
    let points: f64 = shape.iter().map(|&len| len as f64).product();
    [
        points * each * if filter.real_bytes == 8 { DOUBLE_RATIO } else { 1.0 },
        shape.into_iter().map(planning_ns).sum(),
    ]
}

/// What a kernel keeps for each line of a batch.
pub(super) struct Circular<'a, R: Real> {
    layout: Layout<'a, R>,
    spectrum: Vec<Complex<R>>,
    points: Vec<Complex<R>>,
}

struct Layout<'a, R: Real> {
    axes: &'a [Lengths],
    parts: usize,
    shape: PerAxis<usize>,
    /// For each axis, forwards and backwards.
    plans: PerAxis<[Arc<dyn Fft<R>>; 2]>,
    is_large: bool,
}

impl<'a, R: Real> Circular<'a, R> {
    /// A transform takes about `ns`.
    pub fn new(axes: &'a [Lengths], parts: usize, taps: &[R], ns: f64) -> Result<Self> {
        let shape = shape_of(axes, parts);
        let both =
            |&len: &usize| [FftDirection::Forward, FftDirection::Inverse].map(|way| plan(len, way));
        let (plans, count) = (shape.iter().map(both).collect(), shape.iter().product());
        let layout =
            Layout { axes, parts, shape, plans, is_large: ns > PASSES * 2.0 * SMALLEST_TASK_NS };
        let mut spectrum = size::zeros(count)?;
        layout.start(taps, |axis| axis.taps, (count as f64).recip(), &mut spectrum)?;
        layout.for_rows(&mut spectrum, |number, row, spare| {
            layout.twiddle(number, row, 1.0);
            layout.along_row(row, 0, spare);
        })?;
        Ok(Self { layout, spectrum, points: size::zeros(count)? })
    }

    pub fn convolve(&mut self, samples: &[R], results: &mut [R]) -> Result<()> {
        let Self { layout, spectrum, points } = self;
        layout.start(samples, |axis| axis.samples, 1.0, points)?;
        layout.for_rows(points, |number, row, spare| {
            layout.twiddle(number, row, 1.0);
            layout.along_row(row, 0, spare);
            multiply(row, &spectrum[number * row.len()..]);
            layout.along_row(row, 1, spare);
            layout.twiddle(number, row, -1.0);
        })?;
        layout.finish(points, results)
    }
}

fn multiply<R: Real>(points: &mut [Complex<R>], factors: &[Complex<R>]) {
    vectorised(
        #[inline(always)]
        || points.iter_mut().zip(factors).for_each(|(point, factor)| *point = *point * factor),
    )
}

fn rounded<R: Real>(value: Complex64) -> Complex<R> {
    Complex::new(R::round_from(value.re), R::round_from(value.im))
}

impl<R: Real> Layout<'_, R> {
    fn row_len(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The rows of the complex array.
    fn rows(&self) -> usize {
        self.shape[..self.shape.len() - 1].iter().product()
    }

    /// The factor on a row of a folded real array.
    fn weight(&self, row: usize) -> Complex64 {
        let along = row / (self.rows() / self.shape[0]);
        Complex64::cis(FRAC_PI_2 * (along * (2 - self.parts)) as f64 / self.shape[0] as f64)
    }

    /// Calls `work(number, row, spare)` for each row.
    fn for_rows(
        &self,
        points: &mut [Complex<R>],
        work: impl Fn(usize, &mut [Complex<R>], &mut [Complex<R>]) + Sync,
    ) -> Result<()> {
        let (len, plans) = (self.row_len(), &self.plans[self.shape.len() - 1]);
        let rows = TASK_POINTS.div_ceil(len);
        threads::for_chunks(points, rows * len, self.is_large, |(task, points)| {
            let mut spare = size::zeros(
                plans[0].get_inplace_scratch_len().max(plans[1].get_inplace_scratch_len()),
            )?;
            points
                .chunks_exact_mut(len)
                .zip(task * rows..)
                .for_each(|(row, number)| work(number, row, &mut spare));
            interrupt::check()
        })
    }

    fn along_row(&self, row: &mut [Complex<R>], way: usize, spare: &mut [Complex<R>]) {
        self.plans[self.shape.len() - 1][way].process_with_scratch(row, spare);
    }

    /// For a single line, the factors between its two transforms, or with a `sign` of -1 their conjugates.
    fn twiddle(&self, number: usize, row: &mut [Complex<R>], sign: f64) {
        if self.axes.len() > 1 {
            return;
        }
        let turns = (2 - self.parts) as f64 / 4.0 - number as f64;
        let angle = sign * TAU * turns / (self.rows() * row.len()) as f64;
        let phasor = |multiple: usize| Complex64::cis(angle * multiple as f64);
        let [mut fine, mut factors] = [[Complex64::ONE; FINE_TWIDDLES]; 2];
        for bit in (0..FINE_TWIDDLES.ilog2()).map(|bit| 1 << bit) {
            let step = phasor(bit);
            (0..bit).for_each(|low| fine[bit + low] = fine[low] * step);
        }
        for (points, first) in row.chunks_mut(FINE_TWIDDLES).zip((0..).step_by(FINE_TWIDDLES)) {
            let coarse = phasor(first);
            factors.iter_mut().zip(&fine).for_each(|(factor, fine)| *factor = coarse * fine);
            multiply(points, &factors.map(rounded));
        }
    }

    /// The elements of a dense array of those lengths that lie in a row of the padded one.
    fn elements(&self, mut row: usize, len: fn(&Lengths) -> usize) -> Range<usize> {
        let [others @ .., last] = self.axes else { unreachable!("an axis is filtered") };
        if others.is_empty() {
            return (row * self.row_len()).min(len(last))
                ..((row + 1) * self.row_len()).min(len(last));
        }
        let (mut first, mut stride) = (0, len(last));
        for (number, axis) in others.iter().enumerate().rev() {
            let index = if number == 0 { row } else { row % self.shape[number] };
            if index >= len(axis) {
                return 0..0;
            }
            (first, stride, row) =
                (first + index * stride, stride * len(axis), row / self.shape[number]);
        }
        first..first + len(last)
    }

    /// Fills `points` with `reals` times `scale`, transformed along all axes but the last.
    fn start(
        &self,
        reals: &[R],
        len: fn(&Lengths) -> usize,
        scale: f64,
        points: &mut [Complex<R>],
    ) -> Result<()> {
        self.for_rows(points, |number, row, _| {
            let own = self.elements(number, len);
            let (row, padding) = row.split_at_mut(own.len());
            padding.fill(Complex::default());
            if own.is_empty() {
                return;
            }
            let weight = rounded::<R>(self.weight(number) * scale);
            if self.parts == 2 {
                let values: &[Complex<R>] = cast_slice(reals);
                return row
                    .iter_mut()
                    .zip(&values[own])
                    .for_each(|(to, value)| *to = value * weight.re);
            }
            let (early, late) = (&reals[own], &reals[self.elements(number + self.rows(), len)]);
            let (paired, single) = row.split_at_mut(late.len());
            vectorised(
                #[inline(always)]
                || {
                    for ((to, &re), &im) in paired.iter_mut().zip(early).zip(late) {
                        *to = Complex::new(re, im) * weight;
                    }
                    single
                        .iter_mut()
                        .zip(&early[late.len()..])
                        .for_each(|(to, &re)| *to = weight * re);
                },
            );
        })?;
        let columns = 0..len(&self.axes[self.axes.len() - 1]).min(self.row_len());
        (0..self.shape.len() - 1)
            .rev()
            .try_for_each(|axis| self.along_columns(points, axis, &columns, 0))
    }

    /// The way back from the rows' inverse transforms to the outputs.
    fn finish(&self, points: &mut [Complex<R>], results: &mut [R]) -> Result<()> {
        let [others @ .., last] = self.axes else { unreachable!("an axis is filtered") };
        let (len, parts) = (self.row_len(), self.parts);
        let columns =
            if others.is_empty() { 0..len } else { last.first..last.first + last.outputs };
        (0..self.shape.len() - 1)
            .try_for_each(|axis| self.along_columns(points, axis, &columns, 1))?;

        // Where an output lies in the padded array.
        let place = |output: usize| {
            let (mut rest, mut place, mut stride) = (output, 0, 1);
            for (number, axis) in self.axes.iter().enumerate().rev() {
                place += (axis.first + rest % axis.outputs) * stride;
                (rest, stride) = (rest / axis.outputs, stride * self.shape[number]);
            }
            place
        };
        threads::for_chunks(results, TASK_POINTS * parts, self.is_large, |(task, mut results)| {
            let mut output = task * TASK_POINTS;
            while !results.is_empty() {
                let (row, column) = (place(output) / len, place(output) % len);
                let count = (last.outputs - output % last.outputs)
                    .min(len - column)
                    .min(results.len() / parts);
                let run = results.split_off_mut(..count * parts).expect("it has so many");
                let points = &points[row % self.rows() * len + column..][..count];
                output += count;
                if parts == 2 {
                    cast_slice_mut(run).copy_from_slice(points);
                    continue;
                }
                let turn = if row < self.rows() { Complex64::ONE } else { Complex64::I };
                let weight = rounded::<R>(self.weight(row % self.rows()) * turn);
                run.iter_mut()
                    .zip(points)
                    .for_each(|(to, point)| *to = point.re * weight.re + point.im * weight.im);
            }
            Ok(())
        })
    }

    /// Transforms along an axis that is not the last, at these places of the last.
    fn along_columns(
        &self,
        points: &mut [Complex<R>],
        axis: usize,
        columns: &Range<usize>,
        way: usize,
    ) -> Result<()> {
        let (plan, len, row) = (&self.plans[axis][way], self.shape[axis], self.row_len());
        let (inner, width) = (
            self.shape[axis + 1..].iter().product::<usize>(),
            STRIP_BYTES / size_of::<Complex<R>>(),
        );
        let mut strips = Vec::new();
        for slab in points.chunks_exact_mut(len * inner) {
            let slab = ArrayViewMut3::from_shape((len, inner / row, row), slab)
                .expect("it has that shape");
            for plane in slab.slice_move(s![.., .., columns.clone()]).into_axis_iter_mut(Axis(1)) {
                strips.extend(plane.into_axis_chunks_iter_mut(Axis(1), width));
            }
        }
        let each = TASK_POINTS.div_ceil(len * width.min(columns.len()));
        threads::for_chunks(&mut strips, each, self.is_large, |(_, strips)| {
            let mut buffer = size::zeros(len * width + plan.get_inplace_scratch_len())?;
            for strip in strips {
                let (lines, spare) = buffer.split_at_mut(len * strip.ncols());
                for (index, row) in strip.rows().into_iter().enumerate() {
                    let row = row.to_slice().expect("rows have no gaps");
                    lines
                        .chunks_exact_mut(len)
                        .zip(row)
                        .for_each(|(line, &point)| line[index] = point);
                }
                plan.process_with_scratch(lines, spare);
                for (index, row) in strip.rows_mut().into_iter().enumerate() {
                    let row = row.into_slice().expect("rows have no gaps");
                    lines.chunks_exact(len).zip(row).for_each(|(line, point)| *point = line[index]);
                }
            }
            interrupt::check()
        })
    }
}
