use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Purpose, Selection, Table};

fn parse(text: &str) -> anyhow::Result<Table> {
    super::parse(text, Purpose::Taps, drop)
}

fn notes(text: &str) -> Vec<String> {
    let mut notes = Vec::new();
    super::parse(text, Purpose::Taps, |note| notes.push(note)).unwrap();
    notes
}

#[track_caller]
fn assert_reads(text: &str, shape: &[usize], values: &[f64]) {
    let table = parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    let found = (&table.shape[..], &table.parts[..], table.complex);
    assert_eq!(found, (shape, values, false), "{text:?}");
}

#[track_caller]
fn assert_refused(text: &str, reason: &str) {
    let error = parse(text).expect_err(text).to_string();
    assert!(error.contains(reason), "{text:?}: {error}");
}

#[test]
fn lists_as_people_save_them() {
    for text in [
        "0.25\n-0.5\n1\n",
        "0.25\r\n\r\n-0.5\r\n1",
        "0.25\r\u{2212}0.5\r1",
        "0.25,-0.5,1",
        "0.25, -0.5, 1,",
        "0.25;-0.5;1",
        "0.25\t-0.5\t1",
        "  2.5e-1   -.5  +1. ",
        "0.25,\n-0.5,\n1,\n",
        "0.25, -0.5,\n1",
        ",,\n,,0.25\n,,-0.5\n,,1\n,,\n",
        "0.25\n\t-0.5\n \n1",
        "\"0.25\",\"-0.5\",\"1\"",
        "# a comment, 1\n0.25 # first\n% another\n-0.5\n1",
        "31-tap low pass, 48 kHz\n\ngain [V]\n-----\n0.25\n-0.5\n1",
        "Export\n\"\"\nChannel 1\n0.25\n-0.5\n1",
        "```\n0.25\n-0.5\n1\n```",
        "[taps]\n0.25\n-0.5\n1",
        "h0,h1,h2\n0.25,-0.5,1",
        "[0.25, -0.5, 1]",
        "[ 0.25 -0.5   1.  ]",
        "array([ 0.25, -0.5 ,\n        1.  ], dtype=float32)",
        "h = np.array([\n    0.25,\n    -0.5,\n    1,\n])",
        "[np.float64(0.25), np.float64(-0.5), np.float64(1.0)]",
        "h = [0.25; -0.5; 1];",
        "h = [0.25 ...\n -0.5 1];",
        "[0.25\n-0.5\n1]",
        "[[0.25]\n [-0.5]\n [1.]]",
        "h =\n\n    0.2500   -0.5000    1.0000\n",
        "0,25;-0,5;1",
        "0,25\t-0,5\t1",
        "0,25 -0,5 1",
        "sep=;\n0,25\n-0,5\n1",
        "0,25\n-0,5\n1,0",
        "\"0,25\",\"-0,5\",\"1\"",
        "\"0,25\",\"-0,5\",1",
        "0,25, -0,5, 1",
        "0,25 , -0,5 , 1",
        "0,25,,\n-0,5,,\n1,0,,",
        "0,25,\t-0,5,\t1",
        "3\n0.25\n-0.5\n1",
        "{0.25, -0.5, 1}",
        "static const float taps[3] = { 0.25f, -.5F, 1.f };",
        "/* {2} taps,\n 48 kHz */\n#define N 3 /* a\nb */\nconst int n = 3;\ndouble h[N] =\n{\n  0.25, // #1\n  -0.5, /* #2 */\n  1L,\n};\n#endif",
    ] {
        assert_reads(text, &[3], &[0.25, -0.5, 1.0]);
    }
    assert_reads("1,2,3", &[3], &[1.0, 2.0, 3.0]);
    assert_reads("1, 2", &[2], &[1.0, 2.0]);
    assert_reads("1,-1", &[2], &[1.0, -1.0]);
    assert_reads("100,200,300", &[3], &[100.0, 200.0, 300.0]);
    assert_reads("0,05\n0,9", &[2], &[0.05, 0.9]);
    assert_reads("sep=;\n0,5\n2", &[2], &[0.5, 2.0]);
    assert_reads("# nothing\n\n", &[0], &[]);
}

