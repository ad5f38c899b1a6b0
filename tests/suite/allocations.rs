//! Warm calls allocate nothing. This file counts the allocations of the whole test program.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use firnace::ndarray::{Array2, Axis};
use firnace::unstable::{allocations, peak_memory};
use firnace::{Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, Separable};

use crate::common::{devices, noise};

/// What one thread has allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub calls: usize,
    /// Less what the thread has freed.
    pub bytes: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { calls: 0, bytes: 0 }) };
    /// A size in bytes, and how many zeroed allocations of it succeed before one is refused.
    static REFUSAL: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(calls: usize, bytes: isize) {
    let usage = USAGE.get();
    USAGE.set(Usage { calls: usage.calls + calls, bytes: usage.bytes.wrapping_add(bytes) });
}

fn is_refused(size: usize) -> bool {
    let Some((_, granted)) = REFUSAL.get().filter(|&(refused, _)| refused == size) else {
        return false;
    };
    REFUSAL.set(granted.checked_sub(1).map(|granted| (size, granted)));
    granted == 0
}

// SAFETY: each method passes its arguments and its result on unchanged, or fails with null.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_refused(layout.size()) {
            return std::ptr::null_mut();
        }
        count(1, layout.size() as isize);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -(layout.size() as isize));
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What this thread allocates during `work`.
pub fn usage_of(work: impl FnOnce()) -> Usage {
    let before = USAGE.get();
    work();
    let after = USAGE.get();
    Usage { calls: after.calls - before.calls, bytes: after.bytes.wrapping_sub(before.bytes) }
}

/// Calls `work` once to warm it. Later calls must take no memory on the host or the device.
#[track_caller]
pub fn assert_warm_calls_allocate_nothing(device: &Device, mut work: impl FnMut()) {
    assert!(usage_of(&mut work).calls > 0, "the first call makes tables, so the count is broken");
    let on_device = allocations(device);
    assert_eq!(usage_of(|| (0..50).for_each(|_| work())), Usage::default(), "{device}");
    assert_eq!(allocations(device), on_device);
}

/// Every way to queue work, and to push a chunk, by both methods.
pub fn assert_warm_card_allocates_nothing(card: &Device) {
    let signal = noise::<f32>(1 << 14, 1);
    for (taps, method, kernel) in [
        (9, Method::Direct, "direct"),
        (500, Method::Fft, "points"),
        (40_000, Method::Fft, "-pass-"),
    ] {
        let device = card.with_memory_budget(usize::MAX);
        let input = DeviceBuffer::from_slice(&device, &signal).unwrap();
        let (mut output, mut on_host) =
            (DeviceBuffer::zeroed(&device, signal.len()).unwrap(), signal.clone());
        let fir = Fir::new(&noise::<f32>(taps, 2))
            .unwrap()
            .edge(Edge::Nearest)
            .mode(Mode::Causal)
            .method(method);
        let (plan, separable) =
            (fir.plan(&device).unwrap(), Separable::new(&fir, &fir, &device).unwrap());
        let explanation = plan.explain(signal.len()).unwrap().to_string();
        assert!(explanation.contains(kernel), "{explanation}");
        let (mut stream, image) = (plan.streaming(1).unwrap(), input.view_2d([8, 8], 128).unwrap());
        assert_warm_calls_allocate_nothing(&device, || {
            plan.enqueue(&input, &mut output).unwrap();
            plan.apply_into(&signal, &mut on_host).unwrap();
            plan.enqueue_array(&input, &[2, 1 << 12, 2], Axis(1), &mut output).unwrap();
            for axis in [Axis(0), Axis(1)] {
                plan.enqueue_axis(image, axis, output.view_2d_mut([8, 8], 128).unwrap()).unwrap();
            }
            separable.enqueue(image, output.view_2d_mut([8, 8], 128).unwrap()).unwrap();
            stream.reset();
            for _ in 0..6 {
                stream.enqueue(&input, &mut output).unwrap();
                stream.push_into(&signal, &mut on_host).unwrap();
            }
        });
    }
}

