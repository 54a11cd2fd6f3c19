//! Reads and writes the messages, and answers those that need no session.

use std::{convert::Infallible, pin::Pin, sync::Arc};

use futures::{
    FutureExt, Sink, StreamExt,
    channel::{mpsc::UnboundedReceiver, oneshot},
    future::{self, BoxFuture},
    sink,
    stream::BoxStream,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tower_lsp_server::{
    Loopback, Server,
    jsonrpc::{Error, ErrorCode, Id, Request, Response, Result},
};
use wdbg_protocol::{
    Failure,
    sidecar::{Hello, Process},
};

use super::link::{Job, Link, Outgoing};

/// Requests that may await an answer. Past that, the input is not read.
const PENDING_LIMIT: usize = 4096;

pub async fn serve(link: Arc<Link>, outbox: UnboundedReceiver<Outgoing>) {
    let socket = Socket { link: link.clone(), outbox };
    let service = tower::service_fn(move |request| route(&link, request).map(Ok::<_, Infallible>));
    let server = Server::new(tokio::io::stdin(), tokio::io::stdout(), socket);
    server.concurrency_level(PENDING_LIMIT).serve(service).await;
}

fn route(link: &Link, request: Request) -> BoxFuture<'static, Option<Response>> {
    let Some(id) = request.id().cloned() else {
        // JSON-RPC has no way to refuse a notification.
        parse(json!(request)).into_iter().for_each(|aside| link.hear(aside));
        return future::ready(None).boxed();
    };
    match request.method() {
        "initialize" => answer(id, initialize(link, request)),
        _ if link.hello.get().is_none() => {
            answer::<()>(id, Err(failure(Failure::OTHER_PROTOCOL, "Send initialize first.".into())))
        }
        "processes" => answer(id, processes()),
        _ => match parse(json!(request)) {
            Ok(request) => {
                let (reply, response) = oneshot::channel();
                link.submit(Job { request, reply });
                response.map(|it| it.ok()).boxed()
            }
            Err(error) => answer::<()>(id, Err(error)),
        },
    }
}

fn initialize(link: &Link, request: Request) -> Result<impl Serialize + use<>> {
    let hello: Hello = parse(json!(request.params()))?;
    let welcome = hello.welcome().map_err(|message| failure(Failure::OTHER_PROTOCOL, message))?;
    link.hello.set(hello).map_err(|_| Error::invalid_request())?;
    Ok(welcome)
}

fn processes() -> Result<Vec<Process>> {
    let found =
        wdbg_live::processes().map_err(|error| failure(Failure::NO_PROCESS_LIST, error.to_string()))?;
    Ok(found.into_iter().map(|it| Process { id: it.id, name: it.name, path: it.path }).collect())
}

fn answer<T: Serialize>(id: Id, result: Result<T>) -> BoxFuture<'static, Option<Response>> {
    future::ready(Some(Response::from_parts(id, result.map(|it| json!(it))))).boxed()
}

fn parse<T: DeserializeOwned>(message: Value) -> Result<T> {
    serde_json::from_value(message)
        .map_err(|error| Error::invalid_params(format!("The request is wrong: {error}.")))
}

fn failure(code: i32, message: String) -> Error {
    Error { code: ErrorCode::ServerError(code.into()), message: message.into(), data: None }
}

/// The way out for the engine's own messages.
struct Socket {
    link: Arc<Link>,
    outbox: UnboundedReceiver<Outgoing>,
}

/// The library drops the outgoing stream as soon as the input ends, is malformed, or the output cannot be written.
/// It gives no other sign until every request has been answered, which a running target would put off for ever.
struct CloseOnDrop(Arc<Link>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Loopback for Socket {
    type RequestStream = BoxStream<'static, Request>;
    type ResponseSink = Pin<Box<dyn Sink<Response, Error = Infallible> + Send>>;

    fn split(self) -> (Self::RequestStream, Self::ResponseSink) {
        let guard = CloseOnDrop(self.link.clone());
        let messages = self.outbox.filter_map(move |outgoing| {
            let _ = &guard;
            future::ready(match outgoing {
                Outgoing::Message(message) => Some(message),
                Outgoing::Response(reply, response) => reply.send(response).ok().and(None),
            })
        });
        let answers = sink::unfold(self.link, async |link, answer| {
            link.hear_answer(answer);
            Ok(link)
        });
        (messages.boxed(), Box::pin(answers))
    }
}
