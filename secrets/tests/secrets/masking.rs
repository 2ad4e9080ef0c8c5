use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reach_secrets::Vault;

use crate::{noise, outline, vault_of};

const ENV_FILE: &str = "\u{feff}DB_PASSWORD=hunter2x\r\nexport API_TOKEN = \"with \\\"quotes\\\" $x\" # note\n\
    PGPASSWORD='it'\\''s long'\n# OLD_SECRET=retired-value\nPIN_PASS=4711\nPOSTGRES_PASSWORD=postgres\n\
    DATABASE_URL=mysql://app:p%40ss-word@db/app\nSIGNING_KEY=\"first-line-of-it\nsecond-line-of-it\"\n\
    BROKEN_KEY=\"never-closed\nLAST_SECRET=\"after-the-broken\"\nSALT=bare-value # a comment\n\
    HOST=db.internal\nTOKEN_URL=https://id.internal\nUSE_AUTH=true\nTLS_KEY=/etc/tls/a.pem\nMAX_TOKENS=100000\n\
    NEXT_PUBLIC_KEY=shown-to-all\nALIAS_SECRET=${DB_PASSWORD}\nEMPTY_SECRET=\nAUTHOR=someone-else\n\
    SLASHED_URL=postgres://app:Aq8/xT4@db/app\nJDBC=jdbc:pg://db/app?user=a&password=in-a-query\n\
    CONN=Server=db;User Id=sa;Password=in-a-list;\nDBPASS=run-together\rDB_PASSWORD2=numbered-1\n\
    privateKey=Camel-case\nREDIS_PASSWORD=${REDIS_PASSWORD:-a-default}\nexport K_PASS=semi-colon;\n\
    export I_TOKEN=first-of-2 J_TOKEN=second-of-2\nE_SECRET=caf\u{e9}-noir\nCACHE_KEY=session\n\
    SALT_ROUNDS=10\nSSH_KEY=/Users/me/.ssh/id";

fn key(label: &str, line_break: &str) -> String {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} {label}-----"));
    [begin, noise(64), format!("{}/+", noise(62)), "AbC=".to_owned(), end].join(line_break)
}

