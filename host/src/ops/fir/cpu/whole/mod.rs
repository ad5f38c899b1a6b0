//! One circular convolution of a whole array, for a kernel that is not much smaller.
//!
//! Overlap-save would transform mostly padding there, and make tables that take longer than the call. This keeps none.
//! It repairs only a few outputs, and leaves data that needs more to overlap-save.

mod lengths;
mod screen;
mod transform;

use std::fmt;
use std::ops::Range;

use self::lengths::Lengths;
use self::screen::Screen;
use self::transform::Circular;
use super::convert;
use super::recipe::CpuRecipe;
use super::repair::is_trusted_at;
use crate::array::{Edge, Method, PerAxis, Role, Volume, boxes, dense_strides};
use crate::error::Result;
use crate::exec::simd::{Real, level_of, vectorised};
use crate::ops::fir::problem::Problem;
use crate::size;

/// Its arrays take no more points than this, unless they are within a small multiple of the taps.
const MOST_POINTS: usize = 1 << 23;
const POINTS_PER_TAP: usize = 16;
/// Fitted: gathering, screening and scattering one output, and starting a call.
const OUTPUT_NS: f64 = 4.0;
const CALL_NS: f64 = 8000.0;
/// Fitted: the first call of another method, over its estimate. It touches new memory, and repairs the corners.
const ONCE_RATIO: f64 = 2.0;
/// Repairs may take this many times as long as the transforms. Overlap-save takes about that.
const REPAIR_RATIO: f64 = 3.0;

pub(crate) struct Whole {
    /// For every axis, the samples of one line of the batch.
    gathered: PerAxis<Range<i64>>,
    axes: PerAxis<Lengths>,
    /// For the whole volume.
    pub ns: f64,
    transform_ns: f64,
}

impl Whole {
    /// Only for a plan of one call. Any other keeps the tables of overlap-save, which is then faster.
    pub fn of_lines(problem: &Problem) -> Option<Self> {
        let rival_ns = || CpuRecipe::choose(problem).ns_per_output * problem.outputs() as f64;
        (problem.filter.once && !problem.filter.is_box)
            .then(|| Self::offer(&problem.into(), rival_ns()))?
    }

    /// For one kernel, or one filter of lines, if it takes less than `rival_ns`.
    pub fn offer(volume: &Volume, rival_ns: f64) -> Option<Self> {
        let filter = volume.types();
        let rival_ns = if filter.once { ONCE_RATIO * rival_ns } else { rival_ns };
        let is_plain = filter.keeps_rate() && filter.count == 1 && !volume.conversion.shift.turns();
        if rival_ns < CALL_NS || filter.method == Method::Direct || filter.skips_zeros || !is_plain
        {
            return None;
        }
        let (mut gathered, mut axes) = (PerAxis::new(), PerAxis::new());
        for axis in &volume.axes {
            let (window, taps) = (axis.window(), axis.filter.len);
            let own = match axis.filter.edge {
                _ if !axis.is_filtered() => 0..1,
                Edge::Zero => window.start.max(0)..window.end.min(axis.samples as i64),
                _ => window.clone(),
            };
            if axis.is_filtered() {
                let first = usize::try_from(window.start - own.start + taps as i64 - 1).ok()?;
                let samples = usize::try_from(own.end - own.start).ok()?;
                (samples > 0 && first + axis.length < samples + taps).then_some(())?;
                axes.push(Lengths { samples, taps, first, outputs: axis.length });
            }
            gathered.push(own);
        }
        let points = axes.iter().try_fold(1, |all: usize, axis| all.checked_mul(axis.circle()))?;
        if points > MOST_POINTS.max(POINTS_PER_TAP * volume.taps()) {
            return None;
        }
        let lines = volume.outputs() / axes.iter().map(|axis| axis.outputs).product::<usize>();
        let [transform_ns, planning_ns] = transform::costs(&axes, filter);
        let each = 2.0 * transform_ns + CALL_NS;
        let ns =
            planning_ns + transform_ns + lines as f64 * each + OUTPUT_NS * volume.outputs() as f64;
        (ns < rival_ns).then_some(Self { gathered, axes, ns, transform_ns })
    }

