//! A value for each of a call's two arrays.

use std::ops::Add;

/// One value for the input and one for the output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct InOut<T> {
    pub input: T,
    pub output: T,
}

impl<T: Copy> InOut<T> {
    pub fn both(value: T) -> Self {
        Self { input: value, output: value }
    }

    pub fn map<U>(self, f: impl Fn(T) -> U) -> InOut<U> {
        InOut { input: f(self.input), output: f(self.output) }
    }

    /// Combines the two inputs' values, and the two outputs'.
    pub fn zip_with<U, V>(self, other: InOut<U>, f: impl Fn(T, U) -> V) -> InOut<V> {
        InOut { input: f(self.input, other.input), output: f(self.output, other.output) }
    }

    pub fn sum(self) -> T
    where
        T: Add<Output = T>,
    {
        self.input + self.output
    }
}

impl InOut<u64> {
    /// Device addresses, each moved on by its own number of `bytes`.
    pub fn offset_by(self, bytes: InOut<usize>) -> Self {
        self.zip_with(bytes, |address, bytes| address + bytes as u64)
    }
}
