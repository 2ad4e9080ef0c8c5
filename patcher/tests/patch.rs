use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use reach_patcher::{Error, Feature, Marks, Unsupported, inspect, patch, survey};

const PROBE: &str = r#"["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"]"#;

fn bundle(text: impl AsRef<[u8]>) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("main.mjs");
    fs::write(&path, text).unwrap();
    (folder, path)
}

fn is_subsequence(short: &str, long: &str) -> bool {
    let mut rest = long.chars();
    short.chars().all(|wanted| rest.any(|found| found == wanted))
}

#[test]
fn finds_probes_in_any_spelling_and_only_adds_bytes() {
    for probe in [
        PROBE,
        "['/bin/bash','/usr/bin/bash','/usr/local/bin/bash',]",
        "[ /* é */ `/bin/bash`, // one\r\n\t\"\\x2fusr/bin/bash\",\n('/usr/local/bin/bash') ]",
    ] {
        let source = format!(
            "#!/usr/bin/env node\n// ünï {PROBE}\nconst text = '{PROBE}', other = \"/bin/sh\";\n\
             await 0;\nfunction a(){{for(const p of{probe})return p;return'/bin/sh'}}\n\
             export const b = () => {probe}.find(Boolean)\n// end"
        );
        let (_folder, path) = bundle(&source);
        let before = patch(&path).unwrap();
        assert_eq!((before.shell_probes, before.unpatched), (2, 3), "{probe}");
        let once = fs::read_to_string(&path).unwrap();
        assert!(is_subsequence(&source, &once));
        assert!(once.contains(&format!("const text = '{PROBE}', other = \"/bin/sh\";")));
        assert_eq!(patch(&path).unwrap().unpatched, 0);
        assert_eq!(fs::read_to_string(&path).unwrap(), once);
    }
}

#[test]
fn a_probe_that_only_prefers_the_shim_is_not_patched() {
    let (_folder, path) =
        bundle(format!("const c = [process.env.KIMI_SHELL_PATH, {};", &PROBE[1..]));
    assert_eq!(inspect(&path).unwrap().unpatched, 1);
}

#[test]
fn keeps_the_mode_and_the_link() {
    let (folder, path) = bundle(format!("\u{feff}const c = {PROBE};"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o751)).unwrap();
    let link = folder.path().join("kimi");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    patch(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(inspect(&path).unwrap().unpatched, 0);
    assert!(fs::read_to_string(&path).unwrap().ends_with(&format!(": {PROBE});")));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn reports_what_the_file_seam_lacks() {
    let (_folder, path) = bundle(format!(
        "const c = {PROBE}; const workDir = process.cwd();
         registerScopedService('app', IHostFileSystem$1, HostFileSystem$1);
         registerScopedService('session', IHostProcessService, AcpProcessService);
         class R {{ name = 'Read'; resolveExecution() {{}} }} class W {{ name = 'Write' }}"
    ));
    assert_eq!(patch(&path).unwrap().unpatched, 4);
    let missing = inspect(&path).unwrap().missing_for_files.join(" ");
    assert_eq!(missing, "IHostProcessService IHostEnvironment Write Edit Glob Grep ReadMediaFile");
}

const PROMPT: &str =
    "class H { async gate(ctx) { if (await this.runPromptSubmitHook(ctx)) return; } }";
const UNDO: &str = "async function undoByCount$1(host, count) {}
    async function command(host) { await undoByCount$1(host, 1); }
    const onSelect = (choice) => { undoByCount$1(host, choice.count).then(restore); };";
const SHELL_MODE: &str = "class T { async runShellCommandFromInput(line) {
    session.runShellCommand(line, { commandId }).then(show); } }";
const SCREEN: &str = "const tui = new KimiTUI(harness, {});";

