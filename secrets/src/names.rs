//! What a name says of its value.

/// A name has a secret if one of its words ends in one of these, as in PGPASSWORD.
const SURE_ENDINGS: &str =
    "APIKEY CREDENTIAL CREDENTIALS PASS PASSPHRASE PASSWD PASSWORD PWD SECRET SECRETS TOKEN";
/// It may have one if a word is one of these, or ends in KEY.
const LIKELY_WORDS: &str = "AUTH AUTHORIZATION COOKIE CREDS DSN KEYS PAT PEPPER PW SALT WEBHOOK";
/// A name that ends in one of these is about a secret, and does not hold it.
const ABOUT_A_SECRET: &str = "AGE ALGORITHM ASKPASS BACKEND CLASS COLUMN DAYS DIR DOMAIN DRIVER ENABLED \
    ENDPOINT EXPIRATION EXPIRES EXPIRY FIELD FILE HEADER HOST ID IN ISSUER LABEL LENGTH LIFETIME METHOD \
    MINUTES MODE MODEL NAME PATH POLICY PORT PREFIX PROVIDER REF REGION ROUNDS SECONDS SIZE SOCK STRATEGY \
    TABLE TIMEOUT TTL TYPE URI URL USER USERNAME VERSION";
const NO_SECRETS: &str = "PWD OLDPWD PROXY_PASS FASTCGI_PASS UWSGI_PASS";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Secrecy {
    None,
    Likely,
    Sure,
}

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Also splits `camelCase`, and leaves out the digits that end a word.
pub(crate) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_uppercase() } else { ' ' });
        last = letter;
    }
    spaced
        .split_whitespace()
        .map(|word| word.trim_end_matches(char::is_numeric).to_owned())
        .collect()
}

pub(crate) fn secrecy(name: &str) -> Secrecy {
    let words = words(name);
    let has = |test: fn(&str) -> bool| words.iter().any(|word| test(word));
    // A webhook's URL is all that it takes to use it.
    let is_about_one = words.last().is_some_and(|last| is_in(ABOUT_A_SECRET, last))
        && !words.ends_with(&["WEBHOOK".into(), "URL".into()]);
    if is_about_one || is_in(NO_SECRETS, name) || has(|word| is_in("PUBLIC PUBLISHABLE", word)) {
        Secrecy::None
    } else if has(|word| SURE_ENDINGS.split(' ').any(|ending| word.ends_with(ending))) {
        Secrecy::Sure
    } else if has(|word| is_in(LIKELY_WORDS, word) || word.ends_with("KEY")) {
        Secrecy::Likely
    } else {
        Secrecy::None
    }
}
