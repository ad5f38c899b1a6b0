//! Reals that start on a cache line, since a vector that straddles two takes twice as long to load.

use std::ops::{Deref, DerefMut};

use crate::error::Result;
use crate::exec::simd::{CACHE_LINE, Real};
use crate::size;

pub(super) struct Aligned<R> {
    values: Vec<R>,
    skipped: usize,
}

impl<R: Real> Aligned<R> {
    pub fn zeros(len: usize) -> Result<Self> {
        let mut values: Vec<R> = size::zeros(len.saturating_add(CACHE_LINE))?;
        let skipped = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<R>();
        values.truncate(skipped + len);
        Ok(Self { values, skipped })
    }
}

impl<R> Deref for Aligned<R> {
    type Target = [R];

    fn deref(&self) -> &[R] {
        &self.values[self.skipped..]
    }
}

impl<R> DerefMut for Aligned<R> {
    fn deref_mut(&mut self) -> &mut [R] {
        &mut self.values[self.skipped..]
    }
}
