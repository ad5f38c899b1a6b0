//! The cascades that a GPU may run in single precision, which is several times as fast on most.

use std::f64::consts::PI;

use firnace_kernels::grid::cascade::thread_len;
use num_complex::Complex64;

use super::decay;
use super::section::Section;

/// What [`relative_error`] may come to. Near it, the estimate is well over the error, which must stay under 1e-6.
const TOLERANCE: f64 = 1.2e-6;
/// More sections would hardly pass, and the check takes time in the square of their number.
const MOST_SECTIONS: usize = 32;
/// The gains are sampled in this many equal steps, and at each pole's angle.
const FREQUENCY_STEPS: u32 = 24;
/// The peak gain up to each section. It leaves room for the states of the largest `f32`, which is a common fill value.
const LEVEL: f64 = 1.0 / 1024.0;
/// A slower pole is most often there to remove an offset, whose rounding error would be left in the outputs.
const LARGEST_RADIUS: f64 = 1.0 - 1.0 / 64.0;

/// A cascade whose numerators are scaled by powers of two.
pub(super) struct Scaled {
    pub sections: Vec<Section>,
    /// The factor that undoes them.
    pub scale: f32,
}

/// `None` unless these real sections decay quickly, and single precision is enough for them.
pub(super) fn scaled(sections: &[Section]) -> Option<Scaled> {
    let is_quick =
        |section: &Section| section.radii().iter().all(|&radius| radius <= LARGEST_RADIUS);
    if sections.len() > MOST_SECTIONS || !sections.iter().all(is_quick) {
        return None;
    }
    let evenly =
        (0..=FREQUENCY_STEPS).map(|step| PI * f64::from(step) / f64::from(FREQUENCY_STEPS));
    let angles = evenly.chain(sections.iter().map(|section| section.poles()[0].arg()));
    let delays = Vec::from_iter(angles.map(Complex64::cis));
    let gains = Vec::from_iter(
        sections
            .iter()
            .map(|section| Vec::from_iter(delays.iter().map(|&delay| section.gain(delay)))),
    );
    let (up_to, after) = (peaks(gains.iter()), peaks(gains.iter().rev()));

    let mut scale = 1.0;
    let scaled = sections.iter().zip(&up_to[1..]).map(|(section, peak)| {
        let before = std::mem::replace(&mut scale, (peak / LEVEL).log2().round().exp2());
        Section { b: section.b.map(|b| b * (before / scale)), ..*section }
    });
    let scaled = Scaled { sections: scaled.collect(), scale: scale as f32 };
    let error = relative_error(sections, &up_to, &after);
    (error <= TOLERANCE && scaled.scale.is_normal()).then_some(scaled)
}

/// The peak gains of none of the sections, of the first, of the first two, and so on.
fn peaks<'a>(gains: impl Iterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let (mut peaks, mut together) = (vec![1.0], Vec::new());
    for gains in gains {
        together.resize(gains.len(), 1.0);
        together.iter_mut().zip(gains).for_each(|(together, gain)| *together *= gain);
        peaks.push(together.iter().copied().fold(0.0, f64::max));
    }
    peaks
}

/// The rounding errors in each section, as the later ones amplify them, over the size of the output.
fn relative_error(sections: &[Section], up_to: &[f64], after: &[f64]) -> f64 {
    let (len, rounding) = (sections.len(), decay::rounding(size_of::<f32>()));
    let errors = sections.iter().enumerate().map(|(number, section)| {
        let size = up_to[number + 1].max(up_to[number] * section.b[0].norm());
        // A thread starts from a state that the scan gave it, so a step's errors add up over half its samples at most.
        let lasting = 1.0 / (1.0 - section.radii().into_iter().fold(0.0, f64::max));
        let steps = lasting.min(thread_len::<f32>() as f64 / 2.0);
        let (centre, spread) = section.centre_and_spread();
        let moved =
            (f64::from(centre.re as f32) - centre.re).abs() + rounding * spread.norm().sqrt() / 4.0;
        let own = (rounding * steps.sqrt() / 2.0).hypot(moved * steps);
        own * size * after[len - 1 - number] / up_to[len]
    });
    errors.fold(0.0, f64::hypot)
}
