use std::process::Command;

use reach_secrets::{CannotRestore, PREFIX, Variable, Vault};
use serde_json::{Value, json};

use crate::vault_of;

const AWKWARD: &str = r#"a b'c"d\n$(echo e)`echo f`*;&|!%s"#;

/// A vault that has shown `value` by itself, and the value's placeholder.
fn having_shown(value: &str) -> (Vault, String) {
    let vault = vault_of("");
    vault.learn(&[Variable::parse(format!("A_SECRET={value}").as_bytes()).unwrap()]);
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
        "bash -o pipefail -c 'printf %s @'",
        "jq -jn --arg p @ '$p'",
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
        "echo X=@ | tee out.env",
        "tee out.sh <<'END'\nX=@\nEND",
        "printf 'X=%s\\n' @ > out.env",
        "{ echo 2>/dev/null X=@; } > out.env",
        "sh -c 'echo X=@' > out.env",
    ] {
        let restored = vault.restore_in_line(line.replace('@', &placeholder).as_bytes(), "bash");
        assert_eq!(restored, Err(CannotRestore::InALine(placeholder.clone())), "{line}");
    }
}

#[test]
fn sed_takes_a_value_that_has_neither_its_delimiter_nor_its_escapes() {
    let restore = |value: &str, line: &str| {
        let (vault, placeholder) = having_shown(value);
        let restored = vault.restore_in_line(line.replace('#', &placeholder).as_bytes(), "sh");
        restored.ok().map(|line| String::from_utf8(line).unwrap())
    };
    assert_eq!(restore("Ab/c+d==", "sed 's|^X=.*|X=#|'").unwrap(), "sed 's|^X=.*|X=Ab/c+d==|'");
    assert_eq!(restore("plain_word-1", "sed s/a/#/").unwrap(), "sed s/a/plain_word-1/");
    for (value, line) in
        [("Ab/c+d==", "sed 's/a/#/'"), ("Ab/c+d==", "sed '1{/#/d}'"), ("one&two", "sed 's|a|#|'")]
    {
        assert_eq!(restore(value, line), None, "{line}");
    }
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
fn a_line_that_stays_keeps_its_spelling_and_any_other_gets_the_value() {
    let text = "A_SECRET=\"one\\\"two $x\"\nURL=db://me:p%40ss%3Aword@host";
    let vault = vault_of(text);
    let masked = vault.mask_text(text);
    let [secret, password] = [0, 1].map(|nth| {
        let start = masked.match_indices(PREFIX).nth(nth).unwrap().0;
        &masked[start..start + PREFIX.len() + 12]
    });
    let write = |file: &str, text: &str| {
        let restored = vault.restore_in_file(file.as_ref(), text.as_bytes());
        restored.ok().map(|text| String::from_utf8(text).unwrap())
    };
    assert_eq!(write(".env", &masked).unwrap(), text);
    assert_eq!(
        write("a.sh", &format!("B='{secret}' C={password}")).unwrap(),
        "B='one\"two $x' C=p@ss:word"
    );
    assert_eq!(write("a.xml", &format!("<p>{secret}</p>")).unwrap(), "<p>one&#34;two $x</p>");
    assert_eq!(write("a.sh", &format!("B=\"{secret}\"")), None);
    // As `env` prints it, which is not how a file has to spell it.
    let printed = vault.mask_text("A_SECRET=one\"two $x");
    assert_eq!([".env", "a.sh"].map(|file| write(file, &printed)), [None, None]);
}

#[test]
fn a_placeholder_that_was_never_given_out_is_refused() {
    let (vault, unknown) = (vault_of(""), having_shown("from another launch").1);
    let refusal = || CannotRestore::Unknown(unknown.clone());
    assert_eq!(vault.restore_in_line(unknown.as_bytes(), "sh"), Err(refusal()));
    assert_eq!(vault.restore_in_file("a".as_ref(), unknown.as_bytes()), Err(refusal()));
    assert_eq!(vault.restore_in_json(&mut json!([unknown])), Err(refusal()));
    let (vault, known) = having_shown("copied badly");
    for slip in [&known[..known.len() - 1], &known.to_uppercase()] {
        assert!(vault.restore_in_file("a".as_ref(), slip.as_bytes()).is_err(), "{slip}");
    }
}

#[test]
fn json_is_masked_in_its_strings_alone() {
    let (vault, placeholder) = having_shown("90817263");
    let original = json!({ "id": 90817263, "texts": ["is 90817263"], "90817263": null });
    assert!(!vault.mask_json(&mut json!({ "id": [90817263, "plain"] })));
    let mut message = original.clone();
    assert!(vault.mask_json(&mut message));
    assert_eq!(
        message,
        json!({ "id": 90817263, "texts": [format!("is {placeholder}")], &placeholder: null })
    );
    assert_eq!((vault.restore_in_json(&mut message), message), (Ok(true), original));
}
