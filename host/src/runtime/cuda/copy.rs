//! Queuing copies of rows.

use std::ptr;

use cust::sys::{self, CUmemorytype};

use super::error::{INVALID_VALUE, Outcome};
use super::handles::RawStream;
use crate::error::{Error, Result};
use crate::runtime::gpu::Rectangle;

/// The driver refuses a 2-D copy with a longer pitch.
const MAX_PITCH: usize = i32::MAX as usize;

#[derive(Clone, Copy)]
pub(super) enum CopyDirection {
    Upload(*const u8, u64),
    Download(u64, *mut u8),
    Within(u64, u64),
}

impl CopyDirection {
    fn operation(self) -> &'static str {
        match self {
            Self::Upload(..) => "copying to the GPU",
            Self::Download(..) => "copying from the GPU",
            Self::Within(..) => "copying on the GPU",
        }
    }
}

/// Queues a copy. The stream's context must be entered.
///
/// # Safety
///
/// Host memory must hold all the rows, and stay borrowed until the stream has done the copy.
pub(super) unsafe fn queue(
    stream: &RawStream,
    route: CopyDirection,
    rows: Rectangle,
) -> Result<()> {
    let (stream, bytes) = (stream.handle, rows.bytes);
    if rows.count > 1 && rows.source_pitch.max(rows.target_pitch) <= MAX_PITCH {
        // SAFETY: by the caller's promise. The description is read before the call returns.
        let outcome = unsafe { sys::cuMemcpy2DAsync_v2(&describe(route, rows), stream) };
        match (outcome.during(route.operation()), route) {
            // Within a GPU, the driver may refuse a pitch that `cuMemAllocPitch` did not choose.
            (Err(Error::Cuda { code: INVALID_VALUE, .. }), CopyDirection::Within(..)) => {}
            (outcome, _) => return outcome,
        }
    }
    rows.offsets().try_for_each(|(from, to)| {
        // SAFETY: by the caller's promise.
        let outcome = unsafe {
            match route {
                CopyDirection::Upload(source, target) => {
                    let source = source.add(from).cast();
                    sys::cuMemcpyHtoDAsync_v2(target + to as u64, source, bytes, stream)
                }
                CopyDirection::Download(source, target) => {
                    let target = target.add(to).cast();
                    sys::cuMemcpyDtoHAsync_v2(target, source + from as u64, bytes, stream)
                }
                CopyDirection::Within(source, target) => {
                    let (source, target) = (source + from as u64, target + to as u64);
                    sys::cuMemcpyDtoDAsync_v2(target, source, bytes, stream)
                }
            }
        };
        outcome.during(route.operation())
    })
}

fn describe(route: CopyDirection, rows: Rectangle) -> sys::CUDA_MEMCPY2D {
    use CUmemorytype::{CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST};

    let mut copy = sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: DEVICE,
        srcHost: ptr::null(),
        srcDevice: 0,
        srcArray: ptr::null_mut(),
        srcPitch: rows.source_pitch,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: DEVICE,
        dstHost: ptr::null_mut(),
        dstDevice: 0,
        dstArray: ptr::null_mut(),
        dstPitch: rows.target_pitch,
        WidthInBytes: rows.bytes,
        Height: rows.count,
    };
    match route {
        CopyDirection::Upload(source, target) => {
            (copy.srcMemoryType, copy.srcHost, copy.dstDevice) = (HOST, source.cast(), target);
        }
        CopyDirection::Download(source, target) => {
            (copy.srcDevice, copy.dstMemoryType, copy.dstHost) = (source, HOST, target.cast());
        }
        CopyDirection::Within(source, target) => {
            (copy.srcDevice, copy.dstDevice) = (source, target)
        }
    }
    copy
}
