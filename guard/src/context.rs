use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

/// What a line belongs to, beside its [`crate::Policy`]. The default is a line that stands alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Context {
    /// An id from [`new_id`]. The lines of one launch share what they have made outside the workspace.
    pub launch: Option<String>,
    /// An id from [`new_id`]. Without one, the line is a turn by itself.
    pub turn: Option<String>,
    /// Paths that the operator has allowed while the launch runs. These may themselves be removed.
    pub granted: Vec<PathBuf>,
    /// How the operator starts reach for this place, as in `reach web:/srv/app`.
    pub operator_command: String,
    /// Whether the launch lasts, so that `reach allow` can still help a refused line.
    pub can_allow: bool,
    /// For the trash and the checkpoints together. The default depends on the file system.
    pub budget_bytes: Option<u64>,
    /// The words that start a rewritten line's shell, such as `env` and variables.
    pub through: Vec<std::ffi::OsString>,
    /// The kernel's boundary, where there is one.
    pub enclosure: Option<crate::Enclosure>,
    /// Whether the model has been told that what a line destroys is kept.
    pub is_briefed: bool,
    /// A copy of the script that no confined command can change. Nothing outside the boundary runs another.
    pub sheltered_script: Option<PathBuf>,
    /// What the history keeps in place of a line that holds secrets.
    pub masked_line: Option<Vec<u8>>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            launch: None,
            turn: None,
            granted: Vec::new(),
            operator_command: "reach".to_owned(),
            can_allow: false,
            budget_bytes: None,
            through: Vec::new(),
            enclosure: None,
            is_briefed: false,
            sheltered_script: None,
            masked_line: None,
        }
    }
}

/// An id for an entry, a turn or a launch.
pub fn new_id() -> String {
    id_at(SystemTime::now())
}

/// The UTC date and time, then the microsecond and a random number, so that ids sort by age. The
/// number is never 0, which marks the changes that were found before a line.
fn id_at(now: SystemTime) -> String {
    let elapsed = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let stamp = humantime::format_rfc3339_seconds(UNIX_EPOCH + elapsed).to_string();
    let digits: String = stamp.chars().filter(char::is_ascii_digit).collect();
    let (date, time) = digits.split_at(8);
    let number = 1 + RandomState::new().hash_one(0) % 0xfff;
    format!("{date}-{time}-{:05x}{number:03x}", elapsed.subsec_micros())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ids_sort_by_age() {
        let new_year = UNIX_EPOCH + Duration::from_secs(1_767_225_600);
        let at = |micros| id_at(new_year + Duration::from_micros(micros));
        assert!(at(0).starts_with("20260101-000000-00000"));
        assert!([at(9), at(10), at(999_999), at(1_000_000)].is_sorted());
    }
}
