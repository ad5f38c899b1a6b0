//! A kernel of several dimensions, piece by piece: by direct sums, or as one long filter by FFT.

use std::fmt;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::engine::CpuEngine;
use super::recipe::CpuRecipe;
use super::scratch::Scratch;
use super::terms::Terms;
use super::zero_sum::ZeroSum;
use super::{convert, terms};
use crate::array::{Dimension, InOut, Method, PerAxis, Role, Volume};
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::Real;
use crate::ops::fir::flat::{Flat, Strips};
use crate::ops::fir::problem::ALONG;
use crate::{interrupt, size};

/// Rows of fewer reals are summed together with the padding between them.
const SHORT_ROW: usize = 96;
// Fitted.
/// A term costs this many times what it does along one line, where neighbouring terms share loads.
const TERM_RATIO: f64 = 1.5;
/// Gathering a real into a padded piece, and scattering it back.
const PADDED_NS: f64 = 0.5;
/// The samples of a piece for transforms, unless the kernel needs more.
const FLAT_SAMPLES: usize = 1 << 18;

pub(crate) struct CpuStencil {
    /// `None` for direct sums.
    flat: Option<Flat>,
    shape: PerAxis<usize>,
    /// For the whole array.
    pub ns: f64,
}

impl CpuStencil {
    pub fn choose(volume: &Volume) -> Self {
        let filter = *volume.types();
        let terms = TERM_RATIO * (volume.taps() * filter.tap_parts) as f64;
        let ns =
            (volume.outputs() * filter.parts) as f64 * CpuRecipe::sum_ns(filter.real_bytes, terms);
        let direct = Self { flat: None, shape: boxes::shape(volume, 2), ns };
        // Costing the transforms takes longer than the sums of a small call.
        let least_fft_ns = CpuRecipe::least_fft_ns(&filter, volume.outputs());
        if filter.method == Method::Direct || (filter.method != Method::Fft && ns < least_fft_ns) {
            return direct;
        }
        let by_fft = Flat::ways(volume).map(|flat| Self::by_fft(volume, flat));
        match by_fft.min_by(|a, b| a.ns.total_cmp(&b.ns)) {
            Some(by_fft) if filter.method == Method::Fft || by_fft.ns < direct.ns => by_fft,
            _ => direct,
        }
    }

    /// A piece is one strip of one line, and as long as fills its transforms.
    fn by_fft(volume: &Volume, flat: Flat) -> Self {
        let (first, strips) = (volume.filtered().next().unwrap_or(0), flat.strips(volume));
        let (mut shape, plane): (PerAxis<_>, _) =
            (strips.iter().map(|strips| strips.step).collect(), strips[first].stride);
        let recipe_of = |shape: &PerAxis<usize>| {
            let problem = flat.problem(&volume.first_part(shape));
            (CpuRecipe::choose(&problem), problem)
        };
        let (rows, most) = ((FLAT_SAMPLES / plane).max(4 * flat.spans[first]), shape[first]);
        shape[first] = rows.min(most);
        let tile = recipe_of(&shape).0.tile[ALONG];
        shape[first] = ((rows * plane).next_multiple_of(tile) / plane).min(most);
        let (recipe, problem) = recipe_of(&shape);
        let pieces: f64 = volume
            .axes
            .iter()
            .zip(&shape)
            .map(|(axis, &len)| axis.length.div_ceil(len) as f64)
            .product();
        let ns = recipe.ns_per_output * problem.length as f64
            + PADDED_NS * (problem.samples * problem.filter.parts) as f64;
        Self { flat: Some(flat), shape, ns: pieces * ns }
    }

    pub fn method(&self) -> Method {
        if self.flat.is_some() { Method::Fft } else { Method::Direct }
    }

    pub(super) fn run<R: Real>(
        &self,
        engine: &CpuEngine<R>,
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let (weights, zero_sum) = (engine.phases(0)?.reals, engine.zero_sum());
        let flat = self
            .flat
            .as_ref()
            .map(|flat| engine.flattened(flat, volume).map(|engine| (flat, engine)))
            .transpose()?;
        boxes::for_each(volume, &self.shape, self.ns, output, &|outputs, output| {
            let (piece, offsets) = volume.part(outputs);
            let input = &input[offsets.input..];
            let piece = StencilPiece { volume: piece, weights, zero_sum, input };
            engine.scratch.lend(|scratch| match &flat {
                Some((flat, engine)) => piece.transform(flat, engine, scratch, output),
                None => piece.sum(scratch, output),
            })
        })
    }
}

struct StencilPiece<'a, R> {
    volume: Volume,
    weights: &'a [R],
    zero_sum: Option<ZeroSum>,
    input: &'a [u8],
}

/// Fills `offsets` for the input's strides. `reals` is as for [`terms::place`].
fn place<'a>(volume: &Volume, reals: usize, offsets: &'a mut Vec<usize>) -> Result<&'a [usize]> {
    let filter = *volume.types();
    let distance = |tap: usize| {
        let along = volume.axes.iter().map(|axis| match axis.role {
            Role::Kernel(stride) => tap / stride % axis.filter.len * axis.strides.input,
            _ => 0,
        });
        along.sum()
    };
    if offsets.len() != volume.taps() * filter.tap_parts {
        *offsets = size::zeros(volume.taps() * filter.tap_parts)?;
    }
    terms::place(&filter, (0..).map(distance), reals, offsets);
    Ok(offsets)
}

