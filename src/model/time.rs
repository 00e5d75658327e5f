//! Instants as people write them in flags, cases and annotations.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

pub type Time = DateTime<Utc>;

/// RFC 3339, or a date with an optional time of day in UTC.
pub fn parse(text: &str) -> Option<Time> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.to_utc());
    }
    // chrono also takes short fields, which would read `27-01-31` as the year 27.
    let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let with_time = |format| NaiveDateTime::parse_from_str(text, format).ok();
    let naive = match shape.as_str() {
        "0000-00-00" => text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN),
        "0000-00-00T00:00" => with_time("%Y-%m-%dT%H:%M")?,
        "0000-00-00T000000Z" => with_time("%Y-%m-%dT%H%M%SZ")?,
        _ => return None,
    };
    Some(naive.and_utc())
}

/// RFC 3339 in UTC, with a fraction only where there is one.
pub fn format(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}
