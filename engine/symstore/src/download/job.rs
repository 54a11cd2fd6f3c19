//! One file from one source: the names to ask for, and what to remember of the answers.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    io,
    rc::Rc,
    time::Duration,
};

use super::{
    Fetched, Job, Source, cache,
    http::Remote,
    machine::Shared,
    progress::Stage,
    transfer::{self, Answer},
};
use crate::{
    Kind, Outcome, Wanted,
    server::Server,
    wanted::{compressed_name, is_web_page},
};

pub const POINTER_NAME: &str = "file.ptr";
pub const POINTER_LIMIT: u64 = 4096;
pub const TWO_TIER_MARK: &str = "index2.txt";
const MISS_LIFETIME: Duration = Duration::from_secs(600);

pub struct Context {
    pub shared: Rc<Shared>,
    pub stage: Rc<Cell<Stage>>,
    pub silence: Duration,
}

/// Each entry with a time expires then.
#[derive(Default)]
pub struct Memory {
    /// By endpoint, the header's value or why there is none.
    pub credentials: HashMap<String, (Result<String, String>, Duration)>,
    /// Those that kept failing for one file, so that the others are not kept waiting too.
    pub busy_servers: HashSet<Server>,
    /// Without a file, it is the whole server that failed.
    misses: HashMap<(Server, Option<Wanted>), (Fetched, Duration)>,
    has_two_tiers: HashMap<Server, bool>,
}

/// Why a source is given up, for this file.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("it did not answer within {} s", .0.as_secs_f64())]
    Silent(Duration),
    #[error("{0}")]
    Denied(String),
    #[error("it sent nothing for {} s; run the command again to continue", .0.as_secs_f64())]
    Stalled(Duration),
    #[error("the transfer broke off ({0}); run the command again to continue")]
    Cut(String),
    #[error("another program moved the download; run the command again")]
    Overtaken,
    #[error("the cache cannot be written: {0}")]
    Cache(#[from] io::Error),
}

pub async fn run(context: Context, mut job: Job) -> Fetched {
    cache::skip_unwritable(&context.shared, &mut job);
    let mut fetched = Fetched::default();
    let (server, profile) = match &job.source {
        Source::Server { server, profile } => (server, profile.as_ref()),
        Source::File(path) => {
            match cache::copy_in(&context, &job, path).await {
                Ok(Ok(path)) => fetched.path = Some(path),
                Ok(Err(reason)) => fetched.answers.push((String::new(), Outcome::Refused(reason))),
                Err(trouble) => {
                    fetched.path = cache::from_other_process(&context, &job, &trouble).await;
                    let failure = (String::new(), Outcome::Failed(trouble.to_string()));
                    fetched.answers.extend(fetched.path.is_none().then_some(failure));
                }
            }
            return fetched;
        }
    };
    let Shared { machine, memory, .. } = &*context.shared;
    let keys = [None, Some(job.wanted.clone())].map(|wanted| (server.clone(), wanted));
    memory.borrow_mut().misses.retain(|_, (_, expiry)| machine.now() < *expiry);
    if let Some((miss, _)) = keys.iter().find_map(|key| memory.borrow().misses.get(key).cloned()) {
        return miss;
    }

    let trouble = ask(&Remote { context: &context, server, profile }, &job, &mut fetched).await.err();
    if let Some(trouble) = &trouble
        && let path @ Some(_) = cache::from_other_process(&context, &job, trouble).await
    {
        return Fetched { path, ..fetched };
    }
    let [whole_server, this_file] = keys;
    let key = match trouble {
        Some(Trouble::Unreachable(_) | Trouble::Silent(_)) => Some(whole_server),
        Some(Trouble::Stalled(_) | Trouble::Cut(_) | Trouble::Overtaken | Trouble::Cache(_)) => None,
        Some(Trouble::Denied(_)) | None => Some(this_file).filter(|_| fetched.path.is_none()),
    };
    fetched.can_resume = matches!(trouble, Some(Trouble::Stalled(_) | Trouble::Cut(_) | Trouble::Overtaken));
    let failure = trouble.map(|trouble| (String::new(), Outcome::Failed(trouble.to_string())));
    fetched.answers.extend(failure.clone());
    if let Some(key) = key {
        let answers = if key.1.is_some() { fetched.answers.clone() } else { Vec::from_iter(failure) };
        let miss = Fetched { answers, ..fetched.clone() };
        memory.borrow_mut().misses.insert(key, (miss, machine.now() + MISS_LIFETIME));
    }
    fetched
}

