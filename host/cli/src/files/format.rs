//! The kinds of file and of stored sample that a user can name.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::encoding::Integer;
use super::{Encoding, Header, Metadata, Number};
use crate::value::Kind;

/// The kind of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Wav,
    Sigmf,
    Text { separator: char },
    Raw(RawFormat),
}

/// Extensions of formats that are never written.
const FOREIGN: &str = "aac aif aifc aiff au caf flac m4a mp3 ogg opus w64 wma \
                       h5 hdf5 json mat npz sigmf parquet xls xlsx gz zip jpeg jpg png tif tiff";

impl Format {
    pub const TEXT: Self = Self::Text { separator: ' ' };

    /// The format that a file's extension announces.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "npy" => Some(Self::Npy),
            "wav" | "wave" | "amb" => Some(Self::Wav),
            "sigmf-meta" | "sigmf-data" => Some(Self::Sigmf),
            other => Self::from_str(&type_name(other), false).ok(),
        }
    }

    /// A .dat file is text, unless a flag or the input shows that it is raw.
    pub fn is_dat(path: &Path) -> bool {
        extension(path) == "dat"
    }

    /// Frames of channels, one after another in time.
    pub fn is_recording(self) -> bool {
        matches!(self, Self::Wav | Self::Sigmf | Self::Raw(_))
    }

    /// Refuses this format, which `flag` gave, for a file whose name shows another raw type.
    pub fn check_flag(self, path: &Path, flag: &str) -> Result<()> {
        let (extension, name) = (extension(path), flag_value(&self));
        ensure!(
            !is_type_name(&type_name(&extension)) || type_name(&extension) == name,
            "{flag} is {name}, but the name of {} says {extension}; leave out the flag, or rename the file",
            path.display()
        );
        Ok(())
    }

    /// Refuses to write this format under a name that would make other programs misread it.
    pub fn check_name(self, path: &Path, narrow: Option<OutputType>) -> Result<()> {
        let extension = extension(path);
        let named = type_name(&extension);
        let names_a_type =
            is_type_name(&named) || FOREIGN.split(' ').any(|foreign| foreign == extension);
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
            !names_a_type || code.as_ref().is_some_and(|code| named == type_name(code)),
            "{} would hold {}, not .{extension}; give it another extension",
            path.display(),
            code.map_or(self.to_string(), |code| format!("raw {code} samples"))
        );
        Ok(())
    }
}

/// The values of `--format`.
impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Format>> = LazyLock::new(|| {
            let texts = [',', '\t', ' '].map(|separator| Format::Text { separator });
            RawFormat::value_variants().iter().copied().map(Format::Raw).chain(texts).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Raw(raw) => raw.to_possible_value(),
            Self::Text { separator: ',' } => Some("csv".into()),
            Self::Text { separator: '\t' } => Some("tsv".into()),
            Self::Text { .. } => Some("txt".into()),
            Self::Npy | Self::Wav | Self::Sigmf => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Npy => write!(out, "a .npy array"),
            Self::Wav => write!(out, "a WAV"),
            Self::Sigmf => write!(out, "SigMF"),
            Self::Text { .. } => write!(out, "text"),
            Self::Raw(raw) => write!(out, "raw {} samples", flag_value(raw)),
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// A type as `--format` spells it, from the spellings of GNU Radio, UHD and SigMF too.
fn type_name(extension: &str) -> String {
    match extension {
        "cfile" | "fc32" => "cf32".into(),
        "fc64" => "cf64".into(),
        "sc16" | "sc8" => extension.replace("sc", "cs"),
        other if is_type_name(other) => other.replace('i', "s"),
        other => other.into(),
    }
}

fn is_type_name(name: &str) -> bool {
    let bits = name.trim_start_matches(['c', 'b']).strip_prefix(['f', 'i', 's', 'u']);
    matches!(bits, Some("8" | "16" | "24" | "32" | "64"))
}

/// As it is typed.
pub fn flag_value(value: &impl ValueEnum) -> String {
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
        Encoding::new(number, complex, false)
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

    /// What holds these samples in place of floats.
    pub fn narrow(self) -> Option<OutputType> {
        match self {
            Self::S16 | Self::Cs16 => Some(OutputType::I16),
            Self::U8 | Self::Cu8 => Some(OutputType::U8),
            Self::S8 | Self::Cs8 => Some(OutputType::I8),
            Self::F32 | Self::F64 | Self::Cf32 | Self::Cf64 => None,
        }
    }

    /// Whether `header` describes samples of this type.
    pub fn describes(self, header: &Header) -> bool {
        self.encoding() == header.encoding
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
            Format::Sigmf => !matches!(self, Self::I24 | Self::F16 | Self::Bf16),
            Format::Raw(_) => true,
            Format::Text { .. } => false,
        };
        ensure!(
            fits,
            "{format} cannot hold {} samples; choose another --output-type, or another OUT",
            flag_value(&self)
        );
        let scaled = match input.encoding.number {
            _ if format == Format::Wav || matches!(input.metadata, Metadata::Wav(_)) => true,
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