#[test]
fn tables() {
    for text in [
        "1,2,3\n4,5,6",
        "a;b;c\n1,0;2,0;3\n4;5;6,0",
        "1,2,3,\n4,5,6,",
        "1 2 3\n4 5 6",
        "1\t\t2\t3\n\t# a remark\n4\t\t5\t6\n\t\t\t",
        "Run 7,,\n,,\nch 1,ch 2,ch 3\n1,2,3\n4,5,6",
        "Title,,\n,,\n1,2,3\n4,5,6",
        "Run 7 notes\nch 1\tch 2\tch 3\n1\t2\t3\n4\t5\t6",
        "[1 2 3; ...\n 4 5 6]",
        "[[1 2 3]\n [4 5 6]]",
        "array([[1., 2.,\n        3.],\n       [4., 5.,\n        6.]])",
        "[1 2 3; 4 5 6]",
        "int h[2][3] = {\n  {1, 2, 3},\n  {4, 5, 6},\n};",
        "[1,2,3;\n4,5,6];",
        "[1, 2, 3]\n[4, 5, 6]",
    ] {
        assert_reads(text, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
}

#[test]
fn a_list_that_numpy_wrapped_is_one_list() {
    let line = "0.11111111 ".repeat(6);
    let line = line.trim_end();
    assert_reads(&format!("[{line}\n {line}]"), &[12], &[0.11111111; 12]);
    assert_reads(&format!("[{line}\n 0.11111111]"), &[7], &[0.11111111; 7]);
}

#[test]
fn complex_numbers() {
    for text in [
        "1+2j\n0.5-1e-3j",
        "(1+2j), (0.5-0.001j)",
        " (1.0e+00+2.0e+00j)\n (5.0e-01-1.0e-03j)",
        "[1. +2.j    0.5-0.001j]",
        "array([1. +2.j   , 0.5-0.001j])",
        "   1.0000 + 2.0000i   0.5000 - 0.0010i",
    ] {
        let table = parse(text).unwrap();
        assert_eq!(table.parts, [1.0, 2.0, 0.5, -1e-3], "{text:?}");
        assert!(table.complex);
    }
    assert_eq!(parse("1 2j 3").unwrap().parts, [1.0, 0.0, 0.0, 2.0, 3.0, 0.0]);
}

#[test]
fn what_reads_in_two_ways_is_refused() {
    for text in [
        "0,25\n0,5\n0,25",
        "1,5",
        "0,25, 0,5",
        "1,234;2,345",
        "1,000\n2,500",
        "1,234.5\n2,345.6",
        "1.234,5",
        "1,000,000",
        "[1 2\n3 4]",
        "10,20\n30,40\n50",
    ] {
        assert_refused(text, "ambiguous");
    }
}

#[test]
fn a_row_is_never_skipped_as_a_heading() {
    for first in ["0.1 // first tap", "0.1// first tap", "1 is the first", "\"0,1 first tap\""] {
        assert_refused(&format!("{first}\n0.2\n0.3"), "line 1");
    }
    for separator in [",", ", ", ";", "\t"] {
        let text = "l|r\nabout 0.25|1.5\n-1.5|2.25".replace('|', separator);
        assert_refused(&text, "line 2: \"about 0.25");
    }
    assert_refused("l m r\nlost lost 3\n4 5 6", "line 2");
    assert_refused("l;m;r\nlost;lost;0,5\n4;5;6", "line 2");
}

#[test]
fn an_empty_cell_or_row_is_refused_at_its_line() {
    for separator in [",", ";", "\t"] {
        for (text, line) in [
            ("a|b\n10|20\n30|40\n50|", 4),
            ("a|b\n10|05\n30|40\n50|", 4),
            ("10|20\n|40\n50|60", 2),
            ("10|05\n| 40\n50|60", 2),
            ("1||3\n4|5|", 1),
            ("1.5|2\n|\n3|4", 2),
            ("1.5|2\n\"\"|\"\"\n3|4", 2),
            ("a|b\n|\n1.5|2\n3|4", 2),
            ("|1.5\n|\n|2", 2),
        ] {
            assert_refused(&text.replace('|', separator), &format!("line {line}"));
        }
    }
    assert_refused("1,2,3,\n4,,\n5,6", "line 2");
    assert_refused("[[1, 2],\n [],\n [3, 4]]", "0 on line 2");
}

#[test]
fn an_index_is_refused_by_name() {
    for text in [
        "n,h\n0,0.25\n1,0.5\n2,0.25",
        "1 0.5 7 8\n2 0.1 7 8\n3 0.3 7 8",
        ",a,b\n0,0.5,0.25\n1,0.1,0.2\n2,0.3,0.4",
        "\ta\tb\n17\t0.5\t0.25",
        "\"\",\"a\"\n\"4\",0.5\n\"9\",0.1",
        "\"a\" \"b\"\n\"1\" 0.5 7\n\"2\" 0.1 7\n\"3\" 0.3 7",
    ] {
        assert_refused(text, "index");
    }
    assert_reads("0 5\n1.0 6\n2 7", &[3, 2], &[0.0, 5.0, 1.0, 6.0, 2.0, 7.0]);
    assert_reads("0,5;5\n1,5;6\n2,5;7", &[3, 2], &[0.5, 5.0, 1.5, 6.0, 2.5, 7.0]);
}

#[test]
fn headings_and_a_leading_count_are_skipped_with_a_note() {
    assert_eq!(notes("# remark\n\ngain\n1"), ["skipped the heading \"gain\" on line 3"]);
    assert!(notes("3\n0.25\n0.5\n0.25")[0].starts_with("skipped 3, which counts the taps"));
    for text in
        ["3 2 1 0", "2 0.25 0.5 0.25", "1\n0.5", "2.0\n0.5\n0.5", "3 0.5 2 0.5", "[2, 0.5, 0.5]"]
    {
        assert!(notes(text).is_empty(), "{text}");
        assert_eq!(parse(text).unwrap().shape, [text.split_whitespace().count()], "{text}");
    }
    for purpose in [Purpose::Coefficients, Purpose::Signal(Selection::default())] {
        assert_eq!(super::parse("2\n0.5\n0.25", purpose, drop).unwrap().parts, [2.0, 0.5, 0.25]);
    }
}

#[test]
fn a_header_settles_a_comma_but_a_title_does_not() {
    assert_reads("x,y\n512,300\n7,05", &[2, 2], &[512.0, 300.0, 7.0, 5.0]);
    assert_reads("x y\n1,5 2\n3 4", &[2, 2], &[1.5, 2.0, 3.0, 4.0]);
    assert_refused("Depth, m\n512,3\n7,5", "ambiguous");
}

#[test]
fn damage_is_not_skipped() {
    assert_refused("0.25\nabc\n1", "line 2: \"abc\" is not a number");
    for text in [
        "O.25\n1",
        "0.25x\n1",
        "NA\n1",
        "#N/A\n1",
        "1\n#DIV/0!",
        "1.#INF",
        "50%",
        "(0.5)",
        "1e999",
        "1 2 x 4\n1",
    ] {
        assert_refused(text, "is not a number");
    }
    assert_refused("1.0e-03 *\n1 2", "is not a number");
    assert_refused("gain\nabout 0.25\n1", "line 2");
    assert_refused("gain\n\"\"\n1", "line 2");
    assert_refused("\"1,234.5\",2", "thousands marks");
    assert_refused(",2,3", "empty cell");
    assert_refused("1,,3", "empty cell");
    assert_refused("1\t\t3", "empty cell");
    assert_refused("1 2 3\n4 5", "3 on line 1, but 2 on line 2");
    assert_refused("0,5;1.5", "one decimal mark");
    assert_refused("[0. 1. 2. ... 7. 8. 9.]", "left out");
    assert_refused("[0. 1. 2. ...\n 7. 8. 9.]", "left out");
    assert_refused("[[0 1 2 ...\n 7 8 9]\n [0 1 2 ...\n 7 8 9]]", "left out");
    assert_refused("[1, 2, 3", "never closed");
    assert_refused("float h[] = {1, 2, 3", "never closed");
    assert_refused("float h[] = {\n1,\nX};", "line 3: \"X\" is not a number");
    assert_refused("short h[] = {0x7f, 0xffff};", "\"0x7f\" is not a number");
    assert_refused("float h[4] = {1, 2, 3};", "declared with 4 values, but has 3");
    assert_refused("float b[] = {1};\nfloat a[] = {2};", "line 2 starts a second array");
    assert_refused("[1 2 1] / 4", "outside the rows");
    assert_refused("h = 0.25 * [1 2 1]", "no line of numbers");
    assert_refused("[[[1]]]", "two axes");
    assert_refused("just words", "no line of numbers");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_consistent_table_or_an_error(text in r##"([0-9]{1,3}|\.\.\.|[-+.,,;; \t\n\n\[\]()"#ejé]|[{}=/*\r]){0,16}"##) {
        let as_signal = super::parse(&text, Purpose::Signal(Selection::default()), drop);
        for table in [parse(&text), as_signal].into_iter().flatten() {
            prop_assert_eq!(table.shape.iter().product::<usize>() << usize::from(table.complex), table.parts.len());
        }
    }

    #[test]
    fn a_table_that_lost_a_cell_is_refused(
        mut rows in prop::collection::vec(prop::collection::vec("[1-9][0-9]?(\\.5)?", 3), 2..5),
        columns in 2..=3_usize,
        (row, column) in any::<(prop::sample::Index, prop::sample::Index)>(),
        separator in prop::sample::select(vec![",", ", ", ";", "\t", " "]),
        header in prop::sample::select(vec!["", "gain\n"]),
    ) {
        row.get_mut(&mut rows)[column.index(columns)].clear();
        let lines: Vec<String> = rows.iter().map(|row| row[..columns].join(separator)).collect();
        let text = format!("{header}{}", lines.join("\n"));
        prop_assert!(parse(&text).is_err(), "{text:?}");
    }

    #[test]
    fn a_list_is_read_exactly_or_called_ambiguous(
        values in prop::collection::vec(prop_oneof![-2.0..2.0_f64, (-2000..2000).prop_map(f64::from), -1e30..1e30_f64], 1..6),
        separator in prop::sample::select(vec!["\n", "\r\n", ";", "\t", " ", ", ", ","]),
        decimal_comma: bool,
    ) {
        let mark = if decimal_comma && separator != "," { "," } else { "." };
        let cells: Vec<String> = values.iter().map(|value| value.to_string().replace('.', mark)).collect();
        match parse(&cells.join(separator)) {
            Ok(table) => {
                prop_assert_eq!(table.shape, [values.len()]);
                prop_assert_eq!(table.parts, values);
            }
            Err(error) => prop_assert!(error.to_string().contains("ambiguous"), "{error}"),
        }
    }
}
