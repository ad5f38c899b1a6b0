//! `firnace design`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use firnace::design::{Band, Window, firwin};

use crate::files::{Audio, Contents, Format, Writer};
use crate::value::Value;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// What the filter passes
    band: BandName,
    /// The number of taps; odd for highpass and bandstop
    #[arg(long, value_name = "N")]
    taps: usize,
    /// In Hz: one frequency, or two for bandpass and bandstop
    #[arg(long, value_name = "F[,F]", value_delimiter = ',', required = true)]
    cutoff: Vec<f64>,
    /// The sample rate
    #[arg(long, value_name = "HZ")]
    rate: f64,
    /// hamming, hann, blackman or kaiser=BETA
    #[arg(long, default_value = "hamming", value_parser = parse_window)]
    window: Window,
    /// A .npy or .wav file, or any other for text; - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BandName {
    Lowpass,
    Highpass,
    Bandpass,
    Bandstop,
}

fn parse_window(text: &str) -> Result<Window> {
    Ok(match (text, text.strip_prefix("kaiser=")) {
        (_, Some(beta)) => Window::Kaiser {
            beta: beta.parse().with_context(|| format!("{beta:?} is not a number"))?,
        },
        ("hamming", _) => Window::Hamming,
        ("hann", _) => Window::Hann,
        ("blackman", _) => Window::Blackman,
        _ => bail!("the windows are hamming, hann, blackman and kaiser=BETA"),
    })
}

pub fn run(Arguments { band, taps, cutoff, rate, window, output }: Arguments) -> Result<()> {
    let band = match (band, &cutoff[..]) {
        (BandName::Lowpass, &[cutoff]) => Band::Lowpass(cutoff),
        (BandName::Highpass, &[cutoff]) => Band::Highpass(cutoff),
        (BandName::Bandpass, &[low, high]) => Band::Bandpass(low, high),
        (BandName::Bandstop, &[low, high]) => Band::Bandstop(low, high),
        (BandName::Lowpass | BandName::Highpass, _) => {
            bail!("this filter takes one cutoff, not {cutoff:?}")
        }
        (BandName::Bandpass | BandName::Bandstop, _) => {
            bail!("this filter takes two cutoffs, F,F, not {cutoff:?}")
        }
    };
    let taps = firwin(taps, band, window, rate)?;

    let format = Format::from_extension(&output).unwrap_or(Format::TEXT);
    format.check_name(&output)?;
    let audio = Audio { rate: rate as u32, channel_mask: None };
    if format == Format::Wav && f64::from(audio.rate) != rate {
        bail!("a WAV cannot have a rate of {rate}; write .npy or text");
    }
    let contents = Contents {
        kind: f64::KIND,
        number: None,
        frames: Some(taps.len()),
        frame_shape: vec![],
        fortran_order: false,
        audio: Some(audio),
    };
    let mut writer = Writer::create(&output, format, contents)?;
    writer.write(&taps)?;
    writer.finish()
}
