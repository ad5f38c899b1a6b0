//! The launches that copy between an array in any format and plain samples in scratch memory.

use firnace_kernels::block::plane::AXES;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::padded::{self, PaddedArguments, THREADS};
use firnace_kernels::thread::index::Divisor;
use firnace_kernels::variants::{FOR_C32, FOR_C64, FOR_F32, FOR_F64, SampleKernels};
use firnace_kernels::{Footprint, Kernel, Span};

use crate::array::{Dimension, InOut, PerAxis, Role, Volume};
use crate::error::Result;
use crate::exec::arguments::{self, axis, footprint};
use crate::exec::sizes::{count, shape};
use crate::ops::fir::flat::Strips;
use crate::runtime::Launcher;

/// The arrays of a volume, and its strips in scratch memory.
pub(super) struct Padded<'a, T: Packed> {
    pub launcher: Launcher<'a>,
    pub kernels: &'a SampleKernels<T>,
    pub volume: &'a Volume,
    pub addresses: InOut<u64>,
    pub strips: &'a [Strips],
}

impl<T: Packed> Padded<'_, T> {
    /// Fills the strips at `scratch` from the input.
    pub fn pad(&self, scratch: Span<T>, writes: Footprint) -> Result<()> {
        let arguments = self.arguments(scratch, |_, strips| {
            (strips.span, (strips.count - 1) * strips.step + strips.span)
        })?;
        self.launch(self.kernels.pad, &arguments, &[writes])
    }

    /// Fills the output from them.
    pub fn crop(&self, scratch: Span<T>) -> Result<()> {
        let arguments = self.arguments(scratch, |axis, strips| (strips.step, axis.length))?;
        self.launch(self.kernels.crop, &arguments, &[footprint(self.volume, self.addresses.output)])
    }

    fn launch(
        &self,
        kernel: &Kernel<PaddedArguments<T>>,
        arguments: &PaddedArguments<T>,
        writes: &[Footprint],
    ) -> Result<()> {
        let threads = count(&arguments.counts.map(|divisor| divisor.count as usize))?;
        self.launcher.launch(
            kernel,
            shape(&[threads.div_ceil(THREADS) as usize], THREADS, 0)?,
            arguments,
            writes,
        )
    }

    /// `extent` gives the positions to copy across one of an axis's strips, and along all of the axis.
    fn arguments(
        &self,
        scratch: Span<T>,
        extent: impl Fn(&Dimension, &Strips) -> (usize, usize),
    ) -> Result<PaddedArguments<T>> {
        let Self { volume, strips, .. } = *self;
        let first = walked(volume);
        let batches =
            (0..strips.len()).filter(|&number| number != first && strips[number].span == 1);
        let wide = (0..strips.len()).filter(|&number| number != first && strips[number].span > 1);
        let described = |number: usize| {
            let (dimension, strips) = (&volume.axes[number], &strips[number]);
            let (across, length) = extent(dimension, strips);
            let (mut axis, counts) = (axis::<T>(dimension), [strips.count, across].map(divisor));
            axis.length = divisor(length);
            padded::AxisStrips {
                axis,
                counts,
                step: strips.step as u32,
                scratch: [strips.pitch as i64, strips.stride as i64],
            }
        };
        let mut axes = [described(first); AXES];
        axes[1..]
            .iter_mut()
            .zip(batches.chain(wide))
            .for_each(|(axis, number)| *axis = described(number));

        let later = axes[1..strips.len()]
            .iter()
            .map(|axis| axis.counts.map(|divisor| divisor.count as usize));
        let [lines, across] =
            later.fold([1, 1], |all, counts| [all[0] * counts[0], all[1] * counts[1]]);
        let (length, each) = (axes[0].axis.length.count as usize, padded::each::<T>());
        let threads = (THREADS as usize / across).clamp(1, length.div_ceil(each));
        axes[0].counts = [length.div_ceil(threads * each), threads].map(divisor);
        axes[0].step = (threads * each) as u32;

        let conversion = arguments::conversion(volume, self.addresses);
        let counts =
            [count(&[lines, axes[0].counts[0].count as usize])?, count(&[across, threads])?]
                .map(Divisor::new);
        Ok(PaddedArguments { conversion, scratch, counts, rank: strips.len() as u32, axes })
    }
}

fn divisor(count: usize) -> Divisor {
    Divisor::new(count as u32)
}

/// The axis that a thread goes along: the first that is filtered, or else the longest.
fn walked(volume: &Volume) -> usize {
    let longest = || (0..volume.axes.len()).max_by_key(|&axis| volume.axes[axis].length);
    volume.filtered().next().or_else(longest).unwrap_or(0)
}

/// Runs a volume whose filters are all one tap of 1. Its input or its output holds plain samples.
pub(crate) fn copy(launcher: Launcher<'_>, volume: &Volume, addresses: InOut<u64>) -> Result<()> {
    match (volume.types().real_bytes, volume.types().parts) {
        (4, 1) => copy_by(&FOR_F32, launcher, volume, addresses),
        (4, _) => copy_by(&FOR_C32, launcher, volume, addresses),
        (_, 1) => copy_by(&FOR_F64, launcher, volume, addresses),
        _ => copy_by(&FOR_C64, launcher, volume, addresses),
    }
}

fn copy_by<T: Packed>(
    kernels: &SampleKernels<T>,
    launcher: Launcher<'_>,
    volume: &Volume,
    addresses: InOut<u64>,
) -> Result<()> {
    let mut volume = volume.clone();
    let turns = volume.conversion.shift.turns();
    for axis in volume
        .axes
        .iter_mut()
        .filter(|axis| !turns && axis.start == 0 && axis.length == axis.samples)
    {
        axis.role = Role::Batch;
    }
    let volume = &volume.merged();
    // The array of plain samples takes the place of scratch memory.
    let loads = volume.conversion.output.is_none();
    let first = walked(volume);
    let strips = volume.axes.iter().enumerate().map(|(number, axis)| {
        let (count, span) = if number < first { (axis.length, 1) } else { (1, axis.length) };
        let stride = if loads { axis.strides.output } else { axis.strides.input };
        Strips { count, step: span, span, pitch: stride, stride }
    });
    let spans = addresses.zip_with(volume.extents(), |address, len| Span::new(address, len as u64));
    let padded =
        Padded { launcher, kernels, volume, addresses, strips: &strips.collect::<PerAxis<_>>() };
    if loads {
        padded.pad(spans.output, footprint(volume, addresses.output))
    } else {
        padded.crop(spans.input)
    }
}
