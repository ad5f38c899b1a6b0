//! `firnace design`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use firnace::design::{Band, Window, butterworth, firwin};

use crate::files::{Contents, Design, Format, Metadata, WriteOptions, Writer, flag_value};
use crate::value::Value;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// What windowed taps pass, or butterworth for second-order sections
    kind: Kind,
    /// The number of taps; odd for highpass and bandstop
    #[arg(long, value_name = "N", required_unless_present = "order")]
    taps: Option<usize>,
    /// The order of a butterworth filter
    #[arg(long, value_name = "N", conflicts_with_all = ["taps", "window"])]
    order: Option<usize>,
    /// What a butterworth filter passes
    #[arg(long, default_value = "lowpass", conflicts_with = "taps")]
    band: BandName,
    /// In Hz: one frequency, or two for bandpass and bandstop
    #[arg(long, value_name = "F[,F]", value_delimiter = ',', required = true)]
    cutoff: Vec<f64>,
    /// The sample rate
    #[arg(long, value_name = "HZ")]
    rate: f64,
    /// hamming, hann, blackman or kaiser=BETA
    #[arg(long, default_value = "hamming", value_parser = parse_window)]
    window: Window,
    /// A .npy file, a .wav for taps, or any other for text; - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Lowpass,
    Highpass,
    Bandpass,
    Bandstop,
    Butterworth,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BandName {
    Lowpass,
    Highpass,
    Bandpass,
    Bandstop,
}

pub fn parse_window(text: &str) -> Result<Window> {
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

impl Arguments {
    /// The arguments that make this design, as they are typed.
    fn spelled(&self) -> String {
        let taps = self.taps.unwrap_or_default();
        let size = match (self.order, self.window) {
            (Some(order), _) => format!("--band {} --order {order}", flag_value(&self.band)),
            (_, Window::Hamming) => format!("--taps {taps}"),
            (_, Window::Kaiser { beta }) => format!("--taps {taps} --window kaiser={beta}"),
            (_, window) => format!("--taps {taps} --window {window:?}").to_lowercase(),
        };
        let cutoff: Vec<String> = self.cutoff.iter().map(f64::to_string).collect();
        format!(
            "{} {size} --cutoff {} --rate {}",
            flag_value(&self.kind),
            cutoff.join(","),
            self.rate
        )
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let design = Design::of_arguments(&arguments.spelled());
    let Arguments { kind, taps, order, band, cutoff, rate, window, output } = arguments;
    let band = match kind {
        Kind::Lowpass => BandName::Lowpass,
        Kind::Highpass => BandName::Highpass,
        Kind::Bandpass => BandName::Bandpass,
        Kind::Bandstop => BandName::Bandstop,
        Kind::Butterworth => band,
    };
    let band = match (band, &cutoff[..]) {
        (BandName::Lowpass, &[cutoff]) => Band::Lowpass(cutoff),
        (BandName::Highpass, &[cutoff]) => Band::Highpass(cutoff),
        (BandName::Bandpass, &[low, high]) => Band::Bandpass(low, high),
        (BandName::Bandstop, &[low, high]) => Band::Bandstop(low, high),
        (BandName::Lowpass | BandName::Highpass, _) => {
            bail!("this filter takes one cutoff, not {cutoff:?}; a band is bandpass or bandstop")
        }
        (BandName::Bandpass | BandName::Bandstop, _) => {
            bail!("this filter takes two cutoffs, F,F, not {cutoff:?}")
        }
    };
    let format = match Format::from_extension(&output) {
        None | Some(Format::Raw(_)) => Format::TEXT,
        Some(Format::Sigmf) => bail!("SigMF is for recordings; write .npy or text"),
        Some(format) => format,
    };
    let (values, frame_shape) = match (kind, order) {
        (Kind::Butterworth, None) => bail!("butterworth takes --order, not --taps"),
        (Kind::Butterworth, _) if format == Format::Wav => {
            bail!("a WAV would round the sections to f32; write .npy or text")
        }
        (Kind::Butterworth, Some(order)) => {
            (butterworth(order, band, rate)?.into_flattened(), vec![6])
        }
        _ => {
            let taps = taps.context("windowed taps take --taps; --order is for butterworth")?;
            (firwin(taps, band, window, rate)?, vec![])
        }
    };

    format.check_name(&output, None)?;
    if format == Format::Wav && f64::from(rate as u32) != rate {
        bail!("a WAV cannot have a rate of {rate}; write .npy or text");
    }
    let contents = Contents {
        kind: f64::KIND,
        frames: Some(values.len() / frame_shape.iter().product::<usize>()),
        frame_shape,
        fortran_order: false,
    };
    let metadata = design.map_or(Metadata::None, Metadata::Design);
    let options = WriteOptions { rate: Some(rate), metadata, ..WriteOptions::default() };
    let mut writer = Writer::create(&output, format, contents, &options)?;
    writer.write(&values)?;
    writer.finish()
}