    /// `reversed` are the taps. It gives `false` if the data is too uneven, and the outputs are then unfinished.
    pub fn run<R: Real>(
        &self,
        volume: &Volume,
        reversed: &[R],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<bool> {
        let (filter, axes) = (volume.types(), &self.axes[..]);
        let count =
            |len: fn(&Lengths) -> usize| filter.parts * axes.iter().map(len).product::<usize>();
        let (mut samples, mut results) =
            (size::zeros(count(|axis| axis.samples))?, size::zeros(count(|axis| axis.outputs))?);
        let (taps, mut circular) = (in_order(volume, reversed)?, None);
        let reversed = Vec::from_iter(taps.iter().rev().copied());
        let one_line =
            volume.axes.iter().map(|axis| if axis.is_filtered() { axis.length } else { 1 });
        for outputs in boxes(volume.shape(), one_line.collect()) {
            let (mut line, mut offsets) = (volume.clone(), [0; 2]);
            for (axis, outputs) in line.axes.iter_mut().zip(outputs) {
                offsets[0] += outputs.start * axis.strides.input * volume.sizes().input;
                offsets[1] += outputs.start * axis.strides.output * volume.sizes().output;
                axis.length = outputs.len();
            }
            convert::gather(&line, &self.gathered, &input[offsets[0]..], &mut samples);
            let level = level_of(&samples);
            let screen =
                Screen { axes, parts: filter.parts, samples: &samples, reversed: &reversed };
            let is_rounded = !filter.is_plain && screen.is_of_small_integers(level);
            let is_screened = !(filter.is_plain || is_rounded);
            if !is_trusted_at(level) || (is_screened && screen.may_have_plateau()?) {
                return Ok(false);
            }
            let circular = match &mut circular {
                Some(circular) => circular,
                None => {
                    circular.insert(Circular::new(axes, filter.parts, &taps, self.transform_ns)?)
                }
            };
            circular.convolve(&samples, &mut results)?;
            let budget_ns = 3.0 * REPAIR_RATIO * self.transform_ns;
            if is_rounded {
                let round =
                    |real: &mut R| *real = R::round_from((*real).into().round_ties_even() + 0.0);
                vectorised(
                    #[inline(always)]
                    || results.iter_mut().for_each(round),
                );
            } else if is_screened && !screen.repair(level, &mut results, budget_ns)? {
                return Ok(false);
            }
            let strides = dense_strides(line.shape().into_iter());
            line.axes
                .iter_mut()
                .zip(strides)
                .for_each(|(axis, stride)| axis.strides.input = stride);
            convert::scatter(&line, &mut results, &mut output[offsets[1]..]);
        }
        Ok(true)
    }
}

/// The taps in the order of the volume's axes, not reversed, and with as many parts as the samples.
fn in_order<R: Real>(volume: &Volume, reversed: &[R]) -> Result<Vec<R>> {
    let (filter, mut rows) = (volume.types(), vec![0]);
    let mut axes = volume.filtered().map(|axis| match volume.axes[axis].role {
        Role::Kernel(stride) => (volume.axes[axis].filter.len, stride),
        _ => (volume.axes[axis].filter.len, 1),
    });
    let (run, step) = axes.next_back().expect("an axis is filtered");
    for (len, stride) in axes {
        rows = rows.iter().flat_map(|row| (0..len).map(move |tap| row + tap * stride)).collect();
    }
    let mut taps = size::zeros(volume.taps() * filter.parts)?;
    for (row, first) in taps.chunks_exact_mut(run * filter.parts).rev().zip(rows) {
        for (tap, number) in row.chunks_exact_mut(filter.parts).rev().zip(0..) {
            let at = (first + number * step) * filter.tap_parts;
            tap[0] = reversed[at];
            tap[filter.tap_parts - 1] = reversed[at + filter.tap_parts - 1];
        }
    }
    Ok(taps)
}

impl fmt::Display for Whole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = Vec::from_iter(self.axes.iter().map(|axis| axis.circle()));
        write!(f, "one circular convolution of at least {sizes:?}")
    }
}
