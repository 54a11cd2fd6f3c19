//! One session of the set. It has a worker from when it is given a file or a process.

use std::{
    env, fs,
    path::{self, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use rmcp::model::{JsonObject, object};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use wdbg_model::Connection;
use wdbg_protocol::tools::{
    Category, Failure, ToolResult,
    gdb::{self, State},
    live::{self, TargetState},
};

use crate::{
    host::Search,
    mcp::{
        session::{Opener, Session},
        worker::{Job, Opening},
    },
};

/// What `attach` shows, and the commands for it.
const CONTEXT: [(&str, &str); 3] = [("registers", "r"), ("backtrace", "k"), ("disassembly", "u @$ip")];

pub type Details = JsonObject;

pub struct Named {
    pub id: String,
    /// For the files that the client has commands write.
    folder: PathBuf,
    search: Search,
    timeout: Duration,
    worker: Mutex<Option<Worker>>,
}

/// Ends when dropped, as it is if the call that opens it is cancelled.
struct Worker {
    session: Arc<Session>,
    binary_path: Option<String>,
}

impl Named {
    pub fn new(id: String, search: Search, timeout: Duration) -> Result<Self, Failure> {
        let folder = env::temp_dir().join(format!("wdbg-session-{:016x}", fastrand::u64(..)));
        let builder = &mut fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.create(&folder).map_err(|error| {
            Category::Debugger.because(format!("No folder could be made for the session: {error}."))
        })?;
        Ok(Named { id, folder, search, timeout, worker: Mutex::default() })
    }

    pub fn state(&self) -> State {
        match self.session().and_then(|it| it.target_state()) {
            None => State::Idle,
            Some(TargetState::Running) => State::Running,
            Some(TargetState::Stopped) => State::Stopped,
            Some(TargetState::Gone) => State::Exited,
        }
    }

    pub fn info(&self) -> Details {
        let (binary_path, state) = (self.binary_path(), self.state());
        let process_id = self.session().filter(|_| state != State::Exited).and_then(|it| it.target_id());
        object(json!({
            "session_id": self.id,
            "state": state,
            "binary_loaded": binary_path.is_some(),
            "binary_path": binary_path,
            "inferior_pid": process_id,
            "runtime_dir": self.folder.to_string_lossy(),
        }))
    }

    pub fn worker_id(&self) -> Option<u32> {
        self.session().map(|it| it.process_id())
    }

    pub async fn set_file(&self, given: &str) -> Result<Details, Failure> {
        let path = absolute(given)?;
        self.open(gdb::SET_FILE, &path, None).await?;
        Ok(object(json!({ "binary_path": path })))
    }

    pub async fn run(&self, mut arguments: Value) -> Result<Details, Failure> {
        if let Some(given) = arguments["binary_path"].as_str().filter(|it| !it.is_empty())
            && Some(absolute(given)?) != self.binary_path()
        {
            self.set_file(given).await?;
        }
        let path = Value::from(self.binary_path().ok_or_else(no_binary)?);
        arguments["binary_path"] = path.clone();
        let mut details = self.call(gdb::RUN, arguments).await?;
        details.insert("binary_path".into(), path);
        Ok(details)
    }

    pub async fn attach(&self, pid: u32) -> Result<Details, Failure> {
        let mut details = match self.session() {
            Some(_) => self.call(gdb::ATTACH, json!({ "pid": pid })).await?,
            None => {
                self.open(gdb::ATTACH, "", Some(Connection::Attach { process_id: pid })).await?;
                self.poll(Duration::ZERO).await?
            }
        };
        let mut context = Vec::new();
        for (name, command) in CONTEXT {
            let answer = self.call(gdb::EXECUTE, json!({ "command": command })).await;
            let (success, output) =
                answer.map_or_else(|it| (false, it.error.message.into()), |it| (true, it["output"].clone()));
            context.push(json!({ "name": name, "command": command, "success": success, "output": output }));
        }
        details.extend([("pid".into(), pid.into()), ("context".into(), context.into())]);
        Ok(details)
    }

    pub async fn poll(&self, wait: Duration) -> Result<Details, Failure> {
        let timeout_ms = wait.min(self.timeout).as_millis().min(u32::MAX.into()) as u32;
        self.watch(live::WAIT_FOR_STOP, json!({ "timeout_ms": timeout_ms })).await
    }

    /// The call itself waits its turn, which one that runs the target would not give up.
    pub async fn interrupt(&self) -> Result<Details, Failure> {
        self.session().iter().for_each(|it| it.break_in());
        self.watch(live::BREAK_IN, json!({})).await
    }

    pub async fn call(&self, tool: &'static str, arguments: Value) -> Result<Details, Failure> {
        let wait = gdb::Timeout::among(&arguments).min(self.timeout);
        self.send(tool, Job::GdbCall { tool: tool.into(), arguments, wait }).await
    }

    pub async fn close(&self) {
        self.replace(None).await;
    }

    /// Runs a tool of the full set, if there has been a process for it to tell of.
    async fn watch(&self, tool: &'static str, arguments: Value) -> Result<Details, Failure> {
        match self.state() {
            State::Idle => Ok(Details::new()),
            _ => self.send(tool, Job::Call { tool: tool.into(), arguments }).await,
        }
    }

    async fn send(&self, tool: &'static str, job: Job) -> Result<Details, Failure> {
        let session = self.session().ok_or_else(no_binary)?;
        let ToolResult { structured, .. } = session.call(tool, job, Instant::now() + self.timeout).await?;
        let mut details = structured.map(object).unwrap_or_default();
        details.retain(|name, _| !["target_state", "timed_out"].contains(&name.as_str()));
        Ok(details)
    }

    /// The old worker is kept until the new one is open, so that a slip in a path loses nothing.
    async fn open(
        &self,
        tool: &'static str,
        path: &str,
        connection: Option<Connection>,
    ) -> Result<(), Failure> {
        let binary_path = connection.is_none().then(|| path.to_owned());
        let opening = Opening {
            path: path.into(),
            connection,
            search: self.search.clone(),
            symbol_paths: Vec::new(),
            capture: None,
        };
        let opener = Opener { tool, kind: "program", target: path.into(), job: Job::Load(Box::new(opening)) };
        let (session, waiting) = Session::start(self.id.clone(), opener, Arc::default())?;
        let worker = Worker { session, binary_path };
        let answer = timeout(self.timeout, waiting.answer()).await;
        answer.map_err(|_| Category::Timeout.because("The call ran out of time."))??;
        self.replace(Some(worker)).await;
        Ok(())
    }

    async fn replace(&self, new: Option<Worker>) {
        let old = std::mem::replace(&mut *self.worker(), new);
        if let Some(old) = old {
            old.end().await.ok();
        }
    }

    fn session(&self) -> Option<Arc<Session>> {
        Some(self.worker().as_ref()?.session.clone())
    }

    fn binary_path(&self) -> Option<String> {
        self.worker().as_ref()?.binary_path.clone()
    }

    /// One that has died or quit is forgotten.
    fn worker(&self) -> MutexGuard<'_, Option<Worker>> {
        let mut worker = self.worker.lock().expect("no panic");
        worker.take_if(|it| !it.session.state().is_live());
        worker
    }
}

/// Files that the client has put there stay.
impl Drop for Named {
    fn drop(&mut self) {
        fs::remove_dir(&self.folder).ok();
    }
}

impl Worker {
    fn end(&self) -> tokio::task::JoinHandle<impl Sized + use<>> {
        self.session.end("its debug session has let it go")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

fn absolute(given: &str) -> Result<String, Failure> {
    let path =
        path::absolute(given).map_err(|_| Category::InvalidArgument.because("binary_path is empty."))?;
    Ok(path.to_string_lossy().into_owned())
}

fn no_binary() -> Failure {
    Category::Debugger.because("No binary selected. Use set_file first, or attach to a process.")
}
