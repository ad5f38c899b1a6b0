//! The step of a call for spectra.

use std::fmt;

use firnace_kernels::block::bins::Quantity;

use super::factors::Transform;
use super::launch::{BoxLaunch, table_bytes};
use super::recipe::Recipe;
use super::tables::{Precision, Session, TableName};
use super::transform::GpuState;
use crate::array::Method;
use crate::error::Result;
use crate::exec::cache::Cache;
use crate::exec::{Addresses, Launchable, Requirements, Step, TakeStep, Tuning};
use crate::ops::spectral::frames::FramedLines;
use crate::ops::spectral::settings::Framing;
use crate::runtime::{Allocator, Launcher};
use crate::size::parts;

pub(crate) fn steps(
    gpu: &GpuState,
    framing: &Framing,
    lines: &FramedLines,
    allocator: &Allocator,
    take: &mut TakeStep<'_>,
) -> Result<()> {
    Step::check_count(lines.problem.outputs() as u128)?;
    let (settings, properties) = (&framing.settings, allocator.stream().gpu().properties());
    let hilbert = (settings.quantity == Quantity::Analytic).then_some(settings.size);
    let transform = Transform {
        points: framing.points(),
        hilbert,
        is_windowed: !settings.imaginary.is_empty(),
        is_identity: !settings.transforms,
    };
    let transform = gpu.transform(transform, framing.filter.real_bytes, allocator);
    let limit = allocator.scratch_limit(Tuning::default().scratch_bytes);
    let recipe = Recipe::choose(framing, transform, lines, properties, limit);
    take(Step::only(&SpectraKernels { recipe, lines, tables: &gpu.tables, allocator }))
}

struct SpectraKernels<'a> {
    recipe: Recipe<'a>,
    lines: &'a FramedLines,
    tables: &'a Cache<TableName>,
    allocator: &'a Allocator,
}

impl SpectraKernels<'_> {
    fn launch_in<R: Precision>(&self, session: Session<'_>, at: Addresses) -> Result<()> {
        let Self { recipe, lines, .. } = self;
        let (problem, layout) = (&lines.problem, recipe.layout(recipe.piece));
        let group = lines.mean.map_or(problem.length, |mean| mean.group);
        for outer in parts(problem.outer, recipe.piece[0]) {
            for inner in parts(problem.inner, recipe.piece[2]) {
                for group in parts(problem.length, group) {
                    for own in parts(group.len(), recipe.piece[1]) {
                        let (frames, group) =
                            (group.start + own.start..group.start + own.end, group.clone());
                        let (outer, inner) = (outer.clone(), inner.clone());
                        BoxLaunch {
                            session,
                            recipe,
                            lines,
                            layout,
                            at,
                            outer,
                            frames,
                            inner,
                            group,
                        }
                        .launch::<R>()?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Launchable for SpectraKernels<'_> {
    fn requirements(&self) -> Requirements {
        let (scratch_bytes, table_bytes) =
            (self.recipe.layout(self.recipe.piece).bytes, table_bytes(&self.recipe));
        Requirements { method: Method::Fft, scratch_bytes, table_bytes, ..Requirements::NONE }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let session = Session { launcher, allocator: self.allocator, tables: self.tables };
        match self.recipe.framing.filter.real_bytes {
            4 => self.launch_in::<f32>(session, at),
            _ => self.launch_in::<f64>(session, at),
        }
    }
}

impl fmt::Display for SpectraKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.recipe.fused {
            Some(block) => {
                let name = if block.registers.is_some() { "power-of-two" } else { "spectra" };
                write!(f, "kernel {name}, on {} {}", 1 << block.slots, self.recipe.transform)
            }
            None => write!(f, "frames in scratch memory, and {}", self.recipe.transform),
        }
    }
}
