//! The histogram and the sums, against plain loops on the CPU.

use custom_kernel::{Histogram, PrefixSum, Sum};
use firnace::{Device, DeviceBuffer};
use my_kernels::{histogram, sums};
use proptest::prelude::*;

use crate::common::devices;

/// Any length up to a few tiles, and often one at the very end of a tile.
fn lengths(tile: u32) -> impl Strategy<Value = usize> {
    let tile = tile as usize;
    let at_an_end =
        (0..4_usize, 0..3_usize).prop_map(move |(n, k)| (n * tile + k).saturating_sub(1));
    prop_oneof![0..100_usize, 0..4 * tile, at_an_end]
}

fn noise(len: usize, mut state: u64) -> impl Iterator<Item = u32> {
    (0..len).map(move |_| {
        state = state.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        (state >> 32) as u32
    })
}

/// Each is run twice, since a second run starts from what the first left.
fn check_histogram(device: &Device, bytes: &[u8]) {
    let mut expected = vec![0; 256];
    bytes.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    let input = DeviceBuffer::from_slice(device, bytes).unwrap();
    let mut histogram = Histogram::of(&input).unwrap();
    for _ in 0..2 {
        assert_eq!(histogram.run().unwrap().to_vec().unwrap(), expected, "on {device}");
    }
}

fn check_sums(device: &Device, values: &[u32]) {
    let mut total = 0_u32;
    let running = Vec::from_iter(values.iter().map(|&value| {
        total = total.wrapping_add(value);
        total
    }));
    let input = DeviceBuffer::from_slice(device, values).unwrap();
    let (mut sum, mut prefix_sum) = (Sum::of(&input).unwrap(), PrefixSum::of(&input).unwrap());
    for _ in 0..2 {
        assert_eq!(sum.run().unwrap().to_vec().unwrap(), [total], "on {device}");
        assert!(prefix_sum.run().unwrap().to_vec().unwrap() == running, "on {device}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..Default::default() })]

    /// A mask with few bits crowds the bytes into few bins.
    #[test]
    fn a_histogram_counts_every_byte(
        len in lengths(histogram::TILE),
        seed: u64,
        mask in prop_oneof![Just(0), Just(255), any::<u8>()],
    ) {
        let bytes = Vec::from_iter(noise(len, seed).map(|value| value as u8 & mask));
        devices().iter().for_each(|device| check_histogram(device, &bytes));
    }

    #[test]
    fn sums_add_every_value(len in lengths(sums::TILE), seed: u64) {
        let values = Vec::from_iter(noise(len, seed));
        devices().iter().for_each(|device| check_sums(device, &values));
    }
}

#[test]
fn a_histogram_of_more_tiles_than_blocks() {
    let len = (histogram::MAX_BLOCKS + 2) * histogram::TILE - 5;
    let bytes = Vec::from_iter(noise(len as usize, 1).map(|value| value as u8));
    devices().iter().for_each(|device| check_histogram(device, &bytes));
}

#[test]
#[ignore = "needs a GPU"]
fn sums_of_more_tiles_than_one_tile_holds() {
    let len = sums::TILE * (sums::TILE + 1) + 5;
    check_sums(&Device::cuda(0).unwrap(), &Vec::from_iter(noise(len as usize, 2)));
}
