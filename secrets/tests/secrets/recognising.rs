//! What counts as a secret, in any text and in each kind of file. `@` stands for a random value.

use reach_secrets::{Extent, Vault};

use crate::{noise, outline, vault_of};

const HAS_ONE: &[&str] = &[
    "password: @",
    "password = '@'",
    "db_password := \"@\"",
    "'password' => '@',",
    "{\"apiKey\":\"@\"}",
    r#"{\"secret\": \"@\"}"#,
    "config['secret'] = \"@\"",
    "<password>@</password>",
    "<add key=\"Password\" value=\"@\"/>",
    "- name: DB_PASSWORD\n  value: @",
    "define('DB_PASSWORD', '@');",
    "define( 'DB_PASSWORD', '@' );",
    "https://host/?key=@&a=1",
    "https://host/?a=1&sig=@",
    "X-Amz-Signature=@",
    "Authorization: Bearer @",
    "Authorization: Token @",
    "https://@:x-oauth-basic",
];

const HAS_NONE: &[&str] = &[
    "password == @",
    "password::@",
    "password\n= @",
    "</password>@",
    "f('password', '@')",
    "['DB_PASSWORD', '@']",
    "password value=@",
    "password: @(x)",
    "password: $@",
    "password: a.b.@",
    "password: a:b:@",
    "password: \"@\n\"",
    "password: 'a @'",
    "password: 'example@'",
    "password: 'x://@'",
    "password: /run/a1.key",
    "password: '{{@}}'",
    "password: $DB_PW_2024",
    "password: sha256_digest",
    "password: q7Zp3kW",
    "password: onlyLettersInIt",
    "token: q7Zp3kW9vX4mB8n",
    "?key=q7Zp3kW9vX4mB8nR2tY",
    "public_api_key: @",
    "Authorization: Bearer base32_encoded_value",
    "Authorization: Basic authentications",
];

