//! Streams one URL to disk, and picks up where an earlier transfer stopped.
//!
//! A partial file is named after its URL and its validator, so all who write to it write the same bytes at the
//! same offsets. Its length is therefore always a true prefix, and two processes need no lock.

use std::{cell::RefMut, time::Duration};

use super::{
    Job,
    cache::{PARTIAL, Scratch, entry_folder, scratch_prefix},
    http::{Remote, Response},
    job::Trouble,
    machine::Writer,
    progress::{Stage, size},
};
use crate::{Kind, folders::join, wanted::is_web_page};

const TIME_LIMIT: Duration = Duration::from_secs(9 * 60 * 60);
/// Attempts that bring nothing new.
const FRUITLESS_LIMIT: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

pub enum Answer {
    /// All of its bytes have come, and this many.
    File(Scratch, u64),
    /// It is not there.
    Status(u16),
}

struct Transfer<'a> {
    remote: &'a Remote<'a>,
    job: &'a Job,
    parts: &'a [String],
    folder: String,
    deadline: Duration,
    /// The most of the file that has been on disk.
    furthest: u64,
}

pub async fn download(remote: &Remote<'_>, job: &Job, parts: &[String]) -> Result<Answer, Trouble> {
    let (context, machine) = (remote.context, &*remote.context.shared.machine);
    let folder = entry_folder(machine, &job.caches[0], &job.wanted);
    let mut transfer =
        Transfer { remote, job, parts, folder, deadline: machine.now() + TIME_LIMIT, furthest: 0 };
    let mut fruitless = 0;
    loop {
        let before = transfer.furthest;
        let trouble = match transfer.attempt().await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(passing)) | Err(passing @ Trouble::Cut(_)) => passing,
            Err(passing @ Trouble::Unreachable(_)) if before > 0 => Trouble::Cut(passing.to_string()),
            Err(Trouble::Silent(silence)) if before > 0 => return Err(Trouble::Stalled(silence)),
            Err(trouble) => return Err(trouble),
        };
        fruitless = if transfer.furthest > before { 0 } else { fruitless + 1 };
        let busy_servers = || RefMut::map(context.shared.memory.borrow_mut(), |it| &mut it.busy_servers);
        if fruitless == FRUITLESS_LIMIT || transfer.furthest == 0 && busy_servers().contains(remote.server) {
            busy_servers().insert(remote.server.clone());
            return Err(trouble);
        }
        context.stage.set(Stage::Retrying);
        context.shared.sleep(FIRST_BACKOFF * (2u32.pow(fruitless) - 1)).await;
    }
}

