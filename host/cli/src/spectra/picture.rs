//! Spectra as PNG pictures with labelled axes.

use std::ops::Range;

use anyhow::{Result, anyhow};
use ndarray::{ArrayView2, Axis, s};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::register_font;

use super::frames::Scales;
use super::pixels::{MOST_PANELS, Pixels};

const WIDTH: u32 = 1000;
/// The height of a picture of one panel, and what each further one adds.
const HEIGHTS: [u32; 2] = [420, 280];
const COLOUR_BAR_WIDTH: u32 = 130;
/// The decibels below the peak that a spectrogram shows, and the most that a spectrum does.
const RANGES_DB: [f64; 2] = [100.0, 200.0];
/// The colour of frames that are not finite.
const MISSING: RGBColor = RGBColor(200, 200, 200);
const FONT: (&str, i32) = ("sans-serif", 16);

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Chart<'a, 'b> =
    ChartContext<'a, BitMapBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn decibels(power: f64) -> f64 {
    10.0 * power.log10()
}

/// A multiple of 10 dB that is no less than any of `powers`.
fn ceiling<'a>(powers: impl IntoIterator<Item = &'a f64>) -> f64 {
    let peak = powers.into_iter().copied().filter(|power| power.is_finite()).fold(0.0, f64::max);
    if peak > 0.0 { (decibels(peak) / 10.0).ceil() * 10.0 } else { 0.0 }
}