#[test]
fn a_warm_stream_on_the_cpu_allocates_nothing() {
    let (chunk, mut output) = (noise::<f32>(512, 1), [0.0; 512]);
    for method in [Method::Direct, Method::Fft] {
        let fir = Fir::new(&noise::<f32>(32, 2)).unwrap().method(method);
        let mut stream = fir.plan(&Device::cpu()).unwrap().streaming(2).unwrap();
        assert_warm_calls_allocate_nothing(&Device::cpu(), || {
            (0..3).for_each(|_| _ = stream.push_into(&chunk, &mut output).unwrap());
        });
    }
}

#[test]
fn a_stream_takes_no_more_device_memory_for_longer_chunks_on_the_device() {
    for device in &devices()[1..] {
        let device = device.with_memory_budget(1 << 20);
        let plan = Fir::new(&[1.0, 2.0]).unwrap().plan::<f32>(&device).unwrap();
        let [input, mut output] = [(); 2].map(|()| DeviceBuffer::zeroed(&device, 50_000).unwrap());
        let mut stream = plan.streaming(1).unwrap();
        let peaks = [10, 50_000].map(|len| {
            assert_eq!(stream.enqueue(input.slice(..len).unwrap(), &mut output), Ok(len));
            peak_memory(&device)
        });
        assert_eq!(peaks[0], peaks[1]);
    }
}

#[test]
fn a_stream_that_runs_out_of_memory_loses_no_outputs() {
    let chunk = Array2::from_shape_vec((777, 2), noise::<f32>(2 * 777, 1)).unwrap();
    let fir = Fir::new(&noise::<f32>(778, 2)).unwrap().mode(Mode::Full).method(Method::Direct);
    let start = || fir.plan(&Device::cpu()).unwrap().streaming(2).unwrap();
    let mut stream = start();
    let pushed = stream.push_axis(chunk.view(), Axis(0));
    let flushed = stream.flush_axis(Axis(0));
    // The result, the room for planar outputs, and the planar chunk.
    for (bytes, granted) in [(4, 0), (8, 0), (4, 1)] {
        let mut stream = start();
        REFUSAL.set(Some((bytes * chunk.len(), granted)));
        let refused = stream.push_axis(chunk.view(), Axis(0));
        assert!(matches!(refused, Err(Error::OutOfHostMemory { .. })));
        assert_eq!(stream.push_axis(chunk.view(), Axis(0)), pushed);
        REFUSAL.set(Some((4 * chunk.len(), 0)));
        assert!(matches!(stream.flush_axis(Axis(0)), Err(Error::OutOfHostMemory { .. })));
        assert_eq!(stream.flush_axis(Axis(0)), flushed);
    }
}

#[test]
fn a_design_or_a_transform_too_large_for_memory_is_an_error() {
    use firnace::design::{Band, Window, firwin, gaussian};

    let out_of_memory =
        |outcome: firnace::Result<()>| matches!(outcome, Err(Error::OutOfHostMemory { .. }));
    REFUSAL.set(Some((8 * 1001, 0)));
    assert!(out_of_memory(firwin(1001, Band::Lowpass(0.5), Window::Hann, 2.0).map(drop)));
    REFUSAL.set(Some((8 * 1001, 0)));
    assert!(out_of_memory(gaussian(125.0, 4.0).map(drop)));

    // What is set aside for the transforms' own tables: four times 1024 points of 16 bytes.
    let plan = Fir::new(&[1.0; 1000])
        .unwrap()
        .edge(Edge::Wrap)
        .method(Method::Fft)
        .plan::<f32>(&Device::cpu())
        .unwrap();
    assert!(plan.explain(9).unwrap().to_string().contains("1024 points"));
    REFUSAL.set(Some((4 * 1024 * 16, 0)));
    assert!(out_of_memory(plan.apply(&[1.0; 9]).map(drop)));
}
