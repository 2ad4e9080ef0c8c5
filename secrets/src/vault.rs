//! What one launch knows of secrets.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::placeholder::{self, Placeholder};
use crate::scanner::Scanner;
use crate::surroundings::Surroundings;
use crate::variables::Known;
use crate::{Masker, Variable};

/// Output may hold any number of tokens. The latest of this many bytes can always be turned back.
const REMEMBERED_BYTES: usize = 4 << 20;
/// What remembering a secret costs beside its bytes, roughly.
const OVERHEAD: usize = 128;

/// A clone is the same vault.
#[derive(Clone)]
pub struct Vault {
    key: Arc<[u8]>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone)]
pub(crate) struct Secret {
    pub bytes: Vec<u8>,
    /// Where these very bytes have stood, and so may stand again.
    pub seen_in: Vec<Surroundings>,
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
            let bytes = known.text[known.secret_from..].to_vec();
            if state.known.insert(known) {
                let name = placeholder::of(&self.key, &bytes);
                let seen_in = state.find(&name).map(|it| it.seen_in.clone()).unwrap_or_default();
                state.taught.insert(name, Secret { bytes, seen_in });
                is_news = true;
            }
        }
        if is_news {
            state.scanner = Arc::new(Scanner::new(&state.known));
        }
    }

    pub fn masker(&self) -> Masker {
        Masker::new(self.clone())
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut masker = self.masker();
        let mut masked = masker.push(text).to_vec();
        masked.extend_from_slice(masker.flush());
        masked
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

    pub(crate) fn keep(&self, bytes: &[u8], surroundings: Surroundings) -> Placeholder {
        let name = placeholder::of(&self.key, bytes);
        let mut state = self.state();
        let secret = state.remember(name, bytes);
        if !secret.seen_in.contains(&surroundings) {
            secret.seen_in.push(surroundings);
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
        let new = || Secret { bytes: bytes.to_vec(), seen_in: Vec::new() };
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
