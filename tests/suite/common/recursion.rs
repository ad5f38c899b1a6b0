//! Recursive filters as the textbook runs them, in `f64`, sample after sample.

use firnace::{Complex, Padding};

type Wide = Complex<f64>;

/// From the steady state of a constant `level`. Each `a0` is 1.
pub fn sosfilt(sections: &[[f64; 6]], signal: &[Wide], mut level: Wide) -> Vec<Wide> {
    let mut signal = signal.to_vec();
    for &[b0, b1, b2, _, a1, a2] in sections {
        let mut x = [level; 2];
        if level != Wide::ZERO {
            level *= (b0 + b1 + b2) / (1.0 + a1 + a2);
        }
        let mut y = [level; 2];
        for sample in &mut signal {
            let output = b0 * *sample + b1 * x[0] + b2 * x[1] - a1 * y[0] - a2 * y[1];
            (x, y, *sample) = ([*sample, x[0]], [output, y[0]], output);
        }
    }
    signal
}

/// `scipy.signal.lfilter`, which replaces its `state`. `a[0]` is 1.
pub fn lfilter(b: &[Wide], a: &[Wide], signal: &[Wide], state: &mut [Wide]) -> Vec<Wide> {
    let at = |values: &[Wide], index: usize| values.get(index).copied().unwrap_or_default();
    let step = |&sample: &Wide| {
        let output = b[0] * sample + at(state, 0);
        for lag in 1..=state.len() {
            state[lag - 1] = at(state, lag) + at(b, lag) * sample - at(a, lag) * output;
        }
        output
    };
    signal.iter().map(step).collect()
}

/// One section from rest, with each output in twice the precision of `f64` until it is returned.
pub fn exact_section([b0, b1, b2, _, a1, a2]: [f64; 6], signal: &[f64]) -> Vec<f64> {
    let (mut x, mut y) = ([0.0; 2], [[0.0; 2]; 2]);
    let step = |&sample: &f64| {
        let terms = [
            (b0, sample),
            (b1, x[0]),
            (b2, x[1]),
            (-a1, y[0][0]),
            (-a2, y[1][0]),
            (-a1, y[0][1]),
            (-a2, y[1][1]),
        ];
        let (mut sum, mut error) = (0.0_f64, 0.0);
        for (factor, value) in terms {
            let product = factor * value;
            let (next, taken) = (sum + product, (sum + product) - sum);
            error += factor.mul_add(value, -product) + (sum - (next - taken)) + (product - taken);
            sum = next;
        }
        let output = sum + error;
        (x, y) = ([sample, x[0]], [[output, error - (output - sum)], y[0]]);
        output
    };
    signal.iter().map(step).collect()
}

pub fn sosfiltfilt(
    sections: &[[f64; 6]],
    signal: &[Wide],
    padding: Padding,
    len: usize,
) -> Vec<Wide> {
    let len = if padding == Padding::None { 0 } else { len };
    let mut padded = signal.to_vec();
    for _ in 0..2 {
        let last = padded.len() - 1;
        for distance in 1..=len {
            let (end, mirrored) = (padded[last], padded[last - distance]);
            padded.push(match padding {
                Padding::Odd => 2.0 * end - mirrored,
                Padding::Even => mirrored,
                _ => end,
            });
        }
        padded.reverse();
    }
    for _ in 0..2 {
        padded = sosfilt(sections, &padded, padded[0]);
        padded.reverse();
    }
    padded[len..][..signal.len()].to_vec()
}

/// The largest distance between two signals. It is NaN if any is.
#[track_caller]
pub fn largest_error(found: &[Wide], exact: &[Wide]) -> f64 {
    assert_eq!(found.len(), exact.len());
    let errors = found.iter().zip(exact).map(|(found, exact)| (found - exact).norm());
    errors.max_by(f64::total_cmp).unwrap_or(0.0)
}
