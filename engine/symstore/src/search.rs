//! Searching along a session's paths, for many files at once so that their downloads overlap.

use std::{cell::Cell, fmt, io, rc::Rc};

use serde::{Deserialize, Serialize};
use wdbg_model::{Cancelled, File, Host, Notices, PageCache, ReadExt, file_name};

use crate::{
    Settings,
    download::{Batch, Fetched, Job, MSFZ_FOLDER, POINTER_LIMIT, POINTER_NAME, Source, TWO_TIER_MARK},
    folders::{Folders, join, join_all, parent},
    path::{self, Place, Stop},
    server::Server,
    settings::Config,
    wanted::{Kind, Wanted, compressed_name},
};

/// A host that can reach a [`crate::Downloader`].
pub trait Fetcher: Host {
    /// Waits for the result of each job, showing progress meanwhile.
    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled>;
}

pub struct Store {
    pub symbol_path: String,
    pub image_path: String,
    /// Cleared for a caller that must not start a download.
    pub may_download: Cell<bool>,
    /// Files that are never opened, because reading them once killed the engine.
    pub set_aside: Vec<String>,
    dump_folder: String,
    config: Config,
    host: Rc<dyn Fetcher>,
    pages: PageCache,
    folders: Folders,
    /// Set until the downloader has been told.
    retries_misses: Cell<bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// The user asked for this by name: download even if that is not automatic.
    pub is_explicit: bool,
    /// Take a PDB of another build, if no right one is found.
    pub accepts_mismatch: bool,
    /// Try the caches last, so that what they hold is replaced.
    pub overwrites: bool,
}

pub struct Search {
    pub wanted: Wanted,
    pub found: Option<Found>,
    pub attempts: Vec<Attempt>,
    /// Whether it was cancelled, held back or cut short, so that the next command should try again.
    pub is_unfinished: bool,
    mismatched: Option<Found>,
}

#[derive(Clone)]
pub struct Found {
    pub path: String,
    pub file: File,
    pub is_mismatched: bool,
}

pub struct Attempt {
    /// A path, or a server by its position and host.
    pub place: String,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Found,
    /// Nothing is there, or it was not asked.
    Absent(String),
    /// Something is there that cannot be used.
    Refused(String),
    /// A server or a cache did not work.
    Failed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Found => f.write_str("found"),
            Outcome::Refused(reason) => write!(f, "refused: {reason}"),
            Outcome::Absent(text) | Outcome::Failed(text) => f.write_str(text),
        }
    }
}

impl Search {
    pub fn is_worth_repeating(&self) -> bool {
        self.is_unfinished && self.found.is_none()
    }

    fn note(&mut self, place: impl Into<String>, outcome: Outcome) {
        self.attempts.push(Attempt { place: place.into(), outcome });
    }
}

impl Store {
    /// `paths` are the symbol and image paths as given, which may be empty.
    pub fn new(
        host: Rc<dyn Fetcher>,
        pages: PageCache,
        notices: &Notices,
        dump: &str,
        paths: [&str; 2],
        settings: &Settings,
    ) -> Self {
        Store {
            symbol_path: settings.symbol_path(&*host, paths[0]),
            image_path: Settings::image_path(&*host, paths[1]),
            may_download: Cell::new(true),
            retries_misses: Cell::new(false),
            set_aside: Vec::new(),
            dump_folder: parent(dump).to_owned(),
            config: settings.config(&*host, notices),
            folders: Folders::new(host.clone()),
            host,
            pages,
        }
    }

    /// A path with each cache and default spelled out, as the places that are searched.
    pub fn expand(&self, path: &str) -> Vec<String> {
        let place = |stop: Stop| match stop.place {
            Place::Folder(folder) => folder,
            Place::Store(folder) => format!("srv*{folder}"),
            Place::Server(server) => format!("srv*{}*{}", stop.caches.join("*"), server.redacted()),
            Place::Unusable(problem) => format!("<{problem}>"),
        };
        path::parse(path, &self.config).into_iter().map(place).collect()
    }

    /// Makes the next search see files that have appeared since the last.
    pub fn refresh(&self) {
        self.folders.forget();
    }

    /// Makes the next search also ask the servers that recently lacked a file or failed.
    pub fn retry_misses(&self) {
        self.refresh();
        self.retries_misses.set(true);
    }

    /// Opens a file that the user named.
    pub fn open(&self, typed: &str) -> io::Result<File> {
        Ok(self.pages.add(self.host.open(&self.config.syntax.folder(typed))?))
    }

