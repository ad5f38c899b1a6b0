//! Output appears whole or not at all.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use crate::workbench::{Workbench, cast, integers};

fn prepared() -> Workbench {
    let bench = Workbench::new();
    bench.write("h.txt", "2");
    bench.write("out.raw", "precious");
    bench
}

#[test]
fn input_and_output_may_be_one_file() {
    let (bench, signal) = (prepared(), integers(50_000));
    bench.write("x.raw", bytemuck::cast_slice(&signal));
    bench.run("convolve x.raw --format f32 --taps h.txt -o x.raw --chunk 1000 --device cpu");
    assert_eq!(
        cast::<f32>(&bench.read("x.raw")),
        signal.iter().map(|sample| 2.0 * sample).collect::<Vec<_>>()
    );
    assert_eq!(bench.names(), ["h.txt", "out.raw", "x.raw"]);
}

#[test]
fn a_replaced_file_keeps_its_owner_its_permissions_and_its_link() {
    let bench = prepared();
    // Only root may. For others the file stays their own.
    let _ = chown(bench.path("out.raw"), Some(1234), Some(5678));
    let owner =
        || fs::metadata(bench.path("out.raw")).map(|file| (file.uid(), file.gid())).unwrap();
    let old_owner = owner();
    fs::set_permissions(bench.path("out.raw"), Permissions::from_mode(0o640)).unwrap();
    symlink("out.raw", bench.path("link")).unwrap();
    bench.run("convolve h.txt --taps h.txt -o link --format f32");
    assert_eq!(cast::<f32>(&bench.read("out.raw")), [4.0]);
    assert!(bench.path("link").is_symlink());
    assert_eq!(fs::metadata(bench.path("out.raw")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(owner(), old_owner);
}

#[test]
fn links_to_a_missing_file_are_written_through() {
    let bench = prepared();
    fs::create_dir(bench.path("folder")).unwrap();
    symlink("folder/second", bench.path("first.txt")).unwrap();
    symlink("new", bench.path("folder/second")).unwrap();
    bench.run("convolve h.txt --taps h.txt -o first.txt");
    assert_eq!(bench.text("folder/new"), "4.0\n");
    assert!(bench.path("first.txt").is_symlink() && bench.path("folder/second").is_symlink());

    symlink("loop.txt", bench.path("loop.txt")).unwrap();
    bench.refuse("convolve h.txt --taps h.txt -o loop.txt", "cannot write loop.txt");
    assert!(bench.path("loop.txt").is_symlink());
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_to_an_open_descriptor_is_written_through() {
    let bench = prepared();
    symlink("/proc/self/fd/3", bench.path("link.txt")).unwrap();
    let run = r#""$0" convolve h.txt --taps h.txt -o link.txt"#;
    bench.shell(&format!("{run} 3>>out.raw"));
    assert_eq!(bench.text("out.raw"), "precious4.0\n");
    let deleted = bench.shell(&format!("exec 3<>gone; rm gone; {run}; cat <&3"));
    assert_eq!(deleted.stdout, b"4.0\n");
    assert!(bench.path("link.txt").is_symlink());
    assert_eq!(bench.names(), ["h.txt", "link.txt", "out.raw"]);
}

/// A limit on file size stands in for a full disk.
#[test]
fn a_write_that_fails_half_way_leaves_nothing() {
    let bench = prepared();
    bench.write("x.raw", [0; 400_000]);
    let script = r#"ulimit -f 100; exec "$0" convolve x.raw --format f32 --taps h.txt -o out.raw"#;
    let output = bench.shell(script);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write out.raw"));
    assert_eq!(bench.text("out.raw"), "precious");
    assert_eq!(bench.names(), ["h.txt", "out.raw", "x.raw"]);
}

/// A command that has its temporary `files`, and waits for more input.
fn half_way(bench: &Workbench, output: &str, files: usize) -> Child {
    let arguments =
        format!("convolve - --format f32 --taps h.txt -o {output} --chunk 4 --device cpu");
    let mut child = bench.command(&arguments).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&[0; 64]).unwrap();
    while bench.names().len() < 2 + files {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

/// The sender holds the input, which so ends just after the signal, as with Ctrl-C on a pipeline.
/// A failed allocation raises SIGABRT.
#[test]
fn a_signal_leaves_nothing_even_as_the_input_ends() {
    let bench = prepared();
    // Under nohup the command would inherit an ignored SIGHUP. It cannot inherit a handler.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default()).unwrap();
    let cases = [2; 20].into_iter().chain([15, 6, 1, 3]).map(|signal| (signal, "out.raw", 1));
    for (signal, output, files) in cases.chain([(1, "out.sigmf-meta", 2)]) {
        let mut child = half_way(&bench, output, files);
        let script = format!("kill -{signal} {}", child.id());
        let input = child.stdin.take().unwrap();
        let mut sender = Command::new("sh").args(["-c", &script]).stdout(input).spawn().unwrap();
        assert!(sender.wait().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(bench.text("out.raw"), "precious");
        assert!(!bench.names().iter().any(|name| name.ends_with(".part")));
    }
}

/// The pipe's writer waits for the temporary file, and holds the input open while it sends the signal.
#[test]
fn an_ignored_hangup_stays_ignored() {
    let bench = prepared();
    let script = r#"trap '' HUP; mkfifo in
        "$0" convolve in --format f32 --taps h.txt -o out.raw --chunk 1 --device cpu & exec 3>in
        printf abcd >&3; until ls -A | grep -q part; do kill -0 $! || exit; sleep 0.01; done
        kill -HUP $!; exec 3>&-; wait $!"#;
    assert!(bench.shell(script).status.success());
    assert_eq!(bench.read("out.raw").len(), 4);
}

#[test]
fn a_live_pipe_answers_each_chunk_and_ends_quietly_when_closed() {
    let bench = prepared();
    let mut child = bench
        .command("convolve - --format f32 --taps h.txt -o - --chunk 1 --device cpu")
        .spawn()
        .unwrap();
    let (mut stdin, mut answer) = (child.stdin.take().unwrap(), [0; 4]);
    stdin.write_all(&1.5_f32.to_le_bytes()).unwrap();
    child.stdout.take().unwrap().read_exact(&mut answer).unwrap();
    assert_eq!(f32::from_le_bytes(answer), 3.0);

    while stdin.write_all(&[0; 64]).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stderr).lines().count(), 1);
}
