//! A line on the terminal that counts what has been copied.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::note;

pub struct Progress {
    bar: ProgressBar,
    files: AtomicU64,
}

impl Default for Progress {
    fn default() -> Self {
        let bar = ProgressBar::no_length().with_style(style("")).with_message("0");
        Self { bar, files: AtomicU64::new(0) }
    }
}

fn style(share: &str) -> ProgressStyle {
    let template = format!("{{msg}} file(s), {{bytes}}{share}, {{bytes_per_sec}}");
    ProgressStyle::with_template(&template).expect("the template is well formed")
}

impl Progress {
    pub fn show<T>(work: impl FnOnce(&Self) -> T) -> T {
        let progress = Self::default();
        let result = work(&progress);
        progress.bar.abandon();
        result
    }

    pub fn expect_bytes(&self, total: u64) {
        self.bar.set_length(total);
        self.bar.set_style(style(" ({percent}%)"));
    }

    pub fn note(&self, text: String) {
        self.bar.suspend(|| note(text));
    }

    /// Counts one file, and its bytes as they are read.
    pub fn counting<R: Read>(&self, content: R) -> impl Read {
        self.bar.set_message((self.files.fetch_add(1, Relaxed) + 1).to_string());
        self.bar.wrap_read(content)
    }
}
