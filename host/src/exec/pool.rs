//! The working memory of threads, kept from call to call.

use std::sync::Mutex;

use bytemuck::Zeroable;

use super::simd::CACHE_LINE;
use crate::error::Result;
use crate::lock::lock;
use crate::size;

/// What knows its size.
pub(crate) trait Held {
    fn held_bytes(&self) -> usize;
}

/// At most one entry for each thread that has worked at the same time.
#[derive(Default)]
pub(crate) struct Pool<S>(Mutex<Vec<S>>);

impl<S: Held + Default> Pool<S> {
    pub fn lend(&self, work: impl FnOnce(&mut S) -> Result<()>) -> Result<()> {
        let mut scratch = lock(&self.0).pop().unwrap_or_default();
        let result = work(&mut scratch);
        lock(&self.0).push(scratch);
        result
    }

    pub fn held_bytes(&self) -> usize {
        lock(&self.0).iter().map(S::held_bytes).sum()
    }
}

/// Memory that only grows.
#[derive(Default)]
pub(crate) struct Buffer<R>(Vec<R>);

impl<R: Zeroable> Buffer<R> {
    /// `len` values that start on a cache line and hold whatever was left there.
    pub fn take(&mut self, len: usize) -> Result<&mut [R]> {
        size::grow(&mut self.0, len.saturating_add(CACHE_LINE))?;
        let skip = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<R>();
        Ok(&mut self.0[skip..][..len])
    }
}

impl<R> Held for Buffer<R> {
    fn held_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
