//! Authentication profiles: which kind of credential a server takes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::server::Server;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Profile {
    pub endpoint: String,
    #[serde(flatten)]
    pub scheme: Scheme,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Scheme {
    PersonalAccessToken {
        /// An environment variable that holds it, in place of the editor's secret storage.
        variable: Option<String>,
    },
    AzureCli {
        argument: AzureArgument,
        audience: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AzureArgument {
    Resource,
    Scope,
}

impl Profile {
    pub const VARIABLE: &str = "WINDBG_VSCODE_SYMBOL_AUTHENTICATION";

    /// The usable profiles of the setting and the variable, and what is wrong with the rest. A message never
    /// quotes them, in case a token was put there.
    pub fn read_all(setting: &str, variable: Option<String>) -> (Vec<Profile>, Vec<String>) {
        let (mut profiles, mut problems) = (Vec::new(), Vec::new());
        let sources =
            [("windbg.symbols.authentication", setting), (Self::VARIABLE, &variable.unwrap_or_default())];
        for (source, text) in sources.into_iter().filter(|(_, text)| !text.trim().is_empty()) {
            let entries = match serde_json::from_str(text) {
                Ok(Value::Array(entries)) => entries,
                Ok(entry) => vec![entry],
                Err(error) => {
                    problems
                        .push(format!("{source} is ignored: it is not JSON, at column {}.", error.column()));
                    continue;
                }
            };
            for (entry, number) in entries.into_iter().zip(1..) {
                match Profile::read(entry) {
                    Ok(profile) => profiles.push(profile),
                    Err(problem) => {
                        problems.push(format!("Profile {number} of {source} is ignored: {problem}."))
                    }
                }
            }
        }
        (profiles, problems)
    }

    fn read(entry: Value) -> Result<Self, &'static str> {
        let profile: Profile = serde_json::from_value(entry).or(Err(
            "it needs an endpoint, and the kind personalAccessToken, or azureCli with an argument and an audience",
        ))?;
        let server =
            Server::parse(&profile.endpoint).ok_or("its endpoint is not an http or https address")?;
        if !server.is_private() {
            return Err("a credential is sent only over https");
        }
        // On Windows, `az` is a batch file, and its arguments pass through a shell.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/._-".contains(c);
        if let Scheme::AzureCli { audience, .. } = &profile.scheme
            && !(audience.starts_with(char::is_alphanumeric) && audience.chars().all(is_plain))
        {
            return Err("its audience may hold only letters, digits and :/._-");
        }
        Ok(Profile { endpoint: server.endpoint(), ..profile })
    }
}

/// The endpoints whose token the editor keeps, as the downloader will ask for them.
pub fn token_endpoints(setting: &str, variable: Option<String>) -> Vec<String> {
    let profiles = Profile::read_all(setting, variable).0.into_iter();
    let stored = profiles.filter(|it| matches!(it.scheme, Scheme::PersonalAccessToken { variable: None }));
    stored.map(|profile| profile.endpoint).collect()
}
