//! Resamples interleaved stereo from 44.1 to 48 kHz, a block at a time.

use std::error::Error;
use std::f64::consts::TAU;

use firnace::{Device, Fir};

const FROM: usize = 44_100;
const TO: usize = 48_000;
const CHANNELS: usize = 2;
const BLOCK: usize = 4096;

/// One second of a tone in each channel, interleaved.
fn tones(rate: usize) -> Vec<f32> {
    let frame = |index: usize| {
        [440.0, 5000.0].map(|hertz| (0.5 * (TAU * hertz * index as f64 / rate as f64).sin()) as f32)
    };
    (0..rate).flat_map(frame).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let plan = Fir::resampler(TO, FROM)?.plan::<f32>(&Device::auto())?;
    let mut resampler = plan.streaming(CHANNELS)?;
    println!("{}, with a delay of {:.1} frames", resampler.explain(BLOCK)?, resampler.delay());

    let (mut output, mut frames) = (vec![0.0; CHANNELS * plan.output_len(FROM)?], 0);
    for block in tones(FROM).chunks(CHANNELS * BLOCK) {
        frames += resampler.push_interleaved(block, &mut output[CHANNELS * frames..])?;
    }
    frames += resampler.flush_into(&mut output[CHANNELS * frames..])?;
    println!("{FROM} frames in, {frames} out");
    if frames != TO {
        return Err("one second went in, but not one second came out".into());
    }

    // The tones start and stop abruptly, so the filter rings at the ends.
    let errors = output.iter().zip(tones(TO)).map(|(found, exact)| (found - exact).abs());
    let inside = errors.take(CHANNELS * (TO - 100)).skip(CHANNELS * 100);
    let error = inside.max_by(f32::total_cmp).ok_or("no outputs")?;
    println!("at most {error:.1e} from the same tones made at {TO} Hz");
    if error < 1e-5 { Ok(()) } else { Err("the tones have changed".into()) }
}
