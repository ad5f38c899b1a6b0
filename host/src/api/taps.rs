//! A filter's taps, on the host or on a card, and their way into a plan.

use std::any::type_name;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;

use super::buffer::DeviceBuffer;
use super::device::Device;
use super::place::{Source, Target};
use super::view_2d::DeviceView2;
use crate::dispatch::Engines;
use crate::error::{Error, Result};
use crate::problem::{Filter, MAX_TAPS, Method, Sample};
use crate::runtime::Launcher;
use crate::size::{self, Bytes};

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
fn count<H: Sample>([rows, len]: [usize; 2]) -> Result<usize> {
    if rows == 0 || len == 0 {
        return Err(Error::NoTaps);
    }
    size::at_most("the number of taps", len as u128, MAX_TAPS)?;
    size::product("the number of taps", &[rows, len, parts::<H>()])
}

impl Taps {
    pub fn on_host<'a, H: Sample>(
        shape: [usize; 2],
        taps: impl Iterator<Item = &'a H>,
    ) -> Result<Self> {
        let (mut reals, parts) = (size::zeros(count::<H>(shape)?)?, parts::<H>());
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
        let (bytes, origin) = (count::<H>(shape)? * real_bytes, Some((device.clone(), real_bytes)));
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

    pub fn per_call<H: Sample>(shape: [usize; 2]) -> Result<Self> {
        count::<H>(shape)?;
        Ok(Self { shape, parts: parts::<H>(), reals: Reals::PerCall, origin: None })
    }

    /// Row after row, unless only a card has them.
    pub fn reals(&self) -> Option<&[f64]> {
        if let Reals::Host(reals) = &self.reals { Some(reals) } else { None }
    }

    /// Gives them to `engines`, which run samples `T` on `device`.
    pub fn give<T: Sample>(&self, engines: &mut Engines, device: &Device) -> Result<()> {
        if let Some((holder, real_bytes)) = &self.origin {
            device.owns(holder)?;
            if *real_bytes != size_of::<T::Real>() {
                let what = format!(
                    "f{} taps on a device for samples of {}",
                    8 * real_bytes,
                    type_name::<T>()
                );
                return Err(Error::unsupported(what, "give them in the samples' precision"));
            }
        }
        match &self.reals {
            Reals::Host(reals) => engines.take_from_host(rounded::<T::Real>(reals, self.parts)?),
            Reals::Device(copy) => {
                let (queue, address) =
                    (device.holder_of_addresses(), copy.view().address().unwrap_or_default());
                engines.take_from_device(
                    queue,
                    Launcher::on(queue.stream()),
                    address,
                    self.shape[1],
                )?;
            }
            Reals::PerCall => {
                let refusal = || Error::unsupported("taps with each call", "they need a GPU");
                engines.take_per_call(device.queue().ok_or_else(refusal)?)?;
            }
        }
        Ok(())
    }
}

/// Replaces the taps of `engines`. `queue_on` runs the work that this takes on a GPU.
pub(super) fn replace<H: Sample>(
    engines: &mut Arc<Engines>,
    device: &Device,
    taps: DeviceView2<'_, H>,
    queue_on: impl FnOnce(&mut dyn FnMut(Launcher<'_>) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let Filter { count, len, tap_parts, real_bytes, .. } = engines.filter;
    if (parts::<H>(), size_of::<H::Real>()) != (tap_parts, real_bytes) {
        let kind = if tap_parts == 1 { "real" } else { "complex" };
        let what = format!("replacing {kind} f{} taps by {}", 8 * real_bytes, type_name::<H>());
        return Err(Error::unsupported(what, "the type must stay the same"));
    }
    if engines.is_baked() {
        return Err(Error::unsupported(
            "new taps for a baked filter",
            "make it with Fir::new instead",
        ));
    }
    size::expect_shape("the taps", &[count, len], &taps.shape())?;
    device.owns(taps.elements.device)?;
    let advice = "drop the plan's other clones, streams and prepared handles first";
    let engines =
        Arc::get_mut(engines).ok_or_else(|| Error::unsupported("replacing shared taps", advice))?;
    match taps.elements.source {
        Source::Host(_) => Taps::on_device(taps)?.give::<H>(engines, device),
        Source::Device(address) => queue_on(&mut |launcher| {
            engines.take_from_device(device.holder_of_addresses(), launcher, address, taps.pitch())
        }),
    }
}

pub(super) fn refusal_of_response() -> Error {
    Error::unsupported("new taps for a recursive or zero-phase filter", "make a new plan instead")
}

pub(super) fn refusal_of_separable() -> Error {
    Error::unsupported("new taps for a separable filter", "use a plan for each axis")
}

/// The rows of a view on the CPU, without gaps.
fn dense<H: Sample>(taps: DeviceView2<'_, H>) -> Result<Vec<H>> {
    let (shape @ [rows, len], source) = (taps.shape(), (taps.elements.source, taps.pitch()));
    let mut dense = size::zeros(rows * len)?;
    taps.elements.device.copy_rows(shape, source, (Target::Host(&mut dense), len))?;
    Ok(dense)
}

/// In the plan's precision.
pub(super) fn rounded<R: Sample>(reals: &[f64], parts: usize) -> Result<Bytes> {
    let mut bytes = Bytes::zeroed(size::bytes_of::<R>(reals.len())?)?;
    for (place, &value) in cast_slice_mut::<_, R>(&mut bytes).iter_mut().zip(reals) {
        *place = R::narrow(value.into());
    }
    match cast_slice::<_, R>(&bytes).iter().position(|real| !real.widen().is_finite()) {
        Some(at) => Err(Error::TapNotFinite { index: at / parts, value: reals[at] }),
        None => Ok(bytes),
    }
}

/// A transform needs a tap in every phase.
pub(super) fn check_method(method: Method, up: usize, taps: usize) -> Result<()> {
    if method == Method::Fft && up > taps {
        let what = format!("Method::Fft with up = {up} and fewer taps than that");
        return Err(Error::unsupported(what, "use Method::Auto or Method::Direct"));
    }
    Ok(())
}
