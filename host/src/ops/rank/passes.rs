//! The maximum over a box as several passes, each over some of its axes or over a factor of one.

use std::ops::Range;

use crate::array::{Dimension, Filter, InOut, PerAxis, Role, Volume};

/// The most samples of a window that a pass takes at a distance from each other.
const MOST_SPACED: usize = 128;

#[derive(Clone, Debug)]
pub(super) struct Pass {
    /// It finishes the filtered axes among these, unless it is a factor.
    axes: Range<usize>,
    factor: Option<Factor>,
}

/// A long window is a short one, followed by others whose samples lie as far apart as those before them reach.
#[derive(Clone, Copy, Debug)]
struct Factor {
    len: usize,
    apart: usize,
    /// How much longer the later factors make the window.
    rest: usize,
}

/// Passes of up to `fused` axes each, from the slowest on. Windows past `longest` are factored.
pub(super) fn passes(volume: &Volume, fused: usize, longest: usize) -> Vec<Pass> {
    let (mut passes, mut room) = (Vec::<Pass>::new(), 0);
    for number in volume.filtered().rev() {
        let (axes, whole) = (number..number + 1, volume.axes[number].filter.len);
        match passes.last_mut() {
            _ if whole > longest => {
                let mut left = whole;
                while left > longest {
                    let len = left.isqrt().min(MOST_SPACED);
                    let factor = Factor { len, apart: left / len, rest: whole - left };
                    passes.push(Pass { axes: axes.clone(), factor: Some(factor) });
                    left -= (len - 1) * factor.apart;
                }
                passes.push(Pass {
                    axes,
                    factor: Some(Factor { len: left, apart: 1, rest: whole - left }),
                });
                room = 0;
            }
            Some(later) if room > 0 => (later.axes.start, room) = (number, room - 1),
            _ => {
                passes.push(Pass { axes, factor: None });
                room = fused - 1;
            }
        }
    }
    passes.reverse();
    passes
}

/// The most bytes that lie between two of the `passes`, for a part of `volume` of that shape.
pub(super) fn bytes_between(volume: &Volume, passes: &[Pass], shape: &[usize]) -> usize {
    let after = |pass: &Pass| {
        let lengths = volume.axes.iter().zip(shape).enumerate().map(|(number, (axis, &len))| {
            match pass.factor {
                _ if number >= pass.axes.end && axis.is_filtered() => axis.samples,
                Some(factor) if number == pass.axes.start => len + factor.rest,
                _ => len,
            }
        });
        lengths.fold(volume.sizes().output, usize::saturating_mul)
    };
    passes[..passes.len() - 1].iter().map(after).max().unwrap_or(0)
}

/// Visits the volumes that make up each of the `passes`: its number, the volume, and how many bytes into that
/// pass's input and output it starts. The arrays between passes have no gaps.
pub(super) fn for_each<E>(
    volume: &Volume,
    passes: &[Pass],
    mut visit: impl FnMut(usize, Volume, InOut<usize>) -> Result<(), E>,
) -> Result<(), E> {
    let mut left = volume.clone();
    for (number, pass) in passes.iter().enumerate() {
        let mut own = left.clone();
        for axis in own.axes[pass.axes.end..].iter_mut().filter(|axis| axis.is_filtered()) {
            *axis = Dimension::batch(&axis.filter, axis.samples, axis.strides);
        }
        if let Some(Factor { len, apart, rest }) = pass.factor {
            let axis = &mut own.axes[pass.axes.start];
            (axis.start, axis.length) = (axis.start - rest as i64, axis.length + rest);
            axis.filter.len = (len - 1) * apart + 1;
        }
        let own = if number + 1 < passes.len() { own.with_dense_output() } else { own };

        for (index, (axis, done)) in left.axes.iter_mut().zip(&own.axes).enumerate() {
            let strides = InOut { input: done.strides.output, ..axis.strides };
            *axis = match pass.factor.filter(|factor| factor.rest > 0) {
                _ if !pass.axes.contains(&index) => Dimension { strides, ..*axis },
                Some(Factor { rest, .. }) => {
                    Dimension { samples: done.length, start: rest as i64, strides, ..*axis }
                }
                None => Dimension::batch(&axis.filter, axis.length, strides),
            };
        }
        match pass.factor.filter(|factor| factor.apart > 1) {
            Some(factor) => spaced(&own, pass.axes.start, factor)
                .try_for_each(|(volume, offsets)| visit(number, volume, offsets))?,
            None => visit(number, own.merged(), InOut::both(0))?,
        }
    }
    Ok(())
}

/// An axis as rows of `factor.apart` samples, down which the window then runs: the whole rows, and what is left.
fn spaced(
    volume: &Volume,
    number: usize,
    factor: Factor,
) -> impl Iterator<Item = (Volume, InOut<usize>)> {
    let (axis, Factor { len, apart, .. }) = (volume.axes[number], factor);
    let whole = axis.length / apart;
    let parts = [(0, whole, apart), (whole, 1, axis.length % apart)];
    parts.into_iter().filter(|&(_, rows, columns)| rows * columns > 0).map(
        move |(first, rows, columns)| {
            let down = Dimension {
                role: Role::Kernel(0),
                filter: Filter { len, ..axis.filter },
                samples: rows + len - 1,
                start: len as i64 - 1,
                length: rows,
                strides: axis.strides.map(|stride| stride * apart),
            };
            let mut axes: PerAxis<_> = volume.axes.clone();
            axes[number] = Dimension::batch(&axis.filter, columns, axis.strides);
            axes.insert(number, down);
            let offsets =
                down.strides.zip_with(volume.sizes(), |stride, size| first * stride * size);
            (Volume { axes, ..*volume }.merged(), offsets)
        },
    )
}
