//! `firnace convolve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use firnace::{Edge, Fir, FirNd, Method, Mode};
use ndarray::{ArrayD, Ix2};
use num_complex::Complex64;

use crate::files::{Format, Numbers, RawFormat, Reader, parse_number};
use crate::filtering::{self, Filtering};
use crate::recursive::{self, ZeroPhase};
use crate::shift::Shift;
use crate::value::Value;
use crate::{kernel, note, signal};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy, text or WAV file. Several rows mean a filter for each line of a 2-D input, or a bank for a 1-D one
    #[arg(long, value_name = "FILE", required_unless_present_any = ["sos", "kernel"])]
    taps: Option<PathBuf>,
    /// A recursive filter instead: a .npy or text file with a section in each row, b0 b1 b2 a0 a1 a2
    #[arg(long, value_name = "FILE", conflicts_with_all = ["taps", "taps_format", "origin", "correlate"])]
    sos: Option<PathBuf>,
    /// A kernel of several dimensions instead, such as one for an image: a .npy or text file
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["taps", "sos", "taps_format", "axis", "up", "down", "chunk", "zero_phase", "shift"])]
    kernel: Option<PathBuf>,
    /// The axes that --kernel goes along, in the order of its own [default: the last ones]
    #[arg(
        long,
        value_name = "A,B",
        conflicts_with_all = ["taps", "sos"],
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    axes: Vec<isize>,
    /// The type of raw little-endian taps. Integers are scaled as PCM
    #[arg(long, value_name = "FORMAT")]
    taps_format: Option<RawFormat>,
    #[command(flatten)]
    signal: signal::Arguments,
    /// Which outputs to keep [default: same, or causal with --sos]
    #[arg(long)]
    mode: Option<ModeName>,
    /// Shifts the filter in mode centered. A kernel takes one number, or one for each axis [default: 0]
    #[arg(long, value_name = "N", value_delimiter = ',', allow_hyphen_values = true)]
    origin: Vec<isize>,
    /// How the signal continues past its ends: zero, constant=V, nearest, reflect, mirror or wrap
    #[arg(long, default_value = "zero", value_parser = parse_edge)]
    edge: Edge<Complex64>,
    /// The axis to filter [default: the last of an array, time in a WAV or raw samples]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    axis: Option<isize>,
    /// Reverse and conjugate the taps
    #[arg(long)]
    correlate: bool,
    /// How to compute the sum
    #[arg(long, default_value = "auto")]
    method: MethodName,
    /// Put P - 1 zeros after each sample first
    #[arg(long, value_name = "P", default_value_t = 1)]
    up: usize,
    /// Keep every Q-th output
    #[arg(long, value_name = "Q", default_value_t = 1)]
    down: usize,
    /// Stream N samples of each channel at a time
    #[arg(long, value_name = "N")]
    chunk: Option<NonZeroUsize>,
    #[command(flatten)]
    passes: ZeroPhase,
    #[command(flatten)]
    shift: Shift,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ModeName {
    Full,
    Same,
    Valid,
    Causal,
    Centered,
}

