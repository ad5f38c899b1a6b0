//! SigMF recordings.

use serde_json::{Value, json};

use crate::workbench::{Workbench, cast};

fn with_recording(description: &Value, data: &[u8]) -> Workbench {
    let bench = Workbench::new();
    bench.write("x.sigmf-meta", description.to_string());
    bench.write("x.sigmf-data", data);
    bench
}

fn description(bench: &Workbench) -> Value {
    serde_json::from_slice(&bench.read("y.sigmf-meta")).unwrap()
}

#[test]
fn the_metadata_follows_a_shift_and_a_change_of_rate() {
    let input = json!({
        "global": {
            "core:datatype": "ci16_le", "core:version": "1.0.0", "core:sample_rate": 2.4e6, "core:num_channels": 2,
            "core:offset": 1000, "core:sha512": "0f", "core:author": "A \"B\"\nÇ", "x:gain": [1.5, null],
        },
        "captures": [
            {"core:sample_start": 1000, "core:frequency": 100e6, "core:datetime": "2020-01-01T00:00:00Z"},
            {"core:sample_start": 1200, "core:global_index": 5000},
        ],
        "annotations": [
            {"core:sample_start": 1100, "core:sample_count": 1, "core:freq_lower_edge": 100.2e6, "core:freq_upper_edge": 100.4e6},
            {"core:sample_start": 1300, "core:sample_count": 50, "core:freq_lower_edge": 2e5, "core:freq_upper_edge": 4e5},
        ],
    });
    let bench = with_recording(&input, &[0; 400 * 8]);
    bench.run("resample x.sigmf-meta --shift -300e3 --to 240e3 -o y.sigmf-data");
    let expected = json!({
        "global": {
            "core:datatype": "cf32_le", "core:version": "1.0.0", "core:sample_rate": 2.4e5, "core:num_channels": 2,
            "core:offset": 100, "core:author": "A \"B\"\nÇ", "x:gain": [1.5, null],
        },
        "captures": [
            {"core:sample_start": 100, "core:frequency": 100.3e6, "core:datetime": "2020-01-01T00:00:00Z"},
            {"core:sample_start": 120, "core:global_index": 500},
        ],
        "annotations": [
            {"core:sample_start": 110, "core:sample_count": 1, "core:freq_lower_edge": 100.2e6, "core:freq_upper_edge": 100.4e6},
            {"core:sample_start": 130, "core:sample_count": 5, "core:freq_lower_edge": -1e5, "core:freq_upper_edge": 1e5},
        ],
    });
    assert_eq!(description(&bench), expected);
    assert_eq!(bench.read("y.sigmf-data"), [0; 40 * 16]);

    bench.write("h.txt", "1 2 3 2 1");
    bench.run("convolve x.sigmf-data --taps h.txt --mode valid -o y.sigmf-meta");
    assert_eq!(description(&bench)["annotations"][0]["core:sample_start"], 1098);
    assert!(bench.run("resample x.sigmf-data -o y.npy").1.contains("the SigMF metadata"));
}

#[test]
fn each_type_is_read() {
    for (datatype, data, expected) in [
        ("cf32_be", [0.5_f32, -1.0].map(f32::to_be_bytes).concat(), "0.5-1.0j\n"),
        ("rf64_le", 0.1_f64.to_le_bytes().into(), "0.1\n"),
        ("ci32_le", [1 << 30, i32::MIN].map(i32::to_le_bytes).concat(), "0.5-1.0j\n"),
        ("ru32_be", vec![0xc0, 0, 0, 0], "0.5\n"),
        ("ri16_be", vec![0x40, 0], "0.5\n"),
        ("cu16_le", vec![0, 0xc0, 0, 0], "0.5-1.0j\n"),
        ("ci8", vec![0x40, 0x80], "0.5-1.0j\n"),
        ("cu8", vec![128, 127], "0.00390625-0.00390625j\n"),
    ] {
        let bench = with_recording(&json!({"global": {"core:datatype": datatype}}), &data);
        bench.run("resample x.sigmf-meta -o y.txt");
        assert_eq!(bench.text("y.txt"), expected, "{datatype}");
    }
}

#[test]
fn samples_in_another_file_are_read_between_its_header_and_trailer() {
    let input = json!({
        "global": {"core:datatype": "ri8", "core:dataset": "x.bin", "core:trailing_bytes": 1},
        "captures": [{"core:sample_start": 0, "core:header_bytes": 3}],
    });
    let bench = with_recording(&input, &[]);
    bench.write("x.bin", [9, 9, 9, 64, 32, 9]);
    bench.run("resample x.sigmf-meta -o y.sigmf-meta");
    assert_eq!(cast::<f32>(&bench.read("y.sigmf-data")), [0.5, 0.25]);
    let global = json!({"core:datatype": "rf32_le", "core:version": "1.2.0"});
    let expected =
        json!({"global": global, "captures": [{"core:sample_start": 0}], "annotations": []});
    assert_eq!(description(&bench), expected);
}

#[test]
fn any_signal_can_become_a_recording() {
    let bench = Workbench::new();
    bench.write("x.cu8", [1; 32]);
    bench.run("channelize x.cu8 --rate 1e6 --bands 4 --output-type i16 -o y.sigmf-meta");
    let global = json!({"core:datatype": "ci16_le", "core:version": "1.2.0", "core:sample_rate": 25e4, "core:num_channels": 4});
    assert_eq!(description(&bench)["global"], global);

    bench.write_npy("x.npy", "<f4", "(2, 3)", false, &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
    bench.run("resample x.npy -o y.sigmf-meta");
    assert_eq!(description(&bench)["global"]["core:num_channels"], 2);
    assert_eq!(cast::<f32>(&bench.read("y.sigmf-data")), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
}

#[test]
fn a_bad_recording_is_refused_by_its_field() {
    for (key, value, reason) in [
        ("core:datatype", json!("cf16_le"), "\"cf16_le\""),
        ("core:datatype", json!("cf64_le"), "no whole number"),
        ("core:num_channels", json!(0), "core:num_channels is 0"),
        ("core:num_channels", json!(3), "inside a frame"),
        ("core:sample_rate", json!("fast"), "core:sample_rate"),
        ("core:offset", json!(-1), "core:offset is -1"),
        ("core:trailing_bytes", json!(9), "truncated"),
        ("core:dataset", json!("folder/x.bin"), "no folder"),
        ("core:dataset", json!("absent.bin"), "absent.bin"),
        ("core:extensions", json!([{"name": "packed", "optional": false}]), "\"packed\""),
    ] {
        let mut input = json!({"global": {"core:datatype": "cu8"}});
        input["global"][key] = value;
        with_recording(&input, &[0; 8]).refuse("resample x.sigmf-meta -o out.sigmf-meta", reason);
    }
    let input = json!({"global": {"core:datatype": "cu8"}, "captures": [{"core:frequency": 1e6}]});
    let bench = with_recording(&input, &[0; 8]);
    bench.refuse("resample x.sigmf-meta --shift 0.1 -o out.sigmf-meta", "--rate");
    bench.refuse("resample x.sigmf-data --format cs16 -o out.npy", "another type");
    bench.write("x.sigmf-meta", "{\n\"global\" 1");
    bench.refuse("resample x.sigmf-data -o out.npy", "x.sigmf-meta: expected `:` at line 2");
}
