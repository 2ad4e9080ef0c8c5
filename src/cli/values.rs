//! The values that a flag and a config key share, each with its one syntax.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use reach_transport::Forward;
use serde::{Deserialize, Serialize};

/// TOML lets a port, or a time of 0, be written as a number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text or a number")]
enum Written {
    Text(String),
    Number(u64),
}

/// Stores a type as the text that its flag takes.
macro_rules! stored_as_text {
    ($($name:ty),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = match Written::deserialize(from)? {
                    Written::Text(text) => text,
                    Written::Number(number) => number.to_string(),
                };
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    )+};
}
stored_as_text!(Reconnect, Port, Variable);

/// How long a command outlives a broken link. Zero is off.
#[derive(Clone, Copy, Debug)]
pub struct Reconnect(pub Duration);

impl FromStr for Reconnect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "off" | "0" => Ok(Self(Duration::ZERO)),
            _ => humantime::parse_duration(text)
                .map(Self)
                .map_err(|_| "a time is written as in 90s, 10m or 1h, or as off".to_owned()),
        }
    }
}

impl fmt::Display for Reconnect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// `[LOCAL:]PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port(pub Forward);

impl FromStr for Port {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.local, self.0.port)
    }
}

/// `NAME[=VALUE]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    /// Without one, it is this machine's.
    pub value: Option<String>,
}

impl FromStr for Variable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').map_or((text, None), |(n, v)| (n, Some(v)));
        if !reach_base::shell::is_variable_name(name.as_bytes()) || text.contains('\0') {
            return Err("a variable is written as NAME or NAME=VALUE".to_owned());
        }
        // These would move the checkpoints to where `undo` does not look, or steer reach's scripts.
        if ["HOME", "XDG_STATE_HOME", "IFS"].contains(&name) || name.starts_with("reach_") {
            return Err(format!("reach relies on {name} there; set it in the target's .profile"));
        }
        Ok(Self { name: name.to_owned(), value: value.map(str::to_owned) })
    }
}

/// The name alone, so that no record and no log can come to hold the value.
impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
