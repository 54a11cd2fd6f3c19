use std::fs;

use tempfile::TempDir;

use super::{brief, containers, document};
use crate::support::Transcript;

fn celsius(text: &str) -> String {
    document(&format!("<Type Name=\"Celsius\">\n<DisplayString>{text}</DisplayString></Type>"))
}

fn with_files<const N: usize>(files: &[(&str, &[u8])], commands: [&str; N]) -> Transcript<N> {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    containers("x64").within(folder.path()).run(commands)
}

#[test]
fn the_last_file_loaded_goes_first() {
    let (a, b, show) = (celsius("a"), celsius("b"), "dx -r0 g_celsius");
    let answers = with_files(
        &[("a.natvis", a.as_bytes()), ("b c.natvis", b.as_bytes())],
        [
            show,
            ".nvload a.natvis",
            show,
            ".nvload \"b c.natvis\"",
            show,
            ".nvlist",
            ".nvunload B C.natvis",
            show,
            ".nvload containers.exe",
            show,
            ".nvunload containers",
            show,
            ".nvunloadall",
            show,
            ".nvlist",
            "dx -r0 g_pair",
            ".nvload built-in",
            "dx -r0 g_pair",
        ],
    )
    .answers;
    let shown = [0, 2, 4, 7, 9, 11, 13, 15, 17].map(|index| brief(&answers[index]));
    assert_eq!(shown, ["21 degrees", "a", "b", "a", "21 degrees", "a", "", "", "(7, true)"]);
    assert_eq!(answers[1], "Successfully loaded visualizers in \"a.natvis\"");
    assert_eq!(
        answers[5],
        "Loaded NatVis Files:\n    b c.natvis\n    a.natvis\n    containers.exe (embedded NatVis \"containers.natvis\")\n    built-in"
    );
    assert_eq!(answers[14], "Loaded NatVis Files:\n    <None Loaded>");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = celsius("{degrees\n+ 1} °C");
    let utf16 = format!("\u{feff}{}", text.replace("utf-8", "utf-16"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        format!("\n\n{text}").into_bytes(),
        utf16,
    ] {
        let answers = with_files(&[("a.natvis", &bytes)], [".nvload a.natvis", "dx -r0 g_celsius"]).answers;
        assert_eq!(brief(&answers[1]), "22 °C");
    }
}

#[test]
fn a_mistake_is_told_with_its_line() {
    let flawed = document(
        "<Type Name=\"Link\"><DisplayString>{value +}</DisplayString></Type>\n\
         <Type Name=\"Table\"><Expand><ArrayItems/></Expand></Type>\n\
         <Type Name=\"Point\"><Display/><DisplayString>{z}</DisplayString></Type>\n\
         <Type Name=\"Celsius\"><DisplayString>sound</DisplayString></Type>",
    );
    let (broken, deep) = (celsius("{a < b}"), document(&"<a>".repeat(100_000)));
    let Transcript { answers, notices } = with_files(
        &[("f.natvis", flawed.as_bytes()), ("b.natvis", broken.as_bytes()), ("d.natvis", deep.as_bytes())],
        [
            ".nvload f.natvis",
            "dx -r0 g_point",
            ".nvload b.natvis",
            ".nvload d.natvis",
            ".nvload none",
            ".nvunload none",
            "dx -r0 g_celsius",
        ],
    );
    let notices: Vec<_> = notices.iter().filter_map(|it| Some(it.split_once("f.natvis")?.1)).collect();
    assert_eq!(
        notices,
        [
            "(3): 'value +' does not parse: Syntax error at '<EOL>'.",
            "(4): <ArrayItems> needs a <Size>.",
            "(5): <Display> does not belong in <Type>.",
            "(5): the entry does not fit struct Point: Unable to bind name 'z'.",
        ]
    );
    assert!(
        answers[2].starts_with("b.natvis(4): the file is not loaded: it is not well-formed XML"),
        "{answers:?}"
    );
    assert_eq!(answers[3], "d.natvis(3): the file is not loaded: its elements nest more than 64 deep.");
    assert_eq!(answers[4..6], ["Unable to open none: it was not found.", "No NatVis named \"none\" found."]);
    assert_eq!(brief(&answers[6]), "sound");
}
