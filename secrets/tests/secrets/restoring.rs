use std::process::Command;

use reach_secrets::{CannotRestore, Variable, Vault};
use serde_json::{Value, json};

use crate::vault_of;

const AWKWARD: &str = r#"a b'c"d\n$(echo e)`echo f`*;&|!%s"#;

/// A vault that has shown `value` by itself, and the value's placeholder.
fn having_shown(value: &str) -> (Vault, String) {
    let vault = vault_of("");
    vault.learn(&[Variable { name: "A_SECRET".into(), value: value.into() }]);
    let placeholder = vault.mask_text(value);
    (vault, placeholder)
}

#[test]
fn a_program_gets_the_very_value_however_the_line_quotes_it() {
    let (vault, placeholder) = having_shown(AWKWARD);
    for line in [
        "printf %s @",
        "printf %s '@'",
        "printf %s \"@\"",
        "printf %s $'@'",
        "echo -n @",
        "V=@; printf %s \"$V\"",
        "V=@ sh -c 'printf %s \"$V\"'",
        "export V=\"@\"; printf %s \"$V\"",
        "printf %s \"$(printf %s @)\"",
        "cat <<END\n@\nEND",
        "cat <<'END'\n@\nEND",
        "cat <<<@",
        "for v in @; do printf %s \"$v\"; done",
        "f() { printf %s @ | cat; }; f",
        "sh -c 'printf %s @'",
        "bash -c \"sh -c 'printf %s \\\"@\\\"'\"",
    ] {
        let restored = vault.restore_in_line(line.replace('@', &placeholder).as_bytes(), "bash");
        let restored = String::from_utf8(restored.expect(line)).unwrap();
        let printed = Command::new("bash").args(["-c", &restored]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap().trim_end(), AWKWARD, "{restored}");
    }
}

#[test]
fn a_line_is_refused_where_the_value_would_be_read_as_code() {
    let (vault, placeholder) = having_shown(AWKWARD);
    for line in [
        "sed -i s/old/@/ file",
        "eval echo @",
        "ssh host echo @",
        "python3 -c 'print(\"@\")'",
        "python3.12 <<'END'\nprint('@')\nEND",
        "echo echo @ | sh",
        "eval \"$(echo @)\"",
        "echo `echo @`",
        "echo ${X:-@}",
        "printf @",
        "echo -e @",
        "grep @ file",
        "curl -d '{\"password\": \"@\"}' url",
        "echo 'PASSWORD=\"@\"' >> .env",
        "echo 'unclosed @",
    ] {
        let restored = vault.restore_in_line(line.replace('@', &placeholder).as_bytes(), "bash");
        assert_eq!(restored, Err(CannotRestore::InALine(placeholder.clone())), "{line}");
    }
    let (vault, word) = having_shown("plain_word-1");
    let restored = vault.restore_in_line(format!("sed s/a/{word}/").as_bytes(), "sh");
    assert_eq!(restored, Ok("sed s/a/plain_word-1/".into()));
}

#[test]
fn a_file_gets_the_value_in_its_own_syntax_or_not_at_all() {
    let write = |value: &str, file: &str, text: &str| {
        let (vault, placeholder) = having_shown(value);
        let content = text.replace('#', &placeholder);
        vault
            .restore_in_file(file.as_ref(), content.as_bytes())
            .ok()
            .map(|it| String::from_utf8(it).unwrap())
    };
    let in_json = write(AWKWARD, "a.json", r##"{"password":"#"}"##).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&in_json).unwrap()["password"], AWKWARD);
    assert_eq!(write(AWKWARD, "notes.txt", "it is #"), Some(format!("it is {AWKWARD}")));
    assert_eq!(
        write("p@ss/word", "a.yml", "url: db://me:#@host").unwrap(),
        "url: db://me:p%40ss%2Fword@host"
    );
    assert_eq!(write("pa$$word", "a.sh", "A='#'").unwrap(), "A='pa$$word'");
    assert_eq!(write("pa$$word", "a.sh", "A=\"#\""), None);
    assert_eq!(write(AWKWARD, "a.yml", "password: '#'"), None);
}

#[test]
fn an_escaped_value_goes_back_only_between_the_same_quotes() {
    let text = r#"A_SECRET="one\"two three""#;
    let vault = vault_of(text);
    let masked = vault.mask_text(text);
    let write = |text: &str| vault.restore_in_file(".env".as_ref(), text.as_bytes());
    assert_eq!(write(&masked), Ok(text.into()));
    assert!(matches!(write(&masked.replace('"', "'")), Err(CannotRestore::InAFile(_))));
}

#[test]
fn a_placeholder_that_was_never_given_out_is_refused() {
    let (vault, unknown) = (vault_of(""), having_shown("from another launch").1);
    let refusal = || CannotRestore::Unknown(unknown.clone());
    assert_eq!(vault.restore_in_line(unknown.as_bytes(), "sh"), Err(refusal()));
    assert_eq!(vault.restore_in_file("a".as_ref(), unknown.as_bytes()), Err(refusal()));
    assert_eq!(vault.restore_in_json(&mut json!([unknown])), Err(refusal()));
}

#[test]
fn json_is_masked_in_its_strings_alone() {
    let (vault, placeholder) = having_shown("12345678");
    let original = json!({ "id": 12345678, "texts": ["is 12345678"], "12345678": null });
    let mut message = original.clone();
    assert!(vault.mask_json(&mut message));
    assert_eq!(
        message,
        json!({ "id": 12345678, "texts": [format!("is {placeholder}")], &placeholder: null })
    );
    assert_eq!((vault.restore_in_json(&mut message), message), (Ok(true), original));
}
