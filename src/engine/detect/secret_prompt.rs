//! Recognises a question that asks for a secret, whether or not the program echoes the answer.

use std::sync::LazyLock;

use regex::Regex;

use crate::types::compile_regex;

/// Whether `line` is a question that asks for a secret, such as `API key for x [None]:`.
pub fn is_secret_prompt(line: &str) -> bool {
    let line = line.trim_end();
    // `npm login` puts the default after the colon. `token>` can be a REPL's prompt.
    let is_question = line.ends_with([':', '：', '?', '？', '='])
        || line.ends_with([')', ']']) && line.contains([':', '?'])
        || line.ends_with(['>', '›', '»', '❯']) && line.contains(' ');
    is_question && has_secret_subject(line)
}

/// Whether the subject of `question` is a secret itself, and not its name, path or other metadata.
pub fn has_secret_subject(question: &str) -> bool {
    static QUOTED_OR_BRACKETED: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"\[[^\]]*\]|\([^)]*\)|'[^' ]*'"));
    static SECRET_TERM: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(concat!(
            r"(?-u:pass ?(word|phrase|code|wd|wort)\b|(secret|token|credential)( key)?\b|\b(pin|otp|totp|pwd|cvv)\b|",
            r"(api|access|private|secret|license|licence|encryption|signing|master|auth|account|unseal) ?key\b|",
            r"\b(one time|2fa|mfa|verification|security|authentication|recovery) code\b|",
            r"kennwort|mot de passe|\bsenha\b|wachtwoord)|contraseña|пароль|密码|密碼|密钥|口令|パスワード|비밀번호"
        ))
    });
    const METADATA_WORDS: [&str; 22] = [
        "id",
        "name",
        "file",
        "path",
        "directory",
        "url",
        "endpoint",
        "type",
        "method",
        "length",
        "count",
        "limit",
        "budget",
        "number",
        "expiry",
        "expiration",
        "lifetime",
        "scope",
        "scopes",
        "policy",
        "variable",
        "symbol",
    ];
    if question.contains("masked") {
        return true;
    }
    let normalize = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
    // For most lines, the early return avoids the second regex.
    if !SECRET_TERM.is_match(&normalize(question)) {
        return false;
    }
    let text = normalize(&QUOTED_OR_BRACKETED.replace_all(question, ""));
    let is_metadata = |word: &str| METADATA_WORDS.contains(&word);
    let is_subject = |term: regex::Match| {
        let split_words =
            |text| str::split(text, |c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let sentence = text[..term.start()].rsplit(['.', '?', '!']).next().unwrap_or_default();
        let preceding_words: Vec<_> = split_words(sentence).collect();
        // `Name of the secret`, `Path to your private key`, `Which token?`
        let follows_metadata = preceding_words.contains(&"which")
            || preceding_words
                .array_windows()
                .any(|[word, next]| is_metadata(word) && ["of", "to", "for"].contains(next));
        !follows_metadata && !split_words(&text[term.end()..]).next().is_some_and(is_metadata)
    };
    SECRET_TERM.find_iter(&text).any(is_subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_secret_prompt_accepts_requests_for_a_secret() {
        for line in [
            "Password: ",
            "AWS Secret Access Key [None]: ",
            "AWS Secret Access Key [****************ab12]: ",
            "Enter passphrase for key '/home/me/.ssh/id_file': ",
            "GITHUB_TOKEN: ",
            "clientSecret: (none) ",
            "What is your OpenAI API key? ",
            "Paste your token here > ",
            "Enter the verification code we sent you: ",
            "Name or password: ",
            "Passwort: ",
            "请输入密码：",
        ] {
            assert!(is_secret_prompt(line), "{line}");
        }
    }

    #[test]
    fn is_secret_prompt_rejects_metadata_and_other_lines() {
        for line in [
            "AWS Access Key ID [None]: ",
            "Name of the secret: ",
            "Secret name: ",
            "Path to your private key [~/.ssh/id]: ",
            "Max tokens: ",
            "Which token? ",
            "Login method [token]: ",
            "Shipping address: ",
            "token> ",
            "The password was changed.",
        ] {
            assert!(!is_secret_prompt(line), "{line}");
        }
    }
}
