//! Files as people save them, files past the limits, and pipes.

use std::fs::File;

use crate::{EXAMPLES, Folder, queue, scenario, simulate};

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let text = std::fs::read_to_string(format!("{EXAMPLES}/empty-default-partition.yaml")).unwrap();
    let run = |bytes: Vec<u8>| {
        Folder::with(&[("s.yaml", bytes)])
            .run("simulate s.yaml -o json")
            .json(0)
    };
    let plain = run(text.clone().into());
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        text.replace("---\n", "---\n# nothing\n---\n\n---\n").into(),
        text.replace("count: 2\n", "count:\t2\t# nodes\n").into(),
        text.trim_end().into(),
    ] {
        assert_eq!(run(saved), plain);
    }
}

#[test]
fn a_heap_is_the_same_in_each_of_its_spellings() {
    for heap in ["4g", "4G", "4Gi", "4096m"] {
        let report = simulate(&scenario(
            1,
            &[&format!(
                "name: a, spark: {{executor: {{memory: {heap}}}}}, duration: 1m"
            )],
        ));
        assert_eq!(
            report["applications"][0]["executor"]["requestMiB"], 4505,
            "{heap}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let wide = format!(
        "a: &a {}\nb: [{}]",
        "x".repeat(100_000),
        "*a,".repeat(40_000)
    );
    for (bytes, said) in [
        (b"spec:\n\tcapacity: 5%\n".to_vec(), "tab"),
        (
            b"spec:\n  capacity: 5%\n  capacity: 6%\n".to_vec(),
            "duplicate mapping key `capacity`",
        ),
        ("a:\u{a0}b\nc: d\n".into(), r"a:\u{a0}b"),
        (b"# caf\xe9\n".to_vec(), "save it as UTF-8"),
        (vec![b'\n'; (8 << 20) + 1], "larger than 8 MiB"),
        (
            ["a0: &a0 x\n".to_owned()]
                .into_iter()
                .chain(doubling)
                .collect::<String>()
                .into(),
            "past a limit",
        ),
        (wide.into(), "past a limit"),
        (("[".repeat(100) + &"]".repeat(100)).into(), "past a limit"),
    ] {
        Folder::with(&[("q.yaml", bytes)])
            .run("validate q.yaml")
            .says(1, &["error: q.yaml: ", said]);
    }
}

#[test]
fn one_anchor_may_serve_many_queues() {
    let item = |n: usize, spec: &str| {
        format!(
            "- {{apiVersion: bobbin.dev/v1alpha1, kind: Queue, metadata: {{name: root.q{n}}}, spec: {spec}}}\n"
        )
    };
    let items = [item(0, "&share {capacity: 1w}")]
        .into_iter()
        .chain((1..300).map(|n| item(n, "*share")));
    let text = format!("kind: List\nitems:\n{}", items.collect::<String>());
    Folder::with(&[("q.yaml", text)])
        .run("validate q.yaml")
        .says(0, &["Passed: 300 queues"]);
}

#[test]
fn standard_input_is_read_and_a_closed_pipe_changes_no_verdict() {
    let folder = Folder::with(&[
        ("bad.yaml", queue("root.a.b", "")),
        ("s.yaml", scenario(1, &["name: a, spark: {}, duration: 1m"])),
    ]);
    for (arguments, code) in [
        ("simulate -", 0),
        ("simulate - -o html", 0),
        ("validate bad.yaml", 1),
        ("crds", 0),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let input = File::open(folder.0.path().join("s.yaml")).unwrap();
        let output = folder
            .command(arguments)
            .stdin(input)
            .stdout(closed)
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                String::from_utf8_lossy(&output.stderr).as_ref()
            ),
            (Some(code), ""),
            "{arguments}"
        );
    }
}
