//! A rank filter on a GPU: which kernels it takes, and its tables.

mod launch;
mod recipe;
mod select;
mod tile;

use std::sync::Arc;

use firnace_kernels::grid::rank::maximum::MOST_SWEEPS;

use super::passes::{self, Pass};
use super::selection::Selection;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::cache::{Cache, Recent};
use crate::exec::{Address, Cutter, Step, TakeStep, Tuning, launch_shape, launches};
use crate::runtime::{Allocator, Memory};
use launch::{TableName, WithTables};
use recipe::{Planner, Recipe};

/// Along a longer box, a tile would be mostly the samples that it shares with the next.
const LONGEST_SWEEP: usize = 256;

#[derive(Default)]
pub(super) struct GpuRank {
    tables: Cache<TableName>,
    /// They are known by their volume and by the scratch memory that they may take.
    schedules: Recent<(Volume, usize), Arc<Schedule>>,
}

/// All the launches of a call.
#[derive(Default)]
struct Schedule {
    launches: Vec<Launch>,
    /// For the arrays between passes.
    scratch_bytes: usize,
}

struct Launch {
    recipe: Recipe,
    pass: usize,
    input: Address,
    output: Address,
}

impl GpuRank {
    pub fn held_bytes(&self) -> usize {
        self.tables.held_bytes()
    }

    pub fn steps(
        &self,
        selection: &Selection,
        volume: &Volume,
        allocator: &Allocator,
        take: &mut TakeStep<'_>,
    ) -> Result<()> {
        Step::check_count(volume.outputs() as u128)?;
        let properties = allocator.stream().gpu().properties();
        let limit = allocator.scratch_limit(Tuning::default().scratch_bytes);
        let schedule = self.schedules.get_or_insert(&(volume.clone(), limit), || {
            Arc::new(Planner { selection, properties }.fastest(volume, limit))
        });
        schedule.launches.iter().try_for_each(|&Launch { ref recipe, pass, input, output }| {
            take(Step {
                kernels: &WithTables { recipe, selection, tables: &self.tables, allocator },
                stage: pass,
                input,
                output,
                scratch_offset: schedule.scratch_bytes,
                is_only: schedule.launches.len() == 1,
            })
        })
    }
}

impl Planner<'_> {
    fn fastest(self, volume: &Volume, limit: usize) -> Schedule {
        let Selection { window, .. } = self.selection;
        let whole = passes::passes(volume, usize::MAX, usize::MAX);
        let by = |passes: &[Pass], choose| self.schedule(volume, passes, limit, choose);
        let maximum = || {
            if !window.is_box() {
                return by(&whole, Self::maximum);
            }
            (1..=volume.filtered().count().min(MOST_SWEEPS))
                .filter_map(|fused| {
                    by(&passes::passes(volume, fused, LONGEST_SWEEP), Self::maximum)
                })
                .min_by(|a, b| a.microseconds().total_cmp(&b.microseconds()))
        };
        by(&whole, Self::networks)
            .or_else(|| self.selection.is_maximum().then(maximum)?)
            .or_else(|| by(&whole, |planner, volume| Some(planner.select(volume))))
            .expect("`select` takes any window")
    }

    /// `None` if `choose` has no recipe for one of the passes.
    fn schedule(
        self,
        volume: &Volume,
        passes: &[Pass],
        limit: usize,
        choose: fn(Self, &Volume) -> Option<Recipe>,
    ) -> Option<Schedule> {
        let arrays = (passes.len() - 1).min(2);
        let mut cutter =
            Cutter::new(&volume.shape(), |band| passes::bytes_between(volume, passes, band));
        cutter.piece = launch_shape(volume, 1);
        let first = volume.filtered().next()?;
        for (number, axis) in volume.axes[..=first].iter().enumerate() {
            cutter.shrink(number, axis.filter.len, limit / arrays.max(1));
        }
        let between = cutter.size().next_multiple_of(Memory::ALIGNMENT);
        let mut schedule = Schedule { launches: Vec::new(), scratch_bytes: arrays * between };
        for (band, at) in volume.parts(cutter.piece) {
            let listed = passes::for_each(&band, passes, |pass, volume, offsets| {
                let input = if pass == 0 {
                    Address::Input(at.input)
                } else {
                    Address::Scratch((pass - 1) % 2 * between)
                };
                let is_last = pass + 1 == passes.len();
                let output = if is_last {
                    Address::Output(at.output)
                } else {
                    Address::Scratch(pass % 2 * between)
                };
                let count =
                    launches(self.properties, choose(self, &volume).ok_or(())?.microseconds);
                for (part, own) in volume.parts(launch_shape(&volume, count)) {
                    let (recipe, input) =
                        (choose(self, &part).ok_or(())?, input + offsets.input + own.input);
                    schedule.launches.push(Launch {
                        recipe,
                        pass,
                        input,
                        output: output + offsets.output + own.output,
                    });
                }
                Ok::<_, ()>(())
            });
            listed.ok()?;
        }
        Some(schedule)
    }
}

impl Schedule {
    fn microseconds(&self) -> f64 {
        self.launches.iter().map(|launch| launch.recipe.microseconds).sum()
    }
}
