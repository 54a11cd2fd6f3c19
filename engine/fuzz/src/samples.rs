//! The real files that inputs refer to, by names such as `/fixtures/x64-crash/crash.dmp`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, OnceLock},
};

use walkdir::WalkDir;

/// Each is read once, when it is first needed.
type Samples = BTreeMap<String, (PathBuf, OnceLock<Vec<u8>>)>;

static SAMPLES: LazyLock<Samples> = LazyLock::new(|| {
    let unpacked = Command::new(checkout().join("../shared/corpus/unpack")).output();
    let corpus = unpacked.map(|it| String::from_utf8_lossy(&it.stdout).trim().into()).unwrap_or_default();
    let roots = [
        ("fixtures", checkout().join("test/fixtures")),
        ("written", checkout().join("target/tmp/samples")),
        ("corpus", corpus),
    ];
    let mut samples = Samples::new();
    for (label, root) in roots {
        for file in WalkDir::new(&root).into_iter().flatten().filter(|it| it.file_type().is_file()) {
            let name = file.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
            samples.insert(format!("/{label}/{name}"), (file.into_path(), OnceLock::new()));
        }
    }
    samples
});

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn names() -> impl Iterator<Item = &'static str> {
    SAMPLES.keys().map(String::as_str)
}

pub fn within(folder: &str) -> impl Iterator<Item = &str> {
    let start = format!("{}/", folder.trim_end_matches('/'));
    SAMPLES.range(start.clone()..).map(|it| it.0.as_str()).take_while(move |it| it.starts_with(&start))
}

pub fn read(name: &str) -> Option<&'static [u8]> {
    let (path, bytes) = SAMPLES.get(name)?;
    Some(bytes.get_or_init(|| fs::read(path).unwrap()))
}

/// What to open so that a file is read: itself, or else the dump or the image beside it.
pub fn target_for(name: &str) -> Option<&str> {
    let folder = name.rsplit_once('/')?.0;
    let beside = |is_wanted: fn(&str) -> bool| within(folder).find(|it| is_wanted(it));
    Some(name).filter(|it| is_dump(it)).or_else(|| beside(is_dump)).or_else(|| beside(is_image))
}

/// The dump that an input's first byte chooses.
pub fn scene(choice: u8) -> &'static str {
    const SCENES: [&str; 8] = [
        "/fixtures/x64-crash/crash.dmp",
        "/fixtures/x64-types/types.dmp",
        "/fixtures/x64-containers/containers.dmp",
        "/written/kernel-X64-Bitmap/memory.dmp",
        "/fixtures/x86-crash/crash.dmp",
        "/fixtures/x86-locals/locals.dmp",
        "/fixtures/arm64-crash/crash.dmp",
        "/corpus/user/kdlib-wow64-full/targetapp_stacktest_wow64.dmp",
    ];
    Some(SCENES[usize::from(choice) % SCENES.len()]).filter(|it| read(it).is_some()).unwrap_or(SCENES[0])
}

pub fn is_dump(name: &str) -> bool {
    has_extension(name, &["dmp", "core", "cab", "zip", "vmrs"])
}

pub fn is_kernel_dump(name: &str) -> bool {
    is_dump(name) && name.contains("/kernel")
}

pub fn is_image(name: &str) -> bool {
    has_extension(name, &["exe", "dll", "sys", "node"])
}

pub fn is_symbol_file(name: &str) -> bool {
    has_extension(name, &["pdb", "sym"])
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|it| extensions.contains(&&*it.1.to_lowercase()))
}