#[test]
fn an_older_patch_still_routes_and_gains_the_operators_sites() {
    let (_folder, path) = bundle(format!("const c = {PROBE};"));
    assert!(!survey(&path).unwrap().is_routed);
    patch(&path).unwrap();
    let older = format!("{}{PROMPT}{UNDO}{SHELL_MODE}{SCREEN}", fs::read_to_string(&path).unwrap());
    fs::write(&path, &older).unwrap();
    let before = survey(&path).unwrap();
    assert_eq!((before.is_routed, before.report.unpatched, before.features), (true, 5, vec![]));

    patch(&path).unwrap();
    let once = fs::read_to_string(&path).unwrap();
    assert!(is_subsequence(&older, &once));
    assert_eq!(survey(&path).unwrap().features, Feature::ALL);
    assert_eq!(patch(&path).unwrap().unpatched, 0);
    assert_eq!(fs::read_to_string(&path).unwrap(), once);
}

#[test]
fn a_feature_needs_its_own_sites() {
    for (code, features) in [
        (PROMPT.to_owned(), &[Feature::Turns][..]),
        (format!("{PROMPT}{UNDO}"), &[Feature::Turns, Feature::RewindOnUndo]),
        (format!("{UNDO}{SHELL_MODE}"), &[Feature::ShellCommands]),
        (SCREEN.to_owned(), &[Feature::News]),
    ] {
        let (_folder, path) = bundle(format!("const c = {PROBE}; {code}"));
        patch(&path).unwrap();
        assert_eq!(survey(&path).unwrap().features, features, "{code}");
    }
}

#[test]
fn only_the_keyboards_shell_call_is_the_operators() {
    let (_folder, path) = bundle(format!(
        "const c = {PROBE};
         class Api {{ runShellCommandFromInput() {{}} run(line) {{ session.runShellCommand(line, {{}}); }} }}
         const route = (line) => session.runShellCommand(line, {{}});"
    ));
    patch(&path).unwrap();
    assert!(!fs::read_to_string(&path).unwrap().contains("reachOperator"));
}

#[test]
fn wrapped_sites_are_optional_and_nodes_functions_count_only_in_their_places() {
    let (_folder, path) = bundle(format!("const c = {PROBE};"));
    patch(&path).unwrap();
    let code = "async function handleFsMkdir(path) { await mkdir$1(path); }
        function save(path) { mkdir$1(path); createReadStream(path); }
        const terminal = new ProcessTerminal(), hint = `cd ${folder} && kimi --resume ${quote(id)}`;
        registerScopedService('app', IFlagService, FlagService);";
    fs::write(&path, fs::read_to_string(&path).unwrap() + code).unwrap();
    assert!(survey(&path).unwrap().is_routed && !Marks::read(&path).unwrap().has("mkdir"));

    assert_eq!(patch(&path).unwrap().unpatched, 4);
    assert_eq!(patch(&path).unwrap().unpatched, 0);
    let marks = Marks::read(&path).unwrap();
    let found: Vec<_> = reach_patcher::wrapped_names().filter(|name| marks.has(name)).collect();
    assert_eq!(found, ["ProcessTerminal", "mkdir", "IFlagService", "command"]);
}

#[test]
fn leaves_unsupported_files_alone() {
    let reason = |text: &[u8]| {
        let (_folder, path) = bundle(text);
        let Err(Error::Unsupported { reason, .. }) = patch(&path) else {
            panic!("{text:?} was accepted")
        };
        assert_eq!(fs::read(&path).unwrap(), text);
        reason
    };
    assert_eq!(reason(b""), Unsupported::NoSite);
    assert_eq!(reason(b"const shells = ['/bin/bash', '/bin/zsh'];"), Unsupported::NoSite);
    assert_eq!(reason(b"\x7fELF\x02\x01"), Unsupported::Native);
    assert_eq!(reason(b"\x89PNG\r\n"), Unsupported::NotText);
    for cut in ["function f() {", "const s = 'abc", "/* note", "const t = `a${", "<html>"] {
        let found = reason(format!("const c = {PROBE};\n{cut}").as_bytes());
        assert!(matches!(found, Unsupported::Syntax { line: 2, .. }), "{cut}: {found:?}");
    }
}
