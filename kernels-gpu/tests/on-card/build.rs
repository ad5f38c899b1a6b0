fn main() -> Result<(), firnace_build::Error> {
    firnace_build::Builder::new("kernels").build()
}
