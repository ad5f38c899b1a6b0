//! The analytic signal.

use super::*;

fn analytic_signals_match_the_definition<T: Value + firnace::Sample<Real = T>>()
where
    T::Complex: Value,
{
    // A plain DFT of this size has too few digits to judge doubles by.
    let longest = (size_of::<T>() == 4).then_some(4096);
    for len in [1, 2, 3, 4, 22, 23, 45, 256, 512, 1009, 1024, 1575, 2 * 523, 2048]
        .into_iter()
        .chain(longest)
    {
        let lines = if len == 512 || len == 4096 { 1 } else { 2 };
        let signal: Array3<T> =
            noisy::<f64>([1, len, lines], 20).mapv(|sample| T::real(sample + 1000.0));
        let exact = signal.lanes(Axis(1)).into_iter().flat_map(|line| {
            let centred: Vec<_> = line.iter().map(|&sample| widen(sample) - 1000.0).collect();
            let sign =
                |bin: usize| f64::from(bin > 0) * (len as f64 - 2.0 * bin as f64).clamp(-1.0, 1.0);
            let turned: Vec<_> = dft(&centred, len)
                .iter()
                .enumerate()
                .map(|(bin, value)| (-C64::I * value * sign(bin)).conj())
                .collect();
            dft(&turned, len).into_iter().map(|value| value.re / len as f64)
        });
        let exact: Vec<f64> = exact.collect();
        on_each(&with_cramped(), |device| {
            let found = Spectra::analytic::<T>(len, device)
                .unwrap()
                .apply_axis(signal.view(), Axis(1))
                .unwrap();
            assert_eq!(found.shape(), [1, 1, lines, len]);
            for ((&found, &sample), exact) in found.iter().zip(signal.t().iter()).zip(&exact) {
                let (found, context) = (widen(found), format!("{len} on {device}"));
                assert_eq!(found.re, widen(sample).re, "{context}");
                assert!(
                    (found.im - exact).abs() < 32.0 * T::EPSILON,
                    "{context}: {} for {exact}",
                    found.im
                );
            }
            found.into_raw_vec_and_offset().0
        });
    }
}

#[test]
fn analytic_signals_match_the_definition_under_an_offset() {
    analytic_signals_match_the_definition::<f32>();
    analytic_signals_match_the_definition::<f64>();
}
