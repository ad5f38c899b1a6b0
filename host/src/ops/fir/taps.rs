//! Checking and rounding taps on the host.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::array::{Method, Sample};
use crate::error::{Error, Result};
use crate::size::{self, Bytes};

/// In the precision of reals of `real_bytes`, with `parts` reals to a tap.
pub(crate) fn rounded(reals: &[f64], parts: usize, real_bytes: usize) -> Result<Bytes> {
    if real_bytes == 4 { rounded_to::<f32>(reals, parts) } else { rounded_to::<f64>(reals, parts) }
}

fn rounded_to<R: Sample>(reals: &[f64], parts: usize) -> Result<Bytes> {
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
pub(crate) fn check_method(method: Method, up: usize, taps: usize) -> Result<()> {
    if method == Method::Fft && up > taps {
        let what = format!("Method::Fft with up = {up} and fewer taps than that");
        return Err(Error::unsupported(what, "use Method::Auto or Method::Direct"));
    }
    Ok(())
}
