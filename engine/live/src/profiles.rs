//! Kernel connections by name, so that a key need never be typed. They are where windbg-mcp keeps its own.
//!
//! No message repeats a value, or a name that was asked for: either may be a key.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, ErrorKind},
    path::PathBuf,
};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use wdbg_model::KernelConnection;

const FILE_VARIABLE: &str = "WINDBG_MCP_PROFILES";
const VARIABLE_PREFIX: &str = "WINDBG_MCP_PROFILE_";
const SIZE_LIMIT: u64 = 1 << 20;
const EXAMPLE: &str = r#"{ "lab": "net:port=50000,key=KEY" }"#;

pub struct Profile {
    pub name: String,
    pub connection: KernelConnection,
}

/// An object's members, with any repeats.
struct Members(Vec<(String, Value)>);

pub fn file() -> PathBuf {
    let usual = || env::home_dir().unwrap_or_default().join(".windbg-mcp").join("profiles.json");
    env::var_os(FILE_VARIABLE).filter(|it| !it.is_empty()).map_or_else(usual, PathBuf::from)
}

/// The file is read each time. The environment's take the place of its own.
pub fn all() -> io::Result<Vec<Profile>> {
    let mut profiles = read_file().map_err(|problem| {
        io::Error::other(format!("The profiles in {} cannot be read: {problem}", file().display()))
    })?;
    profiles.extend(in_environment().map(|it| (folded(&it.name), it)));
    Ok(profiles.into_values().collect())
}

pub fn find(name: &str) -> io::Result<Profile> {
    let is_meant = |it: &Profile| folded(&it.name) == folded(name);
    if let Some(profile) = in_environment().find(is_meant) {
        return Ok(profile);
    }
    let mut all = all()?;
    match all.iter().position(is_meant) {
        Some(index) => Ok(all.swap_remove(index)),
        None => Err(io::Error::other(format!("No profile has that name. {}", advice(&all)))),
    }
}

/// Which there are, and how to add one.
pub fn advice(all: &[Profile]) -> String {
    let names = match Vec::from_iter(all.iter().map(|it| &*it.name)).join(", ") {
        names if names.is_empty() => "There are no profiles.".into(),
        names => format!("The profiles are: {names}."),
    };
    format!(
        "{names} To add one, put it in {}, as in {EXAMPLE}. That is read at each attach.",
        file().display()
    )
}

fn in_environment() -> impl Iterator<Item = Profile> {
    env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str()?.to_ascii_uppercase().strip_prefix(VARIABLE_PREFIX)?.to_ascii_lowercase();
        let connection = KernelConnection(value.into_string().ok().filter(|it| !it.trim().is_empty())?);
        is_name(&name).then_some(Profile { name, connection })
    })
}

fn read_file() -> Result<BTreeMap<String, Profile>, String> {
    let bytes = match fs::metadata(file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Ok(found) if !found.is_file() || found.len() > SIZE_LIMIT => {
            return Err("it is not a file of at most 1 MiB.".into());
        }
        _ => fs::read(file()).map_err(|error| format!("{}.", error.kind()))?,
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let Members(members) = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).map_err(|error| {
        let fault = if error.is_data() { "it is no object".into() } else { error.to_string() };
        format!("{fault}. It must be JSON such as {EXAMPLE}, with straight quotes, no comments, and each backslash doubled.")
    })?;
    let mut profiles = BTreeMap::new();
    for ((name, value), number) in members.into_iter().zip(1..) {
        let name = name.trim().to_owned();
        if !is_name(&name) {
            return Err(format!(
                "the name of number {number} is not letters, digits, spaces, '-', '_' and '.'."
            ));
        }
        let Value::String(connection) = value else {
            return Err(format!("the connection of {name} is not a string."));
        };
        let profile = Profile { name, connection: KernelConnection(connection) };
        if let Some(twin) = profiles.insert(folded(&profile.name), profile) {
            return Err(format!(
                "two are called {}. Letter case does not tell them apart, nor do '-', '_' and '.'.",
                twin.name
            ));
        }
    }
    Ok(profiles)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || " -_.".contains(it))
}

/// A variable's name cannot have what a profile's may.
fn folded(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', '.', ' '], "_")
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
    }
}
