//! Tables and choices that are made when a call first needs them, and then kept.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::Result;
use crate::lock::lock;
use crate::runtime::Memory;

/// The value in `cell`, which `make` gives the first time that it does not fail.
pub(crate) fn kept<V>(cell: &OnceLock<V>, make: impl FnOnce() -> Result<V>) -> Result<&V> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// A table in device memory.
pub(crate) enum Table {
    Owned(Memory),
    InArena { arena: Arc<Arena>, offset: u64 },
}

impl Table {
    pub fn address(&self) -> u64 {
        match self {
            Self::Owned(memory) => memory.address(),
            Self::InArena { arena, offset } => arena.address.load(Relaxed) + offset,
        }
    }
}

/// The part of a workspace that holds tables which each call makes anew.
#[derive(Default)]
pub(crate) struct Arena {
    address: AtomicU64,
    bytes: AtomicUsize,
}

impl Arena {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Puts all its tables in the [`Arena::bytes`] from `address` on.
    pub fn move_to(&self, address: u64) {
        self.address.store(address, Relaxed);
    }

    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Table {
        let offset = self.bytes.fetch_add(bytes.next_multiple_of(Memory::ALIGNMENT), Relaxed);
        Table::InArena { arena: self.clone(), offset: offset as u64 }
    }
}

/// Tables by key, which live as long as the cache.
pub(crate) struct Cache<K>(Mutex<Vec<(K, Table)>>);

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Copy + PartialEq> Cache<K> {
    /// The address of the table under `key`.
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<Table>) -> Result<u64> {
        let mut made = lock(&self.0);
        if let Some((_, table)) = made.iter().find(|(other, _)| *other == key) {
            return Ok(table.address());
        }
        let table = make()?;
        let address = table.address();
        made.push((key, table));
        Ok(address)
    }

    /// The first that has been made under a key that `suits`, with that key.
    pub fn find(&self, suits: impl Fn(K) -> bool) -> Option<(K, u64)> {
        let made = lock(&self.0);
        made.iter().find(|(key, _)| suits(*key)).map(|(key, table)| (*key, table.address()))
    }

    pub fn held_bytes(&self) -> usize {
        let owned = |(_, table): &(K, Table)| match table {
            Table::Owned(memory) => memory.bytes(),
            Table::InArena { .. } => 0,
        };
        lock(&self.0).iter().map(owned).sum()
    }

    pub fn for_each(&self, mut visit: impl FnMut(K, u64) -> Result<()>) -> Result<()> {
        lock(&self.0).iter().try_for_each(|(key, table)| visit(*key, table.address()))
    }
}

/// Choosing takes longer than a launch, so this many choices are remembered.
const REMEMBERED: usize = 4;

/// The latest choices.
pub(crate) struct Recent<K, V>(Mutex<Vec<(K, V)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, V: Clone> Recent<K, V> {
    pub fn get_or_insert(&self, key: &K, choose: impl FnOnce() -> V) -> V {
        let Ok(choice) = self.get(key, || Ok::<_, Infallible>(choose()));
        choice
    }

    pub fn get<E>(&self, key: &K, choose: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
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
