//! Overlap-save on one tile: one forward and one inverse complex transform for each line.
//!
//! Two consecutive segments of a real line share a transform, as its real and imaginary parts. That needs
//! none of the untangling of a real transform. Different lines never share one, so none leaks into another.
//!
//! Samples that are huge or not finite enter as zero, and the outputs whose windows hold them are recomputed.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;
use pulp::{Arch, Simd, WithSimd};
use rustfft::{Fft, FftPlanner};

use super::frames::{Grid, HostProblem, copy};
use super::scratch::{Buffer, Scratch};
use super::terms;
use super::tiles::{Output, Tile};
use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::Real;
use crate::ops::fir::problem::ALONG;
use crate::{interrupt, size};

/// The transforms of one size, and every filter's spectrum at that size.
pub(crate) struct Spectra<R: Real> {
    pub forward: Arc<dyn Fft<R>>,
    pub inverse: Arc<dyn Fft<R>>,
    /// Divided by the size, which the inverse transform does not do.
    bins: Vec<Complex<R>>,
}

impl<R: Real> Spectra<R> {
    /// For `rows` of taps, each given as its one or two reals.
    pub fn new<'a>(
        rows: impl ExactSizeIterator<Item = impl Iterator<Item = &'a [R]>>,
        size: usize,
    ) -> Result<Self> {
        let mut bins: Vec<Complex<R>> =
            size::zeros(size::product("the filters' spectra", &[rows.len(), size])?)?;
        let mut exact: Vec<Complex<f64>> = size::zeros(size)?;
        // rustfft aborts where it cannot allocate, so the most that its three plans take is tried first.
        drop(std::hint::black_box(size::zeros::<Complex<f64>>(4 * size)?));
        let transform = FftPlanner::new().plan_fft_forward(size);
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
        let mut planner = FftPlanner::new();
        Ok(Self {
            forward: planner.plan_fft_forward(size),
            inverse: planner.plan_fft_inverse(size),
            bins,
        })
    }

    /// Each of the two transforms keeps about a twiddle factor for each point.
    pub fn held_bytes(&self) -> usize {
        (self.bins.len() + 2 * self.size()) * size_of::<Complex<R>>()
    }

    pub fn size(&self) -> usize {
        self.forward.len()
    }
}

/// Gives those of the filter of that number.
pub(crate) type ReversedTaps<'a, R> = dyn Fn(usize) -> Result<Vec<R>> + Sync + 'a;

pub(crate) fn filter<R: Real>(
    call: &HostProblem<R>,
    (spectra, taps): (&Spectra<R>, &ReversedTaps<R>),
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
    /// Which filter it takes.
    index: usize,
}

impl<R: Real> Segment<'_, R> {
    /// Gives the outputs whose windows lie wholly within `line`.
    fn filter(&self, line: &[R], results: &mut [R], buffer: &mut Buffer<R>) -> Result<()> {
        let Spectra { forward, inverse, bins } = self.spectra;
        let size = self.spectra.size();
        let spare = forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len());
        let (values, spare) = buffer.take(2 * (size + spare))?.split_at_mut(2 * size);
        let bins = cast_slice(&bins[self.index * size..][..size]);
        if Arch::new().dispatch(Convolve { segment: self, bins, line, results, values, spare }) {
            return Ok(());
        }
        if line.iter().all(|part| part.is_tame() || !part.is_finite()) {
            for_affected(line, self.filter, results, |_, outputs| outputs.fill(R::NAN));
            return Ok(());
        }
        terms::along(self.filter, &(self.taps)(self.index)?, line, |terms| {
            for_affected(line, self.filter, results, |at, outputs| terms.write(at, outputs));
        })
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
    /// Whether all samples were in range.
    type Output = bool;

    /// The plain loops that are inlined here get the machine's vector width too.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Self { segment: Segment { filter, spectra, .. }, bins, line, results, values, spare } =
            self;
        let overlap = filter.len - 1;
        let hop = spectra.size() - overlap;
        let all_tame = if filter.parts == 1 {
            pack_real(line, hop, values)
        } else {
            pack_complex(line, values)
        };
        if !all_tame {
            for value in values.iter_mut() {
                *value = if value.is_tame() { *value } else { R::zero() };
            }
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
        all_tame
    }
}

/// Puts the segments that start at 0 and at `hop` into the real and imaginary parts, padded with zeros.
/// Tells whether all their samples are in range.
#[inline(always)]
fn pack_real<R: Real>(line: &[R], hop: usize, values: &mut [R]) -> bool {
    let pairs = values.as_chunks_mut::<2>().0;
    let (early, late) = (&line[..line.len().min(pairs.len())], &line[line.len().min(hop)..]);
    let mut flaws = 0_u32;
    for ((pair, &re), &im) in pairs.iter_mut().zip(early).zip(late) {
        *pair = [re, im];
        flaws |= u32::from(!(re.is_tame() & im.is_tame()));
    }
    for (pair, &re) in pairs[late.len()..].iter_mut().zip(&early[late.len()..]) {
        *pair = [re, R::zero()];
        flaws |= u32::from(!re.is_tame());
    }
    pairs[early.len()..].fill([R::zero(); 2]);
    flaws == 0
}

#[inline(always)]
fn pack_complex<R: Real>(line: &[R], values: &mut [R]) -> bool {
    let mut flaws = 0_u32;
    for (value, &part) in values.iter_mut().zip(line) {
        *value = part;
        flaws |= u32::from(!part.is_tame());
    }
    values[line.len()..].fill(R::zero());
    flaws == 0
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

/// Calls `recompute` with each run of outputs that read a sample out of range, and its place in `results`.
/// Output `m` reads samples `m .. m + len` of `line`.
fn for_affected<R: Real>(
    line: &[R],
    &Filter { len, parts, .. }: &Filter,
    results: &mut [R],
    recompute: impl Fn(usize, &mut [R]),
) {
    // The windows of the flaws in a group touch, so only its first and last flaw matter.
    let group_len = len.min(u32::BITS as usize);
    let (mut from, mut to) = (0, 0);
    for (index, group) in line.chunks(group_len).enumerate() {
        let flaws = (0..)
            .zip(group)
            .fold(0, |flaws, (bit, part)| flaws | u32::from(!part.is_tame()) << bit);
        if flaws != 0 {
            let end_of_sample = |bit: u32| ((index * group_len + bit as usize) | (parts - 1)) + 1;
            let first = end_of_sample(flaws.trailing_zeros()).saturating_sub(len * parts);
            if first > to {
                recompute(from, &mut results[from..to]);
                from = first;
            }
            to = end_of_sample(flaws.ilog2()).min(results.len());
        }
    }
    recompute(from, &mut results[from..to]);
}
