//! Overlap-save on one tile: one forward and one inverse complex transform for each line.
//!
//! Two consecutive segments of a real line share a transform, as its real and imaginary parts. That needs
//! none of the untangling of a real transform. Different lines never share one, so none leaks into another.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::block::tap_box::TapSummary;
use num_complex::Complex;
use pulp::{Arch, Simd, WithSimd};
use rustfft::{Fft, FftDirection};

use super::frames::{Grid, HostProblem, copy};
use super::plans::plan;
use super::repair::{Transformed, Windows, is_in_range};
use super::scratch::Scratch;
use super::tiles::{Output, Tile};
use crate::array::Filter;
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::Real;
use crate::ops::fir::problem::ALONG;
use crate::{interrupt, size};

/// The transforms of one size, and every filter's spectrum at that size.
pub(crate) struct Spectra<R: Real> {
    pub forward: Arc<dyn Fft<R>>,
    pub inverse: Arc<dyn Fft<R>>,
    /// Divided by the size, which the inverse transform does not do.
    bins: Vec<Complex<R>>,
    summaries: Vec<TapSummary>,
}

impl<R: Real> Spectra<R> {
    /// For `rows` of taps, each given as its one or two reals.
    pub fn new<'a>(
        rows: impl ExactSizeIterator<Item = impl Iterator<Item = &'a [R]>>,
        summaries: Vec<TapSummary>,
        size: usize,
    ) -> Result<Self> {
        let mut bins: Vec<Complex<R>> =
            size::zeros(size::product("the filters' spectra", &[rows.len(), size])?)?;
        let mut exact: Vec<Complex<f64>> = size::zeros(size)?;
        // rustfft aborts where it cannot allocate, so the most that its three plans take is tried first.
        drop(std::hint::black_box(size::zeros::<Complex<f64>>(4 * size)?));
        let transform = plan(size, FftDirection::Forward);
        let mut scratch = size::zeros(transform.get_inplace_scratch_len())?;
        for (row, bins) in rows.zip(bins.chunks_exact_mut(size)) {
            interrupt::check()?;
            exact.fill(Complex::ZERO);
            for (value, tap) in exact.iter_mut().zip(row) {
                *value = Complex::new(tap[0].into(), tap.get(1).map_or(0.0, |&im| im.into()))
                    / size as f64;
            }
            transform.process_with_scratch(&mut exact, &mut scratch);
            for (bin, value) in bins.iter_mut().zip(&exact) {
                *bin = Complex::new(R::round_from(value.re), R::round_from(value.im));
            }
        }
        Ok(Self {
            forward: plan(size, FftDirection::Forward),
            inverse: plan(size, FftDirection::Inverse),
            bins,
            summaries,
        })
    }

    /// Each of the two transforms keeps about a twiddle factor for each point.
    pub fn held_bytes(&self) -> usize {
        (self.bins.len() + 2 * self.size()) * size_of::<Complex<R>>()
            + size_of_val(&*self.summaries)
    }

    pub fn size(&self) -> usize {
        self.forward.len()
    }
}

/// Gives those of the filter of that number.
pub(crate) type ReversedTaps<'a, R> = dyn Fn(usize) -> Result<Vec<R>> + Sync + 'a;

pub(crate) fn filter<R: Real>(
    call: &HostProblem<R>,
    (spectra, taps, windows): (&Spectra<R>, &ReversedTaps<R>, &Windows),
    tile: Tile,
    scratch: &mut Scratch<R>,
    output: &Output<R>,
) -> Result<()> {
    let Filter { len, down, parts, .. } = call.problem.filter;
    let (outputs, width) = (tile.count[ALONG], call.width(tile));
    let start = call.problem.start + (tile.first[ALONG] * down) as i64;
    let (first, span) =
        (call.problem.filter.window(start, outputs).start, call.problem.filter.span(outputs));
    let undecimated = span + 1 - len;
    let frames = match call.borrow(tile, first, span) {
        Some(frames) => frames,
        None => {
            let frames = scratch.samples.take(span * width)?;
            call.gather(tile, first, 1, frames);
            frames
        }
    };
    let mut segments = tile.filters(call.problem).map(|index| Segment {
        filter: &call.problem.filter,
        spectra,
        taps,
        windows,
        index,
    });
    if width == parts && down == 1 && call.writes_densely(tile) {
        return segments.try_for_each(|segment| {
            call.write_in_place(tile, output, |results| {
                segment.filter(frames, results, &mut scratch.transform)
            })
        });
    }

    let results = scratch.results.take(outputs * width)?;
    let line = scratch.line.take(span * parts)?;
    let line_results = scratch.line_results.take(undecimated * parts)?;
    for (index, segment) in segments.enumerate() {
        let in_frames = Grid::line(index * parts, width);
        copy(frames, in_frames, line, Grid::line(0, parts), [span, 1], parts);
        segment.filter(line, line_results, &mut scratch.transform)?;
        copy(
            line_results,
            Grid::line(0, down.wrapping_mul(parts)),
            results,
            in_frames,
            [outputs, 1],
            parts,
        );
    }
    call.scatter(tile, results, 1, output);
    Ok(())
}

