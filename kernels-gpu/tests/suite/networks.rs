//! Sorting and selection networks. One that is right for all inputs of 0 and 1 is right for any.

use firnace_kernels::network::build::{Selection, Step};
use firnace_kernels::network::{MIDDLE, Network, Ordered, median, select, sort};
use proptest::prelude::*;

/// 64 inputs of 0 and 1 at once.
#[derive(Clone, Copy)]
struct Bits(u64);

impl Ordered for Bits {
    fn lesser(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn greater(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

fn sorts_all<const N: usize>() {
    for first in (0..1_u32 << N).step_by(64) {
        let bit = |index: usize| {
            (0..64).fold(0, |bits, lane| bits | u64::from((first + lane) >> index & 1) << lane)
        };
        let sorted = sort::<_, N>(std::array::from_fn(|index| Bits(bit(index))));
        for lane in 0..64 {
            let zeros = N - ((first + lane) % (1 << N)).count_ones() as usize;
            assert!(
                (0..N).all(|rank| (sorted[rank].0 >> lane & 1 == 1) == (rank >= zeros)),
                "{N}: {first} + {lane}"
            );
        }
    }
}

#[test]
fn sorting_is_right_for_all_zeros_and_ones() {
    macro_rules! each {
        ($($count:literal)*) => { $(sorts_all::<$count>();)* };
    }
    each!(1 2 3 4 5 6 7 8 9 10 11 16 17);
}

/// Sections are sorted first, which the test above proves. So only the number of ones in each section of a window
/// matters, and those outside a window are never read for it.
fn takes_every_median<const SECTIONS: usize, const SECTION: usize, const WINDOWS: usize>() {
    let cases = (SECTION + 1).pow(SECTIONS as u32);
    for first in (0..cases).step_by(64) {
        // The counts repeat along the sections, so each window meets every case.
        let (mut inputs, mut expected) = ([[0_u64; SECTION]; SECTIONS], 0);
        for lane in 0..64 {
            let (mut case, mut ones) = (first + lane, 0);
            for section in &mut inputs {
                let count = case % (SECTION + 1);
                section[..count].iter_mut().for_each(|bits| *bits |= 1 << lane);
                (case, ones) = (case / (SECTION + 1), ones + count);
            }
            expected |= u64::from(ones >= (SECTIONS * SECTION).div_ceil(2)) << lane;
        }
        let mut stored = 0;
        Network::<SECTIONS, SECTION, WINDOWS, MIDDLE, 1>::run(
            |index| Bits(inputs[index / SECTION % SECTIONS][index % SECTION]),
            |window, Bits(found)| {
                assert_eq!(
                    found, expected,
                    "window {window} of {SECTIONS} x {SECTION}, from case {first}"
                );
                stored += 1;
            },
        );
        assert_eq!(stored, WINDOWS);
    }
}

#[test]
fn the_kernels_medians_are_right_for_all_zeros_and_ones() {
    takes_every_median::<3, 1, 9>();
    takes_every_median::<5, 1, 9>();
    takes_every_median::<7, 1, 9>();
    takes_every_median::<9, 1, 9>();
    takes_every_median::<11, 1, 9>();
    takes_every_median::<3, 3, 16>();
    takes_every_median::<4, 4, 4>();
    takes_every_median::<5, 5, 4>();
    takes_every_median::<6, 6, 4>();
    takes_every_median::<3, 9, 4>();
    takes_every_median::<7, 7, 4>();
}

#[test]
fn a_network_without_room_is_not_built() {
    let selection = Selection { sections: 5, section: 5, windows: 4, rank: 12, ranks: 1 };
    let fits = |room: usize| {
        selection.build(&mut vec![Step::NONE; room], &mut vec![0; 2 * room]).is_some()
    };
    let least = (0..).find(|&room| fits(room)).unwrap();
    assert!(least > 300 && (least..least + 50).all(fits));
}

proptest! {
    #[test]
    fn the_longest_networks_agree_with_a_sort(values in prop::array::uniform::<_, 64>(-40..40)) {
        let mut sorted = values;
        sorted.sort_unstable();
        prop_assert_eq!(sort(values), sorted);
        prop_assert_eq!(median(values.map(f64::from)), f64::from(sorted[32]));
        prop_assert_eq!([select::<0, _, _>(values), select::<50, _, _>(values)], [sorted[0], sorted[50]]);
    }
}
