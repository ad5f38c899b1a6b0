//! A call on the CPU.

use bytemuck::cast_slice_mut;

use super::resampler::Resampling;
use super::timing::advanced;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::Real;
use crate::ops::fir::cpu::convert::{encode, gather};

/// Measured by `benches/cpu/offline.py`: the time for each byte under an output.
const NS_PER_BYTE: f64 = 0.03;

/// A tile spans about this many samples, or two windows if that is more.
const TILE_SAMPLES: usize = 4096;

pub(super) fn ns(Resampling { resampler, problem, .. }: &Resampling<'_>) -> f64 {
    problem.outputs() as f64
        * (resampler.sinc.taps * problem.filter.sample_bytes()) as f64
        * NS_PER_BYTE
}

/// Takes tiles of up to two lines through working memory, which converts them and adds their edges.
pub(super) fn run<R: Real>(call: &Resampling<'_>, input: &[u8], output: &mut [u8]) -> Result<()> {
    let Resampling { resampler, problem, clock } = call;
    let (cubics, volume, parts) =
        (resampler.cpu_cubics()?, Volume::from(problem), problem.filter.parts);
    let (taps, [lowest, _]) = (resampler.sinc.taps, resampler.ratio.limits());
    let span = TILE_SAMPLES.max(2 * taps);
    let (tile, pitch) = ((span as f64 * lowest.min(1.0)) as usize + 1, (span + taps + 2) * parts);
    let shape = if problem.inner == 1 { [2, tile, 1] } else { [1, tile, 2] };
    let format = volume.conversion.formats(volume.types()).output;
    boxes::for_each(&volume, &shape, ns(call), output, &|ranges, output| {
        let (window, count) = (call.window(&ranges[1]), ranges[1].len());
        let lines = ranges[0].len() * ranges[2].len();
        // Line `k` of the tile lies this many steps along the first and the last axis.
        let steps = |k: usize| if problem.inner == 1 { [k, 0] } else { [0, k] };
        resampler.scratch.lend(|scratch| {
            let memory = scratch.take((pitch + tile * parts) * size_of::<R>() / 4)?;
            let (samples, results) = cast_slice_mut::<_, R>(memory).split_at_mut(2 * pitch);
            for (k, samples) in samples.chunks_exact_mut(pitch).take(lines).enumerate() {
                let [outer, column] =
                    [ranges[0].start + steps(k)[0], ranges[2].start + steps(k)[1]]
                        .map(|at| at as i64);
                gather(
                    &volume,
                    &[outer..outer + 1, window.clone(), column..column + 1],
                    input,
                    samples,
                );
            }
            let results = &mut results[..lines * count * parts];
            let clock = advanced(*clock, ranges[1].start as u64, window.start);
            cubics.sum(&clock, (samples, pitch), (results, count));
            for (k, results) in results.chunks_exact_mut(count * parts).enumerate() {
                let first = steps(k)[0] * problem.output.outer + steps(k)[1];
                encode(&format, results, (output, first, problem.output.along));
            }
            Ok(())
        })
    })
}
