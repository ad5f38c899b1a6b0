//! A cascade on frames in the cache. Lines that lie side by side share a vector, and one long line is scanned.

use bytemuck::cast_slice_mut;
use firnace_kernels::thread::section::{GROUP, layout};

use super::value::Value;
use crate::exec::simd::vectorised;
use crate::ops::iir::section::{Section, SectionTable};

/// The lanes that run together: enough vectors to hide the latency of an FMA.
pub(super) const LANES: usize = 16;
/// A scan cuts so many frames of one line into a stretch for each lane.
pub(super) const SCAN_FRAMES: usize = LANES * STRETCH;
const STRETCH: usize = 128;

/// `b0`, `b1`, `b2`, `-a1` and `-a2`, and then the state, each for `N` lanes.
type Biquads<V, const N: usize> = [[V; N]; FIELDS];
pub(super) const FIELDS: usize = 7;
const STATE: usize = 5;

/// The sections of each lane of a frame, with their states. They lie group after group, as [`Biquads`].
pub(super) struct SectionLanes<'a, V> {
    pub values: &'a mut [V],
    pub width: usize,
    pub sections: usize,
    /// Whether each lane is a group, for a scan.
    pub is_scanned: bool,
}

impl<V: Value> SectionLanes<'_, V> {
    /// The first lane of the group that holds `lane`, and its size.
    fn group_of(&self, lane: usize) -> (usize, usize) {
        let sizes = [LANES, 8, 4].into_iter().filter(|_| !self.is_scanned);
        let size = sizes.into_iter().find(|size| lane < self.width / size * size).unwrap_or(1);
        (lane / size * size, size)
    }

    /// The fields of one lane, section after section.
    fn fields(&mut self, lane: usize) -> impl Iterator<Item = &mut V> {
        let ((first, size), each) = (self.group_of(lane), FIELDS * self.sections);
        self.values[first * each..][lane - first..size * each].iter_mut().step_by(size)
    }

    /// Gives a lane its filter, at rest.
    pub fn set_filter(&mut self, lane: usize, sections: &[Section]) {
        let mut fields = self.fields(lane);
        for &Section { b: [b0, b1, b2], a: [a1, a2] } in sections {
            let values = [b0, b1, b2, -a1, -a2, 0.0.into(), 0.0.into()];
            values.into_iter().zip(&mut fields).for_each(|(value, field)| *field = V::of(value));
        }
    }

    /// A lane's state, in SciPy's order.
    pub fn state(&mut self, lane: usize) -> impl Iterator<Item = &mut V> {
        self.fields(lane)
            .enumerate()
            .filter_map(|(index, field)| (index % FIELDS >= STATE).then_some(field))
    }

    /// Filters `frames` in place.
    pub fn run(&mut self, frames: &mut [V]) {
        let (width, each, mut lane) = (self.width, FIELDS * self.sections, 0);
        while lane < width {
            let size = self.group_of(lane).1;
            let (values, frames) =
                (&mut self.values[lane * each..][..size * each], &mut frames[lane..]);
            match size {
                LANES => side_by_side::<V, LANES>(values, frames, width),
                8 => side_by_side::<V, 8>(values, frames, width),
                4 => side_by_side::<V, 4>(values, frames, width),
                _ => alone(values, frames, width),
            }
            lane += size;
        }
    }

    /// Filters one lane of [`SCAN_FRAMES`] frames in place, through `tile`, which has room for as many values.
    pub fn scan(&mut self, lane: usize, tables: &[SectionTable], frames: &mut [V], tile: &mut [V]) {
        let (width, each) = (self.width, FIELDS * self.sections);
        let sections: &mut [[V; FIELDS]] = self.values[lane * each..][..each].as_chunks_mut().0;
        let tile: &mut [[V; LANES]] = &mut tile.as_chunks_mut().0[..STRETCH];
        vectorised(
            #[inline(always)]
            || {
                for (stretch, frames) in
                    frames.chunks_exact(STRETCH * width).take(LANES).enumerate()
                {
                    tile.iter_mut()
                        .zip(frames.chunks_exact(width))
                        .for_each(|(row, frame)| row[stretch] = frame[lane]);
                }
                for (section, table) in sections.iter_mut().zip(tables) {
                    scan_section(section, table, tile);
                }
                for (stretch, frames) in
                    frames.chunks_exact_mut(STRETCH * width).take(LANES).enumerate()
                {
                    tile.iter()
                        .zip(frames.chunks_exact_mut(width))
                        .for_each(|(row, frame)| frame[lane] = row[stretch]);
                }
            },
        );
    }
}

