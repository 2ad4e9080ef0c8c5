//! What a value looks like: a secret, a word that other text has too, or no value at all.

use memchr::memmem::find;

use crate::names::{Secrecy, is_in, words};

/// A shorter value would turn up by chance.
const SHORTEST_VALUE: usize = 6;
/// No ordinary word or number is this long.
const SHORTEST_RANDOM: usize = 15;
/// What examples and defaults are made of.
const STOCK_WORDS: &str = "123456 12345678 admin api app change changeme db default dev development \
    dummy example guest here key local localhost me my mysql pass passwd password postgres production \
    pwd root secret super test testing token user your";
/// In text that is only known by its form, these show an example or a name from the code.
const SIGNS_OF_AN_EXAMPLE: &str = "passw secret token apikey test example dummy fake sample mock your change xxx 12345 abcd abc1 foo base64";
const SWITCHES: &str = "0 1 false nil no none null off on true yes ~ { } [ ] | > |- >-";

fn has(value: &[u8], kind: fn(&u8) -> bool) -> bool {
    value.iter().any(kind)
}

pub(crate) fn has_letters_and_digits(value: &[u8]) -> bool {
    has(value, u8::is_ascii_digit) && has(value, u8::is_ascii_alphabetic)
}

pub(crate) fn is_a_stock_word(value: &[u8]) -> bool {
    str::from_utf8(value).is_ok_and(|value| is_in(STOCK_WORDS, value))
}

/// The frame of a private key is not, and a whole key with `\n` in it is found by its form.
pub(crate) fn may_be_secret(line: &[u8]) -> bool {
    !line.is_empty()
        && !is_in(SWITCHES, &String::from_utf8_lossy(line))
        && !line.starts_with(b"-----")
}

/// Masking it wherever it turns up would garble other text.
pub(crate) fn is_too_plain(value: &[u8], secrecy: Secrecy) -> bool {
    let text = String::from_utf8_lossy(value);
    let is_short = value.len() < SHORTEST_RANDOM;
    let is_a_word =
        text.chars().all(char::is_alphabetic) && words(&text).len() == 1 && can_be_spoken(&text);
    let is_made_of =
        |signs: &str| text.chars().all(|it| it.is_alphanumeric() || signs.contains(it));
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_a_number = digits == value.len() && (digits < 8 || secrecy == Secrecy::Likely);
    let is_stock = is_made_of("_-") && words(&text).iter().all(|word| is_in(STOCK_WORDS, word));
    // As `created_at` or `auth.User`.
    let is_an_identifier =
        secrecy == Secrecy::Likely && digits == 0 && is_made_of("_.") && text.contains(['_', '.']);
    value.len() < SHORTEST_VALUE
        || is_short && (is_a_word || is_a_number)
        || is_a_stock_word(value)
        || is_stock && digits < 5
        || is_an_identifier
}

/// Random letters mostly have a longer run of consonants than a word has.
fn can_be_spoken(word: &str) -> bool {
    word.split(|letter: char| "aeiouyAEIOUY".contains(letter) || !letter.is_ascii())
        .all(|run| run.len() < 5)
}

/// Such as `${PASSWORD}`, `{password}`, `<password>`, `%s` or `****`.
pub(crate) fn is_a_template(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        name.iter().all(|&it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_')
    };
    match value {
        [b'$' | b'#' | b'%', b'{' | b'(', ..]
        | [b'{', b'{' | b'%', ..]
        | [b'<', b'%', ..]
        | b"%s" => true,
        [b'{', .., b'}'] | [b'[', .., b']'] | [b'<', .., b'>'] | [b'%', .., b'%'] => true,
        // As HTML has it.
        [b'&', b'l', b't', b';', ..] => true,
        // Code that puts a string together.
        [b'\'' | b'"', b'+' | b'.', ..] => true,
        [b'$', name @ ..] if name.first().is_some_and(u8::is_ascii_alphabetic) => is_variable(name),
        _ => value.iter().all(|byte| b"*xX.".contains(byte)),
    }
}

/// A path says where a secret is, and `${OTHER}` that another variable has it.
pub(crate) fn refers_elsewhere(value: &[u8]) -> bool {
    let is_in_a_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    // Base64 may start with a slash too, but it has capitals and no dot.
    let is_base64 = !value.contains(&b'.') && has(value, u8::is_ascii_uppercase);
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| {
        value.strip_prefix(start.as_bytes()).is_some_and(|rest| rest.iter().all(is_in_a_path))
    });
    is_path && !is_base64 || matches!(value, [b'$', b'{', .., b'}'] | [b'$', b'(', .., b')'])
}

/// Whether a value that may be anywhere, source code included, was chosen as a password or made as a token.
pub(crate) fn looks_real(value: &[u8], shortest: usize) -> bool {
    let signs = value.iter().filter(|byte| b"!#$%&*+=?@^".contains(byte)).count();
    let is_mixed = has_letters_and_digits(value) || signs >= 3 && value.len() >= 32;
    let lowercase = value.to_ascii_lowercase();
    // A long random value may hold a short word by chance.
    let shows = |sign: &str| {
        (sign.len() > 4 || value.len() < 32) && find(&lowercase, sign.as_bytes()).is_some()
    };
    value.len() >= shortest
        && is_mixed
        && value.iter().all(u8::is_ascii_graphic)
        && !is_a_template(value)
        && !refers_elsewhere(value)
        && find(value, b"://").is_none()
        && !SIGNS_OF_AN_EXAMPLE.split(' ').any(shows)
}

/// Like a name in code: a few words, of which one may end in a short number, as `sha256_digest` does.
pub(crate) fn reads_like_a_name(value: &[u8]) -> bool {
    let is_in_a_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-:*&".contains(byte);
    let numbers: Vec<_> =
        value.split(|byte| !byte.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
    let is_a_size = |number: &&[u8]| {
        number.len() == 1
            || is_in("16 32 64 128 256 384 509 512 25519", &String::from_utf8_lossy(number))
    };
    value.iter().all(is_in_a_name) && numbers.len() <= 2 && numbers.iter().all(is_a_size)
}

/// The same for `shop-front`, `shop_front` and `ShopFront`.
pub(crate) fn as_a_name(value: &[u8]) -> Vec<u8> {
    value.iter().filter(|byte| !b"-_".contains(byte)).map(u8::to_ascii_lowercase).collect()
}
