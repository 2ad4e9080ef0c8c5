//! The files that hold secrets, and how each kind is read.

use std::path::Path;
use std::sync::LazyLock;

use globset::{Glob, GlobSet};

use crate::env_file::in_env_file;
use crate::formats::setting::{self, Reading, Setting, is_in_a_name};
use crate::formats::{Text, private_key};
use crate::names::{Secrecy, secrecy, words};
use crate::values::{has_letters_and_digits, is_a_template, looks_real};
use crate::variables::{Origin, Variable};

/// These are lists of patterns for a file's name, as `find` and a shell take them.
pub const ENV_FILES: &str = ".env* *.env";
pub const CONFIG_FILES: &str = "*.yml *.yaml *.json *.toml *.ini *.cfg *.cnf *.conf *.config *.properties \
    *.xml *.tfvars *.tfstate *config*.php *settings*.php database.php env.php .env.local.php *settings.py \
    config.py .npmrc .pypirc .netrc .pgpass .git-credentials .htpasswd credentials secrets \
    *.pem *.key *.p8 *.ppk id_* *_key *-key *_rsa *_ed25519";
/// Templates, and the lists of packages, where `jsonwebtoken` is no secret's name.
pub const PASSED_OVER: &str = "*.example *.sample *.template *.dist *.example.* *.sample.* *-sample.* *.pub \
    package.json package-lock.json pnpm-lock.yaml composer.json tsconfig*.json";
/// In these folders, a config file belongs to someone else's code, a test or a translation.
pub const OTHERS_FOLDERS: &str = "vendor target dist build .venv venv .cache .local test tests spec \
    __tests__ fixtures testdata examples docs locale locales lang i18n translations";
/// Below the home folder.
pub const HOME_FILES: &str = ".aws/credentials .aws/config .netrc .pgpass .my.cnf .npmrc .yarnrc.yml .pypirc \
    .docker/config.json .kube/config .git-credentials .config/git/credentials .config/gh/hosts.yml \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties \
    .composer/auth.json .config/composer/auth.json .s3cfg .vault-token .config/rclone/rclone.conf \
    .config/gcloud/application_default_credentials.json .terraform.d/credentials.tfrc.json .ssh/id_* .ssh/*.pem .ssh/*_key";

const SHORTEST_KEY_LINE: usize = 16;

fn patterns(list: &str) -> GlobSet {
    let globs = list.split_whitespace().filter_map(|pattern| Glob::new(pattern).ok());
    GlobSet::new(globs).unwrap_or_default()
}

static ENV: LazyLock<GlobSet> = LazyLock::new(|| patterns(ENV_FILES));
static CONFIG: LazyLock<GlobSet> = LazyLock::new(|| patterns(CONFIG_FILES));
static PASSED: LazyLock<GlobSet> = LazyLock::new(|| patterns(PASSED_OVER));

/// Whether its name says that `path` may hold secrets.
pub fn may_hold_secrets(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_in_home = HOME_FILES.split_whitespace().any(|file| path.ends_with(file));
    (ENV.is_match(name) || CONFIG.is_match(name) || is_in_home) && !is_passed_over(path)
}

pub fn is_passed_over(path: &Path) -> bool {
    PASSED.is_match(path.file_name().unwrap_or_default())
}

pub fn is_env_file(path: &Path) -> bool {
    ENV.is_match(path.file_name().unwrap_or_default())
        && path.extension().is_none_or(|it| it != "php")
}

