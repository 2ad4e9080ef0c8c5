//! The programs that can confine themselves and then become a command.

use std::ffi::OsString;
use std::path::PathBuf;

use reach_base::shell::compact;
use reach_transport::Job;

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

#[derive(Clone)]
pub(super) enum Confiner {
    /// With the number of the `prctl` call there.
    Perl(PathBuf, u16),
    Python(PathBuf),
    Setpriv(PathBuf),
    /// On this machine.
    Shim(PathBuf),
}

fn rights(is_folder: bool) -> impl Iterator<Item = (&'static str, u8)> {
    ON_A_FILE.into_iter().chain(ON_A_FOLDER.into_iter().filter(move |_| is_folder))
}

fn bits(is_folder: bool) -> OsString {
    rights(is_folder).map(|(_, bit)| 1u64 << bit).sum::<u64>().to_string().into()
}

fn names(is_folder: bool) -> OsString {
    rights(is_folder).map(|(name, _)| name).collect::<Vec<_>>().join(",").into()
}

impl Confiner {
    /// The scripts call the kernel by numbers, which other architectures may give other meanings.
    pub fn at(program: PathBuf, architecture: &str) -> Option<Self> {
        let prctl = match architecture {
            "x86_64" => Some(157),
            "aarch64" | "arm64" => Some(167),
            _ => None,
        };
        match program.file_name()?.to_str()? {
            "perl" => Some(Self::Perl(program, prctl?)),
            "python3" => prctl.map(|_| Self::Python(program)),
            "setpriv" => Some(Self::Setpriv(program)),
            _ => None,
        }
    }

    pub fn name(&self) -> String {
        let (Self::Perl(program, _)
        | Self::Python(program)
        | Self::Setpriv(program)
        | Self::Shim(program)) = self;
        reach_base::text::one_line(&program.to_string_lossy())
    }

    /// Perl would complain of a locale that is not installed. The command does not get this variable.
    pub fn variable(&self) -> Option<(String, String)> {
        matches!(self, Self::Perl(..)).then(|| ("PERL_BADLANG".to_owned(), "0".to_owned()))
    }

    /// The command's own words come next.
    pub fn words(&self, writable: &[PathBuf]) -> Vec<OsString> {
        let paths = writable.iter().map(OsString::from);
        let mut words: Vec<OsString> = match self {
            Self::Perl(perl, prctl) => {
                let code = compact(include_str!("confine.pl"));
                let numbers = [prctl.to_string().into(), bits(true), bits(false)];
                [[perl.into(), "-e".into(), code.into()], numbers].concat()
            }
            Self::Python(python) => {
                vec![
                    python.into(),
                    "-ISc".into(),
                    include_str!("confine.py").into(),
                    bits(true),
                    bits(false),
                ]
            }
            Self::Shim(shim) => vec![shim.into(), super::here::FLAG.into()],
            Self::Setpriv(setpriv) => {
                let arguments = [setpriv.into(), names(true), names(false)];
                Job::script(include_str!("confine.sh"), arguments, "/").argv
            }
        };
        words.extend(paths.chain(["--".into()]));
        words
    }
}
