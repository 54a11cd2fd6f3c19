//! This machine and the pipe, as the protocol's server wants them.

use std::{cell::RefCell, io, path, rc::Rc, sync::Arc, time::Duration};

use wdbg_debugger::{EDITOR_PREFIX, Frontend, Options};
use wdbg_live::files;
use wdbg_model::{Cancelled, Connection, Host, HostFile, Notices, Target};
use wdbg_protocol::{Event, Notification, Request, Responder, Transport, sidecar::Question};
use wdbg_symstore::{Batch, Fetched, Fetcher};

use super::{
    editor::Editor,
    link::{Job, Link},
    workspace::{Workspace, editors_path},
};
use crate::host::NativeHost;

pub struct Sidecar {
    link: Arc<Link>,
    host: Rc<NativeHost<Editor>>,
    workspace: Workspace,
    dump: RefCell<String>,
}

impl Sidecar {
    pub fn new(link: Arc<Link>) -> Self {
        Sidecar {
            host: NativeHost::new(Editor::new(link.clone())),
            workspace: Workspace::new(link.clone()),
            dump: RefCell::default(),
            link,
        }
    }

    fn is_remote(&self) -> bool {
        self.link.hello.get().is_some_and(|it| it.is_remote)
    }
}

impl Host for Sidecar {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        editors_path(path).map_or_else(|| self.host.open(path), |path| self.workspace.open(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        editors_path(folder).map_or_else(|| self.host.list(folder), |folder| self.workspace.list(&folder))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.host.variable(name)
    }

    fn is_cancelled(&self) -> bool {
        self.link.is_cancelled()
    }

    fn progress(&self, message: &str) {
        self.host.progress(message);
    }
}

impl Fetcher for Sidecar {
    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        self.host.fetch(batch)
    }
}

impl Transport for Sidecar {
    fn prepare(&self, options: &mut Options) {
        self.dump.replace(options.path.clone());
        for folder in options.workspace_folders.iter_mut().filter(|_| self.is_remote()) {
            *folder = format!("{EDITOR_PREFIX}{}", folder.replace('\\', "/"));
        }
    }

    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn io::Write>> {
        Ok(Box::new(files::create(path, appends, &self.dump.borrow())?))
    }

    fn locate(&self, path: &str) -> Option<String> {
        match self.is_remote() {
            true => editors_path(path),
            false => Some(path::absolute(path).ok()?.display().to_string()),
        }
    }

    fn now(&self) -> Duration {
        self.host.now()
    }

    fn confirm(&self, question: &str) -> bool {
        self.link.ask(Question::Confirm { question: question.to_owned() }) == Ok(true)
    }

    fn notify(&self, notification: Notification) {
        self.link.notify(&notification);
        if let Event::Output { lines } = &notification.event {
            self.link.produce(lines.len());
        }
    }

    fn connect(&self, connection: &Connection, notices: Notices) -> Result<Target, String> {
        self.host.connect(connection, notices)
    }

    fn withdraw_cancel(&self) {
        self.link.withdraw_cancel();
    }

    fn next_errand(&self) -> Option<(Request, Responder)> {
        let (Job { request, reply }, link) = (self.link.next_errand()?, self.link.clone());
        Some((request, Box::new(move |response| link.respond(reply, &response))))
    }
}
