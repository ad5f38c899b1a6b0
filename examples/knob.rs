//! Turns the gain of a live equalizer from -12 to +12 dB while a tone plays, a little at each block.

use std::error::Error;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use firnace::design::{bell, low_shelf};
use firnace::{Device, Iir};

const RATE: f64 = 48_000.0;
const TONE: f64 = 1500.0;
const BLOCK: usize = 128;
const BLOCKS: usize = 375;

fn equalizer(gain_db: f64) -> firnace::Result<[[f64; 6]; 2]> {
    Ok([low_shelf(80.0, FRAC_1_SQRT_2, -6.0, RATE)?, bell(TONE, 1.0, gain_db, RATE)?])
}

fn main() -> Result<(), Box<dyn Error>> {
    let plan = Iir::sections(&equalizer(-12.0)?)?.plan::<f32>(&Device::auto())?;
    let (mut live, mut wet) = (plan.live(1, BLOCK)?, [0.0; BLOCK]);
    // A block holds a whole number of periods.
    let dry: [f32; BLOCK] = std::array::from_fn(|at| (TAU * TONE * at as f64 / RATE).sin() as f32);

    for block in 1..=BLOCKS {
        // These three lines are the audio callback. None of them allocates or waits.
        let knob_db = 24.0 * block as f64 / BLOCKS as f64 - 12.0;
        live.set_sections(&equalizer(knob_db)?, BLOCK)?;
        live.push(&dry, &mut wet)?;

        if block % 75 == 0 {
            let power = wet.iter().map(|output| output * output).sum::<f32>() / BLOCK as f32;
            let heard_db = f64::from(10.0 * (2.0 * power).log10());
            println!("the knob is at {knob_db:+5.1} dB, and the tone at {heard_db:+5.1} dB");
            if (heard_db - knob_db).abs() > 0.2 {
                return Err("the tone does not follow the knob".into());
            }
        }
    }
    Ok(())
}
