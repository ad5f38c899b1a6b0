//! The description of a median, or of another rank filter.

use std::marker::PhantomData;

use ndarray::{ArrayView, Axis, Dimension};

use super::plan_nd::PlanNd;
use super::streaming::Streaming;
use crate::array::Edge;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::rank::{Order, Rank, RankOperation, RankSettings, Ranked, Window};
use crate::plan::AnyPlan;

/// A filter that gives one of the samples `E` in each window: the median, the minimum, the maximum or any other [`Rank`].
///
/// Its results are those of `scipy.ndimage.rank_filter`, and exact. The edge is [`Edge::Reflect`] until it is set. A window
/// that holds a NaN gives NaN, and -0 counts as less than 0.
///
/// ```
/// use firnace::ndarray::{Axis, array};
/// use firnace::{Device, Rank, RankFilter};
///
/// let despeckle = RankFilter::new(Rank::Median, &[3, 3])?.plan(&[Axis(0), Axis(1)], &Device::auto())?;
/// let image = array![[7_u8, 7, 7], [7, 255, 7], [7, 7, 7]];
/// assert_eq!(despeckle.apply(image.view())?, array![[7, 7, 7], [7, 7, 7], [7, 7, 7]]);
/// # Ok::<(), firnace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a filter does nothing until it is planned"]
pub struct RankFilter<E>(RankSettings, PhantomData<E>);

impl<E: Ranked> RankFilter<E> {
    /// A filter over a box, with this length along each of up to 8 axes.
    ///
    /// # Errors
    ///
    /// No axis, or a length of 0 or past [`Fir::MAX_TAPS`](crate::Fir::MAX_TAPS).
    pub fn new(rank: Rank, size: &[usize]) -> Result<Self> {
        Window::of_size(size).map(|window| Self::of(rank, window))
    }

    /// A filter over the samples at which `footprint` is true, such as a disk.
    ///
    /// # Errors
    ///
    /// Those of [`RankFilter::new`], no true element, or more than 65,025 (255 x 255) elements unless all are true.
    pub fn with_footprint<D: Dimension>(
        rank: Rank,
        footprint: ArrayView<'_, bool, D>,
    ) -> Result<Self> {
        Window::of_footprint(footprint).map(|window| Self::of(rank, window))
    }

    fn of(rank: Rank, window: Window) -> Self {
        let (origins, edges) =
            (vec![0; window.shape().len()], vec![Edge::Reflect; window.shape().len()]);
        Self(
            RankSettings {
                order: Order::of::<E>(),
                rank,
                window,
                origins,
                edges,
                fill: 0,
                omits_nan: false,
            },
            PhantomData,
        )
    }

    /// Shifts the window along each of its axes, as SciPy's `origin` does. A window of `K` then covers the samples from
    /// `K / 2 + origin` before an output on, so `(K - 1) / 2` makes it causal.
    pub fn centered(mut self, origins: &[isize]) -> Self {
        self.0.origins = origins.to_vec();
        self
    }

    /// Chooses how the array continues past its ends.
    pub fn edge(mut self, edge: Edge<E>) -> Self {
        self.0.fill = if let Edge::Constant(value) = edge { value.raw_bits() } else { 0 };
        self.0.edges.fill(edge.map(drop));
        self
    }

    /// Leaves NaNs out of each window. The rank then lies as far up among the other samples, so a median is theirs. Only a
    /// window of nothing but NaNs gives NaN.
    pub fn omit_nan(mut self) -> Self {
        self.0.omits_nan = true;
        self
    }

    /// Makes a plan that lays the window's axes, in order, along these `axes` of an array.
    ///
    /// # Errors
    ///
    /// A rank or an origin outside the window; an axis named twice; other than one axis, and one origin, for each of the
    /// window's; and a box of more than 65,025 samples, but for its minimum and its maximum.
    pub fn plan(&self, axes: &[Axis], device: &Device) -> Result<PlanNd<E>> {
        Ok(PlanNd(rank_filter(&self.0, axes, device)?, PhantomData))
    }

    /// Starts a stream of `channels` signals, for a window of one axis.
    ///
    /// # Errors
    ///
    /// Those of [`RankFilter::plan`] and of [`Plan::streaming`](crate::Plan::streaming), and a window of several axes.
    pub fn streaming(&self, channels: usize, device: &Device) -> Result<Streaming<E>> {
        if let shape @ [_, _, ..] = self.0.window.shape() {
            let what = format!("a stream with a window of shape {shape:?}");
            return Err(Error::unsupported(what, "its window has one axis"));
        }
        Streaming::new(&rank_filter(&self.0, &[Axis(0)], device)?, channels)
    }
}

/// [`RankFilter::plan`] for samples of a type that is a value.
pub fn rank_filter(settings: &RankSettings, axes: &[Axis], device: &Device) -> Result<AnyPlan> {
    let axes: Vec<usize> = axes.iter().map(|axis| axis.0).collect();
    Ok(AnyPlan::new(RankOperation::new(settings, &axes)?, device))
}