#[inline(always)]
fn step<V: Value, const N: usize>(
    [b0, b1, b2, f1, f2]: &[[V; N]; STATE],
    [s1, s2]: &mut [[V; N]; 2],
    values: &mut [V; N],
) {
    let samples = *values;
    let mut outputs = samples;
    for lane in 0..N {
        let sample = samples[lane];
        outputs[lane] = sample.fma(b0[lane], s1[lane]);
        s1[lane] = outputs[lane].fma(f1[lane], sample.fma(b1[lane], s2[lane]));
        s2[lane] = outputs[lane].fma(f2[lane], sample.times(b2[lane]));
    }
    *values = outputs;
}

#[inline(always)]
fn split<V: Value, const N: usize>(
    &[b0, b1, b2, f1, f2, s1, s2]: &Biquads<V, N>,
) -> ([[V; N]; STATE], [[V; N]; 2]) {
    ([b0, b1, b2, f1, f2], [s1, s2])
}

fn side_by_side<V: Value, const N: usize>(values: &mut [V], frames: &mut [V], width: usize) {
    let sections: &mut [Biquads<V, N>] = cast_slice_mut(values);
    vectorised(
        #[inline(always)]
        || {
            for section in sections {
                let (coefficients, mut state) = split(section);
                for frame in frames.chunks_mut(width) {
                    let Some(lanes) = frame.first_chunk_mut() else { break };
                    step(&coefficients, &mut state, lanes);
                }
                section[STATE..].copy_from_slice(&state);
                section[STATE..]
                    .as_flattened_mut()
                    .iter_mut()
                    .for_each(|value| *value = value.flushed());
            }
        },
    );
}

/// Each sample passes all sections before the next, so that their latencies overlap.
fn alone<V: Value>(values: &mut [V], frames: &mut [V], width: usize) {
    let sections: &mut [Biquads<V, 1>] = cast_slice_mut(values);
    vectorised(
        #[inline(always)]
        || {
            for sample in frames.iter_mut().step_by(width) {
                let mut value = [*sample];
                for section in &mut *sections {
                    let (coefficients, mut state) = split(section);
                    step(&coefficients, &mut state, &mut value);
                    section[STATE..].copy_from_slice(&state);
                }
                [*sample] = value;
            }
        },
    );
    sections
        .iter_mut()
        .flat_map(|section| section[STATE..].as_flattened_mut())
        .for_each(|value| *value = value.flushed());
}

/// As a block of the GPU does it: see `firnace_kernels::thread::section`.
#[inline(always)]
fn scan_section<V: Value>(
    section: &mut [V; FIELDS],
    table: &SectionTable,
    tile: &mut [[V; LANES]],
) {
    let pair = |index: u32| table[index as usize].map(V::of);
    let ([_, centre], [spread, _]) =
        (table[layout::COEFFICIENTS as usize + 2], pair(layout::COEFFICIENTS + 3));
    let over = |steps: usize| {
        let [alpha, beta] = pair(layout::DOUBLINGS + steps.ilog2());
        [alpha, beta, beta.times(spread)]
    };
    let join = |[alpha, beta, beta_spread]: [V; 3], [u, v]: [V; 2], later: [V; 2]| {
        [u.fma(alpha, v.fma(beta, later[0])), v.fma(alpha, u.fma(beta_spread, later[1]))]
    };

    // What each stretch leaves from rest.
    let weights: [_; GROUP] = std::array::from_fn(|at| pair(layout::WEIGHTS + at as u32));
    let (over_group, [mut u, mut v]) = (over(GROUP), [[V::default(); LANES]; 2]);
    for group in tile.as_chunks::<GROUP>().0 {
        for lane in 0..LANES {
            let mut sums = [V::default(); 2];
            for (row, weights) in group.iter().zip(&weights) {
                sums = [row[lane].fma(weights[0], sums[0]), row[lane].fma(weights[1], sums[1])];
            }
            [u[lane], v[lane]] = join(over_group, [u[lane], v[lane]], sums);
        }
    }

    let [b0, b1, b2, f1, f2, s1, s2] = *section;
    let (mut carry, mut state) = ([s1, s1.fma(V::of(centre), s2)], [[V::default(); LANES]; 2]);
    let (over_stretch, direct) = (over(STRETCH), |[u, v]: [V; 2]| [u, u.fma(V::of(-centre), v)]);
    for lane in 0..LANES {
        [state[0][lane], state[1][lane]] = direct(carry);
        carry = join(over_stretch, carry, [u[lane], v[lane]]);
    }
    section[STATE..].copy_from_slice(&direct(carry).map(V::flushed));

    let coefficients = [[b0; LANES], [b1; LANES], [b2; LANES], [f1; LANES], [f2; LANES]];
    for row in tile {
        step(&coefficients, &mut state, row);
    }
}