/// A server's layout is asked for only once, and only after a file was not where most keep it.
async fn ask(remote: &Remote<'_>, job: &Job, fetched: &mut Fetched) -> Result<(), Trouble> {
    let memory = &remote.context.shared.memory;
    let remembered = || memory.borrow().has_two_tiers.get(remote.server).copied();
    let known = || remembered().or(remote.server.is_microsofts().then_some(false));
    let assumed = known().unwrap_or(false);
    if ask_in_layout(remote, job, assumed, fetched).await? || assumed {
        return Ok(());
    }
    let turn = remote.context.shared.turn(format!("layout of {}", remote.server.endpoint())).await;
    if known().is_none() {
        let mark = small_file(remote, &[TWO_TIER_MARK.to_owned()]).await;
        memory.borrow_mut().has_two_tiers.insert(remote.server.clone(), matches!(mark, Ok(Ok(_))));
    }
    drop(turn);
    if known() == Some(true) {
        ask_in_layout(remote, job, true, fetched).await?;
    }
    Ok(())
}

/// Returns whether the file, or a pointer to it, came.
async fn ask_in_layout(
    remote: &Remote<'_>,
    job: &Job,
    has_two_tiers: bool,
    fetched: &mut Fetched,
) -> Result<bool, Trouble> {
    let wanted = &job.wanted;
    let classic = [wanted.folder(has_two_tiers), vec![wanted.file_name()]].concat();
    // Object stores mind letter case, and tools differ in the one that they file under.
    let mut spellings = vec![classic.clone()];
    if !remote.server.is_microsofts() {
        let upper_key = |part: &String| if *part == wanted.key { part.to_uppercase() } else { part.clone() };
        spellings.push(classic.iter().map(upper_key).collect());
        spellings.push(classic.iter().map(|part| part.to_lowercase()).collect());
        spellings.dedup();
    }
    let renamed = |parts: &Vec<String>, rename: &dyn Fn(&str) -> String| {
        let mut parts = parts.clone();
        parts.last_mut().into_iter().for_each(|last| *last = rename(last));
        parts
    };
    let symstore_spellings = spellings.iter().filter(|_| wanted.kind != Kind::Breakpad);
    let compressed = symstore_spellings.clone().map(|parts| renamed(parts, &compressed_name));

    for parts in spellings.iter().cloned().chain(compressed) {
        let outcome = match transfer::download(remote, job, &parts).await? {
            Answer::Status(status) => Outcome::Absent(format!("HTTP {status}")),
            Answer::File(file, size) => match cache::admit(remote.context, job, file, size).await? {
                Ok(path) => {
                    fetched.path = Some(path);
                    Outcome::Found
                }
                Err(reason) => Outcome::Refused(reason),
            },
        };
        let is_absent = matches!(outcome, Outcome::Absent(_));
        fetched.answers.push((parts.join("/"), outcome));
        if !is_absent {
            return Ok(true);
        }
    }
    for parts in symstore_spellings.map(|parts| renamed(parts, &|_| POINTER_NAME.to_owned())) {
        match small_file(remote, &parts).await? {
            Ok(text) => {
                fetched.pointer = Some(text);
                return Ok(true);
            }
            Err(status) => fetched.answers.push((parts.join("/"), Outcome::Absent(format!("HTTP {status}")))),
        }
    }
    Ok(false)
}

/// A short text, or the status that came instead.
async fn small_file(remote: &Remote<'_>, parts: &[String]) -> Result<Result<String, u16>, Trouble> {
    let response = remote.get(parts, &[]).await?;
    let text = response.body.text(POINTER_LIMIT).await?;
    Ok(if response.status == 200 && !is_web_page(text.as_bytes()) { Ok(text) } else { Err(response.status) })
}
