//! The operator's file: which machine, which providers, and what may be changed.

use std::io;

use serde::Deserialize;
use wdbg_model::{Launch, ReadExt, SecureConnection};

use super::refuse;

const SIZE_LIMIT: u64 = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub vm_id: String,
    pub control_transport: String,
    pub live_transport: String,
    #[serde(default)]
    pub allow_memory_writes: bool,
    #[serde(default)]
    pub allow_register_writes: bool,
}

impl Profile {
    pub fn read(path: &str) -> io::Result<Self> {
        let file =
            crate::files::open(path).or_else(|it| refuse(format!("The profile cannot be read: {it}.")))?;
        if file.size > SIZE_LIMIT {
            return refuse("The profile is larger than 64 KiB, and so is no profile.");
        }
        let bytes = file.reader.bytes_up_to(0, file.size);
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .or_else(|it| refuse(format!("The profile is not valid: {it}.")))
    }

    /// A caller may repeat what the profile says, and can never change it.
    pub fn admit(&self, asked: &SecureConnection) -> io::Result<()> {
        let is_other = |own: &str, asked: &Option<String>| {
            asked.as_ref().is_some_and(|it| Launch::of_line(it) != Launch::of_line(own))
        };
        let differences = [
            ("vm_id", asked.vm_id.as_ref().is_some_and(|it| !is_same_guid(it, &self.vm_id))),
            ("control_transport", is_other(&self.control_transport, &asked.control_transport)),
            ("live_transport", is_other(&self.live_transport, &asked.live_transport)),
        ];
        match differences.iter().find(|it| it.1) {
            Some((name, _)) => refuse(format!("`{name}` is not the profile's, so nothing was started.")),
            None => Ok(()),
        }
    }

    /// For the providers' environment.
    pub fn variables(&self, asked: &SecureConnection) -> Vec<(&'static str, Option<String>)> {
        vec![
            ("WDBG_SK_VM_ID", Some(bare(&self.vm_id).into())),
            ("WDBG_SK_VP", Some(asked.vp.unwrap_or(0).to_string())),
            ("WDBG_SK_VMWP_PID", asked.vmwp_pid.map(|it| it.to_string())),
            ("WDBG_SK_DISPATCHER_VND", asked.dispatcher_vnd.map(|it| format!("{it:#x}"))),
        ]
    }
}

pub fn is_same_guid(one: &str, other: &str) -> bool {
    bare(one).eq_ignore_ascii_case(bare(other))
}

fn bare(guid: &str) -> &str {
    guid.trim().trim_matches(['{', '}'])
}
