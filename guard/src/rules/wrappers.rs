//! Commands that run the command in their arguments.

use super::{Options, is_listed};

#[derive(Debug)]
pub(crate) struct Wrapper {
    pub names: &'static str,
    pub options: Options,
    /// How many operands come before the command.
    pub operands: usize,
    /// Lines that destroy the file `{}`.
    pub destroys: &'static [&'static str],
}

const fn wrapper(names: &'static str, options: Options, operands: usize) -> Wrapper {
    Wrapper { names, options, operands, destroys: &[] }
}

pub(super) const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        destroys: &["nohup setsid -w rm {}", "command -p rm {}", "busybox rm {}"],
        ..wrapper(
            "nohup gnohup command builtin setsid busybox toybox chronic unbuffer noglob",
            Options::NONE,
            0,
        )
    },
    Wrapper { destroys: &["exec -ca x rm {}"], ..wrapper("exec", Options::new("a", ""), 0) },
    Wrapper {
        destroys: &[
            "env -iu A -u B C=d /bin/rm {}",
            "env --uns A --chdir=/ rm {}",
            "env - /bin/rm {}",
        ],
        ..wrapper("env genv", Options::new("uCPS", "unset=u: chdir=C: split-string=S:"), 0)
    },
    Wrapper {
        destroys: &["nice --adj 1 rm {}", "nice -5 ionice -tc3 rm {}"],
        ..wrapper("nice gnice ionice", Options::new("nc", "adjustment=n: class=c: classdata=n:"), 0)
    },
    wrapper("time gtime strace", Options::new("oef", "format=f: output=o:"), 0),
    Wrapper {
        destroys: &["stdbuf -o L --err 0 rm {}"],
        ..wrapper("stdbuf gstdbuf", Options::new("ioe", "input=i: output=o: error=e:"), 0)
    },
    Wrapper {
        destroys: &["timeout -vs KILL -k1 9 rm {}", "timeout --sig KILL -- 9 rm {}"],
        ..wrapper("timeout gtimeout", Options::new("sk", "signal=s: kill-after=k:"), 1)
    },
    Wrapper {
        destroys: &["flock -xw 9 /tmp/lock rm {}"],
        ..wrapper("flock", Options::new("wE", "timeout=w: wait=w: conflict-exit-code=E:"), 1)
    },
    Wrapper { destroys: &["chrt -o 0 rm {}"], ..wrapper("chrt taskset", Options::NONE, 1) },
    wrapper("caffeinate", Options::new("tw", ""), 0),
    wrapper("uv poetry pipenv", Options::new("", "with: python:"), 1),
    wrapper("npx", Options::new("p", "package=p:"), 0),
    wrapper(
        "sudo doas",
        Options::new("ugpCDTU", "user=u: group=g: prompt=p: close-from=C: chdir=D:"),
        0,
    ),
    Wrapper {
        destroys: &["echo {} | xargs -rn1 -P 2 rm", "echo {} | xargs --max-a 1 -i rm '{''}'"],
        ..wrapper(
            "xargs gxargs parallel",
            Options {
                attached: "eil",
                ..Options::new(
                    "adEIJLnPsj",
                    "arg-file=a: delimiter=d: max-args=n: max-procs=P: max-chars=s:",
                )
            },
            0,
        )
    },
    // Its options are words behind one dash, as in `-x86_64`.
    wrapper("arch xcrun", Options { attached: "aixs", ..Options::new("de", "sdk:") }, 0),
];

impl Wrapper {
    pub fn named(program: &str) -> Option<&'static Self> {
        WRAPPERS.iter().find(|wrapper| is_listed(wrapper.names, program))
    }

    /// How many of `words` come before the wrapped command.
    pub fn own_arguments(&self, words: &[&str]) -> usize {
        let mut count = 0;
        let mut operands = self.operands;
        loop {
            count += self.options.leading(&words[count..]);
            match words.get(count) {
                // `arch -arch arm64` is the one such word with a value.
                Some(_) if count > 0 && words[count - 1] == "-arch" => {}
                Some(word) if word.contains('=') || *word == "-" => {}
                Some(_) if operands > 0 => operands -= 1,
                _ => return count,
            }
            count += 1;
        }
    }
}
