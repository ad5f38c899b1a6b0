//! Blurs a colour PNG and sharpens it, as bytes from end to end.
//!
//! ```sh
//! cargo run --release --example sharpen -- examples/data/cat.png blurred.png sharpened.png
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter};

use firnace::ndarray::{Array3, Axis, array};
use firnace::{Device, Edge, Fir, FirNd, PlanNd, Scaling, design};

const AXES: [Axis; 2] = [Axis(0), Axis(1)];

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let mut path = |default: &str| paths.next().unwrap_or_else(|| default.to_owned());
    let (picture, colours) = read(&path("examples/data/cat.png"))?;
    let device = Device::auto();

    let bell = Fir::new(&design::gaussian(2.0, 4.0)?)?.edge(Edge::Reflect);
    let blur = PlanNd::<f32>::separable(&AXES.map(|axis| (axis, &bell)), &device)?;
    // This kernel does not separate.
    let cross = array![[0.0, -1.0, 0.0], [-1.0, 5.0, -1.0], [0.0, -1.0, 0.0]];
    let sharpen = FirNd::new(cross.view())?.edge(Edge::Reflect).plan::<f32>(&AXES, &device)?;

    for (plan, name) in [(blur, path("blurred.png")), (sharpen, path("sharpened.png"))] {
        let plan = plan.reading::<u8>(Scaling::NONE)?.writing::<u8>(Scaling::NONE)?;
        let result = plan.apply(picture.view())?;
        println!(
            "{name}: contrast {:.1} from {:.1}, by {}",
            contrast(&result),
            contrast(&picture),
            plan.explain(picture.shape())?
        );
        write(&name, &result, colours)?;
    }
    Ok(())
}

/// The mean difference between neighbours in a column.
fn contrast(picture: &Array3<u8>) -> f64 {
    let steps = picture
        .windows((2, 1, 1))
        .into_iter()
        .map(|pair| f64::from(pair[[0, 0, 0]].abs_diff(pair[[1, 0, 0]])));
    steps.sum::<f64>() / picture.len() as f64
}

/// As rows, columns and channels of bytes.
fn read(path: &str) -> Result<(Array3<u8>, png::ColorType), Box<dyn Error>> {
    let mut decoder = png::Decoder::new(BufReader::new(
        File::open(path).map_err(|error| format!("{path}: {error}"))?,
    ));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut bytes)?;
    bytes.truncate(frame.buffer_size());
    let shape = (frame.height as usize, frame.width as usize, frame.color_type.samples());
    Ok((Array3::from_shape_vec(shape, bytes)?, frame.color_type))
}

fn write(path: &str, picture: &Array3<u8>, colours: png::ColorType) -> Result<(), Box<dyn Error>> {
    let (rows, columns, _) = picture.dim();
    let mut encoder =
        png::Encoder::new(BufWriter::new(File::create(path)?), columns as u32, rows as u32);
    encoder.set_color(colours);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(picture.as_slice().ok_or("the picture has gaps")?)?;
    Ok(writer.finish()?)
}
