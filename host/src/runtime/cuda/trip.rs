//! Copies to and from the host, each complete before its borrow of host memory ends.

use std::mem;
use std::sync::Mutex;

use super::copy::{self, CopyDirection};
use super::handles::{CudaEvent, RawStream};
use crate::error::Result;
use crate::lock::lock;
use crate::runtime::gpu::{Rectangle, RoundTrip};

/// A stream for each direction, since a GPU has a copy engine for each.
pub(super) struct Sides {
    up: RawStream,
    down: RawStream,
    idle_events: Vec<CudaEvent>,
}

/// Waits when dropped, so that an error or a panic leaves no copy running.
struct WaitOnExit<'a>(&'a RawStream, Option<&'a Mutex<Option<Sides>>>);

impl Drop for WaitOnExit<'_> {
    fn drop(&mut self) {
        // A capture runs no copy, and a wait that fails otherwise means that nothing runs any more.
        _ = self.0.synchronize();
        if let Some(Sides { up, down, .. }) = self.1.map(lock).as_deref().and_then(Option::as_ref) {
            _ = (up.synchronize(), down.synchronize());
        }
    }
}

/// Runs `work`, which queues copies and returns `Ok` only when they are complete.
fn borrowing_host_memory(
    main: &RawStream,
    sides: Option<&Mutex<Option<Sides>>>,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let _entered = main.context.enter()?;
    let wait = WaitOnExit(main, sides);
    work()?;
    mem::forget(wait);
    Ok(())
}

pub(super) fn upload(
    stream: &RawStream,
    source: &[u8],
    target: u64,
    rows: Rectangle,
) -> Result<()> {
    let source = &source[..(rows.count - 1) * rows.source_pitch + rows.bytes];
    borrowing_host_memory(stream, None, || {
        // SAFETY: the slice holds all rows, and this waits for the copy on every path.
        unsafe { copy::queue(stream, CopyDirection::Upload(source.as_ptr(), target), rows) }?;
        stream.synchronize()
    })
}

pub(super) fn download(
    stream: &RawStream,
    source: u64,
    target: &mut [u8],
    rows: Rectangle,
) -> Result<()> {
    let target = &mut target[..(rows.count - 1) * rows.target_pitch + rows.bytes];
    borrowing_host_memory(stream, None, || {
        // SAFETY: the slice holds all rows, and this waits for the copy on every path.
        unsafe { copy::queue(stream, CopyDirection::Download(source, target.as_mut_ptr()), rows) }?;
        stream.synchronize()
    })
}

pub(super) fn round_trip(
    main: &RawStream,
    sides: &Mutex<Option<Sides>>,
    mut trip: RoundTrip<'_>,
) -> Result<()> {
    borrowing_host_memory(main, Some(sides), || {
        if !trip.overlap {
            // SAFETY: this waits for the copies on every path.
            unsafe { queue_uploads(main, &trip) }?;
            (trip.compute)()?;
            // SAFETY: as above.
            unsafe { queue_download(main, &mut trip) }?;
            return main.synchronize();
        }
        // SAFETY: as above.
        let end = unsafe { queue_beside(main, &mut lock(sides), &mut trip) }?;
        end.synchronize()?;
        if let Some(sides) = &mut *lock(sides) {
            sides.idle_events.push(end);
        }
        Ok(())
    })
}

/// Queues a trip with its copies on the side streams, and gives an event for its end.
///
/// # Safety
///
/// The trip's host memory must stay borrowed until that event, or both sides, are waited for.
unsafe fn queue_beside(
    main: &RawStream,
    sides: &mut Option<Sides>,
    trip: &mut RoundTrip<'_>,
) -> Result<CudaEvent> {
    let Sides { up, down, idle_events } = match sides {
        Some(sides) => sides,
        none => {
            let (up, down) = (RawStream::new(main.context)?, RawStream::new(main.context)?);
            none.insert(Sides { up, down, idle_events: Vec::new() })
        }
    };
    let event = idle_events.pop().map_or_else(|| CudaEvent::for_ordering(main.context), Ok)?;
    // SAFETY: by the caller's promise.
    unsafe { queue_uploads(up, trip) }?;
    main.follow(up, &event)?;
    (trip.compute)()?;
    down.follow(main, &event)?;
    // SAFETY: by the caller's promise.
    unsafe { queue_download(down, trip) }?;
    down.record(&event)?;
    Ok(event)
}

/// # Safety
///
/// The parts must stay borrowed until the stream has copied them.
unsafe fn queue_uploads(stream: &RawStream, trip: &RoundTrip<'_>) -> Result<()> {
    let mut address = trip.input;
    for part in trip.uploads.iter().filter(|part| !part.is_empty()) {
        let route = CopyDirection::Upload(part.as_ptr(), address);
        // SAFETY: the row is the slice, and the caller keeps it borrowed.
        unsafe { copy::queue(stream, route, Rectangle::one(part.len())) }?;
        address += part.len() as u64;
    }
    Ok(())
}

/// # Safety
///
/// The target must stay borrowed until the stream has filled it.
unsafe fn queue_download(stream: &RawStream, trip: &mut RoundTrip<'_>) -> Result<()> {
    let rows = Rectangle::one(trip.download.len());
    // SAFETY: the row is the slice, and the caller keeps it borrowed.
    unsafe {
        copy::queue(stream, CopyDirection::Download(trip.output, trip.download.as_mut_ptr()), rows)
    }
}
