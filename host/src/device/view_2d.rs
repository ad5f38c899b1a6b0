//! Borrowed rows of device memory.

use bytemuck::Pod;

use super::view::{DeviceView, DeviceViewMut};
use crate::error::{Error, Result};
use crate::size;

/// Rows of elements on a device, a fixed pitch apart, to read.
///
/// For a rectangle inside an image, slice from its first element and keep the image's pitch.
#[derive(Clone, Copy, Debug)]
pub struct DeviceView2<'a, T> {
    /// From the first element to the last.
    pub(crate) elements: DeviceView<'a, T>,
    shape: [usize; 2],
    pitch: usize,
}

/// Rows of elements on a device, a fixed pitch apart, to write. The gaps are never written.
#[derive(Debug)]
pub struct DeviceViewMut2<'a, T> {
    /// From the first element to the last.
    pub(crate) elements: DeviceViewMut<'a, T>,
    shape: [usize; 2],
    pitch: usize,
}

/// The number of elements from the first to the last, and a pitch that is no larger than that.
fn extent([rows, columns]: [usize; 2], pitch: usize) -> Result<(usize, usize)> {
    if pitch < columns {
        return Err(Error::Pitch { pitch, columns });
    }
    if rows <= 1 || columns == 0 {
        return Ok((rows * columns, columns));
    }
    let extent = (rows as u128 - 1) * pitch as u128 + columns as u128;
    Ok((size::at_most("the extent of the view", extent, size::LIMIT)?, pitch))
}

impl<'a, T: Pod> DeviceView<'a, T> {
    /// The first `[rows, columns]` elements, with rows that start `pitch` elements apart.
    pub fn into_2d(self, shape: [usize; 2], pitch: usize) -> Result<DeviceView2<'a, T>> {
        let (len, pitch) = extent(shape, pitch)?;
        Ok(DeviceView2 { elements: self.slice(..len)?, shape, pitch })
    }
}

impl<'a, T: Pod> DeviceViewMut<'a, T> {
    /// The first `[rows, columns]` elements, with rows that start `pitch` elements apart.
    pub fn into_2d(self, shape: [usize; 2], pitch: usize) -> Result<DeviceViewMut2<'a, T>> {
        let (len, pitch) = extent(shape, pitch)?;
        Ok(DeviceViewMut2 { elements: self.slice(..len)?, shape, pitch })
    }
}

impl<T: Pod> DeviceView2<'_, T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The distance between the starts of two rows, in elements. For a single row, its length.
    pub fn pitch(&self) -> usize {
        self.pitch
    }
}

impl<T: Pod> DeviceViewMut2<'_, T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The distance between the starts of two rows, in elements. For a single row, its length.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// Its elements, to read.
    pub fn view(&self) -> DeviceView2<'_, T> {
        DeviceView2 { elements: self.elements.view(), shape: self.shape, pitch: self.pitch }
    }

    /// Its elements for a shorter time, to pass on without giving this view up.
    pub fn reborrow(&mut self) -> DeviceViewMut2<'_, T> {
        DeviceViewMut2 { elements: self.elements.reborrow(), shape: self.shape, pitch: self.pitch }
    }
}

/// One row.
impl<'a, T> From<DeviceView<'a, T>> for DeviceView2<'a, T> {
    fn from(elements: DeviceView<'a, T>) -> Self {
        Self { shape: [1, elements.len], pitch: elements.len, elements }
    }
}

/// One row.
impl<'a, T> From<DeviceViewMut<'a, T>> for DeviceViewMut2<'a, T> {
    fn from(elements: DeviceViewMut<'a, T>) -> Self {
        Self { shape: [1, elements.len], pitch: elements.len, elements }
    }
}
