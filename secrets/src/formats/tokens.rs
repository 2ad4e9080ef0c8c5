//! Tokens that their issuers mark with a prefix.
//!
//! Most prefixes and lengths are from the rule set of gitleaks 8.30, by Zachary Rice and its
//! contributors. Its rules that have no prefix, and so would match hashes, are left out.

use std::ops::Range;

use super::{Findings, Text};

pub(crate) struct Token {
    pub(super) prefixes: &'static [&'static str],
    /// What may follow the prefix, beside letters and digits.
    signs: &'static [u8],
    /// Of what follows the prefix.
    shortest: usize,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// The prefix says enough, wherever it stands.
    Plain,
    /// Ordinary words and base64 hold the prefix too, so it has to start a word.
    Word,
    /// A word of exactly the shortest length, in capitals.
    Capitals,
    /// A word of at least three parts, with dots between them.
    Dotted,
}

const fn token(
    prefixes: &'static [&'static str],
    signs: &'static [u8],
    shortest: usize,
    shape: Shape,
) -> Token {
    Token { prefixes, signs, shortest, shape }
}

use Shape::{Capitals, Dotted, Plain, Word};

#[rustfmt::skip]
pub(super) static TOKENS: &[Token] = &[
    token(&["ops_eyJ"], b"+/=_-", 200, Plain),                                  // 1Password
    token(&["AGE-SECRET-KEY-1"], b"", 58, Plain),                               // age
    token(&["LTAI"], b"", 20, Word),                                            // Alibaba Cloud
    token(&["sk-ant-"], b"_-", 32, Plain),                                      // Anthropic
    token(&["AKCp"], b"", 69, Word),                                            // Artifactory
    token(&["ATATT3"], b"_-=", 100, Word),                                      // Atlassian
    token(&["AKIA", "ASIA", "ABIA", "ACCA"], b"", 16, Capitals),                // AWS
    token(&["doo_v1_", "dop_v1_", "dor_v1_"], b"", 64, Plain),                  // DigitalOcean
    token(&["dapi"], b"", 32, Word),                                            // Databricks
    token(&["dp.pt."], b"", 43, Plain),                                         // Doppler
    token(&["fo1_", "fm2_"], b"_-+/=", 43, Word),                               // Fly.io
    token(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], b"", 36, Plain),           // GitHub
    token(&["github_pat_"], b"_", 60, Plain),
    token(&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"], b"_-.", 20, Plain), // GitLab
    token(&["gloas-", "glagent-", "glsoat-", "glft-"], b"_-", 20, Plain),
    token(&["AIza"], b"_-", 35, Word),                                          // Google
    token(&["glc_", "glsa_"], b"_+/=", 32, Word),                               // Grafana
    token(&["hvs.", "hvb."], b"_-", 24, Word),                                  // HashiCorp Vault
    token(&["HRKU-"], b"_-", 36, Plain),                                        // Heroku
    token(&["hf_", "api_org_"], b"", 34, Word),                                 // Hugging Face
    token(&["eyJ"], b"_-.", 40, Dotted),                                        // JSON Web Tokens
    token(&["lin_api_"], b"", 40, Plain),                                       // Linear
    token(&["ntn_"], b"", 46, Word),                                            // Notion
    token(&["npm_"], b"", 36, Word),                                            // npm
    token(&["sk-proj-", "sk-svcacct-", "sk-admin-"], b"_-", 32, Plain),         // OpenAI
    token(&["sk-"], b"", 32, Word),                                             // and Moonshot
    token(&["sk-kimi-"], b"_-", 32, Plain),
    token(&["pplx-"], b"", 48, Plain),                                          // Perplexity
    token(&["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], b"_-=", 32, Plain),  // PlanetScale
    token(&["PMAK-"], b"-", 59, Plain),                                         // Postman
    token(&["pul-"], b"", 40, Word),                                            // Pulumi
    token(&["pypi-AgE"], b"_-", 50, Plain),                                     // PyPI
    token(&["rubygems_"], b"", 48, Plain),                                      // RubyGems
    token(&["SG."], b"_-.", 66, Word),                                          // SendGrid
    token(&["xkeysib-"], b"-", 64, Plain),                                      // Sendinblue
    token(&["sntrys_", "sntryu_"], b"_+/=", 64, Plain),                         // Sentry
    token(&["shpat_", "shpca_", "shppa_", "shpss_"], b"", 32, Plain),           // Shopify
    token(&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"], b"-", 20, Plain), // Slack
    token(&["hooks.slack.com/services/"], b"/", 40, Plain),
    token(&["sq0atp-"], b"_-", 22, Plain),                                      // Square
    token(&["sk_live_", "sk_test_", "rk_live_", "rk_test_"], b"", 16, Plain),   // Stripe
    token(&["whsec_"], b"+/=", 24, Plain),
];

impl Token {
    pub(super) fn examine(&self, text: Text, prefix: Range<usize>, findings: &mut Findings) {
        if self.shape != Plain && !starts_a_word(text.bytes, prefix.start) {
            return;
        }
        let belongs = |byte: u8| byte.is_ascii_alphanumeric() || self.signs.contains(&byte);
        let end = text.run_end(prefix.end, belongs);
        findings.note_a_run(prefix.end..end);
        if text.may_go_on_at(end) {
            return findings.wait(prefix.start, prefix.start);
        }
        let mut body = &text.bytes[prefix.end..end];
        // A full stop ends the sentence, and not the token.
        while let [before @ .., b'.'] = body {
            body = before;
        }
        if self.fits(body) {
            findings.secrets.push(prefix.start..prefix.end + body.len());
        }
    }

    fn fits(&self, body: &[u8]) -> bool {
        let has = |kind: fn(&u8) -> bool| body.iter().any(kind);
        let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
        // Examples are filled with one letter, and names are words in one case.
        let is_mixed = kinds.into_iter().filter(|&kind| has(kind)).count() >= 2;
        let is_filler = || body.windows(2).all(|pair| pair[0] == pair[1]);
        body.len() >= self.shortest
            && match self.shape {
                Plain => is_mixed || !body.contains(&b'-') && !is_filler(),
                Word => is_mixed,
                Capitals => {
                    body.len() == self.shortest && !has(u8::is_ascii_lowercase) && !is_filler()
                }
                Dotted => body.split(|&byte| byte == b'.').count() >= 3,
            }
    }
}

/// Also after `\n`, `%3D` and a colour, each of which ends in a letter.
pub(crate) fn starts_a_word(bytes: &[u8], offset: usize) -> bool {
    let follows_a_colour = |before: &[u8]| {
        let numbers = before.iter().rev().take(16).take_while(|it| b"0123456789;".contains(it));
        before[..before.len() - numbers.count()].ends_with(b"\x1b[")
    };
    match &bytes[..offset] {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [before @ .., b'm' | b'K'] => follows_a_colour(before),
        [.., last] => !last.is_ascii_alphanumeric() && !b"+".contains(last),
    }
}
