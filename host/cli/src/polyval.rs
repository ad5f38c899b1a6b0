//! `firnace polyval`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use firnace::Polynomial;

use crate::files::{Format, Numbers, Purpose};
use crate::note;
use crate::signal::{self, PIECE_BYTES, Signal};
use crate::value::Value;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy or text file, highest power first
    #[arg(long, value_name = "FILE")]
    coefficients: PathBuf,
    #[command(flatten)]
    signal: signal::Arguments,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Numbers { name, values, complex, .. } =
        arguments.signal.numbers(&arguments.coefficients, None, Purpose::Coefficients)?;
    ensure!(
        values.ndim() == 1,
        "{name} has shape {:?}, but coefficients are one list",
        values.shape()
    );
    ensure!(!complex, "{name} is complex, but polyval takes real coefficients");
    let signal = arguments.signal.open(false, false)?;
    let kind = signal.reader.header.kind();
    ensure!(!kind.complex, "{} is {kind}, but polyval takes real samples", signal.reader.name);

    let coefficients: Vec<f64> = values.iter().map(|value| value.re).collect();
    if kind.double {
        evaluate::<f64>(signal, &coefficients)
    } else {
        evaluate::<f32>(signal, &coefficients)
    }
}

fn evaluate<T: Value<Real = T>>(signal: Signal, coefficients: &[f64]) -> Result<()> {
    let Signal { mut reader, output, device } = signal;
    let rounded: Vec<T> = coefficients.iter().map(|&value| T::from_wide(value.into())).collect();
    let polynomial = Polynomial::new(&rounded, &device)?;
    let piece = PIECE_BYTES / size_of::<T>();

    let fortran_order = reader.header.fortran_order;
    let keeps_order = !fortran_order || output.format == Format::Npy;
    let mut shape = reader.header.shape(0);
    if fortran_order && keeps_order {
        shape.reverse();
    }
    let frames = reader.header.frames.and(Some(shape[0]));
    let mut writer = output.create(T::KIND, frames, &shape[1..], fortran_order && keeps_order)?;
    let place = polynomial.explain(reader.count().map_or(piece, |count| count.min(piece)))?;
    note!("{place}");

    if !keeps_order {
        let samples: Vec<T> = reader.read_rest(Vec::new())?.into_iter().collect();
        writer.write(&polynomial.apply(&samples)?)?;
        return writer.finish();
    }
    let progress = signal::progress_bar(reader.count())?;
    let mut samples = Vec::new();
    loop {
        samples.clear();
        reader.read(piece, &mut samples)?;
        if samples.is_empty() {
            return writer.finish();
        }
        writer.write(&polynomial.apply(&samples)?)?;
        progress.inc(samples.len() as u64);
    }
}
