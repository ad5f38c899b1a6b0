//! The textbook sum with a vector index.

use ndarray::{ArrayD, ArrayView, Axis, Dimension, indices};
use num_complex::Complex;

use super::line::{Reference, Sum, sample_at, widen};
use crate::array::{Edge, Mode, Sample};
use crate::error::{Error, Result};
use crate::size;

/// A kernel of several dimensions that is computed term by term in `Complex<f64>`.
///
/// Its settings and their defaults are those of [`FirNd`](crate::FirNd). They are checked when it is used.
///
/// ```
/// use firnace::ndarray::{Axis, array};
/// use firnace::reference::ReferenceNd;
///
/// let reference = ReferenceNd::new(array![[1.0, 2.0], [3.0, 5.0]].view(), &[Axis(0), Axis(1)]);
/// let image = array![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(reference.output(&[2, 2], |at| image[[at[0], at[1]]], &[1, 1])?.re, 21.0);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ReferenceNd {
    /// All taps in row-major order, with the settings that the axes share.
    flat: Reference,
    shape: Vec<usize>,
    axes: Vec<usize>,
    modes: Vec<Mode>,
}

impl ReferenceNd {
    /// A convolution with `taps`, whose axes lie along these `axes` of an array.
    pub fn new<H: Sample, D: Dimension>(taps: ArrayView<'_, H, D>, axes: &[Axis]) -> Self {
        let flat = Reference::new(&taps.iter().copied().collect::<Vec<_>>());
        let axes = axes.iter().map(|axis| axis.0).collect();
        Self { flat, shape: taps.shape().to_vec(), axes, modes: vec![Mode::Same; taps.ndim()] }
    }

    /// Chooses which outputs to give, along every axis.
    pub fn mode(self, mode: Mode) -> Self {
        Self { modes: vec![mode; self.shape.len()], ..self }
    }

    /// Chooses [`Mode::Centered`], with an origin for each axis of the kernel.
    pub fn centered(self, origins: &[isize]) -> Self {
        Self { modes: origins.iter().map(|&origin| Mode::Centered { origin }).collect(), ..self }
    }

    /// Chooses how the array continues past its ends.
    pub fn edge(self, edge: Edge<f64>) -> Self {
        Self { flat: self.flat.edge(edge), ..self }
    }

    /// Like [`edge`](Self::edge), for a constant with an imaginary part.
    pub fn complex_edge(self, edge: Edge<Complex<f64>>) -> Self {
        Self { flat: self.flat.complex_edge(edge), ..self }
    }

    /// Correlates instead: the taps are reversed along every axis, and conjugated.
    pub fn correlate(self) -> Self {
        Self { flat: self.flat.correlate(), ..self }
    }

    /// Every output.
    ///
    /// # Errors
    /// Those of [`Reference::output_len`] along any axis, and axes or shapes that do not go together.
    pub fn apply<T: Sample, D: Dimension>(
        &self,
        input: ArrayView<'_, T, D>,
    ) -> Result<ArrayD<Complex<f64>>> {
        let input = input.into_dyn();
        let (firsts, shape) = self.spans(input.shape())?;
        let mut outputs = size::zeros(size::product("the number of outputs", &shape)?)?;
        for (output, index) in outputs.iter_mut().zip(indices(&shape[..])) {
            *output = self.sum(input.shape(), |at| widen(input[at]), &firsts, index.slice());
        }
        Ok(ArrayD::from_shape_vec(shape, outputs).expect("they are that many"))
    }

    /// The output at `index` alone, for an array of `shape` that `sample` looks up by index.
    ///
    /// # Errors
    /// Those of [`apply`](Self::apply), or an `index` outside the output.
    pub fn output<T: Sample>(
        &self,
        shape: &[usize],
        sample: impl Fn(&[usize]) -> T,
        index: &[usize],
    ) -> Result<Complex<f64>> {
        let (firsts, lengths) = self.spans(shape)?;
        size::expect_shape("the index", &[shape.len()], &[index.len()])?;
        if let Some((&start, &len)) = index.iter().zip(&lengths).find(|(index, len)| index >= len) {
            return Err(Error::OutOfBounds { start, end: start.saturating_add(1), len });
        }
        Ok(self.sum(shape, |at| widen(sample(at)), &firsts, index))
    }

    /// Where the first output lies in the full convolution along each of the kernel's axes, and the
    /// output's shape.
    fn spans(&self, shape: &[usize]) -> Result<(Vec<i64>, Vec<usize>)> {
        self.flat.check_settings()?;
        let (rank, mut lengths, mut firsts) = (self.shape.len(), shape.to_vec(), Vec::new());
        let is_repeated = |index: usize| self.axes[..index].contains(&self.axes[index]);
        if self.axes.len() != rank || self.modes.len() != rank || (0..rank).any(is_repeated) {
            let what = format!("a kernel of shape {:?} along the axes {:?}", self.shape, self.axes);
            return Err(Error::unsupported(
                what,
                "each of its axes needs one of its own, and one origin",
            ));
        }
        let (mut is_larger, mut is_smaller) = (false, false);
        for ((&axis, &taps), &mode) in self.axes.iter().zip(&self.shape).zip(&self.modes) {
            let samples = *shape.get(axis).ok_or(Error::Axis { axis, rank: shape.len() })?;
            let along = Reference::new(&vec![0.0; taps]).mode(mode);
            let along = if self.flat.correlate { along.correlate() } else { along };
            let first;
            (first, lengths[axis]) = along.span(samples)?;
            firsts.push(first);
            is_larger |= mode == Mode::Valid && samples > taps;
            is_smaller |= mode == Mode::Valid && 0 < samples && samples < taps;
        }
        if is_larger && is_smaller {
            let what = format!(
                "mode Valid for a kernel of shape {:?} on an array of shape {shape:?}",
                self.shape
            );
            return Err(Error::unsupported(what, "one must cover the other"));
        }
        Ok((firsts, lengths))
    }

    fn sum(
        &self,
        shape: &[usize],
        sample: impl Fn(&[usize]) -> Complex<f64>,
        firsts: &[i64],
        index: &[usize],
    ) -> Complex<f64> {
        let (mut sum, mut at) = (Complex::<Sum>::default(), index.to_vec());
        for (number, lags) in indices(&self.shape[..]).into_iter().enumerate() {
            let mut is_inside = true;
            for ((&axis, first), &lag) in self.axes.iter().zip(firsts).zip(lags.slice()) {
                let source = sample_at(
                    &self.flat.edge,
                    shape[axis] as i64,
                    first + index[axis] as i64 - lag as i64,
                );
                (at[axis], is_inside) = (source.unwrap_or(0), is_inside && source.is_some());
            }
            self.flat.add_term(
                &mut sum,
                number,
                if is_inside { sample(&at) } else { self.flat.constant() },
            );
        }
        Complex::new(sum.re.total(), sum.im.total())
    }
}
