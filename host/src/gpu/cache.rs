//! Tables that are made when a call first needs them, and then kept.

use std::sync::Mutex;

use crate::error::Result;
use crate::lock::lock;
use crate::runtime::Memory;

pub(super) struct Cache<K>(Mutex<Vec<(K, Memory)>>);

impl<K: Copy + PartialEq> Cache<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The address of the table under `key`.
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<Memory>) -> Result<u64> {
        let mut made = lock(&self.0);
        if let Some((_, memory)) = made.iter().find(|(other, _)| *other == key) {
            return Ok(memory.address());
        }
        let memory = make()?;
        let address = memory.address();
        made.push((key, memory));
        Ok(address)
    }

    pub fn for_each(&self, mut visit: impl FnMut(K, u64) -> Result<()>) -> Result<()> {
        lock(&self.0).iter().try_for_each(|(key, memory)| visit(*key, memory.address()))
    }
}
