use std::{mem, rc::Rc};

use wdbg_debugger::{Frontend, Options, Outcome, Session, control::Reason, inspect, panes::Panes};

use crate::{
    client::{Client, Transport},
    dap::{Adapter, RunningAdapter},
    messages::*,
    tools::bounded,
    typing,
};

pub struct Server {
    client: Rc<Client>,
    session: Option<Session>,
    stop: u32,
    /// The session's own count, when `stop` last rose.
    stops_seen: Option<u32>,
    /// Its count of processes, when the client last had a summary.
    targets_seen: u32,
    revision: u32,
    panes: Panes,
    adapter: Adapter,
}

impl Server {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let client = Rc::new(Client::new(transport));
        let paths = client.clone();
        Server {
            client,
            adapter: Adapter::new(move |path| paths.transport.locate(path)),
            session: None,
            stop: 0,
            stops_seen: None,
            targets_seen: 0,
            revision: 0,
            panes: Panes::default(),
        }
    }

    pub fn handle(&mut self, request: Request) -> Response {
        self.client.errands.replace(Some(self.adapter.for_errands()));
        let answer = match request.call {
            Call::Open(params) => self.open(*params).map(|opened| Answer::Open(Box::new(opened))),
            Call::Execute(params) => self.execute(params).map(Answer::Execute),
            Call::Complete(params) => self.complete(params).map(Answer::Complete),
            Call::OpenSource(params) => self.open_source(params).map(Answer::OpenSource),
            Call::Debug(params) => self.debug(params).map(Answer::Debug),
            Call::Errand(params) => {
                let adapter = self.adapter.for_errands();
                self.view(|_, it| Answer::Debug(errand(&adapter, it, params)))
            }
            Call::Report(params) => self.study(&params, report).map(|it| Answer::Report(Box::new(it))),
            Call::ParallelStacks(params) => {
                self.study(&params, Session::parallel_stacks).map(Answer::ParallelStacks)
            }
            Call::Tool(ToolParams { name, arguments }) => {
                self.view(|_, it| Answer::Tool(bounded::call(it, &name, arguments)))
            }
            Call::Resolve(params) => self.view(|panes, it| Answer::Resolved(panes.resolve(it, &params))),
            Call::FindMemory(params) => {
                self.view(|panes, it| Answer::Resolved(panes.find_memory(it, &params)))
            }
            Call::Memory(params) => self.view(|panes, it| Answer::Rows(panes.memory(it, &params))),
            Call::Code(viewport) => self.view(|panes, it| Answer::Rows(panes.code(it, &viewport))),
            Call::Modules => self.view(|_, it| Answer::Modules(it.module_list())),
        };
        self.client.flush();
        Response {
            jsonrpc: request.jsonrpc,
            id: request.id,
            reply: answer.map_or_else(Reply::Error, Reply::Result),
        }
    }

    fn open(&mut self, params: OpenParams) -> Result<Opened, Failure> {
        let mut options = Options {
            path: params.path,
            connection: params.connection,
            trust_level: None,
            symbol_path: params.symbol_path,
            image_path: params.image_path,
            source_path: params.source_path.unwrap_or_default(),
            workspace_folders: params.workspace_folders.unwrap_or_default(),
            symbols: params.symbols,
            lines: params.lines,
            set_aside: params.set_aside,
        };
        self.client.transport.prepare(&mut options);
        let mut session = Session::open(self.client.clone(), options)
            .map_err(|failure| Failure { code: Failure::CANNOT_OPEN, message: failure.to_string() })?;
        session.start();
        let summary = session.summary();
        if let Some(checkpoint) = &params.restore {
            session.restore(checkpoint);
        }
        self.revision = self.revision.max(params.revision.unwrap_or(0));
        self.targets_seen = session.target_count();
        (self.session, self.stops_seen) = (Some(session), None);
        Ok(Opened { summary, state: self.revise()? })
    }

    fn execute(&mut self, ExecuteParams { line, download }: ExecuteParams) -> Result<Executed, Failure> {
        let session = self.session.as_mut().ok_or_else(nothing_open)?;
        self.client.show(Line::new(
            LineKind::Echo,
            format_args!("{} {}", session.prompt(), session.effective_line(&line)),
        ));
        self.client.flush();
        let outcome = with_downloads(session, download, |session| session.execute(&line));
        let cancelled = outcome == Outcome::Cancelled;
        Ok(Executed { state: self.revise()?, cancelled })
    }

    fn complete(&mut self, CompleteParams { line, cursor }: CompleteParams) -> Result<Completions, Failure> {
        let session = self.session.as_mut().ok_or_else(nothing_open)?;
        Ok(typing::complete_with(&line, cursor, |line, cursor| session.complete(line, cursor)))
    }

    fn open_source(&mut self, params: OpenSourceParams) -> Result<SourceOpened, Failure> {
        let session = self.session.as_mut().ok_or_else(nothing_open)?;
        let open = |session: &mut Session| session.open_source(&params.path, params.line);
        Ok(SourceOpened { problem: with_downloads(session, params.download, open), state: self.revise()? })
    }

    fn debug(&mut self, DebugParams { request, download }: DebugParams) -> Result<Debugged, Failure> {
        let session = self.session.as_mut().ok_or_else(nothing_open)?;
        let mut messages = with_downloads(session, download, |it| self.adapter.handle(Some(it), &request));
        if self.adapter.wants_to_run() {
            self.client.send(Event::Debug(Debugged { messages, state: None }));
            self.client.errands.replace(Some(self.adapter.for_errands()));
            messages = with_downloads(session, download, |it| self.adapter.run(it));
        }
        let has_changed = request.may_change_session() || self.stops_seen != Some(session.stop_count());
        Ok(Debugged { messages, state: has_changed.then(|| self.revise()).transpose()? })
    }

    fn study<T>(
        &mut self,
        params: &StudyParams,
        find: fn(&mut Session) -> inspect::Result<T>,
    ) -> Result<Studied<T>, Failure> {
        let session = self.session.as_mut().ok_or_else(nothing_open)?;
        let found = with_downloads(session, params.download, find);
        session.show_warnings();
        Ok(match found {
            Ok(found) => Studied::Found(found),
            Err(inspect::Failure::Message(message)) => Studied::Problem(message),
            Err(inspect::Failure::Cancelled) => Studied::Problem("Cancelled.".into()),
        })
    }

    fn view(&mut self, read: impl FnOnce(&mut Panes, &mut Session) -> Answer) -> Result<Answer, Failure> {
        Ok(read(&mut self.panes, self.session.as_mut().ok_or_else(nothing_open)?))
    }

    /// The state after a request that may have changed the session.
    fn revise(&mut self) -> Result<State, Failure> {
        let session = self.session.as_ref().ok_or_else(nothing_open)?;
        self.revision += 1;
        self.panes = Panes::default();
        let count = session.stop_count();
        let new_stops = self.stops_seen.replace(count).map_or(1, |seen| count - seen);
        self.stop += new_stops;
        let is_new = mem::replace(&mut self.targets_seen, session.target_count()) != session.target_count();
        let state = State {
            summary: is_new.then(|| Box::new(session.summary())),
            prompt: session.prompt(),
            stop: self.stop,
            revision: self.revision,
            checkpoint: session.checkpoint(),
            can_run: session.can_run(),
            ending: session.last_stop().and_then(|it| ending(&it.reason)),
        };
        if new_stops > 0 {
            self.client.send(Event::Stopped(state.clone()));
        }
        Ok(state)
    }
}

pub fn errand(adapter: &RunningAdapter, session: &mut Session, params: DebugParams) -> Debugged {
    let messages = with_downloads(session, params.download, |it| adapter.handle(it, &params.request));
    Debugged { messages, state: None }
}

fn ending(reason: &Reason) -> Option<String> {
    Some(match reason {
        Reason::Exited(code @ ..0x1_0000) => format!("The process exited with code {code}."),
        Reason::Exited(code) => format!("The process exited with code {code:#010x}."),
        Reason::Killed => "The process was ended.".into(),
        Reason::Detached => "The debugger has detached, and the process goes on.".into(),
        Reason::Lost(why) => format!("The target was lost. {why}"),
        _ => return None,
    })
}

fn report(session: &mut Session) -> inspect::Result<Reported> {
    session.crash_report().map(|report| Reported { markdown: report.markdown(), report })
}

fn with_downloads<T>(
    session: &mut Session,
    download: Option<bool>,
    run: impl FnOnce(&mut Session) -> T,
) -> T {
    if download == Some(false) { session.without_downloads(run) } else { run(session) }
}

fn nothing_open() -> Failure {
    Failure { code: Failure::NOTHING_OPEN, message: "Open a dump first.".into() }
}
