//! A filter for each axis of an array: a launch for each, or one for the last two, band by band through
//! scratch memory.

use std::fmt;
use std::ops::Range;

use firnace_kernels::grid::separable::Join;

use super::filter::{GpuFilter, LineKernels};
use super::kernels::FusedPasses;
use super::planner::{PassSchedule, PassStage};
use crate::array::{InOut, PerAxis, Role, Volume};
use crate::error::{Error, Result};
use crate::exec::{
    Address, Addresses, Cutter, Launchable, Requirements, Step, TakeStep, launch_shape,
};
use crate::runtime::{Allocator, Launcher, Memory};

/// The filters that a volume's roles number.
pub(crate) struct Passes<'a> {
    pub filters: PerAxis<&'a GpuFilter>,
    pub volume: &'a Volume,
    /// With one, two more filters are a second term.
    pub join: Option<Join>,
}

impl Passes<'_> {
    pub fn steps(&self, allocator: &Allocator, take: &mut TakeStep<'_>) -> Result<()> {
        Step::check_count(self.volume.outputs() as u128)?;
        let limit = self.filters[0].scratch_limit(allocator);
        let key = (self.volume.clone(), limit);
        let PassSchedule { band, between, stages } =
            self.filters[0].schedules.get(&key, || self.fastest(limit))?;
        let scratch_offset = between * (stages.len() - 1).min(2);
        for (band, first) in self.volume.parts(band) {
            let mut input = Address::Input(first.input);
            for (stage, (axes, kind)) in stages.iter().enumerate() {
                let output = match stage + 1 == stages.len() {
                    true => Address::Output(first.output),
                    false => Address::Scratch(stage % 2 * between),
                };
                let volume = &band.step(axes.clone());
                let mut take_at = |kernels: &dyn Launchable, offsets: InOut<usize>| {
                    take(Step {
                        is_only: false,
                        kernels,
                        stage,
                        input: input + offsets.input,
                        output: output + offsets.output,
                        scratch_offset,
                    })
                };
                match *kind {
                    PassStage::Single { number, recipe } => volume.lines().1.try_for_each(|part| {
                        let (filter, batch) = (self.filters[number], part.problem.into());
                        take_at(&LineKernels { filter, recipe, batch }, part.offsets)
                    }),
                    PassStage::Fused { numbers, recipe, microseconds } => {
                        let mut filters =
                            PerAxis::from_iter(numbers.map(|number| self.filters[number]));
                        if self.join.is_some() {
                            filters.extend_from_slice(&self.filters[2..]);
                        }
                        take_at(
                            &FusedKernel { filters, recipe, volume, microseconds },
                            InOut::both(0),
                        )
                    }
                }?;
                input = output;
            }
        }
        Ok(())
    }

    fn fastest(&self, limit: usize) -> Result<PassSchedule> {
        let time = |PassSchedule { band, stages, .. }: &PassSchedule| {
            let each = stages.iter().map(|(_, stage)| match stage {
                PassStage::Single { recipe, .. } => recipe.requirements.microseconds,
                PassStage::Fused { microseconds, .. } => *microseconds,
            });
            each.sum::<f64>() / band.iter().product::<usize>() as f64
        };
        if self.join.is_some() {
            let reason = "it takes short filters by parts, on the last two axes of plain images";
            let refusal = || Error::KernelRefused { kernel: "separable", reason: reason.into() };
            return self.schedule(true, limit)?.ok_or_else(refusal);
        }
        // Half of the scratch memory holds a band between the stages, and half is the stages' own.
        match (self.schedule(true, limit / 2), self.schedule(false, limit / 2)) {
            (Ok(Some(fused)), Ok(Some(apart))) if time(&apart) <= time(&fused) => Ok(apart),
            (Ok(Some(fused)), _) => Ok(fused),
            (_, apart) => Ok(apart?.expect("every axis can take a stage of its own")),
        }
    }

    /// `None` if it `fuses` the last two axes, and no kernel does that.
    fn schedule(&self, fuses: bool, limit: usize) -> Result<Option<PassSchedule>> {
        let volume = self.volume;
        let mut ranges: PerAxis<Range<usize>> =
            volume.filtered().map(|axis| axis..axis + 1).collect();
        if let (true, [.., down, along]) = (fuses, &mut ranges[..]) {
            down.end = along.end;
            ranges.pop();
        }
        let between = |band: &[usize]| {
            let outputs = ranges[..ranges.len() - 1].iter().map(|axes| {
                let lens = volume.axes.iter().zip(band).enumerate();
                let lens = lens.map(|(number, (axis, &len))| {
                    if number < axes.end || !axis.is_filtered() { len } else { axis.samples }
                });
                lens.fold(volume.types().sample_bytes(), usize::saturating_mul)
            });
            outputs.max().unwrap_or(0)
        };
        let mut cutter = Cutter::new(&volume.shape(), between);
        cutter.piece = launch_shape(volume, 1);
        for axis in 0..=ranges[0].start {
            cutter.shrink(axis, 1, limit / (ranges.len() - 1).clamp(1, 2));
        }

        let (first_band, mut stages) = (volume.first_part(&cutter.piece), PerAxis::new());
        let number =
            |axis: usize| if let Role::Pass(number) = volume.axes[axis].role { number } else { 0 };
        for axes in &ranges {
            let numbers = [axes.start, axes.end - 1].map(number);
            let ([first, last], part) = (
                numbers.map(|number| &*self.filters[number].engine),
                first_band.step(axes.clone()),
            );
            let stage = match part.lines().1.next() {
                Some(lines) if axes.len() == 1 => {
                    let recipe = first.choose(&lines.problem, limit)?;
                    PassStage::Single { number: numbers[0], recipe }
                }
                _ => match first.fuse(last, &part, self.join) {
                    Some((recipe, microseconds)) => {
                        PassStage::Fused { numbers, recipe, microseconds }
                    }
                    None => return Ok(None),
                },
            };
            stages.push((axes.clone(), stage));
        }
        let between = cutter.size().next_multiple_of(Memory::ALIGNMENT);
        Ok(Some(PassSchedule { between, band: cutter.piece, stages }))
    }
}

/// One kernel for a filter down the columns and one along the rows.
struct FusedKernel<'a> {
    filters: PerAxis<&'a GpuFilter>,
    recipe: FusedPasses,
    volume: &'a Volume,
    microseconds: f64,
}

impl Launchable for FusedKernel<'_> {
    fn requirements(&self) -> Requirements {
        let table_bytes = self.filters.iter().map(|filter| filter.tables.bytes()).sum();
        Requirements { table_bytes, microseconds: self.microseconds, ..Requirements::NONE }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let tables: PerAxis<_> = self.filters.iter().map(|filter| &filter.tables).collect();
        self.filters[0].engine.launch_fused(
            &self.recipe,
            launcher,
            &tables,
            self.volume,
            at.arrays(),
        )
    }
}

impl fmt::Display for FusedKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.recipe.fmt(f)
    }
}