/// Each text, and what is left of it.
fn cases() -> Vec<(String, String)> {
    let github = format!("ghp_{}", noise(36));
    let jwt = format!("eyJ{}.eyJ{}.{}", noise(20), noise(30), noise(43));
    let outline_of_key = |label: &str, line_break: &str| {
        [&format!("-----BEGIN {label}-----"), "#", "#", "#", &format!("-----END {label}-----")]
            .join(line_break)
    };
    let mut cases = vec![
        (format!("token: {github}\n"), "token: #\n".to_owned()),
        (format!("\x1b[1;31m{jwt}\x1b[0m"), "\x1b[1;31m#\x1b[0m".into()),
        (format!(r#"{{"a":"x\n{jwt}"}} {jwt}."#), r#"{"a":"x\n#"} #."#.into()),
        (format!("id=AKIA{},", noise(16).to_uppercase()), "id=#,".into()),
        (format!("sk-{} sk_live_{}", noise(48), noise(24)), "# #".into()),
        (format!("xoxb-1234567890-{}", noise(24)), "#".into()),
        (format!("https://x:{github}@host/"), "https://x:#@host/".into()),
        (format!("OTHER_API_KEY=\"{}\"\n", noise(40)), "OTHER_API_KEY=\"#\"\n".into()),
        (
            format!("@@\n+{}", key("PRIVATE KEY", "\n+")),
            format!("@@\n+{}", outline_of_key("PRIVATE KEY", "\n+")),
        ),
        (key("PRIVATE KEY", ""), outline_of_key("PRIVATE KEY", "").replace("###", "#")),
        (
            format!("Private-Lines: 2\n{}\nAbC=\nPrivate-MAC: {}\n", noise(64), noise(40)),
            "Private-Lines: 2\n#\n#\nPrivate-MAC: #\n".into(),
        ),
        (format!("REACH_SECRET_{}", "0".repeat(12)), "#".into()),
    ];
    for line_break in [
        "\n",
        "\r\n",
        "\\n",
        " ",
        "\n    ",
        "\n    12\t",
        "\nkeys/a.pem:3:",
        "^M$\n",
        "\\\\n",
        "\"\n\"",
        "\x1b[m\n\x1b[32m+\x1b[m\x1b[32m",
    ] {
        for label in ["RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            cases.push((key(label, line_break), outline_of_key(label, line_break)));
        }
    }
    let written_out = [
        (
            "redis://:s3cr3t@cache:6379 and ftp://me:a@b@host",
            "redis://:#@cache:6379 and ftp://me:#@host",
        ),
        ("login with hunter2x, xhunter2xx", "login with #, x#x"),
        (r#"with "quotes" $x | with \"quotes\" $x | with \"quotes\" \$x"#, "# | # | #"),
        (r"it's long 'it'\''s long'", "# '#'"),
        ("retired-value p@ss-word p%40ss-word bare-value", "# # # #"),
        ("first-line-of-it\nsecond-line-of-it\nafter-the-broken", "#\n#\n#"),
        ("Aq8/xT4 in-a-query in-a-list run-together numbered-1 Camel-case", "# # # # # #"),
        (r"a-default semi-colon first-of-2 second-of-2 caf\u00e9-noir", "# # # # #"),
        ("?API_KEY=not-real!1234&x=1 [NEW_PASS=not-real-1234]", "?API_KEY=#&x=1 [NEW_PASS=#]"),
        ("git://me:&lt;password&gt;@host", "git://me:&lt;password&gt;@host"),
        ("f(private_key: ed25519.Ed25519PrivateKey)", "f(private_key: ed25519.Ed25519PrivateKey)"),
        ("PIN_PASS=4711 port 4711", "PIN_PASS=# port 4711"),
        ("POSTGRES_PASSWORD=postgres postgres", "POSTGRES_PASSWORD=# postgres"),
    ];
    cases.extend(written_out.map(|(text, left)| (text.to_owned(), left.to_owned())));
    cases
}

#[test]
fn secrets_become_placeholders_and_the_rest_stays() {
    let vault = vault_of(ENV_FILE);
    for (text, left) in cases() {
        assert_eq!(outline(&vault.mask_text(&text)), left);
        let masked = vault.masker_for_file("a.json".as_ref()).finish(text.as_bytes());
        assert_eq!(vault.restore_in_file("a.json".as_ref(), &masked), Ok(text.into()));
    }
}

#[test]
fn what_only_resembles_a_secret_passes() {
    let vault = vault_of(ENV_FILE);
    let mention =
        format!("if text.starts_with(\"-----BEGIN {} KEY-----\") {{ parse(text) }}", "PRIVATE");
    let made_up = [
        key("CERTIFICATE", "\n"),
        key("PUBLIC KEY", "\n"),
        mention,
        format!("ghp_{}", "x".repeat(36)),
    ];
    let written_out = [
        "db.internal https://id.internal USE_AUTH=true /etc/tls/a.pem 100000 shown-to-all someone-else",
        "session_id SALT_ROUNDS=10 /Users/me/.ssh/id",
        "${DB_PASSWORD} EMPTY_SECRET= API_TOKEN=$(cat file) SECRET_KEY=os.environ['X1234567890']",
        "e1c9d74a0b2f4c6d8e9f0a1b2c3d4e5f60718293 550e8400-e29b-41d4-a716-446655440000",
        "http://localhost:3000/@user http://host:80?mail=a@b ssh://git@host:22/a http://[::1]:80/",
        "postgres://user:password@host postgres://user:${PASS}@host https://u:****@host https://u:%s@h",
        "task-0123456789abcdef0123456789abcdef01 npm_config_registry_of_some_rather_long_name",
        include_str!("../../../Cargo.lock"),
    ];
    for text in made_up.iter().map(String::as_str).chain(written_out) {
        assert_eq!(vault.mask_text(text), text);
    }
}

#[test]
fn a_placeholder_depends_on_the_value_and_the_key_alone() {
    let token = format!("ghp_{}", noise(36));
    let by_form = vault_of("").mask_text(&token);
    assert_eq!(vault_of(&format!("A_TOKEN={token}")).mask_text(&token), by_form);
    assert_ne!(Vault::new(b"other").mask_text(&token), by_form);
    assert_ne!(vault_of("").mask_text(&(token + "1")), by_form);
}

#[test]
fn only_what_may_start_a_secret_is_held_back() {
    let vault = vault_of("A_SECRET=zebra-crossing");
    let passed =
        |text: &str| String::from_utf8(vault.masker().push(text.as_bytes()).into()).unwrap();
    for text in
        ["Loading", "Password: ", "50%\r", "see https://example.org", "a line\n", "-----BEGIN "]
    {
        assert_eq!(passed(text), text);
    }
    assert_eq!(passed("it is zebra-cr"), "it is ");
    assert_eq!(passed("it is ghp_ab"), "it is ");
    assert_eq!(passed("at https://me:abc"), "at https://me:");
}

#[test]
fn a_secret_is_caught_wherever_a_read_ends() {
    let vault = vault_of(ENV_FILE);
    for (text, _) in cases() {
        for size in 1..text.len() {
            assert_eq!(
                in_pieces(&vault, text.as_bytes(), size),
                vault.mask(text.as_bytes()),
                "{size}"
            );
        }
    }
}

fn in_pieces(vault: &Vault, text: &[u8], size: usize) -> Vec<u8> {
    let mut masker = vault.masker_for_file("a.env".as_ref());
    let mut masked: Vec<_> = text.chunks(size).flat_map(|it| masker.push(it).to_vec()).collect();
    masked.extend(masker.flush());
    masked
}

#[test]
fn of_very_many_tokens_the_latest_can_be_turned_back() {
    let vault = vault_of("A_SECRET=never-forgotten");
    let known = vault.mask(b"never-forgotten");
    let mask = |number| vault.mask(format!("ghp_A{number:035}").as_bytes());
    let all: Vec<_> = (0..60_000).map(mask).collect();
    let restores = |masked: &[u8]| vault.restore_in_file("a".as_ref(), masked).is_ok();
    assert!(!restores(&all[0]) && restores(&all[50_000]) && restores(&known));
}

#[test]
fn a_placeholder_in_output_stays_but_one_in_a_file_survives_an_edit() {
    let vault = vault_of("A_SECRET=some-value");
    let placeholder = vault.mask(b"some-value");
    assert_eq!(vault.mask(&placeholder), placeholder);
    let read = vault.masker_for_file("notes".as_ref()).finish(&placeholder);
    assert_eq!(vault.restore_in_file("notes".as_ref(), &read), Ok(placeholder));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), cases: 300, failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_mixture_comes_back_whole_and_leaks_no_known_value(
        parts in prop::collection::vec((prop::sample::select(cases()), 0..200_usize, any::<u8>()), 1..8),
        size in 1..90_usize,
    ) {
        let cut = |((text, _), length, byte): &((String, String), usize, u8)| {
            [&text.as_bytes()[..text.len().min(*length)], &[*byte]].concat()
        };
        let (vault, text) = (vault_of(ENV_FILE), parts.iter().flat_map(cut).collect::<Vec<_>>());
        let masked = in_pieces(&vault, &text, size);
        prop_assert!(!String::from_utf8_lossy(&masked).contains("hunter2x"));
        prop_assert_eq!(vault.restore_in_file("a.env".as_ref(), &masked), Ok(text));
    }
}
