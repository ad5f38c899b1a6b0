//! A kernel of two dimensions by FFT, on strips that are read where they lie.

use std::fmt;

use firnace_kernels::Footprint;
use firnace_kernels::Plain;
use firnace_kernels::block::image_strips::{ImageStrips, SPAN};
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::image_fft::ImageFftArguments;
use firnace_kernels::grid::overlap_save::{OverlapSaveArguments, shared_bytes};
use firnace_kernels::thread::index::Divisor;

use super::family::{Kernels, Offer};
use super::segments::{BlockCost, STORE_CYCLES_PER_BYTE, Segments, block_cycles};
use crate::array::{Dimension, Edge, InOut, Method, Volume};
use crate::error::Result;
use crate::exec::arguments::{axis, conversion, footprint};
use crate::exec::sizes::{count, shape};
use crate::ops::fir::flat::Flat;
use crate::ops::fir::gpu::call::{DeviceProblem, DeviceVolume, PrefetchDistance};
use crate::ops::fir::gpu::transform::Transform;
use crate::ops::fir::problem::{Problem, Strides};

pub const NAME: &str = "image-fft";

// Fitted.
/// A block's time over that of a plain row's, for its probes and its addresses.
const BUSY_RATIO: f64 = 1.2;
/// What it is expected to lose to repairs beside direct sums, in copies. Plateaus are common in images.
const REPAIR_COPIES: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct ImageFft {
    segments: Segments,
    pub scratch_bytes: usize,
    pub table_bytes: usize,
}

/// A volume as a batch of images with interleaved channels.
struct Images<'a> {
    volume: &'a Volume,
    batch: Dimension,
    rows: Dimension,
    columns: Dimension,
    channels: usize,
}

impl<'a> Images<'a> {
    fn of(volume: &'a Volume) -> Option<Self> {
        let (before, rest) = volume.axes.split_at(volume.filtered().next()?);
        let [rows, columns, ref after @ ..] = *rest else { return None };
        let batch = match *before {
            [] => Dimension::batch(&rows.filter, 1, InOut::both(0)),
            [batch] => batch,
            _ => return None,
        };
        let channels = match *after {
            [] => 1,
            [last] if !last.is_filtered() && last.strides == InOut::both(1) => last.length,
            _ => return None,
        };
        let fits = columns.is_filtered() && columns.filter.len < SPAN as usize;
        fits.then_some(Self { volume, batch, rows, columns, channels })
    }

    fn flat(&self) -> Flat {
        let (last, axes) =
            (self.volume.filtered().next_back(), self.volume.axes.iter().enumerate());
        let span = |(number, axis): (usize, &Dimension)| {
            if Some(number) == last { SPAN as usize } else { axis.filter.len }
        };
        Flat { spans: axes.map(span).collect() }
    }

    /// The outputs across a strip.
    fn step(&self) -> usize {
        SPAN as usize + 1 - self.columns.filter.len
    }

    /// The lines of one image.
    fn lines(&self) -> usize {
        self.columns.length.div_ceil(self.step()) * self.channels
    }

    /// The sum along all strips. No edge rule shortens those, and they are numbered by their offsets.
    fn problem(&self) -> Problem {
        let mut filter = self.flat().problem(self.volume).filter;
        filter.edge = Edge::Wrap;
        let length = (self.rows.length - 1) * SPAN as usize + self.step();
        let shape = [self.batch.length * self.lines(), length + filter.len - 1, 1];
        let problem = Problem::dense(filter, shape, filter.len as i64 - 1, length);
        let InOut { input, output } = self.rows.strides.map(|along| Strides { outer: 1, along });
        Problem { input, output, ..problem }
    }

    fn strips<T: Plain>(&self) -> ImageStrips<T> {
        let InOut { input, output } = self.batch.strides.map(|stride| stride as i64);
        ImageStrips {
            rows: axis(&self.rows),
            columns: axis(&self.columns),
            image_strides: [input, output],
            channels: Divisor::new(self.channels as u32),
            lines: Divisor::new(self.lines() as u32),
            step: self.step() as u32,
        }
    }
}

impl ImageFft {
    pub fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        volume: &Volume,
        limit: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow_converting(NAME, Method::Fft, volume.types())?;
        let (&(radices, _), images) = (kernels.samples.image_fft.first()?, Images::of(volume)?);
        let problem = &images.problem();
        let transform = (Transform::of_a_block(radices), false);
        let segments =
            Segments::new(kernels, transform, problem, usize::MAX)?.in_rows(SPAN, problem)?;
        let is_repaired = segments.repair.radices.threads() == SPAN;
        (is_repaired && segments.scratch_bytes <= limit && kernels.fit(shared_bytes::<T>(radices)))
            .then_some(())?;

        let BlockCost { busy, alone, copies } =
            block_cycles::<T>(kernels.properties, &costs, radices);
        let blocks = problem.outer as f64 * segments.per_line(problem) as f64;
        let touches = volume.sizes().map(|size| costs.touch(1, images.channels, size)).sum();
        let busy = blocks
            * (BUSY_RATIO * busy + f64::from(T::PER_POINT * radices.points()) * touches)
            + STORE_CYCLES_PER_BYTE * (volume.outputs() * size_of::<T>()) as f64;
        let memory = costs.memory(volume.bytes());
        let cycles = costs.launch(busy.max(copies * memory) + REPAIR_COPIES * memory, alone);
        let spread = images.flat().spreading(volume).outputs() * size_of::<H>();
        let (scratch_bytes, table_bytes) =
            (segments.scratch_bytes, segments.table_bytes(problem) + spread);
        let cycles = segments.with_tables(&costs, problem, false, cycles);
        Some((Self { segments, scratch_bytes, table_bytes }, cycles))
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        &DeviceVolume { launcher, tables, volume, addresses, scratch }: &DeviceVolume<'_>,
    ) -> Result<()> {
        let (images, segments) =
            (Images::of(volume).expect("a part has the whole's layout"), self.segments);
        let (radices, kernel) = kernels.samples.image_fft[0];
        let (tables, problem) = (&tables.flattened(&images.flat(), volume)?, images.problem());
        let InOut { input, output } = addresses;
        let call = DeviceProblem { launcher, tables, problem, input, output, scratch };
        let (mut cut, strips) = (segments.cut::<T>(&call, scratch), images.strips());
        let ahead =
            PrefetchDistance::FAR.samples::<T>(kernels.properties) / i64::from(segments.step);
        let arguments = ImageFftArguments {
            lines: OverlapSaveArguments {
                segmentation: cut,
                spectra: segments.spectra(&call, kernel.name())?.filters,
                part_mask: 0,
                rows: 0,
                twiddles: tables.twiddles.of_block(radices, T::RIGHT_ANGLED)?,
            },
            conversion: conversion(volume, addresses),
            strips,
            transforms: Divisor::new(count(&[cut.transforms as usize])?),
            ahead: if images.channels == 1 { ahead as u32 } else { 0 },
        };
        let blocks = [problem.outer, cut.transforms as usize];
        let shape = shape(&blocks, radices.threads(), shared_bytes::<T>(radices))?;
        let writes = [footprint(volume, output), Footprint::any(cut.screen.records)];
        launcher.launch(kernel, shape, &arguments, &writes)?;
        cut.lines.extent = strips.rows.extent;
        segments.repair.launch_on(kernels, &call, cut, (arguments.conversion, strips))
    }
}

impl fmt::Display for ImageFft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.describe(NAME, f)
    }
}
