//! `firnace channelize`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use firnace::design::{Band, Window, firwin};
use firnace::{Channelizer, Fir};
use ndarray::{Axis, aview1};
use num_complex::{Complex32, Complex64};

use crate::convolve::ModeName;
use crate::files::{Numbers, Purpose, Timeline};
use crate::note;
use crate::shift::Shift;
use crate::signal::{self, PIECE_BYTES, Signal};
use crate::taps::{self, Alignment};
use crate::value::Value;

/// With this window, the default prototype is 90 dB down from 0.7 of a band's width off its centre.
const TAPS_PER_BAND: usize = 16;
const WINDOW: Window = Window::Kaiser { beta: 9.0 };

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    signal: signal::Arguments,
    /// The number of bands. OUT has a column for each, in the order of an FFT's bins
    #[arg(long, value_name = "M")]
    bands: usize,
    /// Keep every D-th output of each band [default: M]
    #[arg(long, value_name = "D")]
    down: Option<usize>,
    /// The prototype, a list of real taps [default: a low pass of 16 M taps, as wide as a band]
    #[arg(long, value_name = "FILE")]
    taps: Option<PathBuf>,
    /// Which outputs to keep
    #[arg(long, default_value = "causal")]
    mode: ModeName,
    /// Stream N samples at a time
    #[arg(long, value_name = "N")]
    chunk: Option<NonZeroUsize>,
    #[command(flatten)]
    shift: Shift,
}

pub fn run(Arguments { signal, bands, down, taps, mode, chunk, shift }: Arguments) -> Result<()> {
    let (down, most) = (down.unwrap_or(bands), Fir::MAX_RATE);
    ensure!((1..=most).contains(&bands), "--bands is {bands}, but must be 1 to {most}");
    ensure!((1..=most).contains(&down), "--down is {down}, but must be 1 to {most}");
    let file = taps.map(|path| signal.numbers(&path, None, Purpose::Taps)).transpose()?;
    let mut signal = signal.open(true, false)?;
    let prototype = match file {
        Some(file) => taps::check_design(&file, false, &signal, 1).and(prototype(file))?,
        None if bands == 1 => vec![1.0],
        None => firwin(TAPS_PER_BAND * bands, Band::Lowpass(0.5 / bands as f64), WINDOW, 1.0)?,
    };
    let (mode, turns) = (mode.with_origin(0)?, shift.turns(&mut signal)?);
    let first = Alignment::of(aview1(&prototype).into_dyn(), Axis(0))
        .first(mode, signal.reader.header.frames);
    signal.output.options.timeline = Timeline { up: 1, down, first };
    let (name, header) = (&signal.reader.name, &signal.reader.header);
    ensure!(
        header.frame_samples() == 1,
        "{name} has shape {}, but a channelizer takes one channel",
        header.shape_text()
    );
    let channelizer = Channelizer::new(&prototype, bands)?.down(down);
    let channelizer = channelizer.mode(mode).shift(turns);
    let piece = (PIECE_BYTES / header.kind().bytes().max(8) / bands.div_ceil(down)).max(1);
    match header.kind().double {
        true => split::<Complex64>(&channelizer, signal, piece, chunk),
        false => split::<Complex32>(&channelizer, signal, piece, chunk),
    }
}

fn prototype(Numbers { name, values, complex, .. }: Numbers) -> Result<Vec<f64>> {
    ensure!(
        !complex,
        "{name} holds complex taps, but a prototype is real; to move the bands, use --shift"
    );
    ensure!(values.ndim() == 1, "{name} has shape {:?}, but a prototype is a list", values.shape());
    Ok(values.iter().map(|tap| tap.re).collect())
}

/// In one call if the signal fits in a `piece` and has no `chunk`, else as a stream.
fn split<T: Value>(
    channelizer: &Channelizer,
    Signal { mut reader, output, device }: Signal,
    piece: usize,
    chunk: Option<NonZeroUsize>,
) -> Result<()> {
    let (plan, piece) = (channelizer.plan::<T>(&device)?, chunk.map_or(piece, usize::from));
    let mut samples = Vec::new();
    reader.read(piece, &mut samples)?;
    if chunk.is_none() && samples.len() < piece {
        let writer = output.create_array(T::KIND, &plan.output_shape(samples.len())?)?;
        note!("{}", plan.explain(samples.len())?);
        return signal::write_array(writer, plan.apply(&samples)?.view().into_dyn());
    }
    let [frames, bands] = plan.output_shape(reader.count().unwrap_or(0))?;
    let mut writer = output.create(T::KIND, reader.count().map(|_| frames), &[bands], false)?;
    let (mut stream, progress) = (plan.streaming()?, signal::progress_bar(reader.count())?);
    note!("{}, streamed", stream.explain(samples.len())?);
    while !samples.is_empty() {
        writer.write(&stream.push(&samples)?)?;
        progress.inc(samples.len() as u64);
        samples.clear();
        reader.read(piece, &mut samples)?;
    }
    writer.write(&stream.flush()?)?;
    writer.finish()
}
