//! A file of any length as pieces of whole frames, and where those lie in time and frequency.

use std::fmt;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};

use crate::files::Reader;
use crate::signal::{self, PIECE_BYTES};
use crate::value::Value;

/// The axes of a spectrogram. Without a rate, they count samples and cycles a sample.
pub struct Scales {
    pub size: usize,
    pub hop: usize,
    pub rate: Option<f64>,
    pub is_two_sided: bool,
}

impl Scales {
    pub fn bins(&self) -> usize {
        if self.is_two_sided { self.size } else { self.size / 2 + 1 }
    }

    pub fn negative_bins(&self) -> usize {
        if self.is_two_sided { self.size / 2 } else { 0 }
    }

    pub fn bin_width(&self) -> f64 {
        self.rate.unwrap_or(1.0) / self.size as f64
    }

    /// Those of the bins, from the lowest up.
    pub fn frequencies(&self) -> Vec<f64> {
        (0..self.bins())
            .map(|bin| (bin as f64 - self.negative_bins() as f64) * self.bin_width())
            .collect()
    }

    /// That of a frame's middle.
    pub fn time(&self, frame: f64) -> f64 {
        (frame * self.hop as f64 + self.size as f64 / 2.0) / self.rate.unwrap_or(1.0)
    }

    /// Those of time and of frequency.
    pub fn units(&self) -> [&'static str; 2] {
        if self.rate.is_some() { ["s", "Hz"] } else { ["samples", "cycles/sample"] }
    }
}

impl fmt::Display for Scales {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([time, frequency], step) = (self.units(), self.hop as f64 / self.rate.unwrap_or(1.0));
        let (width, first) =
            (self.bin_width() as f32, -(self.negative_bins() as f64) * self.bin_width() + 0.0);
        write!(
            out,
            "bins of {width} {frequency} from {} on, frames every {} {time}",
            first as f32, step as f32
        )?;
        if self.rate.is_none() {
            write!(out, "; for hertz and seconds, give --rate")
        } else {
            Ok(())
        }
    }
}

/// Reads a file piece by piece, with a row for each channel.
pub struct WholeFrames<T> {
    reader: Reader,
    /// The length of each channel, if they lie one after another in the file.
    planar: Option<usize>,
    /// The samples of each channel that have been read, and the latest of them, from the next frame's start on.
    position: usize,
    held: Array2<T>,
    /// How many to read at a time.
    piece: usize,
    progress: ProgressBar,
}

impl<T: Value> WholeFrames<T> {
    /// It reads at least `size` samples of each channel, if there are as many.
    pub fn open(reader: Reader, axis: usize, size: usize) -> Result<Self> {
        let (header, name) = (&reader.header, &reader.name);
        let shape = header.shape(0);
        ensure!(
            shape.len() <= 2,
            "{name} has shape {}, but must be a list or a table",
            header.shape_text()
        );
        let channels = if shape.len() == 2 { shape[1 - axis] } else { 1 };
        ensure!(channels > 0, "{name} has no channels");
        let planar = (channels > 1 && header.fortran_order == (axis == 0)).then_some(shape[axis]);
        // A pipe gives the second channel only after all of the first.
        let whole = planar.filter(|_| !reader.can_seek());
        let piece = whole.unwrap_or((PIECE_BYTES / size_of::<T>() / channels).max(2 * size));
        let (held, progress) =
            (Array2::default([channels, 0]), signal::progress_bar(reader.count())?);
        let mut frames = Self { reader, planar, position: 0, held, piece, progress };
        frames.read()?;
        Ok(frames)
    }

    pub fn channels(&self) -> usize {
        self.held.nrows()
    }

    pub fn held(&self) -> usize {
        self.held.ncols()
    }

    fn read(&mut self) -> Result<()> {
        let (channels, mut samples) = (self.channels(), Vec::new());
        let rows = match self.planar {
            Some(len) => {
                let count = self.piece.min(len - self.position);
                for channel in 0..channels {
                    if self.reader.can_seek() {
                        self.reader.seek(channel * len + self.position)?;
                    }
                    self.reader.read(count, &mut samples)?;
                }
                ArrayView2::from_shape([channels, count], &samples)?
            }
            None => {
                self.reader.read(self.piece * channels, &mut samples)?;
                ArrayView2::from_shape([samples.len() / channels, channels], &samples)?
                    .reversed_axes()
            }
        };
        (self.held, self.position) =
            (concatenate(Axis(1), &[self.held.view(), rows])?, self.position + rows.ncols());
        self.progress.inc(samples.len() as u64);
        Ok(())
    }

    /// The samples of the next frames, and the number of those. Their spectra take about as much as a piece.
    pub fn next(&mut self, size: usize, hop: usize) -> Result<Option<(Array2<T>, usize)>> {
        if self.held() < size {
            self.read()?;
        }
        let Some(room) = self.held().checked_sub(size) else { return Ok(None) };
        let count = (room / hop + 1)
            .min((2 * PIECE_BYTES / size_of::<T>() / self.channels() / size).max(1));
        let samples =
            self.held.slice(s![.., ..(count - 1) * hop + size]).as_standard_layout().into_owned();
        self.held.slice_collapse(s![.., count * hop..]);
        Ok(Some((samples, count)))
    }
}