impl<R: Real> StencilPiece<'_, R> {
    fn sum(&self, scratch: &mut Scratch<R>, output: &mut [u8]) -> Result<()> {
        let (Self { volume, weights, .. }, parts) = (self, self.volume.types().parts);
        let filter = *volume.types();
        let windows: PerAxis<_> = volume.axes.iter().map(|axis| axis.window()).collect();
        let padded = volume.clone().on_copy_of(&windows);
        let reals = padded.extents().input * parts;
        let last = volume.filtered().next_back().unwrap_or(0);
        let is_long = volume.shape()[last..].iter().product::<usize>() * parts >= SHORT_ROW;
        let is_inside = volume
            .axes
            .iter()
            .zip(&windows)
            .all(|(axis, window)| window.start >= 0 && window.end <= axis.samples as i64);
        let is_dense = volume.axes[last + 1..].iter().all(|axis| axis.strides.input == 1)
            && volume.axes[last].strides.input == padded.axes[last].strides.input;

        let (mut terms, rows) = if is_long
            && is_inside
            && is_dense
            && filter.tap_parts == 1
            && volume.conversion.input.is_none()
        {
            let first: usize = volume
                .axes
                .iter()
                .zip(&windows)
                .map(|(axis, window)| window.start as usize * axis.strides.input)
                .sum();
            let (values, offsets) =
                (&cast_slice(self.input)[first * parts..], place(volume, 0, &mut scratch.places)?);
            (Terms { weights, values, offsets, ahead: None, zero_sum: self.zero_sum }, volume)
        } else {
            let values = scratch.samples.take(terms::room(&filter, reals))?;
            convert::gather(volume, &windows, self.input, values);
            (
                Terms::new(
                    &filter,
                    (*weights, self.zero_sum),
                    (values, reals),
                    place(&padded, reals, &mut scratch.places)?,
                ),
                &padded,
            )
        };

        let (reach, nonzero) = (
            terms.offsets[terms.offsets.len() - filter.tap_parts],
            filter.skips_zeros.then(|| terms::without_zeros(&filter, weights, terms.offsets)),
        );
        if let Some((weights, offsets)) = &nonzero {
            (terms.weights, terms.offsets) = (weights, offsets);
        }

        if !is_long && reals <= 4 * volume.outputs() * parts {
            let results = scratch.results.take(reals - reach)?;
            terms.write(0, results);
            convert::scatter(rows, results, output);
            return Ok(());
        }
        // The rows of a piece lie too far apart for the processor to foresee the next.
        let above = last.checked_sub(1).filter(|_| volume.conversion.output.is_none());
        terms.ahead = above.map(|axis| rows.axes[axis].strides.map(|stride| stride * parts));
        let mut outcome = Ok(());
        let format = volume.conversion.formats(&filter).output;
        rows.for_each_row(|InOut { input: from, output: to }, row| {
            // One piece under a large kernel can take minutes.
            if let Err(error) = interrupt::check() {
                return outcome = Err(error);
            }
            let (runs, len) =
                if row.strides.input == 1 { (1, row.length) } else { (row.length, 1) };
            for [from, to] in
                (0..runs).map(|run| [from + run * row.strides.input, to + run * row.strides.output])
            {
                if volume.conversion.output.is_none() && (len == 1 || row.strides.output == 1) {
                    terms.write(
                        from * parts,
                        &mut cast_slice_mut(output)[to * parts..][..len * parts],
                    );
                    continue;
                }
                match scratch.results.take(len * parts) {
                    Ok(results) => {
                        terms.write(from * parts, results);
                        convert::encode(&format, results, (output, to, row.strides.output));
                    }
                    Err(error) => outcome = Err(error),
                }
            }
        });
        outcome
    }

    fn transform(
        &self,
        flat: &Flat,
        engine: &CpuEngine<R>,
        scratch: &mut Scratch<R>,
        output: &mut [u8],
    ) -> Result<()> {
        let (volume, problem) = (&self.volume, flat.problem(&self.volume));
        let window = |(axis, strips): (&Dimension, Strips)| {
            axis.window().start..axis.window().start + strips.span as i64
        };
        let windows: PerAxis<Range<i64>> =
            volume.axes.iter().zip(flat.strips(volume)).map(window).collect();
        let (padded, reals) =
            (volume.clone().on_copy_of(&windows), problem.samples * problem.filter.parts);
        let (samples, results) = (scratch.samples.take(reals)?, scratch.results.take(reals)?);
        convert::gather(volume, &windows, self.input, samples);
        engine.run(&problem, samples, results)?;
        convert::scatter(&padded, results, output);
        Ok(())
    }
}

impl fmt::Display for CpuStencil {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let way = if self.flat.is_some() { "overlap-save" } else { "register tiles" };
        write!(f, "{way}, in pieces of {:?}", self.shape)
    }
}
