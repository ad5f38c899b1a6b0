//! A small file read whole: taps or coefficients.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray::{ArrayD, IxDyn};
use num_complex::Complex64;

use super::{Design, Format, Metadata, Purpose, RawFormat, Reader};

pub struct Numbers {
    pub name: String,
    pub values: ArrayD<Complex64>,
    pub complex: bool,
    /// The sample rate of a recording.
    pub rate: Option<f64>,
    pub design: Option<Design>,
}

impl Numbers {
    /// A file that shows no format is `raw`, or else text.
    /// A recording gives a row for each channel, or a list if it has only one.
    pub fn read(
        path: &Path,
        raw: Option<RawFormat>,
        purpose: Purpose,
        limit: usize,
    ) -> Result<Self> {
        let what = purpose.noun();
        if let Some(raw) = raw {
            Format::Raw(raw).check_flag(path, "--taps-format")?;
        }
        let mut reader = Reader::open(path, Some(raw.map_or(Format::TEXT, Format::Raw)), purpose)?;
        let (name, header, mut head) = (reader.name.clone(), reader.header.clone(), Vec::new());
        if let Some(count) = reader.count() {
            ensure!(count <= limit, "{name} holds {count} {what}; the limit is {limit}");
        }
        reader.read(limit + 1, &mut head)?;
        let (count, has_frames) = (head.len(), reader.format.is_recording());
        ensure!(count > 0, "{name} holds no {what}: it is empty");
        ensure!(count <= limit, "{name} holds more {what} than the limit of {limit}");
        let mut values = reader.read_rest(head)?;
        if has_frames && header.frame_samples() == 1 {
            values = values.into_shape_with_order(IxDyn(&[count]))?;
        } else if has_frames {
            values = values.reversed_axes();
        }
        let design = match &header.metadata {
            Metadata::Design(design) => Some(design.clone()),
            // A WAV that was resampled keeps its tags.
            Metadata::Wav(tags) => tags.design().filter(|design| Some(design.rate) == header.rate),
            _ => None,
        };
        Ok(Self { name, values, complex: header.kind().complex, rate: header.rate, design })
    }
}
