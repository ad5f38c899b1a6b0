//! The kinds of file and of stored sample that a user can name.

use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::encoding::Integer;
use super::{Encoding, Header, Number};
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
    pub fn check_name(self, path: &Path, narrow: Option<OutputType>) -> Result<()> {
        let extension = extension(path);
        let named = match extension.as_str() {
            // GNU Radio's and UHD's spellings.
            "cfile" | "fc32" => "cf32",
            "fc64" => "cf64",
            "sc16" => "cs16",
            other => other,
        };
        let bits = named.trim_start_matches(['c', 'b']).strip_prefix(['f', 'i', 's', 'u']);
        let names_a_type = matches!(bits, Some("8" | "16" | "24" | "32" | "64"))
            || FOREIGN.split(' ').any(|foreign| foreign == named);
        let code = match (self, narrow) {
            (Self::Raw(raw), Some(narrow)) if raw.encoding().complex => {
                Some(format!("c{}", flag_value(&narrow)))
            }
            (Self::Raw(raw), narrow) => {
                Some(narrow.map_or(flag_value(&raw), |narrow| flag_value(&narrow)))
            }
            _ => None,
        };
        ensure!(
            !names_a_type
                || code
                    .as_ref()
                    .is_some_and(|code| named.replace('s', "i") == code.replace('s', "i")),
            "{} would hold {}, not .{extension}; give it another extension",
            path.display(),
            code.map_or(self.to_string(), |code| format!("raw {code} samples"))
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
    U8,
    S8,
    Cu8,
    Cs8,
}

impl RawFormat {
    pub(super) fn encoding(self) -> Encoding {
        let signed_byte = Number::Integer(Integer { bytes: 1, signed: true, scaled: true });
        let (number, complex) = match self {
            Self::F32 => (Number::F32, false),
            Self::F64 => (Number::F64, false),
            Self::Cf32 => (Number::F32, true),
            Self::Cf64 => (Number::F64, true),
            Self::S16 => (Number::pcm(2), false),
            Self::Cs16 => (Number::pcm(2), true),
            Self::U8 => (Number::pcm(1), false),
            Self::S8 => (signed_byte, false),
            Self::Cu8 => (Number::pcm(1), true),
            Self::Cs8 => (signed_byte, true),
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum OutputType {
    U8,
    I8,
    U16,
    I16,
    I24,
    F16,
    Bf16,
}

impl OutputType {
    /// Integers are scaled as PCM if they come from it or go to a WAV, and keep their values if they come
    /// from an array of integers. Otherwise they are written as `format` reads them.
    pub fn number(self, format: Format, input: &Header) -> Result<Number> {
        let fits = match format {
            Format::Wav => matches!(self, Self::I16 | Self::I24),
            Format::Npy => !matches!(self, Self::I24 | Self::Bf16),
            Format::Raw(_) => true,
            Format::Text { .. } => false,
        };
        ensure!(
            fits,
            "{format} cannot hold {} samples; choose another --output-type, or another OUT",
            flag_value(&self)
        );
        let scaled = match input.encoding.number {
            _ if format == Format::Wav || input.audio.is_some() => true,
            Number::Integer(integer) => integer.scaled,
            _ => format != Format::Npy,
        };
        let integer = |bytes, signed| Number::Integer(Integer { bytes, signed, scaled });
        Ok(match self {
            Self::U8 => integer(1, false),
            Self::I8 => integer(1, true),
            Self::U16 => integer(2, false),
            Self::I16 => integer(2, true),
            Self::I24 => integer(3, true),
            Self::F16 => Number::F16,
            Self::Bf16 => Number::Bf16,
        })
    }
}
