//! `wdbg sidecar`: the editor's protocol on standard input and output.
//!
//! The engine has the main thread to itself. A second one serves the pipe, and so hears a cancel while it works.

mod editor;
mod link;
mod pipe;
mod transport;
mod workspace;

use std::thread;

use wdbg_protocol::Server;

use self::{
    link::{Job, Link},
    transport::Sidecar,
};

pub fn run() -> anyhow::Result<()> {
    let (link, outbox) = Link::new();
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let shared = link.clone();
    let pipe = thread::spawn(move || {
        runtime.block_on(pipe::serve(shared, outbox));
        // Otherwise it would wait for a read of the input, which stays open after a malformed message.
        runtime.shutdown_background();
    });

    let mut server = Server::new(Box::new(Sidecar::new(link.clone())));
    while let Some(Job { request, reply }) = link.next_job() {
        link.respond(reply, &server.handle(request));
    }
    // This detaches from a process, or ends one that was launched.
    drop(server);
    pipe.join().ok();
    Ok(())
}
