//! The latest values of several lines, each without a break.

use bytemuck::Pod;

use crate::error::Result;
use crate::size;

/// Lines that start as zeros, and grow at their ends.
pub(crate) struct History<V> {
    values: Vec<V>,
    pitch: usize,
    /// The values that stay in reach behind the latest advance.
    kept: usize,
    /// The end of each line so far, and the furthest that it can be.
    end: usize,
    limit: usize,
}

impl<V: Pod> History<V> {
    /// An advance may take up to `room` values. Another `slack` past them may be read, and mean nothing.
    pub fn new(lines: usize, kept: usize, room: usize, slack: usize) -> Result<Self> {
        let (limit, pitch) = (kept + room, kept + room + slack);
        let values = size::zeros(size::product("a stream's history", &[lines, pitch])?)?;
        Ok(Self { values, pitch, kept, end: kept, limit })
    }

    pub fn reset(&mut self) {
        self.values.fill(V::zeroed());
        self.end = self.kept;
    }

    /// Adds `count` values to each line, which the caller then writes.
    pub fn advance(&mut self, count: usize) {
        if self.end + count > self.limit {
            for line in self.values.chunks_exact_mut(self.pitch) {
                line.copy_within(self.end - self.kept..self.end, 0);
            }
            self.end = self.kept;
        }
        self.end += count;
    }

    /// Takes back the latest advance.
    pub fn retreat(&mut self, count: usize) {
        self.end -= count;
    }

    /// The distance between lines.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// All memory from the last `count` values of a line on.
    pub fn since(&self, line: usize, count: usize) -> &[V] {
        &self.values[line * self.pitch + self.end - count..]
    }

    pub fn latest(&self, line: usize, count: usize) -> &[V] {
        &self.since(line, count)[..count]
    }

    pub fn latest_mut(&mut self, line: usize, count: usize) -> &mut [V] {
        &mut self.values[line * self.pitch + self.end - count..][..count]
    }
}
