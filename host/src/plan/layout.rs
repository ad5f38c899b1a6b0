//! Arrays of any strides as dense slices, without a copy where their memory allows.

use std::borrow::Cow;
use std::cmp::Reverse;

use bytemuck::Pod;
use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};

use crate::array::PerAxis;
use crate::error::Result;
use crate::size;

const SHORT_RUN: usize = 16;

/// The order of axes in which an array is row-major with no gaps, if there is one.
pub(super) fn memory_order(shape: &[usize], strides: &[isize]) -> Option<PerAxis<usize>> {
    let mut order: PerAxis<usize> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(strides[axis]));
    let mut dense_stride = 1;
    for &axis in order.iter().rev().filter(|&&axis| shape[axis] != 1) {
        if strides[axis] != dense_stride {
            return None;
        }
        dense_stride *= shape[axis] as isize;
    }
    Some(order)
}

/// An array of `shape` whose axes lie in memory in `order`.
pub(super) fn zeros_in_order<T: Pod>(shape: &[usize], order: &[usize]) -> Result<ArrayD<T>> {
    let stored: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
    let restored: Vec<usize> = (0..order.len()).map(|axis| place_of(axis, order)).collect();
    let zeros = ArrayD::from_shape_vec(stored, size::zeros(shape.iter().product())?);
    Ok(zeros.expect("the output's shape was checked").permuted_axes(restored))
}

fn place_of(axis: usize, order: &[usize]) -> usize {
    order.iter().position(|&other| other == axis).expect("an order holds every axis")
}

/// The elements in row-major order.
pub(crate) fn to_dense<T: Pod>(array: ArrayViewD<'_, T>) -> Result<Cow<'_, [T]>> {
    if let Some(slice) = array.to_slice() {
        return Ok(Cow::Borrowed(slice));
    }
    let mut dense = size::zeros(array.len())?;
    copy(array.view(), shaped(&mut dense, array.shape()));
    Ok(Cow::Owned(dense))
}

/// Lets `write` fill the array as a slice in row-major order.
pub(super) fn write_dense<T: Pod>(
    mut array: ArrayViewMutD<'_, T>,
    write: &mut dyn FnMut(&mut [T]) -> Result<()>,
) -> Result<()> {
    if let Some(slice) = array.as_slice_mut() {
        return write(slice);
    }
    let mut dense = size::zeros(array.len())?;
    write(&mut dense)?;
    copy(shaped(&mut dense, array.shape()).view(), array);
    Ok(())
}

fn copy<T: Pod>(mut source: ArrayViewD<'_, T>, mut target: ArrayViewMutD<'_, T>) {
    // `ndarray` pays for each run along the last axis, and interleaved channels make those short.
    let last = source.ndim() - 1;
    if source.shape()[last] < SHORT_RUN {
        let longest = (0..=last).max_by_key(|&axis| source.shape()[axis]).unwrap_or(last);
        source.swap_axes(longest, last);
        target.swap_axes(longest, last);
    }
    target.assign(&source);
}

fn shaped<'a, T>(dense: &'a mut [T], shape: &[usize]) -> ArrayViewMutD<'a, T> {
    ArrayViewMutD::from_shape(shape, dense)
        .expect("it has as many elements as an array of that shape")
}
