//! The `firnace` command.

mod axes;
mod bench;
mod channelize;
mod convolve;
mod design;
mod device;
mod files;
mod filtering;
mod kernel;
mod median;
mod overlapping;
mod polyval;
mod ratio;
mod recursive;
mod resample;
mod shift;
mod signal;
mod spectra;
mod taps;
mod value;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Writes a line to standard error. Unlike `eprintln`, it does not panic if that is closed.
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), "firnace: {}", format_args!($($message)*));
    }};
}
pub(crate) use note;

/// Filter and resample .npy, WAV, SigMF, raw and text files, on an NVIDIA GPU or the CPU
#[derive(Parser)]
#[command(name = "firnace", version)]
enum Command {
    /// Filter a signal, or each line of an array, with taps or second-order sections
    Convolve(convolve::Arguments),
    /// Replace each sample by the median of its window, to remove spikes from a table or specks from an image
    Median(median::Arguments),
    /// Change the sample rate
    Resample(resample::Arguments),
    /// Split a signal into bands of equal width, with a polyphase filter
    Channelize(channelize::Arguments),
    /// Give the power density of a whole signal, by Welch's method, as numbers or as a .png picture
    Spectrum(spectra::Arguments),
    /// Give the power density of each frame of a signal, as numbers or as a .png picture
    Spectrogram(spectra::Arguments),
    /// Make windowed taps or Butterworth sections, as scipy.signal.firwin and butter do
    Design(design::Arguments),
    /// Evaluate a polynomial at each sample, as numpy.polyval does
    Polyval(polyval::Arguments),
    /// List the devices, or say why there is no GPU
    Info,
    /// Time the library, checking each result
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Convolve(arguments) => convolve::run(arguments),
        Command::Median(arguments) => median::run(arguments),
        Command::Resample(arguments) => resample::run(arguments),
        Command::Channelize(arguments) => channelize::run(arguments),
        Command::Spectrum(arguments) => spectra::run(arguments, true),
        Command::Spectrogram(arguments) => spectra::run(arguments, false),
        Command::Design(arguments) => design::run(arguments),
        Command::Polyval(arguments) => polyval::run(arguments),
        Command::Info => device::info(),
        Command::Bench(arguments) => bench::run(arguments),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            note!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Whoever read our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
