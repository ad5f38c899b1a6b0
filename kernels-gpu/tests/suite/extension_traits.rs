//! The sealed parts of `Thread` and `View` hide no method of a user's own traits.

use firnace_kernels::*;

use crate::probe::{kernel, run};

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
