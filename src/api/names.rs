//! The names that Tranche gives to things, and how they are kept within limits.

use sha2::{Digest, Sha256};

pub const LABEL_DEFINITION: &str = "tranche.dev/definition";
pub const LABEL_JOB: &str = "tranche.dev/job";
pub const LABEL_INSTANCE: &str = "tranche.dev/instance";
pub const LABEL_STEP: &str = "tranche.dev/step";
pub const LABEL_PARTITION: &str = "tranche.dev/partition";

/// Kubernetes' limit on label values, and so on Job names.
pub const LABEL_LIMIT: usize = 63;

pub(super) const NAME_PATTERN: &str = "^[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?$";
pub(super) const VARIABLE_PATTERN: &str = "^[A-Za-z_][A-Za-z0-9_]*$";

/// The first `digits` hexadecimal digits of the SHA-256 of `content`.
pub fn digest(content: impl AsRef<[u8]>, digits: usize) -> String {
    let mut all = hex::encode(Sha256::digest(content));
    all.truncate(digits);
    all
}

/// `name` if it fits in `limit` bytes; otherwise its start and a hash, so that long names stay apart.
pub fn shorten(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(limit - 9)];
    format!("{}-{}", start.trim_end_matches(['-', '.', '_']), digest(name, 8))
}

/// `text` if it fits in `limit` bytes; otherwise its start and an ellipsis.
pub fn abridge(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{} ...", &text[..text.floor_char_boundary(limit - 4)])
}

/// `name` as part of an environment variable's name.
pub fn environment_name(name: &str) -> String {
    name.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_differ_only_at_the_end_stay_apart() {
        let [first, second] = ["a", "b"].map(|end| shorten(&format!("{}{end}", "x".repeat(70)), LABEL_LIMIT));
        assert_ne!(first, second);
        assert_eq!((first.len(), second.len()), (LABEL_LIMIT, LABEL_LIMIT));
    }
}
