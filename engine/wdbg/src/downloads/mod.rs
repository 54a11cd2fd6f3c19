//! Drives the downloader: HTTP and `az` on threads of their own, files on this one.

mod machine;
mod proxy;
mod tasks;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use wdbg_model::Cancelled;
use wdbg_symstore::{Batch, Downloader, Fetched, download::Event};

use self::machine::ThisMachine;
use crate::host::Ui;

/// Pieces that may wait to be written. A fast server is then held back by the disk.
const BACKLOG: usize = 64;
const TICK: Duration = Duration::from_millis(50);

pub struct Downloads {
    downloader: Downloader,
    events: Receiver<(u32, Event)>,
}

/// What an editor adds to this machine's own means.
#[derive(Clone, Default)]
pub struct Access {
    /// They come before the environment's variables of the same names, which are in lower case.
    pub proxy_variables: BTreeMap<String, String>,
    pub stored_token: Option<Arc<TokenFor>>,
}

/// Takes an endpoint. The error says what to do.
type TokenFor = dyn Fn(String) -> Result<String, String> + Send + Sync;

impl Downloads {
    pub fn new(access: Access) -> Self {
        let (sender, events) = mpsc::sync_channel(BACKLOG);
        Downloads { downloader: Downloader::new(Box::new(ThisMachine::new(sender, access))), events }
    }

    /// Shows a bar on standard error, if that is a terminal.
    pub fn fetch(&mut self, batch: Batch, ui: &dyn Ui) -> Result<Vec<Fetched>, Cancelled> {
        let ticket = self.downloader.add(batch);
        let bar = ProgressBar::new(1);
        bar.set_style(
            ProgressStyle::with_template("[{bar:20}] {msg}").expect("a valid template").progress_chars("=> "),
        );
        let result = loop {
            let is_busy = self.downloader.poll();
            if let Some(results) = self.downloader.take(ticket) {
                break Ok(results);
            }
            if ui.is_cancelled() {
                self.downloader.cancel(ticket);
                break Err(Cancelled);
            }
            if let Some(progress) = self.downloader.progress(ticket) {
                let (done, total) = progress.bytes().unwrap_or((0, 1));
                bar.update(|state| {
                    state.set_len(total);
                    state.set_pos(done);
                });
                bar.set_message(progress.to_string());
                ui.download_progress(&bar.message());
            }
            if let Ok((task, event)) = self.events.recv_timeout(if is_busy { Duration::ZERO } else { TICK }) {
                self.downloader.provide(task, event);
            }
        };
        bar.finish_and_clear();
        result
    }
}
