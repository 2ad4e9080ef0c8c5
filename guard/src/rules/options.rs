//! Reads a command's options as its rule describes them. `runtime/options.sh` does the same.

/// How a program spells its options. One that is not listed takes no value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// Letters with a value, in the rest of the word or else in the next one.
    pub valued: &'static str,
    /// Letters whose value can only be the rest of the word, as in `sed -i.bak`.
    pub attached: &'static str,
    /// Words `NAME`, or `NAME=KEY` for one that means the same as the option KEY. A `:` at the
    /// end marks one that takes a value. Any of them may be abbreviated.
    pub long: &'static str,
}

/// A command's arguments, sorted.
#[derive(Debug, Default)]
pub(crate) struct Arguments<'a> {
    /// Each option's letter, or its long name if it has no letter.
    keys: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl Arguments<'_> {
    /// Whether any of these keys, with spaces between them, was given.
    pub fn has(&self, keys: &str) -> bool {
        keys.split_whitespace().any(|key| self.keys.contains(&key))
    }
}

impl Options {
    pub const NONE: Self = Self::new("", "");

    pub const fn new(valued: &'static str, long: &'static str) -> Self {
        Self { valued, attached: "", long }
    }

    pub fn parse<'a>(&self, words: &[&'a str]) -> Arguments<'a> {
        let mut arguments = Arguments::default();
        let mut rest = words;
        while let [word, after @ ..] = rest {
            if *word == "--" {
                arguments.operands.extend(after);
                break;
            }
            let length = self.read_option(word, &mut arguments.keys);
            if length == 0 {
                arguments.operands.push(word);
            }
            rest = rest.get(length.max(1)..).unwrap_or_default();
        }
        arguments
    }

    /// How many of `words` are options, and their values, before the first operand.
    pub fn leading(&self, words: &[&str]) -> usize {
        let mut count = 0;
        while let Some(word) = words.get(count) {
            match self.read_option(word, &mut Vec::new()) {
                _ if *word == "--" => return count + 1,
                0 => break,
                length => count += length,
            }
        }
        count.min(words.len())
    }

    /// Adds the keys that `word` gives, and says how many words it takes: none for an operand.
    fn read_option<'a>(&self, word: &'a str, keys: &mut Vec<&'a str>) -> usize {
        if let Some(long) = word.strip_prefix("--") {
            let name = long.split('=').next().unwrap_or(long);
            let (key, takes_value) = self.look_up(name);
            keys.push(key);
            return 1 + usize::from(takes_value && name == long);
        }
        let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) else {
            return 0;
        };
        for (at, letter) in letters.char_indices() {
            let end = at + letter.len_utf8();
            keys.push(&letters[at..end]);
            if self.valued.contains(letter) {
                return 1 + usize::from(end == letters.len());
            } else if self.attached.contains(letter) {
                break;
            }
        }
        1
    }

    /// The key of a long option, and whether it takes a value.
    fn look_up<'a>(&self, name: &'a str) -> (&'a str, bool) {
        let entries = || {
            self.long.split_whitespace().map(|entry| {
                let spelling = entry.trim_end_matches(':');
                let (full, key) = spelling.split_once('=').unwrap_or((spelling, spelling));
                (full, key, entry.ends_with(':'))
            })
        };
        let exact = entries().find(|(full, ..)| *full == name);
        let found = exact.or_else(|| entries().find(|(full, ..)| full.starts_with(name)));
        found.map_or((name, false), |(_, key, takes_value)| (key, takes_value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SED: Options =
        Options { attached: "i", ..Options::new("ef", "in-place=i expression=e:") };

    #[test]
    fn reads_clusters_values_and_abbreviations() {
        for (line, is_in_place, operands) in [
            ("-Ei s f", true, "s f"),
            ("-nei f", false, "f"),
            ("-e -i f", false, "f"),
            ("-ie s f", true, "s f"),
            ("--in s f", true, "s f"),
            ("--expr -i --expression=x f", false, "f"),
            ("s -- -i -", false, "s -i -"),
            ("f -e", false, "f"),
        ] {
            let arguments = SED.parse(&line.split(' ').collect::<Vec<_>>());
            assert_eq!(
                (arguments.has("i"), &*arguments.operands.join(" ")),
                (is_in_place, operands)
            );
        }
    }
}
