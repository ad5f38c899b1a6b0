//! The sizes that transforms are quick at.

/// The prime factors that have butterflies, the largest first.
const PRIMES: [usize; 4] = [7, 5, 3, 2];

/// Those of them that divide `size`, each as often as it does.
pub(super) fn small_factors(mut size: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let prime = PRIMES.into_iter().find(|&prime| size.is_multiple_of(prime))?;
        size /= prime;
        Some(prime)
    })
}

/// Whether it has no other factors.
pub(super) fn is_smooth(size: usize) -> bool {
    small_factors(size).product::<usize>() == size
}

/// A size of few passes that is at least `least`.
pub(super) fn quick_size(least: usize) -> usize {
    [1, 3, 5]
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .into_iter()
        .min()
        .unwrap_or(least)
}
