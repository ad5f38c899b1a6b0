//! Plans of every kind and type behind one trait.

use firnace::binding::HeldBytes;
use firnace::half::{bf16, f16};
use firnace::ndarray::{ArrayView, ArrayViewMutD, Axis};
use firnace::{
    ChannelizerPlan, Complex, Device, DeviceViewMut, Explanation, Plan, PlanNd, Sample, Scaling,
    Stored,
};

use crate::card::Ready;
use crate::design::{Design, Job};
use crate::error::{Result, invalid};
use crate::host::{typed, typed_mut};

pub trait Filter: Send + Sync {
    fn held_bytes(&self) -> usize;
    fn apply(&self, shape: &[usize], input: &[u8], output: &mut [u8]) -> Result<()>;
    fn explain(&self, shape: &[usize], is_on_card: bool) -> Result<Explanation>;
    fn reach(&self) -> Result<usize>;
    fn workspace_bytes(&self, shape: &[usize]) -> Result<usize>;
    fn prepare(
        &self,
        shape: &[usize],
        workspace: DeviceViewMut<'static, u8>,
    ) -> Result<Box<dyn Ready>>;
}

enum Planned<T: Sample, I, O> {
    Lines(Plan<T, I, O>, Axis),
    Axes(PlanNd<T, I, O>),
    Bands(ChannelizerPlan<T, I>),
}

/// Each combination of types is compiled apart, so there are only those that save a pass over
/// the data in common calls. `firnace._job` converts the others.
pub fn plan(job: &Job, design: &Design, device: &Device) -> Result<Box<dyn Filter>> {
    let (reads, writes) = (&*job.reads, &*job.writes);
    let planned = match (&*job.sample_type, reads) {
        ("float32", "float32") if writes == reads => Planned::<f32, f32, f32>::boxed,
        ("float64", "float64") => Planned::<f64, f64, f64>::boxed,
        ("complex64", "complex64") => Planned::<Complex<f32>, Complex<f32>, Complex<f32>>::boxed,
        ("complex64", "float32") => Planned::<Complex<f32>, f32, Complex<f32>>::boxed,
        ("complex128", "complex128") => Planned::<Complex<f64>, Complex<f64>, Complex<f64>>::boxed,
        ("complex128", "float64") => Planned::<Complex<f64>, f64, Complex<f64>>::boxed,
        ("float32", "uint8") => narrow::<u8>(reads, writes)?,
        ("float32", "int8") => narrow::<i8>(reads, writes)?,
        ("float32", "uint16") => narrow::<u16>(reads, writes)?,
        ("float32", "int16") => narrow::<i16>(reads, writes)?,
        ("float32", "float16") => narrow::<f16>(reads, writes)?,
        ("float32", "bfloat16") => narrow::<bf16>(reads, writes)?,
        _ => return Err(invalid(format!("no plan reads {reads} and writes {writes}"))),
    };
    planned(design, device)
}

type Maker = fn(&Design, &Device) -> Result<Box<dyn Filter>>;

fn narrow<S: Stored>(reads: &str, writes: &str) -> Result<Maker> {
    match writes {
        "float32" => Ok(Planned::<f32, S, f32>::boxed),
        _ if writes == reads => Ok(Planned::<f32, S, S>::boxed),
        _ => Err(invalid(format!("no plan reads {reads} and writes {writes}"))),
    }
}

impl<T: Sample, I: Stored, O: Stored> Planned<T, I, O> {
    fn boxed(design: &Design, device: &Device) -> Result<Box<dyn Filter>> {
        const PLAIN: Scaling = Scaling::NONE;
        let axes = |plan: PlanNd<T>| plan.reading(PLAIN)?.writing(PLAIN).map(Self::Axes);
        Ok(Box::new(match design {
            Design::Lines(fir, axis) => {
                Self::Lines(fir.plan(device)?.reading(PLAIN)?.writing(PLAIN)?, *axis)
            }
            Design::Kernel(fir, along) => axes(fir.plan(along, device)?)?,
            Design::Separable(passes) => {
                let passes: Vec<_> = passes.iter().map(|(axis, fir)| (*axis, fir)).collect();
                axes(PlanNd::separable(&passes, device)?)?
            }
            Design::Bands(bands) => Self::Bands(bands.plan(device)?.reading(PLAIN)?),
        }))
    }
}

impl<T: Sample, I: Stored, O: Stored> Filter for Planned<T, I, O> {
    fn held_bytes(&self) -> usize {
        match self {
            Self::Lines(plan, _) => plan.held_bytes(),
            Self::Axes(plan) => plan.held_bytes(),
            Self::Bands(plan) => plan.held_bytes(),
        }
    }

    fn apply(&self, shape: &[usize], input: &[u8], output: &mut [u8]) -> Result<()> {
        let samples = typed(input)?;
        let input = ArrayView::from_shape(shape, samples).map_err(invalid)?;
        Ok(match self {
            Self::Lines(plan, axis) => {
                let output = shaped(plan.output_shape(shape, *axis)?, output)?;
                plan.apply_axis_into(input, *axis, output)
            }
            Self::Axes(plan) => plan.apply_into(input, shaped(plan.output_shape(shape)?, output)?),
            Self::Bands(plan) => plan.apply_into(samples, typed_mut(output)?),
        }?)
    }

    fn explain(&self, shape: &[usize], is_on_card: bool) -> Result<Explanation> {
        Ok(match self {
            Self::Lines(plan, axis) if is_on_card => plan.explain_enqueue(shape, *axis),
            Self::Lines(plan, axis) => plan.explain_axis(shape, *axis),
            Self::Axes(plan) if is_on_card => plan.explain_enqueue(shape),
            Self::Axes(plan) => plan.explain(shape),
            Self::Bands(plan) => plan.explain(shape.iter().product()),
        }?)
    }

    fn reach(&self) -> Result<usize> {
        match self {
            Self::Lines(plan, _) => Ok(plan.reach()?),
            _ => Err(invalid("only a filter along one axis tells its reach")),
        }
    }

    fn workspace_bytes(&self, shape: &[usize]) -> Result<usize> {
        Ok(match self {
            Self::Lines(plan, axis) => plan.workspace_bytes(shape, *axis),
            Self::Axes(plan) => plan.workspace_bytes(shape),
            Self::Bands(plan) => plan.workspace_bytes(shape.iter().product()),
        }?)
    }

    fn prepare(
        &self,
        shape: &[usize],
        workspace: DeviceViewMut<'static, u8>,
    ) -> Result<Box<dyn Ready>> {
        Ok(match self {
            Self::Lines(plan, axis) => Box::new(plan.prepare_in(shape, *axis, workspace)?),
            Self::Axes(plan) => Box::new(plan.prepare_in(shape, workspace)?),
            Self::Bands(plan) => Box::new(plan.prepare_in(shape.iter().product(), workspace)?),
        })
    }
}

fn shaped<O: Stored>(shape: Vec<usize>, bytes: &mut [u8]) -> Result<ArrayViewMutD<'_, O>> {
    let (elements, needed) = (typed_mut(bytes)?, shape.iter().product::<usize>());
    if elements.len() != needed {
        return Err(invalid(format!("the output has {} elements, not {needed}", elements.len())));
    }
    ArrayViewMutD::from_shape(shape, elements).map_err(invalid)
}
