//! A filter for each axis of an array: a launch for each, or one for the last two, band by band through
//! scratch memory.

use std::ops::Range;

use super::filter::{GpuFilter, Needs};
use super::planner::{Schedule, Step, launch_shape};
use crate::error::Result;
use crate::problem::{Each, Method, Role, Volume};
use crate::runtime::Launcher;
use crate::size::even_part;

/// The filters that a volume's roles number.
pub(crate) struct Passes<'a> {
    pub filters: Each<&'a GpuFilter>,
    pub volume: &'a Volume,
}

impl Passes<'_> {
    pub fn needs(&self) -> Result<Needs> {
        let Schedule { band, between, steps } = self.schedule()?;
        let mut needs = Needs::NOTHING;
        for (_, step) in &steps {
            let Needs { method, scratch_bytes, table_bytes, microseconds } = match *step {
                Step::One(_, recipe) => recipe.needs,
                Step::Two(numbers, _, microseconds) => {
                    let table_bytes =
                        numbers.iter().map(|&number| self.filters[number].tables.bytes()).sum();
                    Needs { table_bytes, microseconds, ..Needs::NOTHING }
                }
            };
            needs.method = if method == Method::Fft { method } else { needs.method };
            needs.scratch_bytes = needs.scratch_bytes.max(scratch_bytes);
            needs.table_bytes += table_bytes;
            needs.microseconds +=
                microseconds * self.volume.outputs() as f64 / band.iter().product::<usize>() as f64;
        }
        needs.scratch_bytes += between * (steps.len() - 1).min(2);
        Ok(needs)
    }

    pub fn describe(&self) -> Result<String> {
        let words = self.schedule()?.steps.into_iter().map(|(_, step)| match step {
            Step::One(_, recipe) => recipe.to_string(),
            Step::Two(_, fused, _) => fused.to_string(),
        });
        Ok(words.collect::<Vec<_>>().join("; then "))
    }

    pub fn launch(&self, launcher: Launcher<'_>, [input, output, scratch]: [u64; 3]) -> Result<()> {
        let Schedule { band, between, steps } = self.schedule()?;
        let held = |index: usize| scratch + (index * between) as u64;
        let scratch = held((steps.len() - 1).min(2));
        self.volume.parts(band).try_for_each(|(band, offsets)| {
            let mut from = input + offsets[0] as u64;
            steps.iter().enumerate().try_for_each(|(index, (axes, step))| {
                let to = if index + 1 == steps.len() {
                    output + offsets[1] as u64
                } else {
                    held(index % 2)
                };
                let (volume, from) = (band.step(axes.clone()), std::mem::replace(&mut from, to));
                match *step {
                    Step::One(number, recipe) => volume.lines().1.try_for_each(|part| {
                        self.filters[number].launch_part(
                            launcher,
                            &recipe,
                            part,
                            [from, to, scratch],
                        )
                    }),
                    Step::Two(numbers, fused, _) => {
                        let [down, along] = numbers.map(|number| self.filters[number]);
                        down.engine.launch_fused(
                            &fused,
                            launcher,
                            [&down.tables, &along.tables],
                            &volume,
                            [from, to],
                        )
                    }
                }
            })
        })
    }

    fn schedule(&self) -> Result<Schedule> {
        self.filters[0].schedules.get(self.volume, || {
            let time = |Schedule { band, steps, .. }: &Schedule| {
                let each = steps.iter().map(|(_, step)| match step {
                    Step::One(_, recipe) => recipe.needs.microseconds,
                    Step::Two(.., microseconds) => *microseconds,
                });
                each.sum::<f64>() / band.iter().product::<usize>() as f64
            };
            match (self.schedule_with(true), self.schedule_with(false)) {
                (Ok(Some(fused)), Ok(Some(apart))) if time(&apart) <= time(&fused) => Ok(apart),
                (Ok(Some(fused)), _) => Ok(fused),
                (_, apart) => Ok(apart?.expect("every axis can take a step of its own")),
            }
        })
    }

    /// Half of the scratch memory holds a band between the steps, and half is the steps' own.
    fn schedule_with(&self, fuses: bool) -> Result<Option<Schedule>> {
        let (volume, limit) = (self.volume, self.filters[0].limit / 2);
        let mut ranges: Each<Range<usize>> = volume.filtered().map(|axis| axis..axis + 1).collect();
        if let (true, [.., down, along]) = (fuses, &mut ranges[..]) {
            down.end = along.end;
            ranges.pop();
        }
        let first_band = |band: &Each<usize>| {
            volume.part(&band.iter().map(|&len| 0..len).collect::<Each<_>>()).0
        };
        let between = |band: &Each<usize>| {
            let outputs = ranges[..ranges.len() - 1].iter().map(|axes| {
                let lens = volume.axes.iter().zip(band).enumerate();
                let lens = lens.map(|(number, (axis, &len))| {
                    if number < axes.end || !axis.is_filtered() { len } else { axis.samples }
                });
                lens.fold(volume.types().sample_bytes(), usize::saturating_mul)
            });
            outputs.max().unwrap_or(0)
        };
        let mut band = launch_shape(volume, 1);
        for axis in 0..=ranges[0].start {
            let (bytes, room) = (between(&band), limit / (ranges.len() - 1).clamp(1, 2));
            if bytes > room {
                band[axis] = even_part(volume.axes[axis].length, room / bytes.div_ceil(band[axis]));
            }
        }

        let (part, mut steps) = (first_band(&band), Each::new());
        let number =
            |axis: usize| if let Role::Pass(number) = volume.axes[axis].role { number } else { 0 };
        for axes in &ranges {
            let (step, numbers) = (part.step(axes.clone()), [axes.start, axes.end - 1].map(number));
            let [first, last] = numbers.map(|number| self.filters[number]);
            steps.push((
                axes.clone(),
                match step.lines().1.next() {
                    Some(part) if axes.len() == 1 => {
                        Step::One(numbers[0], first.choose(&part.problem, limit)?)
                    }
                    _ => match first.engine.fuse(&*last.engine, &step) {
                        Some((fused, microseconds)) => Step::Two(numbers, fused, microseconds),
                        None => return Ok(None),
                    },
                },
            ));
        }
        Ok(Some(Schedule { between: between(&band).next_multiple_of(256), band, steps }))
    }
}