    /// Looks beside the dump, and then along both paths.
    pub fn find(&self, wanted: Vec<Wanted>, mode: Mode) -> Vec<Search> {
        let paths = match wanted.iter().all(|it| it.kind == Kind::Image) {
            true => [&self.image_path, &self.symbol_path],
            false => [&self.symbol_path, &self.image_path],
        };
        let mut stops: Vec<_> = paths.iter().flat_map(|path| path::parse(path, &self.config)).collect();
        if mode.overwrites {
            let caches: Vec<_> = stops.iter().flat_map(|stop| stop.caches.clone()).collect();
            stops.sort_by_key(|stop| matches!(&stop.place, Place::Store(folder) if caches.contains(folder)));
        }
        let start = |wanted| Search {
            wanted,
            found: None,
            attempts: Vec::new(),
            is_unfinished: false,
            mismatched: None,
        };
        let mut searches: Vec<_> = wanted.into_iter().map(start).collect();
        // Its folder came with the dump, so a pointer in it is no more to be trusted than the dump.
        searches.iter_mut().for_each(|search| self.look_in(search, &self.dump_folder, true, &[]));

        let mut position = 0;
        for stop in &stops {
            let open = searches.iter_mut().filter(|search| search.found.is_none());
            match &stop.place {
                Place::Folder(folder) | Place::Store(folder) => open.for_each(|search| {
                    self.look_in(search, folder, matches!(stop.place, Place::Folder(_)), &stop.caches);
                    self.follow_local_pointer(search, folder, &stop.caches);
                }),
                Place::Server(server) => {
                    position += 1;
                    let label = format!("server {position} ({})", server.origin());
                    self.ask(open.collect(), server, &label, stop, &stops, mode);
                }
                Place::Unusable(problem) => {
                    position += 1;
                    open.for_each(|it| {
                        it.note(format!("server {position}"), Outcome::Failed((*problem).into()))
                    });
                }
            }
        }
        for search in searches.iter_mut().filter(|search| search.found.is_none() && mode.accepts_mismatch) {
            search.found = search.mismatched.take().filter(|_| search.wanted.kind != Kind::Image);
        }
        searches
    }

    fn look_in(&self, search: &mut Search, folder: &str, may_be_loose: bool, caches: &[String]) {
        let (wanted, name) = (&search.wanted, search.wanted.file_name());
        let entry = self.entry(wanted, folder);
        let below = |base: &[String], parts: &[&str]| {
            base.iter().cloned().chain(parts.iter().map(|&it| it.into())).collect()
        };
        let mut layouts: Vec<Vec<String>> = Vec::new();
        if may_be_loose {
            let extension = name.rsplit('.').next().unwrap_or_default();
            layouts.extend(wanted.loose_names().into_iter().map(|name| vec![name]));
            layouts.extend(
                [&[extension, &name][..], &["symbols", extension, &name]].map(|parts| below(&[], parts)),
            );
            layouts.push(vec![compressed_name(&name)]);
        }
        layouts.extend(
            [&[&*name][..], &[MSFZ_FOLDER, &name], &[&compressed_name(&name)]]
                .map(|parts| below(&entry, parts)),
        );

        let before = search.attempts.len();
        for path in layouts.iter().flat_map(|parts| self.folders.find(folder, parts)) {
            if self.try_file(search, &path, caches) {
                return;
            }
        }
        let place = join_all(folder, &layouts[0]);
        if search.attempts.len() == before && !search.attempts.iter().any(|attempt| attempt.place == place) {
            search.note(place, Outcome::Absent("not found".into()));
        }
    }

    /// A file's folder in a store, below the store's own.
    fn entry(&self, wanted: &Wanted, store: &str) -> Vec<String> {
        wanted.folder(self.host.open(&join(store, TWO_TIER_MARK)).is_ok())
    }

    /// Takes a file if it is the right one. A compressed one is expanded into a cache first.
    fn try_file(&self, search: &mut Search, path: &str, caches: &[String]) -> bool {
        let is_compressed = path.ends_with('_') && !search.wanted.file_name().ends_with('_');
        if search.attempts.iter().any(|attempt| attempt.place == path)
            || !is_compressed && !self.take(search, path)
        {
            return false;
        }
        if is_compressed || !caches.is_empty() && self.may_download.get() {
            let default = std::slice::from_ref(&self.config.cache_folder);
            let caches = if caches.is_empty() { default } else { caches };
            let job = Job {
                wanted: search.wanted.clone(),
                source: Source::File(path.into()),
                caches: caches.into(),
            };
            self.fetch(&mut [search], vec![job], |_| path.to_owned());
        }
        search.found.is_some()
    }

    fn take(&self, search: &mut Search, path: &str) -> bool {
        let file = match self.host.open(path) {
            _ if self.set_aside.iter().any(|it| it == path) => {
                Err("reading it made the engine fail, so it is set aside".to_owned())
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::IsADirectory | io::ErrorKind::NotFound) => {
                return false;
            }
            Err(error) => Err(format!("it cannot be read: {error}")),
            Ok(file) => Ok(self.pages.add(file)),
        };
        let found = file.and_then(|file| {
            let checked = search.wanted.check(&file);
            let found = Found { path: path.into(), file, is_mismatched: checked.is_err() };
            match checked {
                Ok(()) => Ok(found),
                Err(refusal) => {
                    search.mismatched = search.mismatched.take().or(refusal.is_mismatch.then_some(found));
                    Err(refusal.reason)
                }
            }
        });
        search.note(
            path,
            found.as_ref().map_or_else(|reason| Outcome::Refused(reason.clone()), |_| Outcome::Found),
        );
        found.map(|found| search.found = Some(found)).is_ok()
    }

