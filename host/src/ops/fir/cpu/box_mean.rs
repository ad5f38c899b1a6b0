//! The mean of each window of a tile, at one cost for any length.
//!
//! The frames are cut into blocks as long as a window. Each window is then a suffix of one block and a prefix of the
//! next (van Herk's method). Nothing is subtracted, so an output's error stays in its window.

use super::frames::HostProblem;
use super::scratch::Scratch;
use super::tiles::{Output, Tile};
use crate::error::Result;
use crate::exec::simd::{Real, vectorised};
use crate::ops::fir::problem::ALONG;

pub(super) fn filter<R: Real>(
    call: &HostProblem<R>,
    tile: Tile,
    scratch: &mut Scratch<R>,
    output: &Output<R>,
) -> Result<()> {
    let (filter, outputs, width) = (&call.problem.filter, tile.count[ALONG], call.width(tile));
    let first = filter.window(call.problem.start + tile.first[ALONG] as i64, outputs).start;
    let span = outputs + filter.len - 1;
    let samples = match call.borrow(tile, first, span) {
        Some(samples) => samples,
        None => {
            let samples = scratch.samples.take(span * width)?;
            call.gather(tile, first, 1, samples);
            samples
        }
    };
    let results = scratch.results.take(outputs * width)?;
    match width {
        // One sum stays in a register.
        1 => means(samples, filter.len, results, &mut [R::zero()]),
        _ => {
            let sums = scratch.line.take(width)?;
            vectorised(
                #[inline(always)]
                || means(samples, filter.len, results, sums),
            )
        }
    }
    call.scatter(tile, results, 1, output);
    Ok(())
}

/// `sums` has room for a frame.
#[inline(always)]
fn means<R: Real>(samples: &[R], len: usize, results: &mut [R], sums: &mut [R]) {
    let (width, count) = (sums.len(), R::round_from(len as f64));
    let add = |sums: &mut [R], frame: &[R]| {
        sums.iter_mut().zip(frame).for_each(|(sum, &sample)| *sum = *sum + sample)
    };
    for (number, results) in results.chunks_mut(len * width).enumerate() {
        let (block, next) = samples[number * len * width..].split_at(len * width);
        let (own, beyond) = block.split_at(results.len());
        sums.fill(R::zero());
        beyond.chunks_exact(width).for_each(|frame| add(sums, frame));
        for (frame, results) in own.chunks_exact(width).zip(results.chunks_exact_mut(width)).rev() {
            add(sums, frame);
            results.copy_from_slice(sums);
        }
        sums.fill(R::zero());
        for (frame, results) in
            next.chunks_exact(width).zip(results.chunks_exact_mut(width).skip(1))
        {
            add(sums, frame);
            add(results, sums);
        }
    }

    // Sums of equal samples round by where they are cut, so flat windows take their sample. `sums` counts the equal ones.
    sums.fill(R::one());
    let frames = samples.chunks_exact(width);
    let mut pairs = frames.clone().zip(frames.skip(1));
    let counted =
        |equal: R, before: R, sample: R| if sample == before { equal + R::one() } else { R::one() };
    for (before, frame) in pairs.by_ref().take(len - 2) {
        for ((equal, &before), &sample) in sums.iter_mut().zip(before).zip(frame) {
            *equal = counted(*equal, before, sample);
        }
    }
    for ((before, frame), results) in pairs.zip(results.chunks_exact_mut(width)) {
        for (((equal, &before), &sample), result) in
            sums.iter_mut().zip(before).zip(frame).zip(results)
        {
            *equal = counted(*equal, before, sample);
            *result = if *equal >= count { sample } else { *result / count };
        }
    }
}
