//! `firnace spectrum` and `firnace spectrogram`.

mod frames;
mod picture;
mod pixels;

use anyhow::{Result, ensure};
use firnace::design::Window;
use firnace::{Detrend, Spectra};
use ndarray::{Array2, Array3, ArrayView1, Axis, s};

use crate::design::parse_window;
use crate::files::{Format, Metadata};
use crate::signal::{self, Signal};
use crate::value::{Value, with_kind};
use crate::{axes, note};
use frames::{Scales, WholeFrames};
use pixels::Pixels;

const DEFAULT_SIZE: usize = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    signal: signal::Arguments,
    /// The samples in a frame. More give finer frequencies and coarser times [default: 1024, or all of a shorter signal]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// The samples from one frame to the next [default: half a frame]
    #[arg(long, value_name = "N")]
    hop: Option<usize>,
    /// hamming, hann, blackman or kaiser=BETA
    #[arg(long, default_value = "hann", value_parser = parse_window)]
    window: Window,
    /// What to subtract from each frame
    #[arg(long, default_value = "constant")]
    detrend: DetrendName,
    /// The axis of time [default: the last of a .npy file]
    #[arg(long, allow_hyphen_values = true)]
    axis: Option<isize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DetrendName {
    None,
    Constant,
    Linear,
}

/// With `is_mean`, one spectrum of the whole signal.
pub fn run(
    Arguments { signal, size, hop, window, detrend, axis }: Arguments,
    is_mean: bool,
) -> Result<()> {
    let most = Spectra::MAX_SIZE.min(firnace::Fir::MAX_TAPS);
    ensure!(size.is_none_or(|size| (2..=most).contains(&size)), "--size must be 2 to {most}");
    let Signal { reader, mut output, device } = signal.open_for_powers(axes::is_across(axis))?;
    let (axis, kind, name) =
        (axes::resolve(axis, &reader)?, reader.header.kind(), reader.name.clone());
    with_kind!(kind, T => {
        let mut frames = WholeFrames::<T>::open(reader, axis, size.unwrap_or(DEFAULT_SIZE))?;
        let size = size.unwrap_or(DEFAULT_SIZE.min(frames.held()).max(2));
        ensure!(frames.held() >= size, "{name} has {} samples, too few for a frame of {size}", frames.held());
        let hop = hop.unwrap_or(size / 2);
        ensure!((1..=size).contains(&hop), "--hop is {hop}, but must be 1 to the frame's {size}");

        let scales = Scales { size, hop, rate: output.options.rate, is_two_sided: kind.complex };
        let detrend = [Detrend::None, Detrend::Constant, Detrend::Linear][detrend as usize];
        let spectra = Spectra::new(&window.periodic(size)?)?.hop(hop).detrend(detrend);
        let spectra = spectra.density(scales.rate.unwrap_or(1.0));
        let plan = if is_mean { spectra.welch::<T>(&device) } else { spectra.power::<T>(&device) }?;
        note!("{}", plan.explain(&[frames.channels(), frames.held()], Axis(1))?);
        note!("{scales}");
        let channels = frames.channels();
        let mut next = || {
            let Some((samples, count)) = frames.next(size, hop)? else { return Ok(None) };
            let powers = plan.apply_axis(samples.view(), Axis(1))?;
            let rows = if is_mean { 1 } else { count };
            let mut powers = powers.into_shape_with_order([channels, rows, scales.bins()])?;
            for row in powers.as_slice_mut().expect("it is row-major").chunks_mut(scales.bins()) {
                row.rotate_right(scales.negative_bins());
            }
            Ok(Some((powers, count)))
        };
        if is_mean {
            write_spectrum(&mut output, &scales, (&name, channels), &mut next)
        } else {
            write_spectrogram(&mut output, &scales, (&name, channels), &mut next)
        }
    })
}

/// Gives the powers of the next frames, by channel, frame and rising frequency, and the number of those frames.
type NextPowers<'a, R> = dyn FnMut() -> Result<Option<(Array3<R>, usize)>> + 'a;

fn write_spectrum<R: Value>(
    output: &mut signal::Output,
    scales: &Scales,
    (name, channels): (&str, usize),
    next: &mut NextPowers<'_, R>,
) -> Result<()> {
    let (mut table, mut frames) = (Array2::<f64>::zeros([scales.bins(), 1 + channels]), 0.0);
    while let Some((means, count)) = next()? {
        let add = |sum: &mut f64, mean: &R| *sum += count as f64 * mean.to_wide().re;
        table.slice_mut(s![.., 1..]).zip_mut_with(&means.index_axis(Axis(1), 0).t(), add);
        frames += count as f64;
    }
    table /= frames;
    table.column_mut(0).assign(&ArrayView1::from(&scales.frequencies()));
    if table.iter().any(|power| !power.is_finite()) {
        note!("warning: {name} has gaps or samples that are not finite, and so has its spectrum");
    }
    if output.is_picture() {
        return output.write_file(&picture::spectrum(name, scales, table.view())?);
    }
    let powers = (1..=channels)
        .map(|channel| if channels == 1 { "density".into() } else { format!("density_{channel}") });
    output.options.metadata =
        Metadata::Columns(["frequency".into()].into_iter().chain(powers).collect());
    signal::write_array(output.create_array(f64::KIND, table.shape())?, table.view().into_dyn())
}

fn write_spectrogram<R: Value>(
    output: &mut signal::Output,
    scales: &Scales,
    (name, channels): (&str, usize),
    next: &mut NextPowers<'_, R>,
) -> Result<()> {
    if output.is_picture() {
        let mut pixels = Pixels::new(channels, scales.bins());
        while let Some((powers, _)) = next()? {
            powers.axis_iter(Axis(1)).for_each(|frame| pixels.add(frame));
        }
        return output.write_file(&picture::spectrogram(name, scales, &pixels)?);
    }
    if let Format::Text { .. } = output.format {
        output.options.metadata =
            Metadata::Columns(scales.frequencies().iter().map(f64::to_string).collect());
    }
    let shape = [channels, scales.bins()];
    let mut writer = output.create(R::KIND, None, &shape[usize::from(channels == 1)..], false)?;
    while let Some((powers, _)) = next()? {
        let by_frame = powers.permuted_axes([1, 0, 2]);
        writer.write(by_frame.as_standard_layout().as_slice().expect("it is row-major"))?;
    }
    writer.finish()
}