    fn follow_local_pointer(&self, search: &mut Search, store: &str, caches: &[String]) {
        if search.found.is_some() {
            return;
        }
        let parts = [self.entry(&search.wanted, store), vec![POINTER_NAME.into()]].concat();
        for path in self.folders.find(store, &parts) {
            let bytes = self.host.open(&path).map(|file| file.reader.bytes_up_to(0, POINTER_LIMIT));
            self.follow(search, &path, &String::from_utf8_lossy(&bytes.unwrap_or_default()), caches, |_| {
                true
            });
        }
    }

    /// A store may hold a `file.ptr` in place of a file: `PATH:` and where it is, or `MSG:` and why it is not.
    fn follow(
        &self,
        search: &mut Search,
        from: &str,
        pointer: &str,
        caches: &[String],
        is_allowed: impl Fn(&str) -> bool,
    ) {
        let pointer = pointer.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        if let Some(message) = pointer.strip_prefix("MSG:") {
            return search.note(from, Outcome::Refused(format!("the store says: {}", message.trim())));
        }
        let target = self.config.syntax.folder(pointer.strip_prefix("PATH:").unwrap_or(pointer));
        if !is_allowed(&target) {
            let reason = format!(
                "it points to {target}, which is followed only if a folder above it is on the symbol path"
            );
            return search.note(from, Outcome::Refused(reason));
        }
        let compressed = join(parent(&target), &compressed_name(file_name(&target)));
        let exists = |path: &&String| self.host.open(path).is_ok();
        if !([&target, &compressed].into_iter().filter(exists))
            .any(|path| self.try_file(search, path, caches))
        {
            search.note(from, Outcome::Refused(format!("it points to {target}, where no usable file is")));
        }
    }

    fn ask(
        &self,
        mut searches: Vec<&mut Search>,
        server: &Server,
        label: &str,
        stop: &Stop,
        all: &[Stop],
        mode: Mode,
    ) {
        searches.retain(|search| !(server.is_microsofts() && search.wanted.kind == Kind::Breakpad));
        let held_back = match () {
            _ if self.config.offline => Some("not asked: offline"),
            _ if !self.may_download.get() => Some("not asked: this command does not download"),
            _ if self.config.manual && !mode.is_explicit => {
                Some("not asked: automatic loading is off; use .reload")
            }
            _ => None,
        };
        if let Some(reason) = held_back {
            for search in searches {
                search.is_unfinished |= !self.config.offline && !self.config.manual;
                search.note(label, Outcome::Absent(reason.into()));
            }
            return;
        }
        let profile = self.config.profiles.iter().find(|profile| profile.endpoint == server.endpoint());
        let source = Source::Server { server: server.clone(), profile: profile.cloned() };
        let job = |it: &&mut Search| Job {
            wanted: it.wanted.clone(),
            source: source.clone(),
            caches: stop.caches.clone(),
        };
        let jobs = searches.iter().map(job).collect();
        let place = |name: &str| if name.is_empty() { label.to_owned() } else { format!("{label}: {name}") };
        let pointers = self.fetch(&mut searches, jobs, place);

        // A server does not get to choose which of this machine's files and shares are opened.
        let is_configured = |target: &str| {
            all.iter().any(|stop| match &stop.place {
                Place::Folder(folder) | Place::Store(folder) => self.config.syntax.is_within(target, folder),
                Place::Server(_) | Place::Unusable(_) => false,
            })
        };
        for (search, pointer) in searches.into_iter().zip(pointers) {
            if let Some(pointer) = pointer {
                self.follow(search, &place(POINTER_NAME), &pointer, &stop.caches, is_configured);
            }
        }
    }

    /// Runs a job for each search. Returns the pointers that came in place of files.
    fn fetch(
        &self,
        searches: &mut [&mut Search],
        jobs: Vec<Job>,
        place: impl Fn(&str) -> String,
    ) -> Vec<Option<String>> {
        if jobs.is_empty() {
            return Vec::new();
        }
        let batch = Batch { jobs, retries_misses: self.retries_misses.take(), silence: self.config.silence };
        let Ok(results) = self.host.check_cancelled().and_then(|()| self.host.fetch(batch)) else {
            searches.iter_mut().for_each(|search| search.is_unfinished = true);
            return Vec::new();
        };
        let record = |(search, fetched): (&mut &mut Search, Fetched)| {
            fetched.answers.into_iter().for_each(|(name, outcome)| search.note(place(&name), outcome));
            search.is_unfinished |= fetched.can_resume;
            if let Some(path) = fetched.path {
                self.take(search, &path);
            }
            fetched.pointer
        };
        searches.iter_mut().zip(results).map(record).collect()
    }
}
