//! The folders that checkpoints leave out, because a tool can make them again.

use crate::path::Path;

/// Only one tool uses each of these names, for what it would rather not work out again.
pub const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .parcel-cache .turbo";

/// Names that count only beside a proof: one of the files, from the folder itself.
pub const PROVEN: &[(&str, &str)] = &[
    (
        "node_modules",
        ".package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml ../package-lock.json ../yarn.lock ../pnpm-lock.yaml ../bun.lock",
    ),
    ("site-packages", "../../../pyvenv.cfg"),
    ("deps incremental .fingerprint build", "../.cargo-lock"),
    ("CMakeFiles", "cmake.check_cache CMakeDirectoryInformation.cmake"),
    (".next", "build-manifest.json"),
    (".nuxt", "nuxt.d.ts"),
    (".gradle", "../settings.gradle ../settings.gradle.kts ../build.gradle"),
];

pub(crate) fn is_cache(path: &Path) -> bool {
    CACHES.split(' ').any(|name| name.as_bytes() == path.name())
}

/// `find`'s words for a folder of output.
pub(crate) fn tests() -> Vec<String> {
    let named = |names: &str| {
        // Each proof costs a process, and many projects have folders with cargo's names.
        let test = |name: &str| match name {
            "deps" | "build" => format!("-name\n{name}\n-path\n*/target/*"),
            _ => format!("-name\n{name}"),
        };
        format!("(\n{}\n)", names.split(' ').map(test).collect::<Vec<_>>().join("\n-o\n"))
    };
    let proven = PROVEN.iter().map(|(names, proofs)| {
        let script =
            format!("for proof in {proofs}; do [ ! -e \"$0/$proof\" ] || exit 0; done; exit 1");
        format!("{}\n-exec\n/bin/sh\n-c\n{script}\n{{}}\n;", named(names))
    });
    let tests: Vec<_> = [named(CACHES)].into_iter().chain(proven).collect();
    tests.join("\n-o\n").lines().map(str::to_owned).collect()
}