impl ModeName {
    pub fn with_origin(self, origin: isize) -> Result<Mode> {
        Ok(match self {
            Self::Centered => Mode::Centered { origin },
            _ if origin != 0 => bail!("--origin {origin} needs --mode centered"),
            Self::Full => Mode::Full,
            Self::Same => Mode::Same,
            Self::Valid => Mode::Valid,
            Self::Causal => Mode::Causal,
        })
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    Auto,
    Direct,
    Fft,
}

pub fn parse_edge(text: &str) -> Result<Edge<Complex64>> {
    Ok(match (text, text.strip_prefix("constant=")) {
        (_, Some(value)) => Edge::Constant(
            parse_number(value).with_context(|| format!("{value:?} is not a number"))?.0,
        ),
        ("zero", _) => Edge::Zero,
        ("nearest", _) => Edge::Nearest,
        ("reflect", _) => Edge::Reflect,
        ("mirror", _) => Edge::Mirror,
        ("wrap", _) => Edge::Wrap,
        _ => bail!("the edges are zero, constant=V, nearest, reflect, mirror and wrap"),
    })
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { origin: ref origins, edge, up, down, .. } = arguments;
    let origin = origins.iter().copied().find(|&origin| origin != 0).unwrap_or(0);
    let is_recursive = arguments.sos.is_some();
    let usual = if is_recursive { ModeName::Causal } else { ModeName::Same };
    let mode = arguments.mode.unwrap_or(usual).with_origin(origin)?;
    let method = match arguments.method {
        MethodName::Auto => Method::Auto,
        MethodName::Direct => Method::Direct,
        MethodName::Fft => Method::Fft,
    };

    if let Some(path) = &arguments.kernel {
        let taps = arguments.signal.numbers(path, None, "taps")?;
        let signal = arguments.signal.open(taps.complex)?;
        let configure = |fir: FirNd| {
            let is_each = origins.len() > 1 && matches!(mode, Mode::Centered { .. });
            let fir = if is_each { fir.centered(origins) } else { fir.mode(mode) };
            if arguments.correlate { fir.correlate() } else { fir }
                .complex_edge(edge)
                .method(method)
        };
        return kernel::run(taps, &arguments.axes, configure, signal);
    }
    ensure!(origins.len() <= 1, "a filter along one axis takes one origin, not {origins:?}");
    let path = arguments.taps.or(arguments.sos).context("give --taps, --sos or --kernel")?;
    if let (Some(_), Some(format)) = (arguments.taps_format, Format::from_extension(&path)) {
        bail!("--taps-format describes raw taps, but {} names {format}", path.display());
    }
    let what = if is_recursive { "coefficients" } else { "taps" };
    let taps = arguments.signal.numbers(&path, arguments.taps_format, what)?;
    let complex = taps.complex || arguments.shift.is_given();
    let signal = arguments.signal.open(complex)?;
    if let (Some(rate), Some(audio)) = (taps.rate, signal.reader.header.audio)
        && u128::from(rate) != u128::from(audio.rate) * up as u128
    {
        note!(
            "warning: {} has a rate of {rate}, but {} of {}",
            taps.name,
            signal.reader.name,
            audio.rate
        );
    }
    if taps.rate.is_some()
        && arguments.mode.is_none()
        && !is_recursive
        && !arguments.passes.zero_phase
    {
        note!(
            "warning: the default mode, same, drops the first half of an impulse response; \
             use --mode full to keep all of {}, or --mode same to silence this",
            taps.name
        );
    }
    let axis = filtering::resolve_axis(arguments.axis, &signal.reader)?;
    let bank = if is_recursive { None } else { bank_size(&taps, &signal.reader, axis)? };
    let fir = match (is_recursive, taps.complex) {
        (true, _) => recursive::sections(taps),
        (_, true) => fir(taps.values, bank.is_some()).context(taps.name),
        _ => fir(taps.values.mapv_into_any(|tap| tap.re), bank.is_some()).context(taps.name),
    };
    let fir =
        arguments.passes.apply_to(fir?).mode(mode).complex_edge(edge).method(method).rate(up, down);
    let fir = arguments.shift.apply_to(fir, &signal)?;

    let filtering = Filtering {
        fir: if arguments.correlate { fir.correlate() } else { fir },
        complex,
        bank,
        up,
        down,
        wraps: edge == Edge::Wrap,
        zero_phase: arguments.passes.zero_phase,
        axis,
        chunk: arguments.chunk,
    };
    filtering.run(signal)
}

/// The number of filters, if they form a bank. Any other 2-D taps must match the input's lines.
fn bank_size(taps: &Numbers, input: &Reader, axis: usize) -> Result<Option<usize>> {
    let shape = taps.values.shape();
    ensure!(
        shape.len() <= 2,
        "{} has shape {shape:?}, but taps have one or two axes; for more, use --kernel",
        taps.name
    );
    let &[filters, len] = shape else { return Ok(None) };
    if filters == len && len > 1 && taps.rate.is_none() {
        note!(
            "{} is read as {filters} rows of taps; if it is one kernel for an image, use --kernel",
            taps.name
        );
    }
    let is_mono_wav = |channels| input.header.audio.is_some() && channels == 1 && axis == 0;
    match input.header.frame_shape[..] {
        [channels] if !is_mono_wav(channels) => {
            // The plan checks a number of frames that shows only at the end of a pipe.
            let lines = if axis == 0 { channels } else { input.header.frames.unwrap_or(filters) };
            ensure!(
                filters == lines,
                "{} has shape {shape:?}, a row of taps for each of {filters} lines, \
                 but {} has shape {}, which is {lines} lines along axis {axis}",
                taps.name,
                input.name,
                input.header.shape_text()
            );
            Ok(None)
        }
        [_, _, ..] => {
            bail!(
                "{} has shape {shape:?}, which needs an input of one or two axes, not {}",
                taps.name,
                input.header.shape_text()
            )
        }
        _ => {
            note!("{} is a bank of {filters} filters of {len} taps", taps.name);
            Ok(Some(filters))
        }
    }
}

fn fir<H: Value>(taps: ArrayD<H>, is_bank: bool) -> Result<Fir> {
    Ok(match taps.view().into_dimensionality::<Ix2>() {
        Ok(rows) if is_bank => Fir::bank(rows)?,
        Ok(rows) => Fir::per_line(rows)?,
        Err(_) => Fir::new(taps.as_slice().context("a list of taps is not contiguous")?)?,
    })
}
