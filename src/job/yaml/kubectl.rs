//! What kubectl prints and the YAML parser would refuse or misread, written so that it reads it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// `None` if the text needs no change, or is not text.
pub fn mend_characters(bytes: &[u8]) -> Option<String> {
    let is_unprintable = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let is_separator = |c: char| matches!(c, '\u{2028}' | '\u{2029}');
    let text = decode(bytes).filter(|text| text.contains(|c| is_unprintable(c) || is_separator(c)))?;
    if serde_json::from_str::<IgnoredAny>(&text).is_err() {
        // kubectl writes YAML 1.1, where these end a line and are followed by the next line's indentation.
        return Some(text.replace(is_separator, "\n"));
    }
    // JSON allows them in strings as they are, and YAML only as escapes.
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    Some(escaped)
}

/// To Kubernetes, a number too large for a float is a string, so kubectl prints the commit `12e4567` without quotes.
pub fn quote_huge_numbers(bytes: &[u8]) -> Option<String> {
    let text = decode(bytes)?;
    let (mut quoted, mut copied) = (String::with_capacity(text.len()), 0);
    for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
        if let Event::Scalar(value, ScalarStyle::Plain, ..) = event
            && value.parse().is_ok_and(f64::is_infinite)
        {
            let place = span.byte_range()?;
            quoted.extend([text.get(copied..place.start)?, "'", &value, "'"]);
            copied = place.end;
        }
    }
    Some(quoted + text.get(copied..)?)
}

fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}
