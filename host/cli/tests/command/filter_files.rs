//! What `design` writes into a filter's file, and what is read from one.

use crate::workbench::Workbench;

#[test]
fn a_design_starts_with_the_command_that_makes_it() {
    let bench = Workbench::new();
    for flags in [
        "lowpass --taps 5 --cutoff 1000 --rate 48000",
        "highpass --taps 5 --window hann --cutoff 0.1 --rate 2.5",
        "bandstop --taps 5 --window kaiser=8.6 --cutoff 500,2000 --rate 8000",
        "butterworth --band bandpass --order 2 --cutoff 500,2000 --rate 8000",
    ] {
        let text = bench.run(&format!("design {flags} -o -")).0;
        assert_eq!(text.lines().next().unwrap(), format!("# firnace design {flags}"));
    }
}

#[test]
fn a_design_of_another_kind_or_rate_is_refused() {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 22_050, 1, &[0; 50]);
    bench.write("x.txt", "1 2 3");
    bench.run("design butterworth --order 2 --cutoff 1000 --rate 22050 -o sections.csv");
    bench.run("design butterworth --order 2 --cutoff 1000 --rate 48000 -o fast.txt");
    for name in ["h.txt", "h.wav"] {
        bench.run(&format!("design lowpass --taps 6 --cutoff 1000 --rate 48000 -o {name}"));
    }
    let rates = "designed for 48000 Hz, but x.wav has a rate of 22050 Hz";
    for (work, reason) in [
        ("convolve --taps sections.csv", "--sos"),
        ("convolve --kernel sections.csv", "--sos"),
        ("channelize --bands 2 --taps sections.csv", "--sos"),
        ("convolve --sos h.txt", "--taps"),
        ("convolve --taps h.txt", rates),
        ("convolve --taps h.wav", rates),
        ("convolve --sos fast.txt", rates),
        ("channelize --bands 2 --taps h.txt", rates),
    ] {
        bench.refuse(&format!("{work} x.wav -o out.npy"), reason);
    }
    bench.run("convolve x.wav --sos sections.csv -o y.npy");
    for (flags, len) in [("", 3), ("--rate 48e3", 3), ("--rate 24000 --up 2", 6)] {
        assert_eq!(
            bench.run(&format!("convolve x.txt --taps h.txt {flags} -o -")).0.lines().count(),
            len
        );
    }
}

/// The texts are those of version 0.1.0, which wrote no comment.
#[test]
fn designs_without_the_comment_read_whole() {
    let bench = Workbench::new();
    bench.write_float_wav("x.wav", 22_050, &[1.0]);
    for (flag, old, design) in [
        ("--mode full --taps", TAPS, "lowpass --taps 5"),
        ("--sos", SECTIONS, "butterworth --order 3"),
        ("--sos", &SECTIONS.replace(' ', ","), "butterworth --order 3"),
    ] {
        bench.write("old.txt", old);
        bench.write("click.txt", "1 0 0 0 0 0");
        bench.run(&format!("design {design} --cutoff 1000 --rate 8000 -o new.txt"));
        let response = |name: &str| bench.run(&format!("convolve click.txt {flag} {name} -o -")).0;
        assert_eq!(response("old.txt"), response("new.txt"));
        bench.run(&format!("convolve x.wav {flag} old.txt -o y.wav"));
    }
}

const TAPS: &str = "0.024553834015016554\n\
    0.23438946423798604\n\
    0.48211340349399473\n\
    0.23438946423798604\n\
    0.024553834015016554\n";
const SECTIONS: &str = "0.2928932188134525 0.2928932188134525 0.0 1.0 -0.4142135623730951 0.0\n\
    0.10819418755438782 0.21638837510877565 0.10819418755438782 1.0 -1.0448154998549657 0.47759225007251704\n";

#[test]
fn a_count_and_a_c_declaration_are_no_taps() {
    let bench = Workbench::new();
    let taps: Vec<String> = (1..=45).map(|tap| format!("{:?}", f64::from(tap) / 64.0)).collect();
    bench.write("one.txt", "1");
    bench.write("counted.txt", format!("45\n{}\n", taps.join("\n")));
    bench.write(
        "taps.h",
        format!("// 45 taps\nconst float h[45] = {{\n{}f\n}};\n", taps.join("f,\n")),
    );
    for name in ["counted.txt", "taps.h"] {
        let found = bench
            .run(&format!("convolve one.txt --taps {name} --mode full --method direct -o -"))
            .0;
        assert_eq!(found.lines().collect::<Vec<_>>(), taps);
    }
}