impl Transfer<'_> {
    /// The inner error is one that may pass.
    async fn attempt(&mut self) -> Result<Result<Answer, Trouble>, Trouble> {
        let machine = &*self.remote.context.shared.machine;
        let address = fingerprint(self.remote.server.url(self.parts).as_str());
        let source = format!("{}{address:016x}-", scratch_prefix(&self.job.wanted));
        let saved = machine
            .list(&self.folder)
            .into_iter()
            .find(|it| it.starts_with(&source) && it.ends_with(PARTIAL));
        let saved = saved.map(|name| join(&self.folder, &name));
        // It is opened before it is measured, because another process may move it at any time.
        let saved = saved.map(|path| machine.create(&path).map(|writer| (path, writer))).transpose()?;
        // One byte is asked for again, so that the range is valid even if all had come.
        let offset = saved.as_ref().map_or(Ok(0), |(_, writer)| writer.size())?.saturating_sub(1);

        let mut headers = vec![("Accept-Encoding", "gzip".to_owned())];
        headers.extend(
            (self.job.wanted.kind == Kind::Pdb).then(|| ("Accept", "application/msfz0, */*".to_owned())),
        );
        headers.extend((offset > 0).then(|| ("Range", format!("bytes={offset}-"))));
        let response = self.remote.get(self.parts, &headers).await?;
        let status = response.status;
        let span = match status {
            200 => Some((0, response.header("content-length").and_then(|it| it.parse().ok()))),
            206 => content_range(&response).filter(|&(start, _)| start == offset),
            416 if offset > 0 => None,
            // Object stores answer 403 for a name that they lack.
            400 | 403 | 404 | 410 => return Ok(Ok(Answer::Status(status))),
            203 | 401 | 407 => return Err(Trouble::Unauthorized(status)),
            408 | 429 | 500..=599 => return Ok(Err(Trouble::Denied(format!("HTTP {status}")))),
            _ => return Err(Trouble::Denied(format!("HTTP {status}"))),
        };
        let partial = span.and_then(|(_, total)| validator(&response, total));
        let partial =
            partial.map(|validator| join(&self.folder, &format!("{source}{validator:016x}{PARTIAL}")));
        let resumed = match saved {
            Some((path, writer)) if Some(&path) == partial.as_ref() => Some(writer),
            Some((path, _)) => {
                machine.remove(&path);
                None
            }
            None => None,
        };
        let Some((start, total)) = span.filter(|&(start, _)| start == 0 || resumed.is_some()) else {
            return Ok(Err(Trouble::Denied("the file changed while it was being sent".into())));
        };

        let shared = &self.remote.context.shared;
        let mut file = partial.map_or_else(
            || Scratch::new(shared, &self.folder, &self.job.wanted),
            |path| Scratch::lasting(shared, path),
        );
        let received = self.receive(&response, &file, resumed, start, total).await;
        if self.furthest > offset + 1 {
            self.remote.context.has_saved.set(true);
        }
        match received {
            Ok(size) => Ok(Ok(Answer::File(file, size))),
            Err(trouble) => {
                file.is_kept &= matches!(trouble, Trouble::Cut(_) | Trouble::Stalled(_));
                Err(trouble)
            }
        }
    }

    async fn receive(
        &mut self,
        response: &Response,
        file: &Scratch,
        mut writer: Option<Box<dyn Writer>>,
        mut done: u64,
        total: Option<u64>,
    ) -> Result<u64, Trouble> {
        let (context, machine) = (self.remote.context, &*self.remote.context.shared.machine);
        context.stage.set(Stage::Downloading { done, total });
        while let Some(bytes) = response.body.next().await? {
            if done == 0 && is_web_page(&bytes) {
                let status = response.status;
                return Err(Trouble::Denied(format!(
                    "HTTP {status} with a web page, perhaps to sign in, and no file"
                )));
            }
            if total.is_some_and(|total| done + bytes.len() as u64 > total) {
                return Err(Trouble::Denied("it sent more bytes than it declared".into()));
            }
            let open = writer.take().map_or_else(|| machine.create(&file.path), Ok)?;
            writer.insert(open).write_at(done, &bytes)?;
            done += bytes.len() as u64;
            // What cannot be resumed is no progress.
            self.furthest = self.furthest.max(if file.is_kept { done } else { 0 });
            context.stage.set(Stage::Downloading { done, total });
            if machine.now() > self.deadline {
                return Err(Trouble::Stalled(TIME_LIMIT));
            }
        }
        match (total, writer) {
            (Some(total), _) if done < total => {
                Err(Trouble::Cut(format!("after {} of {}", size(done), size(total))))
            }
            (_, Some(mut writer)) => Ok(writer.sync().map(|()| done)?),
            (_, None) => Err(Trouble::Denied("it sent an empty file".into())),
        }
    }
}

/// The start and the whole size in `bytes 100-199/200`.
fn content_range(response: &Response) -> Option<(u64, Option<u64>)> {
    let (range, total) = response.header("content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, Some(total.parse().ok()?)))
}

/// What tells these very bytes from any others that the URL may serve. A weak tag does not.
fn validator(response: &Response, total: Option<u64>) -> Option<u64> {
    let version =
        response.header("etag").filter(|tag| !tag.starts_with("W/")).or(response.header("last-modified"))?;
    Some(fingerprint(&format!("{version} {} {:?}", total?, response.header("content-encoding"))))
}

/// FNV-1a. It is part of the names of partial files, so it must never change.
fn fingerprint(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
