//! The kinds of file and of stored sample that a user can name.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::{Encoding, Number};
use crate::value::Kind;

/// The kind of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Wav,
    Text { separator: char },
    Raw(RawFormat),
}

/// Extensions of formats that are never written.
const FOREIGN: &str = "aac aif aifc aiff au caf flac m4a mp3 ogg opus w64 wma \
                       h5 hdf5 json mat npz parquet xls xlsx gz zip jpeg jpg png tif tiff";

impl Format {
    pub const TEXT: Self = Self::Text { separator: ' ' };

    /// The format that a file's extension announces.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "npy" => Some(Self::Npy),
            "wav" | "wave" => Some(Self::Wav),
            "txt" => Some(Self::TEXT),
            "csv" => Some(Self::Text { separator: ',' }),
            "tsv" => Some(Self::Text { separator: '\t' }),
            _ => None,
        }
    }

    /// Refuses to write this format under a name that would make other programs misread it.
    pub fn check_name(self, path: &Path) -> Result<()> {
        let extension = extension(path);
        let named = match extension.as_str() {
            // GNU Radio's and UHD's spellings.
            "cfile" | "fc32" => "cf32",
            "fc64" => "cf64",
            "sc16" => "cs16",
            other => other,
        };
        let bits = named.strip_prefix('c').unwrap_or(named).strip_prefix(['f', 'i', 's', 'u']);
        let names_a_type = matches!(bits, Some("8" | "16" | "24" | "32" | "64"))
            || FOREIGN.split(' ').any(|foreign| foreign == named);
        ensure!(
            !names_a_type || RawFormat::from_str(named, false).map(Self::Raw) == Ok(self),
            "{} would hold {self}, not .{extension}; give it another extension",
            path.display()
        );
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Npy => write!(out, "a .npy array"),
            Self::Wav => write!(out, "a WAV"),
            Self::Text { .. } => write!(out, "text"),
            Self::Raw(raw) => write!(out, "raw {} samples", flag_value(raw)),
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// As it is typed.
fn flag_value(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// Little-endian samples with no header. The `c` formats hold pairs: real, then imaginary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RawFormat {
    F32,
    F64,
    Cf32,
    Cf64,
    S16,
    Cs16,
}

impl RawFormat {
    pub(super) fn encoding(self) -> Encoding {
        let (number, complex) = match self {
            Self::F32 => (Number::F32, false),
            Self::F64 => (Number::F64, false),
            Self::Cf32 => (Number::F32, true),
            Self::Cf64 => (Number::F64, true),
            Self::S16 => (Number::pcm(2), false),
            Self::Cs16 => (Number::pcm(2), true),
        };
        Encoding { number, complex, big_endian: false }
    }

    /// The float type of this kind.
    pub fn of(kind: Kind) -> Self {
        match (kind.complex, kind.double) {
            (false, false) => Self::F32,
            (false, true) => Self::F64,
            (true, false) => Self::Cf32,
            (true, true) => Self::Cf64,
        }
    }

    pub fn is_float(self) -> bool {
        self == Self::of(self.encoding().kind())
    }
}

/// What an output may hold in place of floats.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum OutputType {
    I16,
    I24,
}

impl OutputType {
    pub fn number(self, format: Format) -> Result<Number> {
        Ok(match (self, format) {
            (Self::I16, Format::Wav) => Number::pcm(2),
            (Self::I24, Format::Wav) => Number::pcm(3),
            _ => bail!("--output-type {} is for a WAV, but OUT is {format}", flag_value(&self)),
        })
    }
}
