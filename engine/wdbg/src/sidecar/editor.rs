//! The editor at the other end of the pipe, as the user of this machine's host.

use std::{cell::RefCell, sync::Arc};

use wdbg_protocol::{Event, JsonRpc, Notification, sidecar::Question};

use super::link::Link;
use crate::{downloads::Access, host::Ui};

/// Output, questions and the running target's hooks reach it through the protocol's server instead.
pub struct Editor {
    pub link: Arc<Link>,
    download_progress: RefCell<String>,
}

impl Editor {
    pub fn new(link: Arc<Link>) -> Self {
        Editor { link, download_progress: RefCell::default() }
    }
}

impl Ui for Editor {
    fn is_cancelled(&self) -> bool {
        self.link.is_cancelled()
    }

    fn progress(&self, message: &str) {
        let event = Event::Progress { message: message.to_owned() };
        self.link.notify(&Notification { jsonrpc: JsonRpc::Version, event });
    }

    fn downloading(&self, _: bool) {
        self.download_progress("");
    }

    fn download_progress(&self, message: &str) {
        if self.download_progress.replace(message.to_owned()) != message {
            self.progress(message);
        }
    }

    fn download_access(&self) -> Access {
        let link = self.link.clone();
        Access {
            proxy_variables: link.hello.get().map(|it| it.proxy_variables.clone()).unwrap_or_default(),
            stored_token: Some(Arc::new(move |endpoint| link.ask(Question::Token { endpoint }))),
        }
    }
}
