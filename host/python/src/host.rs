//! Arrays in host memory, as slices.

use std::slice;

use bytemuck::Pod;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;

use crate::error::{Result, invalid};

/// A row-major array without gaps. Its owner can neither free nor resize it meanwhile.
pub struct HostArray(PyUntypedBuffer);

impl FromPyObject<'_, '_> for HostArray {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyUntypedBuffer::get(&array)?;
        if !buffer.is_c_contiguous() {
            return Err(invalid("the array must be row-major, without gaps").into());
        }
        Ok(Self(buffer))
    }
}

impl HostArray {
    pub fn bytes(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: the buffer has that many bytes. As in NumPy, no other thread may write them.
            len => unsafe { slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }

    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        match self.0.len_bytes() {
            _ if self.0.readonly() => Err(invalid("the output is read-only")),
            0 => Ok(&mut []),
            // SAFETY: as above, and the package passes no output that overlaps the input.
            len => Ok(unsafe { slice::from_raw_parts_mut(self.0.buf_ptr().cast(), len) }),
        }
    }
}

/// An empty slice may have any alignment.
pub fn typed<E: Pod>(bytes: &[u8]) -> Result<&[E]> {
    if bytes.is_empty() { Ok(&[]) } else { bytemuck::try_cast_slice(bytes).map_err(invalid) }
}

pub fn typed_mut<E: Pod>(bytes: &mut [u8]) -> Result<&mut [E]> {
    if bytes.is_empty() {
        Ok(&mut [])
    } else {
        bytemuck::try_cast_slice_mut(bytes).map_err(invalid)
    }
}
