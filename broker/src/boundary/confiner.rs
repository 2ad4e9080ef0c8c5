//! The programs that can confine themselves and then become a command.

use std::ffi::OsString;
use std::path::PathBuf;

use reach_base::shell::{compact, join_argv};
use reach_transport::Job;
use serde::{Deserialize, Serialize};

use super::{Confinement, Sandbox};

/// Landlock's rights to change something, with their bits, as setpriv names them. Reading is not among them.
const ON_A_FILE: [(&str, u8); 2] = [("write-file", 1), ("truncate", 14)];
const ON_A_FOLDER: [(&str, u8); 10] = [
    ("remove-dir", 4),
    ("remove-file", 5),
    ("make-char", 6),
    ("make-dir", 7),
    ("make-reg", 8),
    ("make-sock", 9),
    ("make-fifo", 10),
    ("make-block", 11),
    ("make-sym", 12),
    ("refer", 13),
];
/// Perl would complain of a locale that is not installed. The command does not get this variable.
const QUIET_PERL: (&str, &str) = ("PERL_BADLANG", "0");

/// The first version of Landlock fails every rename between folders, so it is of no use.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Method {
    Landlock3,
    /// It cannot stop a truncation.
    Landlock2,
    /// A mount namespace in which everything else is read-only.
    Mounts,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Language {
    Perl(Calls),
    Python,
    Setpriv,
    Shim,
}

/// The numbers of the kernel's calls that differ between architectures.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Calls {
    prctl: u16,
    unshare: u16,
    mount: u16,
    connect: u16,
}

impl Calls {
    fn of(architecture: &str) -> Option<Self> {
        match architecture {
            "x86_64" => Some(Self { prctl: 157, unshare: 272, mount: 165, connect: 42 }),
            "aarch64" | "arm64" => Some(Self { prctl: 167, unshare: 97, mount: 40, connect: 203 }),
            _ => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Confiner {
    /// A name to look up, until the survey has found it.
    pub program: PathBuf,
    language: Language,
    method: Method,
    #[serde(skip)]
    sandbox: Option<Sandbox>,
}

impl Confiner {
    /// What is worth a try, the best first. `shim` is given on this machine.
    pub fn candidates(
        confinement: Confinement,
        architecture: &str,
        shim: Option<PathBuf>,
    ) -> Vec<Self> {
        let calls = Calls::of(architecture);
        let perl = calls.map(|calls| (PathBuf::from("perl"), Language::Perl(calls)));
        let for_landlock = match shim {
            Some(shim) => vec![(shim, Language::Shim)],
            None => {
                let python = calls.map(|_| ("python3".into(), Language::Python));
                let setpriv = Some(("setpriv".into(), Language::Setpriv));
                [perl.clone(), setpriv, python].into_iter().flatten().collect()
            }
        };
        // Landlock changes less of what a command sees, and mounts leave no gap.
        let methods = match confinement.has_exceptions() {
            true => [Method::Landlock3, Method::Landlock2, Method::Mounts],
            false => [Method::Landlock3, Method::Mounts, Method::Landlock2],
        };
        let with = |method| {
            let programs = if method == Method::Mounts {
                Vec::from_iter(perl.clone())
            } else {
                for_landlock.clone()
            };
            programs.into_iter().map(move |(program, language)| Self {
                program,
                language,
                method,
                sandbox: None,
            })
        };
        methods.into_iter().flat_map(with).collect()
    }

    /// Only mounts can close a folder inside an open one.
    pub fn for_a_sandbox(architecture: &str, sandbox: &Sandbox) -> Option<Self> {
        let language = Language::Perl(Calls::of(architecture)?);
        Some(Self {
            program: "perl".into(),
            language,
            method: Method::Mounts,
            sandbox: Some(sandbox.clone()),
        })
    }

    pub fn found_at(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    pub fn name(&self) -> String {
        reach_base::text::one_line(&self.program.file_name().unwrap_or_default().to_string_lossy())
    }

    pub fn describe(&self) -> String {
        let method = if self.method == Method::Mounts { "a mount namespace" } else { "Landlock" };
        format!("{method}, through {}", self.name())
    }

    pub fn lets_truncation_through(&self) -> bool {
        self.method == Method::Landlock2
    }

    pub fn variable(&self) -> Option<(String, String)> {
        matches!(self.language, Language::Perl(_))
            .then(|| (QUIET_PERL.0.into(), QUIET_PERL.1.into()))
    }

    fn rights(&self, is_folder: bool) -> impl Iterator<Item = (&'static str, u8)> {
        let on_a_file = &ON_A_FILE[..if self.lets_truncation_through() { 1 } else { 2 }];
        on_a_file.iter().chain(ON_A_FOLDER.iter().filter(move |_| is_folder)).copied()
    }

    /// The writable paths come next, then `--` and the command's own words.
    pub fn words(&self) -> Vec<OsString> {
        let bits =
            |is_folder| self.rights(is_folder).map(|(_, bit)| 1u64 << bit).sum::<u64>().to_string();
        let names =
            |is_folder| self.rights(is_folder).map(|(name, _)| name).collect::<Vec<_>>().join(",");
        let perl = |script: &str| compact(&include_str!("confine.pl").replace("# METHOD", script));
        if let (Some(sandbox), Language::Perl(calls)) = (&self.sandbox, self.language) {
            let script =
                perl(&include_str!("sandbox.pl").replace("# MOUNTS", include_str!("mounts.pl")));
            let numbers = |numbers: [u16; 2]| numbers.map(|it| OsString::from(it.to_string()));
            let mut words = vec![self.program.clone().into(), "-e".into(), script.into()];
            words.extend(numbers([
                calls.prctl,
                if sandbox.has_network { 0 } else { calls.connect },
            ]));
            words.extend(sandbox.read_only.iter().map(Into::into).chain(["--".into()]));
            words.extend(numbers([calls.unshare, calls.mount]));
            return words;
        }
        let arguments = match self.language {
            Language::Perl(Calls { unshare, mount, .. }) if self.method == Method::Mounts => {
                vec![
                    "-e".into(),
                    perl(include_str!("mounts.pl")),
                    unshare.to_string(),
                    mount.to_string(),
                ]
            }
            Language::Perl(Calls { prctl, .. }) => {
                vec![
                    "-e".into(),
                    perl(include_str!("landlock.pl")),
                    prctl.to_string(),
                    bits(true),
                    bits(false),
                ]
            }
            Language::Python => {
                vec!["-ISc".into(), include_str!("confine.py").into(), bits(true), bits(false)]
            }
            Language::Shim => {
                vec![
                    super::here::FLAG.into(),
                    if self.lets_truncation_through() { "2" } else { "3" }.into(),
                ]
            }
            Language::Setpriv => {
                let arguments = [
                    self.program.as_os_str().into(),
                    names(true).into(),
                    OsString::from(names(false)),
                ];
                return Job::script(include_str!("confine.sh"), arguments, "/").argv;
            }
        };
        [self.program.clone().into()]
            .into_iter()
            .chain(arguments.into_iter().map(Into::into))
            .collect()
    }

    /// [`Self::words`] for a shell, which it replaces.
    pub fn shell_text(&self) -> Vec<u8> {
        let export = self.variable().map(|(name, value)| format!("export {name}={value}; "));
        [export.unwrap_or_default().as_bytes(), b"exec ", &join_argv(&self.words())].concat()
    }
}
