//! Signals in tables, with their headers, times, labels and gaps.

use crate::workbench::Workbench;

fn prepared(table: &str) -> Workbench {
    let bench = Workbench::new();
    bench.write("x.csv", table);
    bench.write("two.txt", "2");
    bench.write("smooth.txt", "0.25 0.5 0.25");
    bench
}

#[track_caller]
fn assert_gives(table: &str, flags: &str, expected: &str) {
    let command = format!("convolve x.csv --method direct -o - {flags}");
    assert_eq!(prepared(table).run(&command).0, expected, "{table:?} {flags}");
}

const TEMPERATURES: &str = "time,temp\n0.00,4\n0.50,8\n1.00,16\n1.50,8\n";

#[test]
fn temperatures_are_smoothed_and_their_times_stay() {
    let expected = "time,temp\n0.00,4.0\n0.50,9.0\n1.00,12.0\n1.50,8.0\n";
    for flags in ["--taps smooth.txt", "--taps smooth.txt --chunk 3", "--kernel smooth.txt"] {
        assert_gives(TEMPERATURES, flags, expected);
    }
    let bench = prepared(TEMPERATURES);
    bench.write("x.dat", TEMPERATURES);
    let piped =
        bench.filter("convolve - --format csv --taps smooth.txt -o -", TEMPERATURES.as_bytes());
    assert_eq!(piped, expected.as_bytes());
    for (output, separator) in [("y.dat", ","), ("y.txt", ","), ("y.csv", ","), ("y.tsv", "\t")] {
        bench.run(&format!("convolve x.dat --taps smooth.txt -o {output}"));
        assert_eq!(bench.text(output), expected.replace(',', separator));
    }
    assert!(
        bench.run("convolve x.csv --taps smooth.txt -o y.npy").1.contains("column 1 (\"time\")")
    );
    assert_eq!(bench.read_npy::<f64>("y.npy", "<f8").as_slice().unwrap(), [4.0, 9.0, 12.0, 8.0]);
    let doubled = bench.run("polyval x.csv --coefficients two.txt -o -").0;
    assert_eq!(doubled, "time,temp\n0.00,2.0\n0.50,2.0\n1.00,2.0\n1.50,2.0\n");
}

#[test]
fn a_first_column_that_rises_unevenly_needs_a_name_or_a_choice() {
    let rows: String = (1..=12).map(|row| format!("{},1\n", row * row)).collect();
    let bench = prepared(&format!("depth,v\n{rows}"));
    bench.refuse("convolve x.csv --taps two.txt -o y.csv", "(\"depth\") rises in unequal steps");
    let picked = bench.run("convolve x.csv --taps two.txt --columns v -o -").0;
    assert_eq!(picked, format!("depth,v\n{}", rows.replace(",1\n", ",2.0\n")));
    // These times are measurements.
    assert_gives(
        "time,v\n3,1\n1,1\n4,1\n",
        "--taps two.txt",
        "time,v\n6.0,2.0\n2.0,2.0\n8.0,2.0\n",
    );
}

/// In each table, `@` stands for a column of measurements.
#[test]
fn all_but_the_measurements_is_kept_as_it_was_written() {
    for table in [
        "t;v\n1;@\n2;@\n3;@\n",
        "t\tv\n1\t@\n2\t@\n3\t@\n",
        "# t v\n-1e-3 @\n0 @\n1e-3 @\n",
        "0.000,@\n0.033,@\n0.067,@\n",
        "Time (s),v\n0,@\n0.011,@\n0.034,@\n",
        "t_ms;v\n0,5;@\n1,5;@\n9,5;@\n",
        "unix_timestamp,v\n1700000000,@\n1700000000,@\n1700000050,@\n",
        "Run 7\n\nt,v\ns,V\n0,@\n1,@\n2,@\n",
        ",v\n0,@\n1,@\n2,@\n",
        ",t,v,\n,0,@,\n,1,@,\n,2,@,\n",
        "gain\n@\n@\n@\n",
        "Sample #,v\n1,@\n2,@\n3,@\n",
        "day,v\nMon,@\nTue,@\nWed,@\n",
        "Berlin,DE,@\nInf,XX,@\nOslo,NO,@\n",
        "date,v\n2024-01-30 12:00,@\n2024-01-31 12:00,@\n2024-02-05 12:00,@\n",
        "date;v\n30.01.2024;@\n31.01.2024;@\n01.02.2024;@\n",
        "v,date\n@,20240130\n@,20240131\n@,20240201\n",
        "v,note\n@,\"a, \"\"b\"\"\"\n@,\"two\nlines\"\n@,\"run #3\"\n",
        "v,note\n@,\n@,=1+2\n@,\u{2212}\n",
        "\"New York\" @\n\"Los Angeles\" @\n\"Rome\" @\n",
    ] {
        let filled = |values: [&str; 3]| {
            values.iter().fold(table.to_string(), |table, value| table.replacen('@', value, 1))
        };
        assert_gives(&filled(["5", "0", "5"]), "--taps two.txt", &filled(["10.0", "0.0", "10.0"]));
    }
    let bench = prepared("t;\"v,w\"\ns;V\n0;1\n1;1\n2;1\n");
    bench.run("convolve x.csv --taps two.txt -o y.tsv");
    assert_eq!(bench.text("y.tsv"), "t\tv,w\ns\tV\n0\t2.0\n1\t2.0\n2\t2.0\n");
    let decimal = "t;v\n0,0;1,25\n0,5;3\n1,0;0\n";
    assert_gives(decimal, "--taps two.txt", "t;v\n0,0;2,5\n0,5;6,0\n1,0;0,0\n");
}

