//! The change from one filter's outputs to another's.

use crate::array::Sample;

/// All three count the outputs of one line.
#[derive(Clone, Copy)]
pub(super) struct Fade {
    /// The outputs that are still the old filter's alone, and then those that are mixed.
    wait: usize,
    len: usize,
    passed: usize,
}

impl Fade {
    pub fn new(wait: usize, len: usize) -> Self {
        Self { wait, len, passed: 0 }
    }

    /// Whether the new filter has a share in the next `outputs`.
    pub fn is_heard_within(&self, outputs: usize) -> bool {
        self.passed + outputs > self.wait
    }

    /// Mixes the next outputs of one line into `old`.
    pub fn mix<T: Sample>(&self, old: &mut [T], new: &[T]) {
        for (index, (old, &new)) in (self.passed..).zip(old.iter_mut().zip(new)) {
            *old = match index.checked_sub(self.wait) {
                None => *old,
                Some(mixed) if mixed >= self.len => new,
                Some(mixed) => {
                    let share = (mixed as f64 + 1.0) / (self.len as f64 + 1.0);
                    T::narrow(old.widen() * (1.0 - share) + new.widen() * share)
                }
            };
        }
    }

    /// What is left of it after that many outputs.
    pub fn after(self, outputs: usize) -> Option<Self> {
        let passed = self.passed + outputs;
        (passed < self.wait.saturating_add(self.len)).then_some(Self { passed, ..self })
    }
}
