//! Functions that can stop in the middle and go on later, in two forms with one interface.

mod size;

// The manifest has the same condition.
cfg_select! {
    all(
        any(target_arch = "x86_64", all(target_arch = "aarch64", not(windows))),
        not(firnace_os_threads),
    ) => {
        mod stacks;
        pub(super) use stacks::{Coroutine, Suspender};
    }
    _ => {
        mod os_threads;
        pub(super) use os_threads::{Coroutine, Suspender};
    }
}
