//! Launches the sum and the prefix sum.
//!
//! Blocks cannot wait for each other, so both work in levels, with a launch for each: the sums of the
//! input's tiles, then the sums of the tiles of those, and so on.

use firnace::{DeviceBuffer, LoadedKernel, Result};
use firnace_kernels::{Footprint, Span};
use my_kernels::sums::{SCAN_TILES, ScanTiles, TILE_SUMS, TileSums, shape};

use crate::ptx;

/// The sum of a buffer, modulo 2^32.
pub struct Sum<'a> {
    input: &'a DeviceBuffer<u32>,
    /// The last has one element.
    levels: Vec<DeviceBuffer<u32>>,
    tile_sums: LoadedKernel<TileSums>,
}

impl<'a> Sum<'a> {
    /// Loads the kernel and allocates the levels, on the buffer's device.
    pub fn of(input: &'a DeviceBuffer<u32>) -> Result<Self> {
        let (device, mut levels, mut len) = (input.device(), Vec::new(), input.len());
        while levels.is_empty() || len > 1 {
            len = shape(len as u64).blocks as usize;
            levels.push(DeviceBuffer::zeroed(device, len)?);
        }
        Ok(Self { input, levels, tile_sums: LoadedKernel::new(&TILE_SUMS, ptx::module, device)? })
    }

    /// Queues the work, and gives the buffer of one element that the sum goes to.
    pub fn run(&mut self) -> Result<&DeviceBuffer<u32>> {
        let count = self.levels.len();
        self.fill_levels(count)?;
        Ok(&self.levels[count - 1])
    }

    /// Queues the first `count` levels, and gives their spans.
    fn fill_levels(&mut self, count: usize) -> Result<Vec<Span<u32>>> {
        let (mut input, mut filled) = (self.input.view().span()?, Vec::new());
        for level in &mut self.levels[..count] {
            let sums = level.view_mut().span()?;
            let job = TileSums { input, sums };
            // SAFETY: the PTX is this kernel's, the buffers are alive and whole, and each tile has a sum.
            unsafe { self.tile_sums.launch(shape(input.len()), &job, &[Footprint::of(sums)])? };
            filled.push(sums);
            input = sums;
        }
        Ok(filled)
    }
}

/// For each element of a buffer, its sum with all before it, modulo 2^32.
pub struct PrefixSum<'a> {
    sum: Sum<'a>,
    output: DeviceBuffer<u32>,
    scan_tiles: LoadedKernel<ScanTiles>,
}

impl<'a> PrefixSum<'a> {
    /// Loads the kernels and allocates the levels and the output, on the buffer's device.
    pub fn of(input: &'a DeviceBuffer<u32>) -> Result<Self> {
        Ok(Self {
            sum: Sum::of(input)?,
            output: DeviceBuffer::zeroed(input.device(), input.len())?,
            scan_tiles: LoadedKernel::new(&SCAN_TILES, ptx::module, input.device())?,
        })
    }

    /// Queues the work, and gives the buffer that the sums go to.
    pub fn run(&mut self) -> Result<&DeviceBuffer<u32>> {
        // From the level that fits in one tile down, each is scanned in place for the one below it.
        let levels = self.sum.fill_levels(self.sum.levels.len() - 1)?;
        let whole = (self.sum.input.view().span()?, self.output.view_mut().span()?);
        let mut totals = Span::new(0, 0);
        for (input, output) in levels.into_iter().rev().map(|level| (level, level)).chain([whole]) {
            let job = ScanTiles { input, output, totals };
            // SAFETY: as in `fill_levels`.
            unsafe { self.scan_tiles.launch(shape(input.len()), &job, &[Footprint::of(output)])? };
            totals = output;
        }
        Ok(&self.output)
    }
}
