//! Which axes of the input a filter runs along.

use anyhow::{Context, Result, bail, ensure};

use crate::files::{Format, Reader};

/// A last axis this short, under a first that is [`TALL`] times as long, probably holds channels.
const MOST_CHANNELS: usize = 16;
const TALL: usize = 10;
/// A last axis this short may hold colours.
const MOST_COLOURS: usize = 4;

/// A negative axis counts from the last, as in NumPy.
pub fn resolve(axis: Option<isize>, input: &Reader) -> Result<usize> {
    let (name, shape) = (&input.name, input.header.shape_text());
    let rank = 1 + input.header.frame_shape.len() as isize;
    let axis = match (axis, input.header.frame_shape.last(), input.header.frames) {
        (Some(axis), ..) => axis,
        _ if input.format != Format::Npy => 0,
        (_, Some(last @ 1..=MOST_CHANNELS), Some(first)) if first >= TALL * last => bail!(
            "{name} has shape {shape}, so its last axis may hold channels; \
             give --axis 0 if time runs along the first, or --axis -1 for the last"
        ),
        _ => -1,
    };
    ensure!(
        (-rank..rank).contains(&axis),
        "there is no axis {axis} in {name}, which has shape {shape}"
    );
    Ok(axis.rem_euclid(rank) as usize)
}

/// Whether `axis` runs along the rows of a table.
pub fn is_across(axis: Option<isize>) -> bool {
    matches!(axis, Some(1 | -1))
}

/// The axes that are `named`, or else the last ones, but for an image's colours.
pub fn of_kernel(
    named: &[isize],
    (name, shape): (&str, &[usize]),
    input: &Reader,
) -> Result<Vec<usize>> {
    let (rank, frame_shape) = (shape.len(), &input.header.frame_shape[..]);
    let shapes = format!(
        "{name} has shape {shape:?}, and {} has shape {}",
        input.name,
        input.header.shape_text()
    );
    let first = (1 + frame_shape.len()).checked_sub(rank);
    let first = first.with_context(|| format!("{name} has more axes than the input: {shapes}"))?;
    if !named.is_empty() {
        ensure!(
            named.len() == rank,
            "--axes must name {rank}, one for each axis of {name}: {shapes}"
        );
        return named.iter().map(|&axis| resolve(Some(axis), input)).collect();
    }
    match (rank, frame_shape) {
        (1, _) => Ok(vec![resolve(None, input).context("--kernel needs --axes here")?]),
        (2, [_, 3 | 4]) => Ok(vec![0, 1]),
        (_, [.., ..=MOST_COLOURS]) if first > 0 => {
            bail!("the last axis may hold colours, so name the axes with --axes: {shapes}")
        }
        _ => Ok((first..first + rank).collect()),
    }
}
