use super::*;

const CONFIG: &str = r#"
    [defaults]
    trash_expiry_days = 1
    allow_paths = ["/default"]
    [targets."web:/srv/app"]
    trash_expiry_days = 3
    allow_paths = ["/app"]
    [targets.web]
    trash_expiry_days = 2
    guard = "off"
    [targets."local://"]
    trash_expiry_days = 4
"#;

fn read(config: &str, target: Option<&str>) -> Result<Settings> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("config.toml"), config).unwrap();
    let folder = Folder { path: home.path().to_owned(), ssh_config: None };
    settings_for(&folder, target.map(|target| target.parse().unwrap()).as_ref())
}

#[test]
fn the_closest_match_wins_wherever_it_stands() {
    for (target, days) in
        [(Some("db"), 1), (Some("me@web:/other"), 2), (Some("web:/srv/app"), 3), (None, 4)]
    {
        assert_eq!(read(CONFIG, target).unwrap().trash_expiry_days(), days, "{target:?}");
    }
}

#[test]
fn an_upper_layer_replaces_values_and_adds_paths() {
    let below = read(CONFIG, Some("web:/srv/app")).unwrap();
    assert!(!below.guard_is_on());
    let flags: Settings = toml::from_str("guard = 'on'\nallow_paths = ['/flag']").unwrap();
    let settings = flags.over(below);
    assert!(settings.guard_is_on());
    assert_eq!(settings.trash_expiry_days(), 3);
    assert_eq!(settings.allow_paths(), ["/default", "/app", "/flag"].map(PathBuf::from));
}

#[test]
fn a_fault_names_its_line() {
    for config in ["[defaults]\ngaurd = 'on'", "\nversion = 2", "[defaults]\ntrash_budget = 'lots'"]
    {
        let error = read(config, None).unwrap_err().to_string();
        assert!(error.contains("line 2"), "{error}");
    }
}
