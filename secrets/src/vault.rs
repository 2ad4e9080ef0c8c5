//! What one launch knows of secrets.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Variable;
use crate::names::{Secrecy, is_in, secrecy, words};
use crate::placeholder::{self, Placeholder};
use crate::reader::Reader;
use crate::scanner::Scanner;
use crate::sighting::{Sighting, line_before};
use crate::surroundings::{awaits_a_url_password, is_a_word};
use crate::values::{as_a_name, is_too_plain};
use crate::variables::Known;

/// Output may hold any number of tokens. The latest of this many bytes can always be turned back.
const REMEMBERED_BYTES: usize = 4 << 20;
/// What remembering a secret costs beside its bytes, roughly.
const OVERHEAD: usize = 256;
/// The latest of this many are kept for each secret.
const MOST_SIGHTINGS: usize = 64;

/// How the names end whose values are names in the project.
const LABELS: &str = "NAME USER USERNAME DATABASE DB HOST";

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

/// How far a known value is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Everywhere,
    /// It is short, an ordinary word or a name in the project.
    BesideItsName,
    Exempt,
}

/// A name whose value the vault has been taught.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// `None` for the environment.
    pub file: Option<PathBuf>,
    pub name: String,
    pub extent: Extent,
}

type Secrets = HashMap<Placeholder, Secret>;

struct State {
    known: BTreeSet<Known>,
    /// `None` until it is needed, after something new was learnt.
    scanner: Option<Arc<Scanner>>,
    sources: BTreeSet<Source>,
    /// The names in the project, as [`as_a_name`] has them.
    project_names: HashSet<Vec<u8>>,
    exempt_names: Vec<String>,
    exempt_values: Vec<Vec<u8>>,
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
            scanner: None,
            sources: BTreeSet::new(),
            project_names: HashSet::new(),
            exempt_names: Vec::new(),
            exempt_values: Vec::new(),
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

    /// The values of these names are shown. It has to come before they are learnt.
    pub fn exempt(&self, names: &[String]) {
        self.state().exempt_names.extend_from_slice(names);
    }

    /// A value that is learnt later and equals one of these is masked only beside its name.
    pub fn note_project_names<'a>(&self, names: impl IntoIterator<Item = &'a [u8]>) {
        self.state().project_names.extend(names.into_iter().map(as_a_name));
    }

    /// From now on, masks the secrets among these variables of the environment.
    pub fn learn(&self, variables: &[Variable]) {
        self.learn_from(None, variables, false);
    }

    pub(crate) fn learn_from(
        &self,
        file: Option<&Path>,
        variables: &[Variable],
        is_wide: bool,
    ) -> bool {
        let state = &mut *self.state();
        // As in `DB_NAME=shop-front` beside `DB_PASSWORD=shop-front`.
        let is_a_label = |it: &&Variable| {
            secrecy(&it.name) == Secrecy::None
                && words(&it.name).last().is_some_and(|last| is_in(LABELS, last))
        };
        state
            .project_names
            .extend(variables.iter().filter(is_a_label).map(|it| as_a_name(&it.value)));
        let (mut has_secrets, known_before) = (false, state.known.len());
        for variable in variables {
            let mut known =
                variable.known(&|value| state.project_names.contains(&as_a_name(value)));
            let extent = match known.iter().map(|it| it.secret_from).min() {
                _ if state
                    .exempt_names
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(&variable.name)) =>
                {
                    Extent::Exempt
                }
                None => continue,
                Some(0) => Extent::Everywhere,
                Some(_) => Extent::BesideItsName,
            };
            has_secrets = true;
            state.sources.insert(Source {
                file: file.map(Into::into),
                name: variable.name.clone(),
                extent,
            });
            if extent == Extent::Exempt {
                state.exempt_values.push(variable.value.clone());
                state.exempt_values.dedup();
                continue;
            }
            known.extend(Vec::from_iter(known.iter().filter(|_| is_wide).map(Known::widened)));
            for known in known {
                if !state.known.contains(&known) {
                    let bytes = known.text[known.secret_from..].to_vec();
                    let name = placeholder::of(&self.key, &bytes);
                    let before = state.find(&name).cloned().unwrap_or_default();
                    let unescaped = known.unescaped.clone().or(before.unescaped);
                    state.taught.insert(name, Secret { bytes, unescaped, ..before });
                    state.known.insert(known);
                }
            }
        }
        if state.known.len() > known_before {
            state.scanner = None;
        }
        has_secrets
    }

    pub fn sources(&self) -> Vec<Source> {
        self.state().sources.iter().cloned().collect()
    }

    /// Whether `bytes`, after the text `before`, belong to an exempt name and to no other.
    pub(crate) fn is_exempt(&self, bytes: &[u8], before: &[u8]) -> bool {
        let state = self.state();
        if state.exempt_names.is_empty() || bytes.starts_with(placeholder::PREFIX.as_bytes()) {
            return false;
        }
        let line = String::from_utf8_lossy(line_before(before));
        let lead = line.trim_end_matches(|it: char| !it.is_alphanumeric());
        let name = lead.rsplit(|it: char| !it.is_alphanumeric() && !"_-.".contains(it)).next();
        let is_named = state
            .exempt_names
            .iter()
            .any(|it| name.is_some_and(|name| it.eq_ignore_ascii_case(name)));
        let is_in_a_value =
            state.exempt_values.iter().any(|value| memchr::memmem::find(value, bytes).is_some());
        (is_named || is_in_a_value)
            && !state.taught.contains_key(&placeholder::of(&self.key, bytes))
    }

    /// Whether other text may have this value by chance.
    pub(crate) fn is_ordinary(&self, value: &[u8]) -> bool {
        is_too_plain(value, Secrecy::Likely)
            || self.state().project_names.contains(&as_a_name(value))
    }

    pub(crate) fn scanner(&self) -> Arc<Scanner> {
        let State { scanner, known, .. } = &mut *self.state();
        scanner.get_or_insert_with(|| Arc::new(Scanner::new(&*known))).clone()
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
