//! `firnace median`.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use firnace::{Edge, Rank, RankFilter, Ranked};
use ndarray::{ArrayView2, Axis};
use num_complex::Complex64;

use crate::convolve::parse_edge;
use crate::files::Format;
use crate::signal::{self, PIECE_BYTES, Signal};
use crate::value::Value;
use crate::{axes, note};

#[derive(clap::Args)]
pub struct Arguments {
    /// The window: one length along time, or one for each axis, such as 3,3 for an image
    #[arg(long, value_name = "K[,K]", value_delimiter = ',', required = true)]
    size: Vec<NonZeroUsize>,
    /// The axes that --size goes along [default: time; for several lengths the last axes, but for an image's colours]
    #[arg(
        long,
        alias = "axis",
        value_name = "A,B",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    axes: Vec<isize>,
    #[command(flatten)]
    signal: signal::Arguments,
    /// How the signal continues past its ends: zero, constant=V, nearest, reflect, mirror or wrap
    #[arg(long, default_value = "reflect", value_parser = parse_edge)]
    edge: Edge<Complex64>,
    /// Leave NaNs and empty cells out of each window, which otherwise gives NaN
    #[arg(long)]
    omit_nan: bool,
}

/// A median that has yet to get its type.
struct Median {
    size: Vec<usize>,
    axes: Vec<Axis>,
    edge: Edge<Complex64>,
    omits_nan: bool,
}

pub fn run(Arguments { size, axes: named, signal, edge, omit_nan }: Arguments) -> Result<()> {
    let size: Vec<usize> = size.into_iter().map(NonZeroUsize::get).collect();
    let mut signal =
        signal.open(false, size.len() > 1 || axes::is_across(named.first().copied()))?;
    let (input, kind) = (&signal.reader, signal.reader.header.kind());
    ensure!(!kind.complex, "{} is {kind}, but only real samples have a median", input.name);
    ensure!(
        !matches!(edge, Edge::Constant(value) if value.im != 0.0),
        "the edge of a median must be real"
    );
    let long_axes = input.header.shape(0).iter().filter(|&&len| len > 1).count();
    ensure!(
        size.len() > 1 || !named.is_empty() || input.format != Format::Npy || long_axes < 2,
        "{} has shape {}, so --size {len} is ambiguous: give --size {len},{len} for an image, \
         or --axes N for lines along that axis",
        input.name,
        input.header.shape_text(),
        len = size[0]
    );
    let axes = match input.header.shape(0).iter().position(|&len| len > 1) {
        Some(only) if size.len() == 1 && named.is_empty() && input.format == Format::Npy => {
            vec![only]
        }
        _ => axes::of_kernel(&named, ("the window", &size), input)?,
    };
    if !matches!(edge, Edge::Constant(_)) {
        signal.keep_number();
    }
    let median =
        Median { size, axes: axes.into_iter().map(Axis).collect(), edge, omits_nan: omit_nan };
    if kind.double { median.run::<f64>(signal) } else { median.run::<f32>(signal) }
}

impl Median {
    fn run<T: Value + Ranked>(&self, Signal { mut reader, output, device }: Signal) -> Result<()> {
        let filter = RankFilter::new(Rank::Median, &self.size)?.edge(self.edge.map(T::from_wide));
        let filter = if self.omits_nan { filter.omit_nan() } else { filter };
        let plan = filter.plan(&self.axes, &device)?;
        let (header, channels) = (reader.header.clone(), reader.header.frame_samples());
        let check = |samples: &[T]| header.check_exact(samples);

        let has_frames =
            self.axes == [Axis(0)] && (header.frame_shape.is_empty() || !header.fortran_order);
        let piece = (PIECE_BYTES / size_of::<T>() / channels.max(1)).max(self.size[0]);
        let is_short = header.frames.is_some_and(|frames| frames <= piece);
        let mut samples = Vec::new();
        if !has_frames || is_short || channels == 0 || self.edge == Edge::Wrap {
            reader.read(usize::MAX, &mut samples)?;
            check(&samples)?;
            let shape = header.shape(samples.len());
            let writer = output.create_array(T::KIND, &shape)?;
            note!("{}", plan.explain(&shape)?);
            return signal::write_array(
                writer,
                plan.apply(reader.read_rest(samples)?.view())?.view(),
            );
        }

        let mut stream = filter.streaming(channels, &device)?;
        let mut writer = output.create(T::KIND, header.frames, &header.frame_shape, false)?;
        note!("{}, streamed", stream.explain(piece)?);
        let progress = signal::progress_bar(reader.count())?;
        loop {
            samples.clear();
            reader.read(piece * channels, &mut samples)?;
            check(&samples)?;
            let frames = ArrayView2::from_shape((samples.len() / channels, channels), &samples)?;
            if samples.is_empty() {
                return signal::write_array(writer, stream.flush_axis(Axis(0))?.view().into_dyn());
            }
            writer.write(&stream.push_axis(frames, Axis(0))?.into_raw_vec_and_offset().0)?;
            progress.inc(samples.len() as u64);
        }
    }
}
