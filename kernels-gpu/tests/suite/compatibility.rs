//! Kernels that an addition to this crate could easily stop from compiling, or change.

use std::any::type_name_of_val;

use firnace_kernels::simulator::Simulator;
use firnace_kernels::*;

use crate::probe::{kernel, run};

#[test]
fn a_view_of_bare_literals_is_one_of_u32_or_f64() {
    let kernel = kernel!(|t, data, _| if t.index() == 0 {
        let (integers, floats) = (t.shared(0), t.shared(8));
        integers.store(0, 0xffff_fff0);
        floats.store(0, 0.5);
        assert_eq!(type_name_of_val(&floats.load(0)), "f64");
        data.store(0, integers.load(0).count_ones());
    });
    assert_eq!(run(kernel).unwrap()[0], 28);
}

#[test]
fn a_plain_literal_is_a_u32() {
    fn plain<T: Plain>(value: T) -> T {
        value
    }
    assert_eq!(type_name_of_val(&plain(1)), "u32");
    let simulator = Simulator::new();
    let values = simulator.download(simulator.upload(&[1]).unwrap()).unwrap();
    assert_eq!(type_name_of_val(&values[0]), "u32");
}

trait OwnThread: Thread {
    fn lane(self) -> u32 {
        100
    }

    fn shuffle(self) -> u32 {
        20
    }
}

impl<M: Thread> OwnThread for M {}

trait OwnView: View<u32> {
    fn atomic_add(self) -> u32 {
        3
    }
}

impl<V: View<u32>> OwnView for V {}

#[test]
fn extension_traits_keep_their_methods() {
    let kernel =
        kernel!(|t, data, _| data.store(t.index(), t.lane() + t.shuffle() + data.atomic_add()));
    assert_eq!(run(kernel).unwrap()[0], 123);
}