/// `text` is in UTF-8, or in an encoding that has ASCII as it is.
pub(crate) fn variables_in(path: &Path, text: &[u8]) -> Vec<Variable> {
    let fixed = |name: &str, value: &[u8]| Variable::new(name, value, Origin::Login);
    let lines = || text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let mut variables = match &*path.file_name().unwrap_or_default().to_string_lossy() {
        _ if is_env_file(path) => in_env_file(text),
        ".vault-token" => vec![fixed("token", text.trim_ascii())],
        ".pgpass" => {
            let password = |line| <[u8]>::splitn(line, 5, |&byte| byte == b':').nth(4);
            lines().filter_map(|line| Some(beside("password", line, password(line)?))).collect()
        }
        ".netrc" => lines().flat_map(in_netrc).collect(),
        _ => {
            let urls =
                lines().filter(|line| line.starts_with(b"http")).map(|url| fixed("url", url));
            let is_code = path.extension().is_some_and(|it| it == "php" || it == "py");
            settings(text, is_code).chain(urls).collect()
        }
    };
    let key_lines = private_key::lines_in(text).filter(|line| line.len() >= SHORTEST_KEY_LINE);
    variables.extend(key_lines.map(|line| fixed("private key", line)));
    variables
}

/// For a `value` that ends `text`.
fn beside(name: &str, text: &[u8], value: &[u8]) -> Variable {
    Variable::new(name, value, Origin::After(text[..text.len() - value.len()].to_vec()))
}

fn in_netrc(line: &[u8]) -> Option<Variable> {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let value = words.by_ref().skip_while(|word| *word != b"password").nth(1)?;
    let value = value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(value);
    Some(Variable::new("password", value, Origin::After(b"password ".to_vec())))
}

fn settings(bytes: &[u8], is_code: bool) -> impl Iterator<Item = Variable> {
    let text = Text { bytes, is_whole: true };
    let is_a_start =
        |&at: &usize| is_in_a_name(bytes[at]) && (at == 0 || !is_in_a_name(bytes[at - 1]));
    (0..bytes.len()).filter(is_a_start).filter_map(move |start| {
        let name = start..text.run_end(start, is_in_a_name);
        let Reading::Whole(Setting { mut value, is_quoted }) = setting::read(text, &name) else {
            return None;
        };
        let line_start =
            bytes[start.saturating_sub(80)..start].rsplit(|&byte| byte == b'\n').next()?;
        if !is_quoted && line_start.iter().all(|byte| b" \t-#;\xef\xbb\xbf".contains(byte)) {
            let rest = &bytes[value.start..text.run_end(value.start, |byte| byte != b'\n')];
            let comment =
                rest.windows(2).position(|pair| matches!(pair, [b' ' | b'\t', b'#' | b';']));
            value.end = value.start + rest[..comment.unwrap_or(rest.len())].trim_ascii_end().len();
        }
        let (lead, value) = (&bytes[start..value.start], &bytes[value]);
        let name = str::from_utf8(&bytes[name]).ok()?;
        ((is_quoted || !is_code) && holds_a_secret(name, value, is_quoted))
            .then(|| Variable::new(name, value, Origin::After(lead.to_vec())))
    })
}

/// Configs also have labels, references and keys that open nothing.
fn holds_a_secret(name: &str, value: &[u8], is_quoted: bool) -> bool {
    let text = String::from_utf8_lossy(value);
    let is_text = !has_letters_and_digits(value) && {
        let repeats_its_name = words(&text).iter().any(|word| words(name).contains(word));
        repeats_its_name
            || text.contains(' ') && !is_quoted
            || text.ends_with(['.', '?'])
            || text.starts_with(':')
    };
    let is_notation =
        !is_quoted && text.starts_with(['!', '*', '&', '[', '{']) && !has_letters_and_digits(value);
    let is_a_version =
        text.trim_start_matches(['^', '~', '>', '=']).split('.').all(|it| it.parse::<u8>().is_ok());
    let is_a_command = text.contains("${")
        || text.contains("{{")
        || text.contains("<%")
        || text.starts_with("ENC[");
    match secrecy(name) {
        _ if value.is_empty() || is_a_template(value) && !text.contains(":-") => false,
        Secrecy::None => text.contains("://") && text.contains('@'),
        Secrecy::Likely => {
            looks_real(value, 16)
                && (!name.eq_ignore_ascii_case("key") || !text.contains(['.', '-', '/']))
        }
        Secrecy::Sure => {
            !is_text && !is_notation && !is_a_version && (!is_a_command || text.contains(":-"))
        }
    }
}
