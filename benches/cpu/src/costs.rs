//! The measurements behind `host/src/ops/fir/cpu/recipe.rs`, and the crossover that they lead to.

use anyhow::{Result, ensure};
use firnace::ndarray::{Array2, Axis};
use firnace::reference::Reference;
use firnace::{Device, Fir, Method, Mode, Sample};

use crate::{check, median_ms, noise};

pub fn print_table() -> Result<()> {
    print_costs::<f32>()?;
    print_costs::<f64>()?;
    println!("| Taps | Direct, ns a sample | FFT | Auto takes |\n|---|---|---|---|");
    for taps in [32, 48, 64, 80, 96, 128] {
        let [direct, fft, auto] = [Method::Direct, Method::Fft, Method::Auto]
            .map(|method| time::<f32>(method, taps, [1, 1 << 24]));
        println!("| {taps} | {:.2} | {:.2} | {} |", direct?.0, fft?.0, auto?.1);
    }
    Ok(())
}

fn print_costs<T: Sample + From<f32>>() -> Result<()> {
    let direct = |taps| time::<T>(Method::Direct, taps, [1, 1 << 15]).map(|(ns, _)| ns);
    let (output, long) = (direct(1)?, direct(513)?);
    println!(
        "{}: output {output:.2}, term {:.3}",
        std::any::type_name::<T>(),
        (long - output) / 512.0
    );
    let mut points = Vec::new();
    for size in (5..=22).map(|log2| 1_usize << log2) {
        // Each row fills exactly one transform, with as many outputs as points.
        let (ns, recipe) = time::<T>(Method::Fft, size / 2 + 1, [((1 << 17) / size).max(1), size])?;
        ensure!(
            recipe.contains(&format!(" {size} points")),
            "expected {size} points, but got {recipe}"
        );
        points.push(ns);
    }
    println!("transform_point {points:.1?}\n");
    Ok(())
}

/// Nanoseconds for each output, and the plan's explanation.
fn time<T: Sample + From<f32>>(
    method: Method,
    taps: usize,
    [rows, outputs]: [usize; 2],
) -> Result<(f64, String)> {
    let (samples, taps) = (outputs + taps - 1, noise(taps));
    let input = Array2::from_shape_vec((rows, samples), noise(rows * samples))?.mapv(T::from);
    let mut output = Array2::from_elem((rows, outputs), T::from(f32::NAN));
    let plan = Fir::new(&taps)?.mode(Mode::Valid).method(method).plan(&Device::cpu())?;
    let ms =
        median_ms(9, || Ok(plan.apply_axis_into(input.view(), Axis(1), output.view_mut())?))?;
    let [signal, result] = [&input, &output].map(|array| array.row(rows - 1).to_vec());
    check("firnace", &Reference::new(&taps).mode(Mode::Valid), &signal, &result)?;
    Ok((ms * 1e6 / output.len() as f64, plan.explain_axis(input.shape(), Axis(1))?.to_string()))
}
