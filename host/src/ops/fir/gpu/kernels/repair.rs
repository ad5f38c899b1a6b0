//! The launch that follows every launch of transforms, and does again what they got wrong.

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::image_strips::ImageStrips;
use firnace_kernels::block::probes::{Probes, bearable_ratio};
use firnace_kernels::block::screen::Screen;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::stored::Conversion;
use firnace_kernels::block::tap_box::TapBox;
use firnace_kernels::grid::overlap_save::Segmentation;
use firnace_kernels::grid::repair::{RepairArguments, shared_bytes, tile_len};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::{Footprint, Span};

use super::family::Kernels;
use crate::array::{Dimension, Filter, InOut};
use crate::error::Result;
use crate::exec::arguments;
use crate::exec::sizes::{count, of_size, shape};
use crate::ops::fir::gpu::call::DeviceProblem;

/// Fitted: transforming one part of the taps costs as much as summing this many directly.
const PART_TAPS: u32 = 200;

/// The threads that fit in a multiprocessor's registers.
const RESIDENT_THREADS: u32 = 256;

#[derive(Clone, Copy, Debug)]
pub struct Repair {
    pub radices: Radices,
    /// The outputs that it takes at a time.
    tile: u32,
    /// The name of its kernel.
    pub kernel: &'static str,
}

impl Repair {
    /// The smallest whose transform takes the filter whole, or else the largest that fits the GPU.
    pub fn choose<T: Packed, H>(kernels: &Kernels<T, H>, filter: &Filter) -> Option<Self> {
        let sizes = kernels.samples.repair.iter().map(|&(radices, kernel)| Self {
            radices,
            tile: tile_len::<T>(radices),
            kernel: kernel.name(),
        });
        let fitting = sizes.filter(|size| kernels.fit(shared_bytes::<T>(size.radices)));
        fitting.reduce(
            |small, large| {
                if filter.reach() <= small.tile as usize { small } else { large }
            },
        )
    }

    /// The size of the record of a transform with so many outputs.
    pub fn record_bytes(&self, outputs: u32) -> usize {
        4 * Screen::record_words(outputs.div_ceil(self.tile)) as usize
    }

    /// For `records` at `address`, each of a transform with up to so many `outputs`.
    pub fn screen(
        &self,
        call: &DeviceProblem<'_>,
        (address, records, per_outer): (u64, usize, usize),
        outputs: u32,
    ) -> Screen {
        let filter = &call.problem.filter;
        // What holds for the shortest phase holds for all.
        let taps = call.tables.shape(filter.len / filter.up);
        let probed = if filter.skips_zeros { taps.core() } else { taps };
        Screen {
            records: Span::new(address, (records * self.record_bytes(outputs) / 4) as u64),
            per_outer: per_outer as u32,
            tiles: outputs.div_ceil(self.tile),
            tile_log2: self.tile.ilog2(),
            ratio: bearable_ratio(taps.taps()),
            keeps_ranges: !filter.is_plain && filter.parts == 1 && call.tables.may_have_one_sign,
            is_one_run: probed.taps() == taps.taps() && taps.rank == 0,
            probes: if filter.is_plain {
                Probes::NONE
            } else {
                Probes::new(&probed, outputs, self.tile)
            },
        }
    }

    pub fn launch<T: Packed, H>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        segmentation: Segmentation<T>,
    ) -> Result<()> {
        // Without a step, nothing else of these is looked at.
        let (line, one) = (
            arguments::axis(&Dimension::batch(&call.problem.filter, 1, InOut::both(0))),
            Divisor::new(1),
        );
        let strips = ImageStrips {
            rows: line,
            columns: line,
            image_strides: [0; 2],
            channels: one,
            lines: one,
            step: 0,
        };
        self.launch_on(kernels, call, segmentation, (call.conversion(), strips))
    }

    /// [`Self::launch`] for lines that may be strips of the arrays in a conversion.
    pub fn launch_on<T: Packed, H>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        segmentation: Segmentation<T>,
        (conversion, strips): (Conversion<T::Real>, ImageStrips<T>),
    ) -> Result<()> {
        let (problem, tables, radices) = (&call.problem, call.tables, self.radices);
        let (filter, whole) = (&problem.filter, &tables.filter);
        let (transforms, each) = (segmentation.transforms, segmentation.screen.tiles);
        let together = (self.tile / segmentation.step).max(1);
        let counts =
            [problem.inner, filter.up, each as usize, transforms.div_ceil(together) as usize];
        let tiles = count(&[problem.outer, count(&counts)? as usize])?;
        let taps = tables.shape(filter.reach());
        let chains = [whole.partial_sums(), whole.sums_per_block()].map(|count| count as u32);
        let arguments = RepairArguments {
            conversion,
            segmentation,
            strips,
            taps: tables.reals(problem)?,
            summaries: tables.summaries(problem)?,
            twiddles: tables.twiddles.of_block(radices, T::RIGHT_ANGLED)?,
            shape: taps,
            tiles,
            counts: counts.map(|count| Divisor::new(count as u32)),
            together,
            rounds: self.rounds(&taps, filter),
            chains: if filter.sums_plateaus() { chains } else { [0; 2] },
            tap_parts: filter.tap_parts as u32,
            is_plain: filter.is_plain,
            skips_zeros: filter.skips_zeros,
            is_mean: filter.gain == Some(1.0),
        };
        let (properties, bytes) = (kernels.properties, shared_bytes::<T>(radices));
        let resident =
            (RESIDENT_THREADS / radices.threads()).min(properties.shared_bytes_per_block / bytes);
        // An odd number, so that the first tiles of many lines fall to different blocks.
        let blocks = tiles.min((resident * properties.multiprocessors - 1) | 1);
        let shape = shape(&[blocks as usize], radices.threads(), bytes)?;
        let writes = [Footprint::any(conversion.output.bytes)];
        call.launcher.launch(of_size(kernels.samples.repair, radices), shape, &arguments, &writes)
    }

    /// How many transforms of a tile cost less than its direct sums.
    fn rounds(&self, taps: &TapBox, filter: &Filter) -> u32 {
        let parts = (filter.reach() as u32).div_ceil(self.tile);
        let parts = parts.min(taps.rows * taps.run.div_ceil(self.tile));
        taps.taps() * filter.parts as u32 / (parts * PART_TAPS)
    }
}