/// The bytes of a PNG file that holds what `draw` does.
fn png(panels: usize, draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<Vec<u8>> {
    register_font(FONT.0, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the font is damaged"))?;
    let height = HEIGHTS[0] + HEIGHTS[1] * (panels as u32 - 1);
    let (mut pixels, mut file) = (vec![u8::MAX; (3 * WIDTH * height) as usize], Vec::new());
    draw(&BitMapBackend::with_buffer(&mut pixels, (WIDTH, height)).into_drawing_area())?;
    let mut encoder = png::Encoder::new(&mut file, WIDTH, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}

/// Axes with their names, under a caption.
fn chart<'a, 'b>(
    area: &'a Area<'b>,
    caption: &str,
    [x, y]: [(Range<f64>, String); 2],
    has_grid: bool,
) -> Result<Chart<'a, 'b>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .caption(caption, FONT)
        .margin(10)
        .margin_right(30)
        .x_label_area_size(45)
        .y_label_area_size(85);
    let mut chart = builder.build_cartesian_2d(x.0, y.0)?;
    // Single precision drops the rounding errors of the ticks.
    let number = |value: &f64| (*value as f32 + 0.0).to_string();
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(x.1).y_desc(y.1).label_style(FONT).axis_desc_style(FONT).max_light_lines(0);
    mesh.x_labels(8).x_label_formatter(&number).y_label_formatter(&number);
    if !has_grid {
        mesh.disable_mesh();
    }
    mesh.draw()?;
    Ok(chart)
}

fn density_name(scales: &Scales) -> String {
    format!("Power density ({})", if scales.rate.is_some() { "dB/Hz" } else { "dB" })
}

/// From the lower edge of the first bin to the upper one of the last.
fn frequency_axis(scales: &Scales) -> (Range<f64>, String) {
    let low = -(scales.negative_bins() as f64 + 0.5) * scales.bin_width();
    (
        low..low + scales.bins() as f64 * scales.bin_width(),
        format!("Frequency ({})", scales.units()[1]),
    )
}

fn caption(name: &str, channels: usize, channel: usize) -> String {
    match channels {
        1 => name.into(),
        2..=MOST_PANELS => format!("{name}, channel {}", channel + 1),
        _ => format!("{name}, the mean of {channels} channels"),
    }
}

/// `table` has a row for each bin: its frequency, and then the power of each channel.
pub fn spectrum(name: &str, scales: &Scales, table: ArrayView2<'_, f64>) -> Result<Vec<u8>> {
    let (powers, channels) = (table.slice(s![.., 1..]), table.ncols() - 1);
    let mean = (channels > MOST_PANELS)
        .then(|| (powers.sum_axis(Axis(1)) / channels as f64).insert_axis(Axis(1)));
    let powers = mean.as_ref().map_or(powers.view(), |mean| mean.view());
    let top = ceiling(powers);
    let least = powers.iter().map(|&power| decibels(power)).fold(top - 10.0, f64::min);
    let bottom = ((least / 10.0).floor() * 10.0).max(top - RANGES_DB[1]);
    png(powers.ncols(), |area| {
        for (channel, area) in area.split_evenly((powers.ncols(), 1)).iter().enumerate() {
            let axes = [frequency_axis(scales), (bottom..top, density_name(scales))];
            let points = table
                .column(0)
                .into_iter()
                .zip(powers.column(channel))
                .filter(|point| point.1.is_finite());
            let line = points.map(|(&frequency, &power)| (frequency, decibels(power).max(bottom)));
            chart(area, &caption(name, channels, channel), axes, true)?
                .draw_series(LineSeries::new(line, ViridisRGB::get_color(0.3_f64)))?;
        }
        Ok(())
    })
}

/// Colours each pixel of a chart by `level(x, y)`, which runs from 0 to 1. `y` counts from the bottom.
fn paint(chart: &Chart<'_, '_>, level: impl Fn(usize, usize) -> f64) -> Result<()> {
    let ([width, height], area) = (size_of_plot(chart), chart.plotting_area().strip_coord_spec());
    for (x, y) in (0..width).flat_map(|x| (0..height).map(move |y| (x, y))) {
        let level = level(x, y);
        let colour =
            if level.is_nan() { MISSING } else { ViridisRGB::get_color(level.clamp(0.0, 1.0)) };
        area.draw_pixel((x as i32, (height - 1 - y) as i32), &colour)?;
    }
    Ok(())
}

fn size_of_plot(chart: &Chart<'_, '_>) -> [usize; 2] {
    <[u32; 2]>::from(chart.plotting_area().dim_in_pixel()).map(|pixels| pixels as usize)
}

pub fn spectrogram(name: &str, scales: &Scales, pixels: &Pixels) -> Result<Vec<u8>> {
    let times = scales.time(-0.5)..scales.time(pixels.frames as f64 - 0.5);
    png(pixels.panels(), |area| {
        let (plots, bar) = area.split_horizontally(WIDTH - COLOUR_BAR_WIDTH);
        let (areas, mut panels) = (plots.split_evenly((pixels.panels(), 1)), Vec::new());
        for (panel, area) in areas.iter().enumerate() {
            let axes =
                [(times.clone(), format!("Time ({})", scales.units()[0])), frequency_axis(scales)];
            let chart = chart(area, &caption(name, pixels.channels, panel), axes, false)?;
            panels.push((pixels.resized(panel, size_of_plot(&chart)), chart));
        }
        let bottom = ceiling(panels.iter().flat_map(|panel| &panel.0)) - RANGES_DB[0];
        for (powers, chart) in &panels {
            paint(chart, |x, y| (decibels(powers[[x, y]]) - bottom) / RANGES_DB[0])?;
        }

        let mut builder = ChartBuilder::on(&bar);
        builder.margin_top(36).margin_bottom(55).margin_right(35).y_label_area_size(75);
        let mut bar = builder.build_cartesian_2d(0.0..1.0, bottom..bottom + RANGES_DB[0])?;
        let mut mesh = bar.configure_mesh();
        mesh.disable_mesh().y_desc(density_name(scales)).label_style(FONT).axis_desc_style(FONT);
        mesh.y_label_formatter(&|level| format!("{level:.0}")).draw()?;
        paint(&bar, |_, y| y as f64 / size_of_plot(&bar)[1] as f64)
    })
}
