//! Resamples interleaved stereo from 44.1 to 48 kHz, a block at a time.

use std::error::Error;
use std::f64::consts::TAU;

use firnace::ndarray::{Array2, Axis, s};
use firnace::{Device, Fir};

const FROM: usize = 44_100;
const TO: usize = 48_000;
const TIME: Axis = Axis(0);

/// One second of a tone in each channel, as (frames, channels).
fn tones(rate: usize) -> Array2<f32> {
    let tone = |(frame, channel): (usize, usize)| {
        let hertz = [440.0, 5000.0][channel];
        (0.5 * (TAU * hertz * frame as f64 / rate as f64).sin()) as f32
    };
    Array2::from_shape_fn((rate, 2), tone)
}

fn main() -> Result<(), Box<dyn Error>> {
    let plan = Fir::resampler(TO, FROM)?.plan::<f32>(&Device::auto())?;
    let mut resampler = plan.streaming(2)?;
    println!("{}", resampler.explain(4096)?);

    let mut output = Array2::zeros((0, 2));
    for block in tones(FROM).axis_chunks_iter(TIME, 4096) {
        output.append(TIME, resampler.push_axis(block, TIME)?.view())?;
    }
    output.append(TIME, resampler.flush_axis(TIME)?.view())?;
    println!("{FROM} frames in, {} out", output.nrows());
    if output.nrows() != TO {
        return Err("one second went in, but not one second came out".into());
    }

    // The tones start and stop abruptly, so the filter rings at the ends.
    let difference = output - tones(TO);
    let errors = difference.slice(s![100..TO - 100, ..]).mapv(f32::abs);
    let error = errors.into_iter().max_by(f32::total_cmp).ok_or("no outputs")?;
    println!("at most {error:.1e} from the same tones made at {TO} Hz");
    if error < 1e-5 { Ok(()) } else { Err("the tones have changed".into()) }
}