#[test]
fn a_setting_is_masked_in_any_syntax_unless_it_reads_like_code() {
    let (vault, value) = (vault_of(""), noise(24));
    for shape in HAS_ONE {
        let (text, left) = (shape.replace('@', &value), shape.replace('@', "#"));
        let [text, left] = [text, left].map(|it| it.replace(":x-oauth-basic", "@host"));
        assert_eq!(outline(&vault.mask_text(&text)), left);
        let mut masker = vault.masker();
        let mut trickled: Vec<_> =
            text.bytes().flat_map(|it| masker.push(&[it]).to_vec()).collect();
        trickled.extend(masker.flush());
        assert_eq!(trickled, vault.mask(text.as_bytes()), "{shape}");
    }
    for text in HAS_NONE.iter().map(|shape| shape.replace('@', &value)) {
        assert_eq!(vault.mask_text(&text), text);
    }
    for (text, left) in [
        ("password: q7Zp3kW9", "password: #"),
        (r#"password: "q7Z\"p3kW9" x"#, r##"password: "#" x"##),
        ("secret = 'qwZ!pmkW#vXtmBun%RltYcHdJsLfGaEo'", "secret = '#'"),
        ("Authorization: Basic bWUxOnB3bWUxOnB3", "Authorization: Basic #"),
    ] {
        assert_eq!(outline(&vault.mask_text(text)), left);
    }
}

#[test]
fn the_end_of_a_key_is_masked_back_to_its_first_whole_line() {
    let footer = format!("-----END {} KEY-----", "PRIVATE");
    let text = format!("$ tail\nshort\n{}\n{}\nAbC=\n{footer}\n", noise(64), noise(63));
    assert_eq!(
        outline(&vault_of("").mask_text(&text)),
        format!("$ tail\nshort\n#\n#\n#\n{footer}\n")
    );
}

#[test]
fn a_colour_inside_a_secret_does_not_hide_it() {
    let masked = vault_of("A_SECRET=zebra-crossing").mask_text("a zeb\x1b[1mra-crossing!");
    assert_eq!(outline(&masked), "a #\x1b[1m!");
}

/// How far the values of a file are masked.
fn learnt(file: &str, text: &str) -> Option<Extent> {
    let vault = Vault::new(b"key");
    vault.learn_file(file.as_ref(), text.replace('@', &noise(24)).as_bytes());
    vault.sources().iter().map(|source| source.extent).min()
}

#[test]
fn each_kind_of_file_gives_up_its_secrets() {
    for (file, text) in [
        ("a.yml", "db:\n  password: correct horse 9 # a comment"),
        ("a.yml", "password: \"correct horse\""),
        ("a.yml", "password: !Qx7rTz9"),
        ("a.yml", "password: ${DB_PASSWORD:-@}"),
        ("a.yml", "key: @"),
        ("a.yml", "signing_key: a-b.@"),
        ("a.ini", "\u{feff}passwd = @ ; a comment\r\n"),
        ("settings.py", "SECRET_KEY = '@'"),
        (".netrc", "machine a  login b  password \"@\""),
        (".pgpass", "db:5432:app:me:@\r\n"),
        (".vault-token", "@\n"),
        (".env", "setenv A_SECRET = @"),
    ] {
        assert_eq!(learnt(file, text), Some(Extent::Everywhere), "{file}: {text}");
    }
    assert_eq!(learnt("a.yml", "password: tiger"), Some(Extent::BesideItsName));
}

#[test]
fn labels_references_and_code_in_a_config_are_no_secrets() {
    for (file, text) in [
        ("a.yml", "password: ForgotPassword"),
        ("a.yml", "password: Enter it here"),
        ("a.yml", "password: \"Forgotten?\""),
        ("a.yml", "password: :required"),
        ("a.yml", "password: *defaults"),
        ("a.yml", "password: \"a-${VAULT_1}\""),
        ("a.yml", "password: \"a-{{ vault_1 }}\""),
        ("a.yml", "password: \"a-<%= vault_1 %>\""),
        ("a.yml", "password: \"ENC[@]\""),
        ("a.yml", "password: ''"),
        ("a.yml", "key: cache-@"),
        ("a.yml", "token_url: https://id.internal/@"),
        ("a.json", "{\"jsonwebtoken\": \"^9.0.2\"}"),
        ("settings.py", "SECRET_KEY = fetched_1"),
        ("config.php", "$password = $fetched_1;"),
        (".env", "unset A_SECRET=@"),
    ] {
        assert_eq!(learnt(file, text), None, "{file}: {text}");
    }
}

#[test]
fn a_plain_value_is_masked_after_its_name_however_that_is_written() {
    let vault = vault_of("A_PASS='tiger'");
    vault.learn_file("a.yml".as_ref(), b"passwd: zebra");
    let masked =
        vault.mask_text("A_PASS='tiger' \"A_PASS\": \"tiger\" tiger passwd: zebra passwd = zebra");
    assert_eq!(outline(&masked), "A_PASS='#' \"A_PASS\": \"#\" tiger passwd: # passwd = zebra");
}

#[test]
fn what_a_model_wrote_keeps_its_placeholders_and_tells_of_their_use() {
    let vault = vault_of("A_SECRET=zebra-crossing\nB_SECRET=pelican-crossing");
    let placeholder = vault.mask_text("zebra-crossing");
    let written = format!("{placeholder} pelican-crossing {placeholder}");
    let masked = vault.mask_around_placeholders(written.as_bytes());
    assert_eq!(masked, vault.mask(b"zebra-crossing pelican-crossing zebra-crossing"));
    let uses = vault.uses(written.as_bytes()).into_iter();
    let uses: Vec<_> =
        uses.map(|it| (it.placeholder, it.spellings[0].clone(), it.is_ordinary)).collect();
    assert_eq!(uses, [(placeholder, b"zebra-crossing".to_vec(), false)]);
}

#[test]
fn a_value_that_other_text_may_have_is_masked_only_beside_its_name() {
    let extent = |value: &str| learnt(".env", &format!("A_SECRET={value}")).unwrap();
    for value in ["q7Zp3", "sunshine", "length", "1234567", "dev_secret", "my-test-key1"] {
        assert_eq!(extent(value), Extent::BesideItsName, "{value}");
    }
    for value in ["q7Zp3k", "xkcdq1", "axkcdqa", "90817263", "admin90817", "sunshineandrain"] {
        assert_eq!(extent(value), Extent::Everywhere, "{value}");
    }
}

#[test]
fn a_key_in_json_may_have_its_slashes_escaped() {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----"));
    let text = format!(r"{begin}\n{}\/{}\n{end}", noise(20), noise(43));
    assert_eq!(outline(&vault_of("").mask_text(&text)), format!(r"{begin}\n#\n{end}"));
}
