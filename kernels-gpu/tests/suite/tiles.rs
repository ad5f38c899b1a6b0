//! Launches over several axes.

use firnace_kernels::simulator::{FaultKind, Simulator};
use firnace_kernels::{Footprint, Span, Thread, Tiles, View, kernels};
use proptest::array::uniform3;
use proptest::prelude::*;

use crate::probe::assert_fault;

type Job = (Span<u32>, Tiles<3>);

fn digits([a, b, c]: [u32; 3]) -> u32 {
    100 * a + 10 * b + c
}

/// Stores in each element which tile it lies in, and where in that.
fn label(thread: impl Thread, &(output, tiles): &Job) {
    let Some([plane, row, column]) = tiles.guarded(thread) else { return };
    let [_, rows, columns] = tiles.size();
    let label = 1000 * digits(tiles.block(thread)) + digits(tiles.index(thread));
    thread.global(output).store((plane * rows + row) * columns + column, label);
}

kernels! {
    static LABEL: Job = label, threads = 64;
}

proptest! {
    #[test]
    fn each_element_gets_one_thread(size in uniform3(1..10_u32), tile in uniform3(1..5_u32)) {
        let (simulator, tiles) = (Simulator::new(), Tiles::new(size, tile));
        let output = simulator.upload(&vec![0; size.iter().product::<u32>() as usize]).unwrap();
        simulator.launch(&LABEL, tiles.shape(), &(output, tiles), &[Footprint::of(output)]).unwrap();
        for (at, label) in (0..).zip(simulator.download(output).unwrap()) {
            let position = [at / size[2] / size[1], at / size[2] % size[1], at % size[2]];
            let block = [0, 1, 2].map(|axis| position[axis] / tile[axis]);
            let index = [0, 1, 2].map(|axis| position[axis] % tile[axis]);
            prop_assert_eq!(label, 1000 * digits(block) + digits(index));
        }
    }
}

#[test]
fn tiles_that_cannot_be_launched_are_refused() {
    assert_eq!(Tiles::new([u32::MAX, u32::MAX, 0], [1; 3]).shape().blocks, 0);
    for (size, tile) in
        [([5; 3], [1, 0, 1]), ([5; 3], [1 << 16, 1 << 16, 1]), ([1 << 11; 3], [1; 3])]
    {
        let tiles = Tiles::new(size, tile);
        let outcome =
            Simulator::new().launch(&LABEL, tiles.shape(), &(Span::new(0, 0), tiles), &[]);
        assert_fault!(outcome, None, FaultKind::BadShape { .. });
    }
}
