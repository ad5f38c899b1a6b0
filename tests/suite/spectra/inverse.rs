//! From spectra back to their signal.

use super::*;

for_each_type!(the_inverse_gives_the_signal_back);

fn the_inverse_gives_the_signal_back<T: Value>() {
    for (len, hop, size, samples) in [
        (64, 16, 64, 300),
        (45, 20, 45, 200),
        (30, 30, 74, 90),
        (1, 1, 1, 5),
        (1600, 700, 1680, 3000),
        (16, 5, 16, 9000),
    ] {
        let spectra = Case { size, mode: Mode::Full, ..Case::new(len, hop, Output::Stft) }
            .spectra()
            .density(48_000.0);
        let signal = Array2::from_shape_vec((2, samples), noise::<T>(2 * samples, 18)).unwrap();
        let frames =
            spectra.stft::<T>(&Device::cpu()).unwrap().apply_axis(signal.view(), Axis(1)).unwrap();
        let limited = with_cramped()
            .into_iter()
            .map(|device| device.with_memory_budget(if len < 1000 { 300 << 10 } else { 1 << 30 }));
        on_each(
            &limited
                .skip(usize::from(len < 1000))
                .take(if len < 1000 { 3 } else { 2 })
                .collect::<Vec<_>>(),
            |device| {
                let back = spectra
                    .inverse::<T>(device)
                    .unwrap()
                    .apply_axis(frames.view(), Axis(1))
                    .unwrap();
                assert_eq!(back.shape(), [2, (frames.shape()[1] - 1) * hop + 1]);
                let kept = back.shape()[1].min(samples);
                let [found, exact] = [back.slice(s![.., ..kept]), signal.slice(s![.., ..kept])]
                    .map(|part| Vec::from_iter(part.iter().copied().map(widen)));
                assert!(relative_l2(&found, &exact) < T::FFT_L2, "{len} every {hop} on {device}");
                back.into_raw_vec_and_offset().0
            },
        );
    }
}

#[test]
fn a_complex_window_shifts_the_bins_and_is_undone() {
    for size in [12, 11, 1500] {
        let window: Vec<_> =
            (0..size).map(|n| C64::cis(std::f64::consts::TAU * n as f64 / size as f64)).collect();
        let (signal, spectra) = (noise::<C64>(size, 19), Spectra::new(&window).unwrap());
        let mut exact = dft(&signal, size);
        exact.rotate_right(1);
        for device in with_cramped() {
            let found = spectra.stft::<C64>(&device).unwrap().apply(&signal).unwrap();
            assert!(
                relative_l2(found.as_slice().unwrap(), &exact) < C64::FFT_L2,
                "{size} on {device}"
            );
            let back =
                spectra.inverse::<C64>(&device).unwrap().apply_axis(found.view(), Axis(0)).unwrap();
            assert!(
                relative_l2(back.as_slice().unwrap(), &signal) < C64::FFT_L2,
                "{size} on {device}"
            );
        }
    }
}
