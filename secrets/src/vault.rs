//! What one launch knows of secrets.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::env_file::in_env_file;
use crate::placeholder::{self, Placeholder};
use crate::restore::{Reader, awaits_a_url_password, is_a_word};
use crate::scanner::Scanner;
use crate::sighting::Sighting;
use crate::variables::Known;
use crate::{Masker, Variable};

/// Output may hold any number of tokens. The latest of this many bytes can always be turned back.
const REMEMBERED_BYTES: usize = 4 << 20;
/// What remembering a secret costs beside its bytes, roughly.
const OVERHEAD: usize = 256;
/// The latest of this many are kept for each secret.
const MOST_SIGHTINGS: usize = 64;

/// A clone is the same vault.
#[derive(Clone)]
pub struct Vault {
    key: Arc<[u8]>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
pub(crate) struct Secret {
    /// What the placeholder has replaced.
    pub bytes: Vec<u8>,
    /// What those mean, if they hold escapes.
    unescaped: Option<Vec<u8>>,
    pub sightings: Vec<Sighting>,
}

impl Secret {
    pub fn value(&self) -> &[u8] {
        self.unescaped.as_ref().unwrap_or(&self.bytes)
    }

    fn note(&mut self, sighting: Sighting) {
        self.sightings.retain(|earlier| *earlier != sighting);
        self.sightings.insert(0, sighting);
        self.sightings.truncate(MOST_SIGHTINGS);
    }
}

type Secrets = HashMap<Placeholder, Secret>;

struct State {
    known: BTreeSet<Known>,
    scanner: Arc<Scanner>,
    /// The values of variables, which are never forgotten.
    taught: Secrets,
    /// The others. When `recent` is full, it takes the place of `older`.
    recent: Secrets,
    recent_bytes: usize,
    older: Secrets,
}

impl Vault {
    /// With the same `key`, a secret always gets the same placeholder.
    pub fn new(key: &[u8]) -> Self {
        let state = State {
            known: BTreeSet::new(),
            scanner: Arc::new(Scanner::new([])),
            taught: Secrets::new(),
            recent: Secrets::new(),
            recent_bytes: 0,
            older: Secrets::new(),
        };
        Self { key: key.into(), state: Arc::new(Mutex::new(state)) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, masks the secrets among these values wherever they turn up.
    pub fn learn(&self, variables: &[Variable]) {
        let mut state = self.state();
        let mut is_news = false;
        for known in variables.iter().flat_map(Variable::known) {
            if state.known.contains(&known) {
                continue;
            }
            let bytes = known.text[known.secret_from..].to_vec();
            let name = placeholder::of(&self.key, &bytes);
            let before = state.find(&name).cloned().unwrap_or_default();
            let unescaped = known.unescaped.clone().or(before.unescaped);
            state.taught.insert(name, Secret { bytes, unescaped, ..before });
            is_news |= state.known.insert(known);
        }
        if is_news {
            state.scanner = Arc::new(Scanner::new(&state.known));
        }
    }

    /// Also notes how the file spells each secret, so that it can be written again as it is.
    pub fn learn_env_file(&self, text: &[u8]) {
        self.learn(&in_env_file(text));
        Masker::new(self.clone(), Some(Reader::Shell)).finish(text);
    }

    /// For a command's output.
    pub fn masker(&self) -> Masker {
        Masker::new(self.clone(), None)
    }

    /// What this makes of a file, [`Self::restore_in_file`] turns back exactly.
    pub fn masker_for_file(&self, path: &Path) -> Masker {
        Masker::new(self.clone(), Some(Reader::of_file(path)))
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        self.masker().finish(text)
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }

    /// For what a model has written, in which placeholders already stand for secrets.
    pub fn mask_around_placeholders(&self, text: &[u8]) -> Vec<u8> {
        let (mut masked, mut copied) = (Vec::new(), 0);
        for span in placeholder::find_all(text) {
            masked.extend(self.mask(&text[copied..span.start]));
            masked.extend_from_slice(&text[span.clone()]);
            copied = span.end;
        }
        [masked, self.mask(&text[copied..])].concat()
    }

    pub(crate) fn scanner(&self) -> Arc<Scanner> {
        self.state().scanner.clone()
    }

    /// `before` is the masked text that leads up to `bytes`.
    pub(crate) fn keep(&self, bytes: &[u8], before: &[u8], source: Option<Reader>) -> Placeholder {
        let name = placeholder::of(&self.key, bytes);
        let mut state = self.state();
        // Output that was masked once may be printed again, from Kimi's own files.
        if let (None, Ok(already)) = (source, bytes.try_into())
            && state.find(&already).is_some()
        {
            return already;
        }
        let secret = state.remember(name, bytes);
        if !is_a_word(bytes) {
            secret.note(Sighting::after(before, source));
            if awaits_a_url_password(before) && secret.unescaped.is_none() {
                secret.unescaped = Some(percent_encoding::percent_decode(bytes).collect());
            }
        }
        name
    }

    pub(crate) fn secret(&self, name: &[u8]) -> Option<Secret> {
        self.state().find(name.try_into().ok()?).cloned()
    }
}

impl State {
    fn find(&self, name: &Placeholder) -> Option<&Secret> {
        [&self.taught, &self.recent, &self.older].into_iter().find_map(|secrets| secrets.get(name))
    }

    fn remember(&mut self, name: Placeholder, bytes: &[u8]) -> &mut Secret {
        let new = || Secret { bytes: bytes.to_vec(), ..Secret::default() };
        if self.taught.contains_key(&name) {
            return self.taught.entry(name).or_insert_with(new);
        }
        if self.recent_bytes > REMEMBERED_BYTES {
            (self.older, self.recent_bytes) = (std::mem::take(&mut self.recent), 0);
        }
        self.recent.entry(name).or_insert_with(|| {
            self.recent_bytes += bytes.len() + OVERHEAD;
            self.older.remove(&name).unwrap_or_else(new)
        })
    }
}
