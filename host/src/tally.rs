//! Counts what a thread does, so that tests need not time it. Without `unstable`, nothing is counted.

/// What is counted.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A lock is taken.
    Lock,
    /// `rayon` is asked for its threads.
    Pool,
    /// A live stream does the work of one complex multiply-add on its transforms.
    LiveWork,
}

#[cfg(feature = "unstable")]
thread_local! {
    static COUNTS: [std::cell::Cell<usize>; 3] = const { [const { std::cell::Cell::new(0) }; 3] };
}

#[inline(always)]
#[cfg_attr(not(feature = "unstable"), expect(unused_variables))]
pub(crate) fn add(event: Event, count: usize) {
    #[cfg(feature = "unstable")]
    COUNTS.with(|counts| counts[event as usize].update(|old| old.wrapping_add(count)));
}

/// How often `event` has happened on this thread.
#[cfg(feature = "unstable")]
pub fn count_of(event: Event) -> usize {
    COUNTS.with(|counts| counts[event as usize].get())
}
