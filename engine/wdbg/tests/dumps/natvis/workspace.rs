//! Only an editor has a workspace, so this is the engine with a host of its own.

use std::{cell::RefCell, fs, io, rc::Rc, time::Duration};

use tempfile::TempDir;
use wdbg_debugger::{Action, Frontend, Line, Options, Session};
use wdbg_model::{Cancelled, Host, HostFile};
use wdbg_symstore::{Batch, Fetched, Fetcher, Settings};

use super::{brief, document};
use crate::support::fixture;

#[derive(Default)]
struct Editor {
    listed: RefCell<Vec<String>>,
    output: RefCell<String>,
}

impl Host for Editor {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        let bytes = fs::read(path)?;
        Ok(HostFile { size: bytes.len() as u64, reader: Box::new(Rc::<[u8]>::from(bytes)) })
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.listed.borrow_mut().push(folder.into());
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect()
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn is_cancelled(&self) -> bool {
        false
    }

    fn progress(&self, _: &str) {}
}

impl Fetcher for Editor {
    fn fetch(&self, _: Batch) -> Result<Vec<Fetched>, Cancelled> {
        unreachable!("the session is offline")
    }
}

impl Frontend for Editor {
    fn show(&self, line: Line) {
        self.output.borrow_mut().extend(line.spans.iter().map(|it| it.text.as_str()).chain(["\n"]));
    }

    fn act(&self, _: Action) {}

    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn create(&self, _: &str, _: bool) -> io::Result<Box<dyn io::Write>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[test]
fn a_workspace_is_searched_when_first_needed_and_its_files_go_before_a_pdbs() {
    let folder = TempDir::new().unwrap();
    for (path, types) in
        [("a/Near.NatVis", "Celsius"), ("a/b/far.natvis", "Celsius Point"), ("node_modules/x.natvis", "Link")]
    {
        let entry = |name| format!("<Type Name=\"{name}\"><DisplayString>{path}</DisplayString></Type>");
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, document(&String::from_iter(types.split(' ').map(entry)))).unwrap();
    }
    let (editor, workspace) = (Rc::new(Editor::default()), folder.path().to_str().unwrap().to_owned());
    let options = Options {
        path: fixture("x64-containers/containers.dmp").to_str().unwrap().into(),
        workspace_folders: vec![workspace.clone()],
        symbols: Settings { offline: true, ..Settings::default() },
        ..Options::default()
    };
    let mut session = Session::open(editor.clone(), options).unwrap();
    session.execute("k");
    assert!(!editor.listed.borrow().contains(&workspace));

    let shown = ["g_celsius", "g_point", "g_ring"].map(|name| {
        editor.output.take();
        session.execute(&format!("dx -r0 {name}"));
        brief(&editor.output.take())
    });
    assert_eq!(shown, ["a/Near.NatVis", "a/b/far.natvis", ""]);
    assert_eq!(editor.listed.borrow().iter().filter(|it| **it == workspace).count(), 1);
}
