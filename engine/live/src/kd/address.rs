//! WinDbg's connection strings. A mistyped one may have its key anywhere, so no message repeats any part of one.

use std::{collections::BTreeMap, io};

use wdbg_model::KernelConnection;

use super::net::Key;

const FORMS: &str = "A connection is net:port=50000,key=A.B.C.D, com:port=COM1,baud=115200, \
                     com:pipe,port=PATH, com:ipport=PORT,port=HOST or gdb:HOST:PORT.";
const DEFAULT_BAUD: u32 = 115_200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Serial { device: String, baud: u32 },
    Pipe { path: String, reconnects: bool },
    Tcp { host: String, port: u16, reconnects: bool },
    Net { port: u16, key: Key, target: Option<String> },
}

impl Address {
    pub fn parse(KernelConnection(text): &KernelConnection) -> io::Result<Self> {
        let (kind, rest) = bare(text).split_once(':').unwrap_or((bare(text), ""));
        let refusal = |what| Err(format!("{what} is not supported. {FORMS}"));
        let address = match bare(kind).to_ascii_lowercase().as_str() {
            "com" => Settings::read(rest).and_then(Settings::com),
            "net" => Settings::read(rest).and_then(Settings::net),
            "1394" => refusal("Debugging over a 1394 cable"),
            "usb" | "usb2" | "usb3" => refusal("Debugging over a USB cable without KDNET"),
            "kdsrv" => refusal("A KD connection server"),
            "exdi" => Err("EXDI is not supported. Attach to the GDB stub itself, with gdb:HOST:PORT.".into()),
            _ => Err(format!("The connection string does not start with net:, com: or gdb:. {FORMS}")),
        };
        address.map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))
    }

    /// Whether it is waited for when it is not there.
    pub fn reconnects(&self) -> bool {
        matches!(self, Address::Pipe { reconnects: true, .. } | Address::Tcp { reconnects: true, .. })
    }
}

/// Values by their names in lower case. A flag's is empty.
struct Settings<'a>(BTreeMap<String, &'a str>);

impl<'a> Settings<'a> {
    fn read(text: &'a str) -> Result<Self, String> {
        let mut settings = BTreeMap::new();
        for part in text.split(',').filter(|it| !bare(it).is_empty()) {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            let earlier = settings.insert(bare(name).to_ascii_lowercase(), bare(value));
            if earlier.is_some_and(|it| it != bare(value)) {
                return Err("The connection string gives one setting two values.".into());
            }
        }
        Ok(Settings(settings))
    }

    fn com(self) -> Result<Address, String> {
        if self.0.contains_key("modem") {
            return Err(format!("Debugging through a modem is not supported. {FORMS}"));
        }
        self.allow(&["port", "baud", "pipe", "ipport", "reconnect", "resets", "timeout"])?;
        let place = self.get("port").ok_or(format!("The connection string has no port=. {FORMS}"))?;
        if place.contains('=') {
            return Err("The connection string lacks a comma after its port.".into());
        }
        let baud = self.get("baud").map_or(Some(DEFAULT_BAUD), |it| it.parse().ok().filter(|&it| it != 0));
        let baud = baud.ok_or("The connection string's baud= must be a number, such as 115200.")?;
        let (place, reconnects) = (place.to_owned(), self.0.contains_key("reconnect"));
        if self.0.contains_key("ipport") {
            Ok(Address::Tcp { host: place, port: self.port("ipport")?, reconnects })
        } else if self.0.contains_key("pipe") || place.to_ascii_lowercase().contains(r"\pipe\") {
            Ok(Address::Pipe { path: place, reconnects })
        } else if place.bytes().all(|it| it.is_ascii_digit()) {
            Err("A serial port has a name, such as COM1 or /dev/ttyS0. A TCP port goes in ipport=.".into())
        } else {
            Ok(Address::Serial { device: place, baud })
        }
    }

    fn net(self) -> Result<Address, String> {
        self.allow(&["port", "key", "target"])?;
        let key = "The connection string has no key=. On the target, bcdedit /dbgsettings shows the key.";
        Ok(Address::Net {
            port: self.port("port")?,
            key: self.get("key").ok_or(key)?.parse()?,
            target: self.get("target").map(String::from),
        })
    }

    fn allow(&self, names: &[&str]) -> Result<(), String> {
        if self.0.keys().all(|it| names.contains(&it.as_str())) {
            return Ok(());
        }
        let names = names.join(", ");
        Err(format!(
            "The connection string has an unknown setting. This kind takes, between commas: {names}."
        ))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied().filter(|it| !it.is_empty())
    }

    fn port(&self, name: &str) -> Result<u16, String> {
        let port = self.get(name).and_then(|it| it.parse().ok()).filter(|&it| it != 0);
        port.ok_or(format!("The connection string needs {name}= and a number from 1 to 65535, then a comma."))
    }
}

fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'“”".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address, String> {
        Address::parse(&KernelConnection(text.into())).map_err(|it| it.to_string())
    }

    #[test]
    fn case_spaces_quotes_and_order_do_not_matter() {
        let net = Address::Net { port: 50000, key: "1.z.3.4".parse().unwrap(), target: Some("Lab".into()) };
        let pipe = Address::Pipe { path: r"\\.\pipe\My VM".into(), reconnects: true };
        for (text, expected) in [
            ("net:port=50000,key=1.z.3.4,target=Lab", net.clone()),
            (" \"NET: Target = 'Lab' , KEY=\"1.Z.3.4\", Port=50000,\"\r\n", net),
            (r"com:pipe,port=\\.\pipe\My VM,resets=0,reconnect", pipe.clone()),
            (r#"COM:Port="\\.\pipe\My VM",Baud=115200,Reconnect"#, pipe),
            ("com:port=/tmp/kd,pipe", Address::Pipe { path: "/tmp/kd".into(), reconnects: false }),
            ("com:port=com2,baud=57600,Timeout=4000", Address::Serial { device: "com2".into(), baud: 57600 }),
            ("com:port=/dev/ttyS0", Address::Serial { device: "/dev/ttyS0".into(), baud: 115_200 }),
            ("com:ipport=4445,port=::1", Address::Tcp { host: "::1".into(), port: 4445, reconnects: false }),
        ] {
            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_repeats_nothing() {
        for (text, cause) in [
            ("1394:channel=secret", "1394"),
            ("usb:targetname=secret", "USB"),
            ("exdi:CLSID=secret", "gdb:HOST"),
            ("kdsrv:server=@{tcp:port=1},trans=@{net:key=secret.2.3.4}", "connection server"),
            ("com:modem", "modem"),
            ("secret.2.3.4", "does not start"),
            ("net:port=50000", "no key="),
            ("net:port=50000,secret.2.3.4", "unknown setting"),
            ("net:port=50000 key=secret.2.3.4", "then a comma"),
            ("net:port=secret.2.3.4,key=50000", "1 to 65535"),
            ("net:port=65536,key=secret.2.3.4", "1 to 65535"),
            ("net:port=50000,key=secret.2.3", "four groups"),
            ("net:port=50000,key=secret.2.3.+4", "four groups"),
            ("net:port=50000,key=secretsecretsecret.2.3.4", "four groups"),
            ("net:port=1,key=secret.2.3.4,key=secret.2.3.5", "two values"),
            ("com:port=COM1 key=secret.2.3.4", "lacks a comma"),
            ("com:port=COM1,baud=secret", "baud="),
            ("com:port=1", "has a name"),
            ("com:pipe", "no port="),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.contains(cause) && !message.contains("secret"), "{text}: {message}");
        }
    }
}
