//! `firnace resample`.

use anyhow::Result;
use firnace::{Edge, Fir};
use num_complex::Complex64;

use crate::convolve::parse_edge;
use crate::filtering::{self, Filtering};
use crate::shift::Shift;
use crate::signal;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    signal: signal::Arguments,
    /// Multiplies the sample rate
    #[arg(long, value_name = "P", default_value_t = 1)]
    up: usize,
    /// Divides the sample rate
    #[arg(long, value_name = "Q", default_value_t = 1)]
    down: usize,
    /// The axis to resample [default: the last of an array, time in a WAV or raw samples]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    axis: Option<isize>,
    /// Which filter to resample with
    #[arg(long, default_value = "scipy")]
    quality: Quality,
    /// How the signal continues past its ends: zero, constant=V, nearest, reflect, mirror or wrap
    #[arg(long, default_value = "zero", value_parser = parse_edge)]
    edge: Edge<Complex64>,
    #[command(flatten)]
    shift: Shift,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Quality {
    /// That of scipy.signal.resample_poly, which is short and leaves audible aliases
    Scipy,
    /// Flat to 91% of the lower Nyquist frequency, with aliases and images under -120 dB
    High,
}

pub fn run(Arguments { signal, up, down, axis, quality, edge, shift }: Arguments) -> Result<()> {
    let signal = signal.open(shift.is_given())?;
    let axis = filtering::resolve_axis(axis, &signal.reader)?;
    let fir = match quality {
        Quality::Scipy => Fir::resample_poly(up, down)?,
        Quality::High => Fir::resampler_with(up, down, 0.91, 125.0)?,
    };
    let common = num_integer::gcd(up, down);
    let filtering = Filtering {
        fir: shift.apply_to(fir.complex_edge(edge), &signal)?,
        complex: shift.is_given(),
        bank: None,
        up: up / common,
        down: down / common,
        wraps: edge == Edge::Wrap,
        zero_phase: false,
        axis,
        chunk: None,
    };
    filtering.run(signal)
}