#[test]
fn a_first_column_is_filtered_unless_it_rises_in_equal_steps_beside_others() {
    for (table, expected) in [
        ("x,y\n512,300\n", "x,y\n1024.0,600.0\n"),
        ("1, 5\n2, 5\n", "2.0,10.0\n4.0,10.0\n"),
        ("1 5\n2 5\n4 5\n", "2.0 10.0\n4.0 10.0\n8.0 10.0\n"),
        ("3 5\n2 5\n1 5\n", "6.0 10.0\n4.0 10.0\n2.0 10.0\n"),
        ("1 5\n1 5\n1 5\n", "2.0 10.0\n2.0 10.0\n2.0 10.0\n"),
        ("1\n2\n3\n", "2.0\n4.0\n6.0\n"),
        ("1,a\n2,b\n3,c\n", "2.0,a\n4.0,b\n6.0,c\n"),
    ] {
        assert_gives(table, "--taps two.txt", expected);
    }
    assert_gives("1 5\n2 5\n3 5\n", "--taps two.txt --axis 1", "2.0 10.0\n4.0 10.0\n6.0 10.0\n");
}

#[test]
fn columns_are_picked_by_name_or_number() {
    let table = "t,a,b,id\n0,1,2,7\n1,1,2,x\n2,1,2,9\n";
    assert_gives(
        table,
        "--taps two.txt --columns b",
        "t,a,b,id\n0,1,4.0,7\n1,1,4.0,x\n2,1,4.0,9\n",
    );
    assert_gives(
        table,
        "--taps two.txt --columns 3,t",
        "t,a,b,id\n0.0,1,4.0,7\n2.0,1,4.0,x\n4.0,1,4.0,9\n",
    );
    let bench = prepared(table);
    bench.write("x.f32", [0; 4]);
    for (flags, reason) in [
        (
            "x.csv --columns c",
            "no column \"c\"; its columns are numbered 1 to 4, and named [\"t\", \"a\"",
        ),
        ("x.csv --columns 0", "no column \"0\""),
        ("x.csv --columns a,2", "twice"),
        ("x.csv --columns id", "line 3, column 4 (\"id\"): \"x\" is not a number"),
        ("x.f32 --columns 1", "picks from a table"),
    ] {
        bench.refuse(&format!("convolve {flags} --taps two.txt -o out.csv"), reason);
    }
}

#[test]
fn each_output_gets_its_own_time() {
    let bench = prepared(TEMPERATURES);
    bench.write("echo.txt", "1 0 0.5");
    for (work, times) in [
        ("resample --down 2", "0.00 1.00"),
        ("resample --up 2", "0.00 0.25 0.50 0.75 1.00 1.25 1.50 1.75"),
        ("resample --rate 2 --to 3", "0.00 0.3333333 0.6666667 1.00 1.3333333 1.6666667"),
        ("convolve --taps smooth.txt --mode valid", "0.50 1.00"),
        ("convolve --taps smooth.txt --mode full", "-0.5 0.00 0.50 1.00 1.50 2.0"),
        ("convolve --taps echo.txt --mode valid", "1.00 1.50"),
        ("convolve --taps echo.txt --mode full --down 2", "0.00 1.00 2.0"),
        ("channelize --bands 2", "0.00 1.00"),
    ] {
        let output = bench.run(&format!("{work} x.csv -o -")).0;
        let found: Vec<_> =
            output.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect();
        assert_eq!(found.join(" "), times, "{work}");
    }

    bench.write("x.csv", "date,place,v\n20240101,A,0\n20240102,A,0\n20240103,A,0\n");
    assert_eq!(
        bench.run("resample x.csv --down 2 -o -").0,
        "date,place,v\n20240101,A,0.0\n20240103,A,0.0\n"
    );
    bench.refuse("resample x.csv --up 2 -o out.csv", "between the rows, where column 1 (\"date\")");
    bench.refuse("convolve x.csv --taps smooth.txt --mode full -o out.csv", "past the ends");
}

