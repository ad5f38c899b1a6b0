//! `--kernel`, and narrow outputs.

use ndarray::{Array3, array};

use crate::workbench::{Workbench, cast, devices};

#[test]
fn a_kernel_goes_along_the_last_axes_or_those_named() {
    let bench = Workbench::new();
    bench.write("k.txt", "1 2\n3 5\n");
    bench.write("x.txt", "1 2\n3 4\n");
    let colours = Array3::from_shape_fn((2, 2, 3), |(row, column, colour)| {
        ((1 + 2 * row + column) * colour) as u8
    });
    bench.write_npy("x.npy", "|u1", "(2, 2, 3)", false, colours.as_slice().unwrap());
    for device in devices() {
        let run =
            |flags: &str| bench.run(&format!("convolve {flags} --kernel k.txt --device {device}"));
        assert_eq!(run("x.txt -o - --method direct").0, "1.0 4.0\n6.0 21.0\n");
        assert_eq!(
            run("x.txt -o - --method direct --mode centered --origin -1,0").0,
            "4.0 4.0\n21.0 18.0\n"
        );
        let wanted = array![[[0, 1, 2], [0, 4, 8]], [[0, 6, 12], [0, 21, 42]]];
        for axes in ["--axes 0,-2", ""] {
            run(&format!("x.npy {axes} -o y.npy --output-type u8"));
            assert_eq!(bench.read_npy::<u8>("y.npy", "<u1"), wanted.clone().into_dyn());
        }
    }
    assert!(bench.run("convolve x.txt --taps k.txt -o -").1.contains("--kernel"));

    bench.write("list.txt", "1\n2\n3\n");
    bench.write("wide.txt", "1 2 3 4\n");
    bench.write("tall.txt", "1 2\n3 4\n5 6\n");
    bench.write("long.txt", "1 2 3\n4 5 6\n");
    for (flags, reason) in [
        ("list.txt --kernel k.txt", "has shape [2, 2], and list.txt has shape [3]"),
        ("x.npy --kernel k.txt --axes 0", "must name 2"),
        ("x.npy --kernel k.txt --axes 1,-2", "[1, 1]"),
        ("x.npy --kernel k.txt --axes 0,3", "no axis 3"),
        ("x.npy --kernel k.txt --mode centered --origin 0,0,0", "3 origins"),
        ("tall.txt --kernel long.txt --mode valid", "shape [2, 3]"),
        ("list.txt --taps wide.txt --mode centered --origin 0,1", "one origin"),
    ] {
        bench.refuse(&format!("convolve {flags} -o out.npy"), reason);
    }
}

#[test]
fn integers_are_scaled_as_those_of_the_input_or_else_of_the_format() {
    let bench = Workbench::new();
    bench.write("half.txt", "0.5");
    bench.write("x.txt", "1\n3\n-5\n1e6\n");
    bench.write_npy("x.npy", "<i2", "(4,)", false, &[1_i16, 3, -5, 32767]);
    bench.write("x.raw", bytemuck::bytes_of(&[1_i16, 3, -5, 32767]));
    let run = |flags: &str| bench.run(&format!("convolve {flags} --taps half.txt")).1;

    assert!(run("x.txt -o y.npy --output-type i16").contains("1 of 4 samples were clipped"));
    assert_eq!(bench.read_npy::<i16>("y.npy", "<i2"), array![0, 2, -2, 32767].into_dyn());
    for flags in ["x.npy", "x.raw --format s16"] {
        run(&format!("{flags} -o y.s16 --output-type i16"));
        assert_eq!(cast::<i16>(&bench.read("y.s16")), [0, 2, -2, 16384]);
        run(&format!("{flags} -o y.npy --output-type i16"));
        assert_eq!(bench.read_npy::<i16>("y.npy", "<i2"), array![0, 2, -2, 16384].into_dyn());
    }
    run("x.txt -o y.bin --output-type i8");
    assert_eq!(cast::<i8>(&bench.read("y.bin")), [64, 127, -128, 127]);
    run("x.raw --format cs16 -o y.ci16 --output-type i16");
    assert_eq!(cast::<i16>(&bench.read("y.ci16")), [0, 2, -2, 16384]);
    run("x.txt -o y.npy --output-type f16");
    assert_eq!(
        bench.read_npy::<u16>("y.npy", "<f2"),
        array![0x3800, 0x3e00, 0xc100, 0x7c00].into_dyn()
    );
    run("x.npy -o y.bf16 --output-type bf16");
    assert_eq!(cast::<u16>(&bench.read("y.bf16")), [0x3f00, 0x3fc0, 0xc020, 0x4680]);

    for (flags, reason) in [
        ("x.txt -o out.txt --output-type u8", "text cannot hold"),
        ("x.txt -o out.npy --output-type bf16", "cannot hold bf16"),
        ("x.txt -o out.wav --rate 8000 --output-type u16", "cannot hold u16"),
        ("x.raw --format cs16 -o out.npy --output-type i16", "complex"),
        ("x.txt -o out.s16 --output-type u8", "would hold raw u8"),
    ] {
        bench.refuse(&format!("convolve {flags} --taps half.txt"), reason);
    }
}
