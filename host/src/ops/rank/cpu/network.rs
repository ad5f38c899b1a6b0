//! A selection network, built at run time and run on many places at once.
//!
//! Each of its slots is a block of *lanes*: the keys of neighbouring places. So a step is a few vector instructions, and
//! the list of steps need not be compiled.

use firnace_kernels::network::build::{Action, Selection as NetworkShape, Step};

use super::padded::{HostKey, Padded, take};
use crate::array::Volume;
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::exec::simd::vectorised;
use crate::interrupt;
use crate::ops::rank::selection::Selection;

/// The size of a slot.
const SLOT_BYTES: usize = 256;
/// The largest window that a network is tried for, and the most windows that one serves.
const MOST_SAMPLES: usize = 1024;
const MOST_WINDOWS: usize = 128;
/// The steps that a network may take to build, for each sample of its window.
const STEPS_PER_SAMPLE: usize = 160;

/// For building a step, and for running one.
const BUILD_NS: f64 = 6.0;
const STEP_NS: f64 = 3.5;

pub(crate) struct Network {
    shape: NetworkShape,
    pub steps: Vec<Step>,
    slots: usize,
}

/// The network for a call that would otherwise take `other_ns`, if it may be worth building.
pub(super) fn shape(selection: &Selection, volume: &Volume, other_ns: f64) -> Option<NetworkShape> {
    let count = selection.window.count();
    // The sections of a footprint differ, so its windows share nothing.
    let sections = if selection.window.is_box() {
        volume.axes[volume.filtered().next()?].filter.len
    } else {
        1
    };
    let windows =
        if sections == 1 { 1 } else { sections.next_power_of_two().clamp(8, MOST_WINDOWS) };
    let is_worthwhile =
        count <= MOST_SAMPLES && BUILD_NS * ((STEPS_PER_SAMPLE * count) as f64) < other_ns;
    is_worthwhile.then_some(NetworkShape {
        sections,
        section: count / sections,
        windows,
        rank: selection.rank,
        ranks: 1,
    })
}

impl Network {
    pub fn new(shape: NetworkShape) -> Option<Self> {
        let most = STEPS_PER_SAMPLE * shape.sections * shape.section;
        let mut steps = vec![Step::NONE; most];
        let size = shape.build(&mut steps, &mut vec![0; 2 * most])?;
        Some(Self { shape, steps: steps[..size.steps].to_vec(), slots: size.slots })
    }

    /// For each output, whose key has so many `bytes`.
    pub(super) fn nanoseconds(&self, bytes: f64) -> f64 {
        STEP_NS * self.steps.len() as f64 / self.shape.windows as f64 * bytes / SLOT_BYTES as f64
    }

    /// The distance between its windows. Those of a footprint have none, and are taken in rows of lanes.
    fn stride<K>(&self, padded: &Padded<'_>) -> usize {
        if self.shape.windows == 1 {
            SLOT_BYTES / size_of::<K>()
        } else {
            padded.slowest().strides.input
        }
    }

    /// How far it reads and writes past a box.
    pub(super) fn slack<K>(&self, padded: &Padded<'_>) -> usize {
        self.shape.windows * self.stride::<K>(padded) + SLOT_BYTES
    }

