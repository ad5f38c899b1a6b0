//! Picks one station out of a receiver's raw bytes, as they arrive in uneven chunks, and then another.
//!
//! The receiver gives 2.4 million pairs of bytes a second, as an RTL-SDR does. Each station sends a tone by
//! FM, and the first is 30 dB weaker than its neighbour. One pass converts the bytes, shifts the station to
//! 0 Hz, filters it and keeps every tenth output.

use std::error::Error;
use std::f64::consts::TAU;

use firnace::design::{Band, Window, firwin};
use firnace::{Channelizer, Complex, Device, Fir, Mode, Scaling, reference};

const RATE: f64 = 2.4e6;
const DECIMATION: usize = 10;
const TAPS: usize = 201;
/// The format `cu8`.
const BYTES: Scaling = Scaling { scale: 1.0 / 128.0, offset: 127.5 };
/// How far a station's frequency swings, in hertz.
const DEVIATION: f64 = 40e3;

/// Frequencies are in hertz, and the carrier's counts from the receiver's centre.
struct Station {
    carrier: f64,
    amplitude: f64,
    tone: f64,
}

const STATIONS: [Station; 2] = [
    Station { carrier: 300e3, amplitude: 0.028, tone: 440.0 },
    Station { carrier: 600e3, amplitude: 0.9, tone: 1000.0 },
];

fn received(index: usize) -> Complex<u8> {
    let time = index as f64 / RATE;
    let signals = STATIONS.iter().map(|&Station { carrier, amplitude, tone }| {
        let phase = TAU * carrier * time + DEVIATION / tone * (TAU * tone * time).sin();
        Complex::from_polar(amplitude, phase)
    });
    reference::store(signals.sum(), BYTES)
}

/// How much of full deviation the `tone` has in a station's samples.
fn loudness(station: &[Complex<f32>], tone: f64) -> f64 {
    let rate = RATE / DECIMATION as f64;
    let audio = station.windows(2).map(|pair| f64::from((pair[1] * pair[0].conj()).arg()));
    let terms =
        audio.zip(0..).map(|(turn, n)| turn * Complex::cis(-TAU * tone * f64::from(n) / rate));
    2.0 * terms.sum::<Complex<f64>>().norm() / station.len() as f64 * rate / TAU / DEVIATION
}

fn main() -> Result<(), Box<dyn Error>> {
    let (device, window) = (Device::auto(), Window::Kaiser { beta: 7.0 });
    let antenna: Vec<_> = (0..480_000).map(received).collect();
    let taps = firwin(TAPS, Band::Lowpass(90e3), window, RATE)?;

    // A channelizer shows where the stations are.
    let survey = Channelizer::new(&taps, 8)?.plan::<Complex<f32>>(&device)?.reading(BYTES)?;
    for (band, outputs) in survey.apply(&antenna[..8000])?.columns().into_iter().enumerate() {
        let power = outputs.iter().skip(TAPS).map(Complex::norm_sqr).sum::<f32>();
        let level = 10.0 * (power / (outputs.len() - TAPS) as f32).log10();
        println!("{:5} kHz: {level:4.0} dB", ((band as i32 + 4) % 8 - 4) * 300);
    }

    let tuner = Fir::new(&taps)?.shift(-STATIONS[0].carrier / RATE).rate(1, DECIMATION);
    let plan = tuner.mode(Mode::Causal).plan::<Complex<f32>>(&device)?.reading(BYTES)?;
    let mut receiver = plan.streaming(1)?;
    println!("{}", receiver.explain(16_384)?);

    let mut lengths = [16_384, 1, 0, 7_919, 131_072, 79].into_iter().cycle();
    for (station, mut rest) in STATIONS.iter().zip(antenna.chunks(antenna.len() / 2)) {
        receiver.retune(-station.carrier / RATE)?;
        let mut tuned = Vec::new();
        while let Some(len) = lengths.next().filter(|_| !rest.is_empty()) {
            let (chunk, later) = rest.split_at(len.min(rest.len()));
            tuned.extend(receiver.push(chunk)?);
            rest = later;
        }
        for &Station { tone, .. } in &STATIONS {
            let heard = loudness(&tuned, tone);
            println!("Tuned to {} kHz, {tone} Hz is at {heard:.3}", station.carrier / 1e3);
            if (heard - f64::from(tone == station.tone)).abs() > 0.01 {
                return Err("that is not what the station sent".into());
            }
        }
    }
    Ok(())
}
