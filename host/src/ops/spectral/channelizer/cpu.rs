//! A channelizer on the CPU: each frame's sums by branch, and then their transform, while they are in cache.

use std::slice::ChunksMut;

use bytemuck::{cast_slice, cast_slice_mut};

use super::bands::Bands;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::{Real, vectorised};
use crate::ops::fir::cpu::convert;
use crate::ops::fir::cpu::engine::CpuEngine;

/// The samples and the outputs of a piece, unless its filter is long.
const PIECE_SAMPLES: usize = 1 << 14;

// Fitted: the nanoseconds of one `f32` frame on one core.
const NS_PER_TAP: f64 = 0.2;
/// For each band and each radix-2 stage of the transform.
const NS_PER_POINT_STAGE: f64 = 0.25;
const NS_PER_FRAME: f64 = 10.0;

/// About how long `bands` take one core.
pub(crate) fn nanoseconds(bands: &Bands) -> f64 {
    let (filter, count) = (&bands.problem.filter, bands.count as f64);
    let frame =
        NS_PER_TAP * filter.len as f64 + NS_PER_POINT_STAGE * count * count.log2() + NS_PER_FRAME;
    frame * bands.problem.outputs() as f64 * filter.real_bytes as f64 / 4.0
}

pub(super) fn run<R: Real>(
    engine: &CpuEngine<R>,
    bands: &Bands,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (filter, count) = (&bands.problem.filter, bands.count);
    let taps = &engine.phases(0)?.of(0)[..filter.len];
    // With no taps to transform, this only plans the FFT.
    let plans = engine.spectra((count, 0..0))?;
    let frames =
        (PIECE_SAMPLES / count.max(filter.down)).max((2 * filter.len).div_ceil(filter.down));
    let work = |outputs: &[std::ops::Range<usize>], output: &mut [u8]| {
        let (piece, offsets) = bands.part([0, 1, 2].map(|axis| outputs[axis].clone()));
        let (problem, window, input) =
            (&piece.problem, piece.problem.window(), &input[offsets.input..]);
        let (len, pitch) = ((window.end - window.start) as usize, problem.output.along * count);
        let output =
            &mut cast_slice_mut::<_, [R; 2]>(output)[..(problem.length - 1) * pitch + count];
        engine.scratch.lend(|scratch| {
            let is_inside = window.start >= 0
                && window.end <= problem.samples as i64
                && problem.input.along == 1;
            let samples: &[R] = if is_inside && problem.conversion.is_none() {
                &cast_slice(input)[2 * window.start as usize..]
            } else {
                let samples = scratch.samples.take(2 * len)?;
                convert::gather(
                    &Volume::from(problem),
                    &[0..1, window.clone(), 0..1],
                    input,
                    samples,
                );
                samples
            };
            sum_branches(&piece, taps, samples.as_chunks().0, output.chunks_mut(pitch));
            let spare = scratch.transform.take(2 * plans.forward.get_inplace_scratch_len())?;
            let (run, apart) =
                if pitch == count { (output.len(), output.len()) } else { (count, pitch) };
            for frames in output.chunks_mut(apart) {
                plans.forward.process_with_scratch(
                    cast_slice_mut(&mut frames[..run]),
                    cast_slice_mut(spare),
                );
            }
            Ok(())
        })
    };
    boxes::for_each(&bands.volume(), &[1, frames, 1], nanoseconds(bands), output, &work)
}

/// Fills each frame with the sums of its branches. `samples` start with the oldest under frame 0.
fn sum_branches<R: Real>(
    bands: &Bands,
    taps: &[R],
    samples: &[[R; 2]],
    frames: ChunksMut<'_, [R; 2]>,
) {
    let (count, down) = (bands.count, bands.problem.filter.down);
    let mut oldest = bands.branch_of(bands.problem.window().start);
    vectorised(
        #[inline(always)]
        || {
            for (index, frame) in frames.enumerate() {
                let frame = &mut frame[..count];
                let (samples, mut first) = (&samples[index * down..][..taps.len()], 0);
                macro_rules! in_groups_of {
                    ($($size:literal)*) => {$(
                        while count - first >= $size {
                            let sums = sums::<R, $size>(taps, samples, first, count);
                            frame[first..][..$size].copy_from_slice(&sums);
                            first += $size;
                        }
                    )*};
                }
                in_groups_of!(32 8 1);
                frame.rotate_right(oldest);
                oldest = (oldest + down) % count;
            }
        },
    );
}

/// For `N` neighbouring taps from `first` on, the sum over that tap and every `count`-th after it.
#[inline(always)]
fn sums<R: Real, const N: usize>(
    taps: &[R],
    samples: &[[R; 2]],
    mut first: usize,
    count: usize,
) -> [[R; 2]; N] {
    let weigh = |sum: &mut [R; 2], tap: R, sample: [R; 2]| {
        *sum = [sample[0].mul_add(tap, sum[0]), sample[1].mul_add(tap, sum[1])];
    };
    let mut sums = [[R::zero(); 2]; N];
    while first + N <= taps.len() {
        let (taps, samples) = (&taps[first..][..N], &samples[first..][..N]);
        for lane in 0..N {
            weigh(&mut sums[lane], taps[lane], samples[lane]);
        }
        first += count;
    }
    // A copy, since an index that is not constant would keep the sums above out of registers.
    let mut ends = sums;
    for (sum, tap) in ends.iter_mut().zip(first..taps.len()) {
        weigh(sum, taps[tap], samples[tap]);
    }
    ends
}
