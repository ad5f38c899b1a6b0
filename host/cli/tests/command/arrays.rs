//! Which axes of an array are filtered, and how its lines meet rows of taps.

use ndarray::array;

use crate::workbench::Workbench;

#[test]
fn an_array_that_may_end_in_channels_needs_an_axis() {
    let bench = Workbench::new();
    bench.write("h.txt", "1");
    let write = |rows: usize, columns: usize| {
        let shape = format!("({rows}, {columns})");
        bench.write_npy("x.npy", "<f4", &shape, false, &vec![0.0_f32; rows * columns]);
    };
    for (rows, columns) in [(160, 16), (10, 1), (2000, 3)] {
        write(rows, columns);
        for work in ["resample --down 4", "convolve --taps h.txt", "convolve --kernel h.txt"] {
            bench.refuse(&format!("{work} x.npy -o out.npy"), "--axis");
        }
    }
    bench.run("resample x.npy --down 4 --axis 0 -o y.npy");
    assert_eq!(bench.read_npy::<f32>("y.npy", "<f4").shape(), [500, 3]);
    for (rows, columns, kept) in [(159, 16, 4), (170, 17, 5)] {
        write(rows, columns);
        bench.run("resample x.npy --down 4 -o y.npy");
        assert_eq!(bench.read_npy::<f32>("y.npy", "<f4").shape(), [rows, kept]);
    }
}

#[test]
fn a_kernel_never_mixes_colours_unasked() {
    let bench = Workbench::new();
    bench.write("k.txt", "1 1\n1 1");
    bench.write_npy("rgba.npy", "<f4", "(2, 2, 4)", false, &[1.0_f32, 10.0, 0.0, 255.0].repeat(4));
    bench.run("convolve rgba.npy --kernel k.txt --mode valid --method direct -o y.npy");
    assert_eq!(
        bench.read_npy::<f32>("y.npy", "<f4"),
        array![[[4.0, 40.0, 0.0, 1020.0]]].into_dyn()
    );
    for shape in ["(2, 2, 2, 3)", "(3, 4, 2)"] {
        bench.write_npy("x.npy", "<f4", shape, false, &[0.0_f32; 24]);
        bench.refuse("convolve x.npy --kernel k.txt -o out.npy", "--axes");
    }
}

#[test]
fn one_row_of_samples_or_of_taps_is_broadcast() {
    let bench = Workbench::new();
    bench.write("bank.txt", "1 10\n2 20");
    bench.write_npy("one.npy", "<f8", "(1, 2)", false, &[1.0, 10.0]);
    bench.write_npy("row.npy", "<f8", "(1, 3)", false, &[1.0, 2.0, 3.0]);
    bench.write_npy("column.npy", "<f8", "(3, 1)", false, &[1.0, 2.0, 3.0]);
    bench.write_npy("rows.npy", "<f8", "(2, 3)", false, &[1.0, 2.0, 3.0, 2.0, 4.0, 6.0]);
    let expected = array![[12.0, 23.0], [24.0, 46.0]].into_dyn();
    for chunk in ["", "--chunk 2"] {
        let run = |flags: &str| {
            bench.run(&format!("convolve {flags} --mode valid --method direct {chunk} -o y.npy"));
            bench.read_npy::<f64>("y.npy", "<f8")
        };
        assert_eq!(run("row.npy --taps bank.txt"), expected);
        assert_eq!(run("column.npy --axis 0 --taps bank.txt"), expected.t());
        assert_eq!(run("rows.npy --taps one.npy"), expected);
    }
}
