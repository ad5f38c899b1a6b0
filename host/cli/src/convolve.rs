//! `firnace convolve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use firnace::{Edge, Fir, FirNd, Method, Mode};
use ndarray::{ArrayD, Ix2};
use num_complex::Complex64;

use crate::files::{Format, Metadata, Numbers, Purpose, RawFormat, Reader, parse_number};
use crate::filtering::Filtering;
use crate::recursive::{self, ZeroPhase};
use crate::shift::Shift;
use crate::signal::{self, Signal};
use crate::value::Value;
use crate::{axes, kernel, note, taps};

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
    /// The axes that --kernel goes along, in the order of its own [default: the last ones, but for an image's colours]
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
    /// Which outputs to keep [default: same; causal with --sos; full for a WAV under taps that are not symmetric]
    #[arg(long)]
    mode: Option<ModeName>,
    /// Shifts the filter in mode centered. A kernel takes one number, or one for each axis [default: 0]
    #[arg(long, value_name = "N", value_delimiter = ',', allow_hyphen_values = true)]
    origin: Vec<isize>,
    /// How the signal continues past its ends: zero, constant=V, nearest, reflect, mirror or wrap
    #[arg(long, default_value = "zero", value_parser = parse_edge)]
    edge: Edge<Complex64>,
    /// The axis to filter [default: the last of an array, time in any other file]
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
    let mut mode = arguments.mode.unwrap_or(usual).with_origin(origin)?;
    let method = match arguments.method {
        MethodName::Auto => Method::Auto,
        MethodName::Direct => Method::Direct,
        MethodName::Fft => Method::Fft,
    };

    if let Some(path) = &arguments.kernel {
        let taps = arguments.signal.numbers(path, None, Purpose::Taps)?;
        let is_matrix = taps.values.ndim() > 1 || axes::is_across(arguments.axes.first().copied());
        let signal = arguments.signal.open(taps.complex, is_matrix)?;
        let configure = |fir: FirNd| {
            let is_each = origins.len() > 1 && matches!(mode, Mode::Centered { .. });
            let fir = if is_each { fir.centered(origins) } else { fir.mode(mode) };
            if arguments.correlate { fir.correlate() } else { fir }
                .complex_edge(edge)
                .method(method)
        };
        return kernel::run(taps, &arguments.axes, mode, configure, signal);
    }
    ensure!(origins.len() <= 1, "a filter along one axis takes one origin, not {origins:?}");
    let path = arguments.taps.or(arguments.sos).context("give --taps, --sos or --kernel")?;
    if let (Some(_), Some(format)) = (arguments.taps_format, Format::from_extension(&path))
        && !matches!(format, Format::Raw(_))
    {
        bail!("--taps-format describes raw taps, but {} names {format}", path.display());
    }
    let purpose = if is_recursive { Purpose::Coefficients } else { Purpose::Taps };
    let mut taps = arguments.signal.numbers(&path, arguments.taps_format, purpose)?;
    let complex = taps.complex || arguments.shift.is_given();
    let mut signal = arguments.signal.open(complex, axes::is_across(arguments.axis))?;
    let axis = axes::resolve(arguments.axis, &signal.reader)?;
    let (mut bank, mut first, mut trim) = (None, 0, 0);
    if is_recursive {
        taps::check_design(&taps, true, &signal, up)?;
    } else {
        let alignment = taps::fit(&mut taps, &signal, [up, down])?;
        bank = bank_size(&mut taps, &signal.reader, axis)?;
        let is_free = arguments.mode.is_none() && !arguments.passes.zero_phase;
        if is_free && signal.reader.format == Format::Wav && !alignment.is_linear_phase {
            // Mode same would drop the start of an impulse response, and its tail.
            mode = Mode::Full;
        }
        first = alignment.first(mode, signal.reader.header.frames);
        (mode, trim) = alignment.without_margin(mode, [up, down], arguments.correlate)?;
    }
    if bank.is_some() {
        arrange_table_for_bank(&mut signal);
    }
    let fir = match (is_recursive, taps.complex) {
        (true, _) => recursive::sections(taps),
        (_, true) => fir(taps.values, bank.is_some()).context(taps.name),
        _ => fir(taps.values.mapv_into_any(|tap| tap.re), bank.is_some()).context(taps.name),
    };
    let fir =
        arguments.passes.apply_to(fir?).mode(mode).complex_edge(edge).method(method).rate(up, down);
    let fir = arguments.shift.apply_to(fir, &mut signal)?;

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
        first,
        trim,
    };
    filtering.run(signal)
}

/// The number of filters, if they form a bank. As in NumPy's broadcasting, one line of input takes any
/// number of rows of taps, one row serves every line, and other numbers must match.
fn bank_size(taps: &mut Numbers, input: &Reader, axis: usize) -> Result<Option<usize>> {
    let (name, shape) = (&taps.name, taps.values.shape().to_vec());
    ensure!(
        shape.len() <= 2,
        "{name} has shape {shape:?}, but taps have one or two axes; for more, use --kernel"
    );
    let &[filters, len] = &shape[..] else { return Ok(None) };
    let lines = match input.header.frame_shape[..] {
        [] => 1,
        _ if filters == 1 => {
            taps.values = taps.values.flatten().into_owned().into_dyn();
            return Ok(None);
        }
        [channels] if axis == 0 => channels,
        // The plan checks a number of frames that shows only at the end of a pipe.
        [_] => input.header.frames.unwrap_or(filters),
        _ => bail!(
            "{name} has shape {shape:?}, which needs an input of one or two axes, not {}; \
             for one kernel along several axes, use --kernel",
            input.header.shape_text()
        ),
    };
    if lines == 1 {
        note!("{name} is a bank of {filters} filters of {len} taps");
        return Ok(Some(filters));
    }
    ensure!(
        filters == lines,
        "{name} has shape {shape:?}, a row of taps for each of {filters} lines, \
         but {} has shape {}, which is {lines} lines along axis {axis}; for one kernel of an image, use --kernel",
        input.name,
        input.header.shape_text()
    );
    if filters == len && taps.rate.is_none() {
        note!(
            "{name} is read as {filters} rows of taps; if it is one kernel for an image, use --kernel"
        );
    }
    Ok(None)
}

/// A table with names or times gets a column for each filter. Bare numbers are a list, which gets rows.
fn arrange_table_for_bank(Signal { reader, output, .. }: &mut Signal) {
    let (Metadata::Table(layout), Format::Text { .. }) = (&reader.header.metadata, output.format)
    else {
        return;
    };
    if layout.is_labelled() {
        reader.header.frame_shape = vec![1];
    } else {
        output.options.metadata = Metadata::None;
    }
}

fn fir<H: Value>(taps: ArrayD<H>, is_bank: bool) -> Result<Fir> {
    Ok(match taps.view().into_dimensionality::<Ix2>() {
        Ok(rows) if is_bank => Fir::bank(rows)?,
        Ok(rows) => Fir::per_line(rows)?,
        Err(_) => Fir::new(taps.as_slice().context("a list of taps is not contiguous")?)?,
    })
}
