//! Tables and choices that are made when a call first needs them, and then kept.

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

    /// The first that has been made under a key that `suits`, with that key.
    pub fn find(&self, suits: impl Fn(K) -> bool) -> Option<(K, u64)> {
        let made = lock(&self.0);
        made.iter().find(|(key, _)| suits(*key)).map(|(key, memory)| (*key, memory.address()))
    }

    pub fn for_each(&self, mut visit: impl FnMut(K, u64) -> Result<()>) -> Result<()> {
        lock(&self.0).iter().try_for_each(|(key, memory)| visit(*key, memory.address()))
    }
}

/// Choosing takes longer than a launch, so this many choices are remembered.
const REMEMBERED: usize = 4;

/// The latest choices.
pub(super) struct Recent<K, V>(Mutex<Vec<(K, V)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, V: Clone> Recent<K, V> {
    pub fn get(&self, key: &K, choose: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut known = lock(&self.0);
        if let Some((_, choice)) = known.iter().find(|(other, _)| other == key) {
            return Ok(choice.clone());
        }
        let choice = choose()?;
        known.truncate(REMEMBERED - 1);
        known.insert(0, (key.clone(), choice.clone()));
        Ok(choice)
    }
}
