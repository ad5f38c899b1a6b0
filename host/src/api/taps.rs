//! A filter's taps, on the host or on a GPU, and their way into a plan.

use std::any::type_name;
use std::sync::Arc;

use num_complex::Complex;

use crate::array::{Filter, MAX_TAPS, Sample};
use crate::device::{Device, DeviceBuffer, DeviceView2, Target};
use crate::error::{Error, Result};
use crate::ops::fir::backends::Backends;
use crate::ops::fir::taps::rounded;
use crate::plan::AnyPlan;
use crate::runtime::Launcher;
use crate::size;

/// Rows of taps.
#[derive(Clone)]
pub(super) struct Taps {
    pub shape: [usize; 2],
    /// The reals in a tap.
    pub parts: usize,
    reals: Reals,
    /// For taps from a view: its device, and the size of its reals.
    origin: Option<(Device, usize)>,
}

/// Row after row.
#[derive(Clone)]
enum Reals {
    Host(Arc<Vec<f64>>),
    Device(Arc<DeviceBuffer<u8>>),
    /// Each call of a handle brings them.
    PerCall,
}

fn parts<H: Sample>() -> usize {
    1 + usize::from(H::IS_COMPLEX)
}

/// The number of reals.
fn count([rows, len]: [usize; 2], parts: usize) -> Result<usize> {
    if rows == 0 || len == 0 {
        return Err(Error::NoTaps);
    }
    size::at_most("the number of taps", len as u128, MAX_TAPS)?;
    size::product("the number of taps", &[rows, len, parts])
}

impl Taps {
    pub fn on_host<'a, H: Sample>(
        shape: [usize; 2],
        taps: impl Iterator<Item = &'a H>,
    ) -> Result<Self> {
        let (mut reals, parts) = (size::zeros(count(shape, parts::<H>())?)?, parts::<H>());
        for (index, (reals, tap)) in reals.chunks_exact_mut(parts).zip(taps).enumerate() {
            let Complex { re, im } = tap.widen();
            if let Some(value) = [re, im].into_iter().find(|part| !part.is_finite()) {
                return Err(Error::TapNotFinite { index, value });
            }
            reals.copy_from_slice(&[re, im][..parts]);
        }
        Ok(Self { shape, parts, reals: Reals::Host(Arc::new(reals)), origin: None })
    }

    /// Queues a copy of `taps`.
    pub fn on_device<H: Sample>(taps: DeviceView2<'_, H>) -> Result<Self> {
        let (shape, device, real_bytes) =
            (taps.shape(), taps.elements.device, size_of::<H::Real>());
        let (bytes, origin) =
            (count(shape, parts::<H>())? * real_bytes, Some((device.clone(), real_bytes)));
        let Some(queue) = device.queue() else {
            return Ok(Self { origin, ..Self::on_host(shape, dense(taps)?.iter())? });
        };
        if queue.stream().is_captured() {
            return Err(Error::unsupported(
                "making a filter while a graph is captured",
                "make it before, and capture set_taps",
            ));
        }
        let copy = DeviceBuffer::budgeted(device, bytes)?;
        let target = (Target::Device(copy.view().address().unwrap_or_default()), shape[1]);
        device.copy_rows(shape, (taps.elements.source, taps.pitch()), target)?;
        Ok(Self { shape, parts: parts::<H>(), reals: Reals::Device(Arc::new(copy)), origin })
    }

    pub fn per_call(shape: [usize; 2], parts: usize) -> Result<Self> {
        count(shape, parts)?;
        Ok(Self { shape, parts, reals: Reals::PerCall, origin: None })
    }

    /// Row after row, unless only a GPU has them.
    pub fn reals(&self) -> Option<&[f64]> {
        if let Reals::Host(reals) = &self.reals { Some(reals) } else { None }
    }

    /// Gives them to `backends`, which run on `device`.
    pub fn give(&self, backends: &mut Backends, device: &Device) -> Result<()> {
        let precision = backends.filter.real_bytes;
        if let Some((owner, real_bytes)) = &self.origin {
            device.owns(owner)?;
            if *real_bytes != precision {
                let what = format!(
                    "f{} taps on a device for samples in f{}",
                    8 * real_bytes,
                    8 * precision
                );
                return Err(Error::unsupported(what, "give them in the samples' precision"));
            }
        }
        match &self.reals {
            Reals::Host(reals) => backends.take_from_host(rounded(reals, self.parts, precision)?),
            Reals::Device(copy) => {
                let (queue, address) =
                    (device.gpu_queue(), copy.view().address().unwrap_or_default());
                backends.take_from_device(
                    &queue.allocator,
                    Launcher::on(queue.stream()),
                    address,
                    self.shape[1],
                )?;
            }
            Reals::PerCall => {
                let refusal = || Error::unsupported("taps with each call", "they need a GPU");
                backends.take_per_call(&device.queue().ok_or_else(refusal)?.allocator)?;
            }
        }
        Ok(())
    }
}

/// Replaces the taps of `plan`, in the order of its device's queue.
pub(super) fn replace<H: Sample>(plan: &mut AnyPlan, taps: DeviceView2<'_, H>) -> Result<()> {
    if let Some(address) = checked(plan, taps)? {
        let launcher = Launcher::on(taps.elements.device.gpu_queue().stream());
        return plan.take_taps_from_device(launcher, address, taps.pitch());
    }
    let given = Taps::on_device(taps)?;
    let reals = given.reals().expect("the CPU's views are in host memory");
    plan.take_taps_from_host(rounded(reals, given.parts, size_of::<H::Real>())?)
}

/// Refuses `taps` unless they can replace those of `plan`. It gives their address, if they are on a GPU.
pub(super) fn checked<H: Sample>(plan: &AnyPlan, taps: DeviceView2<'_, H>) -> Result<Option<u64>> {
    let (shape, tap_parts, real_bytes) = if let Some((shape, parts)) = plan.coefficients_per_call()
    {
        size::expect_shape("the pitch of the coefficients", &shape[1..], &[taps.pitch()])?;
        (shape, parts, size_of::<f64>())
    } else {
        let Filter { count, len, tap_parts, real_bytes, .. } = plan.replaceable_taps()?.filter;
        ([count, len], tap_parts, real_bytes)
    };
    if (parts::<H>(), size_of::<H::Real>()) != (tap_parts, real_bytes) {
        let kind = if tap_parts == 1 { "real" } else { "complex" };
        let what = format!("replacing {kind} f{} taps by {}", 8 * real_bytes, type_name::<H>());
        return Err(Error::unsupported(what, "the type must stay the same"));
    }
    size::expect_shape("the taps", &shape, &taps.shape())?;
    plan.device().owns(taps.elements.device)?;
    Ok(taps.elements.address())
}

/// The rows of a view on the CPU, without gaps.
fn dense<H: Sample>(taps: DeviceView2<'_, H>) -> Result<Vec<H>> {
    let (shape @ [rows, len], source) = (taps.shape(), (taps.elements.source, taps.pitch()));
    let mut dense = size::zeros(rows * len)?;
    taps.elements.device.copy_rows(shape, source, (Target::Host(&mut dense), len))?;
    Ok(dense)
}
