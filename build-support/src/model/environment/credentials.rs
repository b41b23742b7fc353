//! Keeping credentials out of keys and records.

use kdump_cache::Hash;

/// A variable with one of these words in its name is taken for a credential.
const SECRET_WORDS: &[&str] =
    &["APIKEY", "AUTH", "AWS", "CREDENTIAL", "CREDENTIALS", "KEY", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
/// Followed by a hash, it stands for a credential in keys and records.
const HIDDEN: &str = "hidden credential ";

pub fn is_hidden(value: &str) -> bool {
    value.strip_prefix(HIDDEN).and_then(Hash::parse).is_some()
}

pub fn hide_credential(name: &str, value: &str) -> String {
    let is_in_url =
        value.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|host| host.contains('@')));
    let is_secret = name.to_uppercase().split('_').any(|word| SECRET_WORDS.contains(&word));
    if is_secret || is_in_url || is_hidden(value) {
        format!("{HIDDEN}{}", Hash::of_parts([name, value]))
    } else {
        value.to_owned()
    }
}
