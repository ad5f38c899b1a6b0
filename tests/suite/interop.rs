//! Running on the caller's stream and memory.

#![allow(unsafe_code)]

use std::ptr;

use cust::context::ContextHandle;
use cust::context::legacy::{Context, ContextFlags, CurrentContext};
use cust::memory::{AsyncCopyDestination, LockedBuffer};
use cust::stream::{Stream, StreamFlags};
use firnace::{Complex, Device, DeviceBuffer, DeviceView, DeviceViewMut, Error, Fir, Method};

use crate::common::{Case, card, noise};

#[test]
#[ignore = "needs a GPU"]
fn work_is_in_order_with_the_callers_on_its_stream() {
    const LEN: usize = 1 << 22;
    let card = card();
    let (signal, case) = (noise::<f32>(LEN, 1), Case::new(&noise::<f32>(100, 2)));
    let _context = cust::quick_init().unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    let (mut pinned, expected) =
        (LockedBuffer::from_slice(&signal).unwrap(), case.expect_some(&signal, 1000));
    let [mut input, output] =
        [(); 2].map(|()| cust::memory::DeviceBuffer::<f32>::zeroed(LEN).unwrap());

    // SAFETY: the stream and all three buffers outlive the device and the wait, and no other stream uses them.
    unsafe {
        let device = Device::from_raw_stream(0, stream.as_inner().cast()).unwrap();
        assert_eq!(device.raw_stream(), Some(stream.as_inner().cast()));
        let plan = case.fir(Method::Fft).plan::<f32>(&device).unwrap();
        let from = DeviceView::from_raw(&device, input.as_device_ptr().as_raw(), LEN).unwrap();
        let mut to =
            DeviceViewMut::from_raw(&device, output.as_device_ptr().as_raw(), LEN).unwrap();
        // Warm, so that nothing but the stream's order holds the next call back.
        plan.enqueue(from, to.reborrow()).unwrap();
        input.async_copy_from(&pinned, &stream).unwrap();
        plan.enqueue(from, to.reborrow()).unwrap();
        output.async_copy_to(&mut pinned, &stream).unwrap();
        stream.synchronize().unwrap();
        expected.check_noise(&pinned, Method::Fft, "on the device");
        expected.check_noise(&plan.apply(&signal).unwrap(), Method::Fft, "from the host");

        let elsewhere = DeviceBuffer::zeroed(&card, LEN).unwrap();
        assert!(matches!(plan.enqueue(&elsewhere, to), Err(Error::WrongDevice { .. })));
    }
    stream.synchronize().expect("the stream is still the caller's");
}

#[test]
#[ignore = "needs a GPU"]
fn the_default_stream_serves_and_the_per_thread_stream_does_not() {
    card();
    // SAFETY: both handles are constants of the driver, valid for good.
    let [default, per_thread] = [0, 2]
        .map(|handle| unsafe { Device::from_raw_stream(0, ptr::without_provenance_mut(handle)) });
    assert_eq!(
        Fir::new(&[2.0]).unwrap().plan(&default.unwrap()).unwrap().apply(&[3.0f32]).unwrap(),
        [6.0]
    );
    assert!(per_thread.unwrap_err().to_string().contains("per-thread"));
}

#[test]
#[ignore = "needs a GPU"]
fn another_context_stays_current_and_its_streams_are_refused() {
    let card = card();
    let device = cust::device::Device::get_device(0).unwrap();
    let context = Context::create_and_push(ContextFlags::SCHED_AUTO, device).unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    // SAFETY: the stream is alive, and no device comes of it.
    let refusal = unsafe { Device::from_raw_stream(0, stream.as_inner().cast()) }.unwrap_err();
    assert!(refusal.to_string().contains("primary context"), "{refusal}");
    assert_eq!(Fir::new(&[2.0]).unwrap().plan(&card).unwrap().apply(&[3.0f32]).unwrap(), [6.0]);
    assert_eq!(CurrentContext::get_current().unwrap().get_inner(), context.get_inner());
}

#[test]
fn a_raw_address_is_checked_as_far_as_it_can_be() {
    let device = Device::simulator();
    let buffer = DeviceBuffer::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
    let address = buffer.view().address().unwrap();
    // SAFETY: each view that is not refused lies within `buffer`, which is only read.
    let view = |device, address, len| unsafe {
        DeviceView::<Complex<f32>>::from_raw(device, address, len)
    };
    assert_eq!(view(&device, address + 8, 1).unwrap().to_vec().unwrap(), [Complex::new(3.0, 4.0)]);
    assert!(view(&device, address + 4, 1).unwrap_err().to_string().contains("aligned"));
    assert!(view(&device, 0, 1).unwrap_err().to_string().contains("null"));
    assert!(matches!(view(&device, u64::MAX - 7, 2), Err(Error::TooLarge { .. })));
    let cpu = Device::cpu();
    assert!(view(&cpu, address, 1).unwrap_err().to_string().contains("CPU"));
    assert_eq!((cpu.raw_stream(), device.raw_stream()), (None, None));
}
