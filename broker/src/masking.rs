//! `--secrets mask` on one machine: finds out what its secrets are, and keeps them from the model.

mod lookout;
mod server;
mod streams;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
pub use reach_secrets::{CannotRestore, Masker, Vault};
use reach_secrets::{PREFIX, Variable};
use reach_transport::random_token;
use serde::{Deserialize, Serialize};

use crate::{Machine, store};
use lookout::Lookout;

pub struct Masking {
    lookout: Arc<Lookout>,
    count: Arc<AtomicUsize>,
}

#[derive(Serialize, Deserialize)]
struct Key {
    key: String,
}

/// It lasts, so that a resumed conversation's placeholders still mean the same.
fn key(reach_home: &Path) -> Result<String> {
    let path = reach_home.join("placeholder-key.json");
    let _turn = store::lock(&path.with_extension("lock"))?;
    if let Some(Key { key }) = store::load(&path)? {
        return Ok(key);
    }
    let key = random_token() + &random_token();
    store::save(&path, &Key { key: key.clone() }).map(|()| key)
}

impl Masking {
    /// `given` are the variables of `--env`. Fails unless the machine's secrets could be looked up.
    pub fn set_up(
        machine: Arc<dyn Machine>,
        reach_home: &Path,
        given: &[(String, String)],
    ) -> Result<Self> {
        let vault = Vault::new(key(reach_home)?.as_bytes());
        let variable = |(name, value): &(String, String)| Variable {
            name: name.clone(),
            value: value.clone().into(),
        };
        vault.learn(&given.iter().map(variable).collect::<Vec<_>>());
        Ok(Self { lookout: Arc::new(Lookout::start(machine, vault)?), count: Arc::default() })
    }

    /// Starts to read the `.env` files again, with any that are new in `folder`. It runs beside
    /// whatever the caller does next, and so adds no round trip.
    pub fn look_again(&self, folder: &Path) {
        self.lookout.look_again(folder);
    }

    /// Waits for [`Self::look_again`].
    pub fn vault(&self) -> &Vault {
        self.lookout.vault()
    }

    /// As it is now, for turning back placeholders that have been given out already.
    pub fn vault_so_far(&self) -> &Vault {
        self.lookout.vault_so_far()
    }

    /// A line for each thing that masking has been found not to cover since this was last asked.
    pub fn take_gaps(&self) -> Vec<String> {
        self.lookout.take_gaps()
    }

    /// How many secrets have been replaced in commands' output.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }

    pub fn briefing() -> String {
        format!(
            "## Secrets\n\n\
             - You see each password, token and key as a placeholder: `{PREFIX}` and twelve digits. The files \
             hold the real values, so nothing is wrong with them. One value always has the same placeholder.\n\
             - Use a placeholder as you would the value, in commands and in what you write or edit. reach puts \
             the value there, quoted. Where that is not safe, it refuses and says what to do instead.\n\
             - Do not try to see a value, for instance by encoding it or printing it in pieces.\n"
        )
    }
}
