//! Runs a filter that cannot stream over a long file, in pieces that overlap.
//!
//! Each piece is filtered as if it were the whole signal. The outputs near its false ends are dropped.

use anyhow::{Context, Result};
use firnace::Plan;
use ndarray::{ArrayView2, Axis};

use crate::files::Reader;
use crate::note;
use crate::signal::{self, Output, PIECE_BYTES};
use crate::value::Value;

/// After this many reaches, even the largest `f32` has died away.
const RINGING: usize = 8;

/// Gives the outputs of about `piece` frames at a time, of which the plan keeps every `down`-th.
/// `samples` has been read already.
pub fn filter<T: Value>(
    plan: &Plan<T>,
    [piece, down]: [usize; 2],
    mut reader: Reader,
    mut samples: Vec<T>,
    output: &Output,
) -> Result<()> {
    let channels = reader.header.frame_samples();
    // A recursion's reach ends at the rounding error, past which a fill value still rings.
    let (reach, small) = (plan.reach()?, PIECE_BYTES / size_of::<T>() / channels);
    let margin = reach.saturating_mul(RINGING).min(small.max(reach));
    let [piece, margin] = [piece, margin].map(|len| len.min(1 << 48).next_multiple_of(down));
    let frames = reader.header.frames.map(|frames| plan.output_len(frames)).transpose()?;
    let mut writer = output.create(T::KIND, frames, &reader.header.frame_shape, false)?;
    let longest = (piece + 2 * margin).min(reader.header.frames.unwrap_or(1 << 30));
    note!("{}, in pieces", plan.explain_axis(&[longest, channels], Axis(0))?);

    let progress = signal::progress_bar(reader.count())?;
    // The frames before the piece.
    let mut lead = 0;
    loop {
        let (wanted, held) = ((lead + piece + margin).saturating_mul(channels), samples.len());
        reader.read(wanted.saturating_sub(held), &mut samples)?;
        progress.inc((samples.len() - held) as u64);
        let frames = ArrayView2::from_shape((samples.len() / channels, channels), &samples)?;
        let result = plan.apply_axis(frames, Axis(0))?;
        let result = result.as_slice().context("a piece's output is not in C order")?;
        let kept = &result[lead / down * channels..];
        if samples.len() < wanted {
            writer.write(kept)?;
            return writer.finish();
        }
        writer.write(&kept[..piece / down * channels])?;
        let dropped = (lead + piece).saturating_sub(margin);
        samples.drain(..dropped * channels);
        lead += piece;
        lead -= dropped;
    }
}