#[test]
fn a_bank_gives_a_table_a_column_for_each_filter() {
    let bench = prepared("t,\"v, mV\"\n0,1\n1,2\n2,3\n");
    bench.write("bank.txt", "1 10\n2 20");
    let expected = "t,\"v, mV_1\",\"v, mV_2\"\n1,12.0,24.0\n2,23.0,46.0\n";
    assert_eq!(bench.run("convolve x.csv --taps bank.txt --mode valid -o -").0, expected);
}

#[test]
fn a_gap_in_a_signal_is_nan_and_is_counted() {
    let bench = prepared("t,a,b\n0,,1\n1,NA,1\n2,1,n/a\n3,1,\n");
    let (output, said) = bench.run("convolve x.csv --taps two.txt -o -");
    assert_eq!(output, "t,a,b\n0,NaN,2.0\n1,NaN,2.0\n2,2.0,NaN\n3,2.0,NaN\n");
    assert!(said.contains("4 missing cells are read as NaN, the first on line 2"), "{said}");
    bench.refuse("convolve two.txt --taps x.csv -o out.csv", "line 2 has an empty cell");
    for (table, expected) in [
        ("day,v\nMon,\nTue,1\n", "day,v\nMon,NaN\nTue,2.0\n"),
        ("v\n\"\"\n1\nNA\n", "v\nNaN\n2.0\nNaN\n"),
        ("a,b\n5,1\n,\n1,1\n", "a,b\n10.0,2.0\nNaN,NaN\n2.0,2.0\n"),
        ("t,v\n1,1\n,\n2,1\n3,1\n", "t,v\n1,2.0\n2,2.0\n3,2.0\n"),
        ("t,v\n1,1\n,1\n3,1\n4,1\n", "t,v\n1,2.0\n,2.0\n3,2.0\n4,2.0\n"),
    ] {
        assert_gives(table, "--taps two.txt", expected);
    }
}

#[test]
fn damage_is_refused_at_its_cell() {
    for (table, reason) in [
        ("t,v\n0,1\n1,oops\n2,3\n", "line 3, column 2 (\"v\"): \"oops\" is not a number"),
        ("t,v\n0,oops\n1,2\n2,3\n", "line 2, column 2"),
        ("t,v\n0,1\n1,2\nTotal,3\n", "line 4, column 1"),
        ("day,v\nMon,#DIV/0!\nTue,2\nWed,3\n", "line 2, column 2"),
        ("date,site,v\n2024-01-01,A,about 1\n2024-01-02,A,2\n2024-01-03,A,3\n", "line 2, column 3"),
        ("date,v\n2024-01-01,1\n2024-01-02,2\nTotal,3\n", "line 4, column 1"),
        ("a,b\n1,12.5 kg\n7,13.5 kg\n", "\"12.5 kg\" is not a number; remove units"),
        ("a,b\n1,\"1,234.5\"\n7,\"2,345.5\"\n", "thousands marks"),
        ("a,b\n1,$5\n7,$6\n", "\"$5\""),
        ("a,b\n1,x\n7,y\n3,4\n", "line 4, column 2 (\"b\"): \"4\" is a number among labels"),
        ("a,b\n1,2\n3\n", "2 on line 2, but 1 on line 3"),
        ("a,b\n1,2\n3,4,5\n", "2 on line 2, but 3 on line 3"),
        ("a,b\n1,x\n2,\"y\n3,z\n", "line 3: a quote is never closed"),
        ("a;b\n1,5;2\n2.5;2\n", "one decimal mark"),
        (",0,1\n0,1.5,2\n1,2.5,3\n", "ambiguous"),
        (",a\n17,1.5\n4,2.5\n", "the first column has no name"),
        ("date,400\n2024-01-01,1.5\n2024-01-02,2.5\n", "may be a header or a row"),
        ("Jan 5,20\nJan 6,21\n", "ambiguous"),
        ("2024-01-01\n2024-01-02\n", "no column of numbers"),
    ] {
        prepared(table).refuse("convolve x.csv --taps two.txt -o out.csv", reason);
    }
}
