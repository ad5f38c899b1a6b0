//! Band-passes a many-channel `i16` recording with zero phase, so that its spikes stay where they were.

use std::error::Error;
use std::f64::consts::TAU;

use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Axis};
use firnace::{Device, Iir, Padding, Scaling};

const RATE: f64 = 30_000.0;
const FRAMES: usize = 30_000;
const CHANNELS: usize = 64;
const MICROVOLTS_A_STEP: f64 = 0.195;
const TIME: Axis = Axis(0);

fn spike_frame(channel: usize) -> usize {
    1000 + 431 * channel
}

/// Each electrode has an offset of its own, mains hum and a slow wave, which all dwarf its one spike.
fn record() -> Array2<i16> {
    Array2::from_shape_fn((FRAMES, CHANNELS), |(frame, channel)| {
        let wave = |hertz: f64| (TAU * hertz * frame as f64 / RATE + channel as f64).sin();
        let spike = -120.0 * (-((frame as f64 - spike_frame(channel) as f64) / 6.0).powi(2)).exp();
        let offset = 100.0 * channel as f64 - 3000.0;
        ((offset + 900.0 * wave(8.0) + 300.0 * wave(50.0) + spike) / MICROVOLTS_A_STEP).round()
            as i16
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let sections = butterworth(3, Band::Bandpass(300.0, 6000.0), RATE)?;
    let plan = Iir::sections(&sections)?
        .zero_phase(Padding::Odd, None)
        .plan::<f32>(&Device::auto())?
        .reading::<i16>(Scaling { scale: MICROVOLTS_A_STEP, offset: 0.0 })?;
    let recording = record();
    println!("{}", plan.explain_axis(recording.shape(), TIME)?);

    let microvolts = plan.apply_axis(recording.view(), TIME)?;
    for (channel, line) in microvolts.columns().into_iter().enumerate() {
        let lowest = line.iter().enumerate().min_by(|(_, a), (_, b)| a.total_cmp(b));
        let (frame, depth) = lowest.ok_or("no outputs")?;
        if channel % 16 == 0 {
            println!("channel {channel}: {depth:.1} µV at frame {frame}");
        }
        if frame != spike_frame(channel) {
            return Err(format!("the spike of channel {channel} has moved to frame {frame}").into());
        }
    }
    println!("all {CHANNELS} spikes are at the frames where they were recorded");
    Ok(())
}