    pub(super) fn run<K: HostKey>(
        &self,
        padded: &Padded<'_>,
        keys: &[K],
        results: &mut [K],
        [memory, turned_keys, turned_results]: &mut [Buffer<u8>; 3],
    ) -> Result<()> {
        let (NetworkShape { sections, section, windows, .. }, lanes) =
            (self.shape, SLOT_BYTES / size_of::<K>());
        let (stride, inputs) = (self.stride::<K>(padded), (sections + windows - 1) * section);
        let memory = take::<u8>(memory, self.slots * SLOT_BYTES + inputs * size_of::<usize>())?;
        let (slots, offsets) = memory.split_at_mut(self.slots * SLOT_BYTES);
        let (slots, offsets) =
            (bytemuck::cast_slice_mut(slots), bytemuck::cast_slice_mut::<_, usize>(offsets));
        let cells = padded.selection.window.cells();
        offsets[..section]
            .iter_mut()
            .zip(cells)
            .for_each(|(offset, index)| *offset = padded.offset(index));
        (section..inputs).for_each(|index| offsets[index] = offsets[index - section] + stride);
        if 2 * stride >= lanes {
            return self.sweep(slots, (offsets, stride), keys, results, padded.places);
        }

        // Neighbouring places would repeat each other's work, so each lane takes a stretch of the box to itself.
        let stretch = padded.places.div_ceil(lanes).next_multiple_of(windows * stride);
        let turned_keys = take::<K>(turned_keys, (stretch + padded.len - padded.places) * lanes)?;
        let turned_results = take::<K>(turned_results, stretch * lanes)?;
        for (place, row) in turned_keys.chunks_exact_mut(lanes).enumerate() {
            row.iter_mut()
                .zip(keys.get(place..).unwrap_or(&[]).iter().step_by(stretch))
                .for_each(|(to, &key)| *to = key);
        }
        offsets.iter_mut().for_each(|offset| *offset *= lanes);
        self.sweep(slots, (offsets, stride * lanes), turned_keys, turned_results, stretch * lanes)?;
        for (lane, own) in results[..padded.places].chunks_mut(stretch).enumerate() {
            own.iter_mut()
                .zip(turned_results.chunks_exact(lanes))
                .for_each(|(to, row)| *to = row[lane]);
        }
        Ok(())
    }

    /// Computes the first `places`, from inputs at these `offsets` and for windows a `stride` apart.
    fn sweep<K: HostKey>(
        &self,
        slots: &mut [K],
        (offsets, stride): (&[usize], usize),
        keys: &[K],
        results: &mut [K],
        places: usize,
    ) -> Result<()> {
        for first in (0..places).step_by(self.shape.windows * stride) {
            interrupt::check()?;
            for first in (first..places.min(first + stride)).step_by(SLOT_BYTES / size_of::<K>()) {
                let (keys, results) = (&keys[first..], &mut results[first..]);
                vectorised(
                    #[inline(always)]
                    || match size_of::<K>() {
                        1 => self.compute::<K, SLOT_BYTES>(slots, (offsets, stride), keys, results),
                        2 => self.compute::<K, { SLOT_BYTES / 2 }>(
                            slots,
                            (offsets, stride),
                            keys,
                            results,
                        ),
                        4 => self.compute::<K, { SLOT_BYTES / 4 }>(
                            slots,
                            (offsets, stride),
                            keys,
                            results,
                        ),
                        _ => self.compute::<K, { SLOT_BYTES / 8 }>(
                            slots,
                            (offsets, stride),
                            keys,
                            results,
                        ),
                    },
                );
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn compute<K: HostKey, const LANES: usize>(
        &self,
        slots: &mut [K],
        (offsets, stride): (&[usize], usize),
        keys: &[K],
        results: &mut [K],
    ) {
        let slots = slots.as_chunks_mut::<LANES>().0;
        for &Step { action, to, from: [a, b] } in &self.steps {
            let (to, a, b) = (to as usize, a as usize, b as usize);
            match action {
                Action::Load => slots[to].copy_from_slice(&keys[offsets[a]..][..LANES]),
                Action::Min => slots[to] = pairwise(&slots[a], &slots[b], K::min),
                Action::Max => slots[to] = pairwise(&slots[a], &slots[b], K::max),
                Action::Store => results[to * stride..][..LANES].copy_from_slice(&slots[a]),
            }
        }
    }
}

#[inline(always)]
fn pairwise<K: Copy, const LANES: usize>(
    a: &[K; LANES],
    b: &[K; LANES],
    choose: impl Fn(K, K) -> K,
) -> [K; LANES] {
    let mut chosen = *a;
    for lane in 0..LANES {
        chosen[lane] = choose(a[lane], b[lane]);
    }
    chosen
}
