//! `firnace resample`.

use anyhow::{Context, Result, bail};
use firnace::{Edge, Fir};
use num_complex::Complex64;

use crate::convolve::parse_edge;
use crate::filtering::Filtering;
use crate::ratio::factors;
use crate::shift::Shift;
use crate::{axes, signal};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    signal: signal::Arguments,
    /// The sample rate of OUT
    #[arg(long, value_name = "HZ", conflicts_with_all = ["up", "down"], value_parser = signal::parse_rate)]
    to: Option<f64>,
    /// Multiplies the sample rate
    #[arg(long, value_name = "P", default_value_t = 1)]
    up: usize,
    /// Divides the sample rate
    #[arg(long, value_name = "Q", default_value_t = 1)]
    down: usize,
    /// The axis to resample [default: the last of an array, time in any other file]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    axis: Option<isize>,
    /// Which filter to resample with [default: high for WAV, SigMF and raw samples, else scipy]
    #[arg(long)]
    quality: Option<Quality>,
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

pub fn run(
    Arguments { signal, to, up, down, axis, quality, edge, shift }: Arguments,
) -> Result<()> {
    let mut signal = signal.open(shift.is_given(), axes::is_across(axis))?;
    let (axis, name) = (axes::resolve(axis, &signal.reader)?, &signal.reader.name);
    let [up, down] = match (to, signal.rate()) {
        (None, _) => [up, down],
        (Some(to), Some(from)) => factors(from, to, 1 << f64::MANTISSA_DIGITS)
            .with_context(|| format!("cannot resample {name} from {from} to {to} Hz"))?,
        (Some(_), None) => bail!("--to needs the rate of {name}; give it with --rate"),
    };
    let usual = if signal.reader.format.is_recording() { Quality::High } else { Quality::Scipy };
    let fir = match quality.unwrap_or(usual) {
        Quality::Scipy => Fir::resample_poly(up, down)?,
        Quality::High => Fir::resampler(up, down)?,
    };
    let common = num_integer::gcd(up, down);
    let filtering = Filtering {
        fir: shift.apply_to(fir.complex_edge(edge), &mut signal)?,
        complex: shift.is_given(),
        bank: None,
        up: up / common,
        down: down / common,
        wraps: edge == Edge::Wrap,
        zero_phase: false,
        axis,
        chunk: None,
        first: 0,
        trim: 0,
    };
    filtering.run(signal)
}
