//! Checking, rounding and inspecting taps on the host.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::array::{Filter, Method, Sample};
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

/// Whether any of the filters in `taps` is real, and has no two taps of unlike sign.
pub(crate) fn has_one_sign(filter: &Filter, taps: &[u8]) -> bool {
    fn any_row<R: Sample + Into<f64>>(taps: &[R], len: usize) -> bool {
        let lacks = |row: &[R], sign: f64| row.iter().all(|&tap| sign * tap.into() <= 0.0);
        taps.chunks_exact(len).any(|row| lacks(row, 1.0) || lacks(row, -1.0))
    }

    match (filter.tap_parts, filter.real_bytes) {
        (1, 4) => any_row::<f32>(cast_slice(taps), filter.len),
        (1, _) => any_row::<f64>(cast_slice(taps), filter.len),
        _ => false,
    }
}

/// The table for sums [by parts](firnace_kernels::thread::by_parts) of the reversed `taps`, with zeros up to `len`.
pub(crate) fn by_parts(taps: &[f32], gain: f64, len: usize) -> Result<Vec<f32>> {
    let (mut table, middle, last) = (size::zeros(len)?, taps.len() / 2, taps.len() - 1);
    let (mut before, mut after) = (0.0, 0.0);
    for place in 0..middle {
        before -= f64::from(taps[last - place]);
        table[place] = before as f32;
    }
    for place in (middle..last).rev() {
        after += f64::from(taps[last - place - 1]);
        table[place] = after as f32;
    }
    table[last] = gain as f32;
    Ok(table)
}
