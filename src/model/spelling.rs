//! Suggestions for a misspelt name.

/// Comparing two names takes the product of their lengths.
const MAX_HINTED_BYTES: usize = 100;

/// A hint to append to "unknown X": the closest of `known`, if any is close.
pub fn nearest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    let scored = known
        .into_iter()
        .filter(|name| name.len().max(unknown.len()) <= MAX_HINTED_BYTES)
        .map(|name| (likeness(name), name));
    match scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, name)) => format!("; did you mean `{name}`?"),
        None => String::new(),
    }
}