struct Segment<'a, R: Real> {
    filter: &'a Filter,
    spectra: &'a Spectra<R>,
    taps: &'a ReversedTaps<'a, R>,
    windows: &'a Windows,
    /// Which filter it takes.
    index: usize,
}

impl<R: Real> Segment<'_, R> {
    /// Gives the outputs whose windows lie wholly within `line`.
    fn filter(&self, line: &[R], results: &mut [R], buffer: &mut Buffer<R>) -> Result<()> {
        let Spectra { forward, inverse, bins, .. } = self.spectra;
        let size = self.spectra.size();
        let spare = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
        let (values, spare) = buffer.take(2 * (size + spare))?.split_at_mut(2 * size);
        let bins = cast_slice(&bins[self.index * size..][..size]);
        let mut transform = |line: &[R], results: &mut [R]| {
            Arch::new().dispatch(Convolve { segment: self, bins, line, results, values, spare })
        };
        let (level, summary) = (transform(line, results), self.spectra.summaries[self.index]);
        let line = Transformed {
            samples: line,
            level,
            results,
            summary,
            taps: &|| (self.taps)(self.index),
        };
        self.windows.settle(line, &mut |line, results| Ok(_ = transform(line, results)))
    }
}

struct Convolve<'a, R: Real> {
    segment: &'a Segment<'a, R>,
    bins: &'a [R],
    line: &'a [R],
    results: &'a mut [R],
    values: &'a mut [R],
    spare: &'a mut [R],
}

impl<R: Real> WithSimd for Convolve<'_, R> {
    /// The level of the samples. If that is out of range, there are no results.
    type Output = R;

    /// The plain loops that are inlined here get the machine's vector width too.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> R {
        let Self { segment: Segment { filter, spectra, .. }, bins, line, results, values, spare } =
            self;
        let overlap = filter.len - 1;
        let hop = spectra.size() - overlap;
        let level = R::from_high_word(if filter.parts == 1 {
            pack_real(line, hop, values)
        } else {
            pack_complex(line, values)
        });
        if !is_in_range(level) {
            return level;
        }

        spectra.forward.process_with_scratch(cast_slice_mut(values), cast_slice_mut(spare));
        R::multiply_complex(simd, values, bins);
        spectra.inverse.process_with_scratch(cast_slice_mut(values), cast_slice_mut(spare));

        let valid = &values[2 * overlap..];
        if filter.parts == 1 {
            unpack_real(valid, results)
        } else {
            results.copy_from_slice(&valid[..results.len()])
        }
        level
    }
}

/// Puts the segments that start at 0 and at `hop` into the real and imaginary parts, padded with zeros.
/// Gives the high word of their level.
#[inline(always)]
fn pack_real<R: Real>(line: &[R], hop: usize, values: &mut [R]) -> u32 {
    let pairs = values.as_chunks_mut::<2>().0;
    let (early, late) = (&line[..line.len().min(pairs.len())], &line[line.len().min(hop)..]);
    let mut level = 0;
    for ((pair, &re), &im) in pairs.iter_mut().zip(early).zip(late) {
        *pair = [re, im];
        level = level.max(re.magnitude_word().max(im.magnitude_word()));
    }
    for (pair, &re) in pairs[late.len()..].iter_mut().zip(&early[late.len()..]) {
        *pair = [re, R::zero()];
        level = level.max(re.magnitude_word());
    }
    pairs[early.len()..].fill([R::zero(); 2]);
    level
}

#[inline(always)]
fn pack_complex<R: Real>(line: &[R], values: &mut [R]) -> u32 {
    let mut level = 0;
    for (value, &part) in values.iter_mut().zip(line) {
        *value = part;
        level = level.max(part.magnitude_word());
    }
    values[line.len()..].fill(R::zero());
    level
}

#[inline(always)]
fn unpack_real<R: Real>(valid: &[R], results: &mut [R]) {
    let pairs = valid.as_chunks::<2>().0;
    let (early, late) = results.split_at_mut(pairs.len().min(results.len()));
    let (early, unpaired) = early.split_at_mut(late.len());
    for ((early, late), &[re, im]) in early.iter_mut().zip(late.iter_mut()).zip(pairs) {
        (*early, *late) = (re, im);
    }
    for (early, &[re, _]) in unpaired.iter_mut().zip(&pairs[late.len()..]) {
        *early = re;
    }
}
