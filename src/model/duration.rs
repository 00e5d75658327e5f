//! Durations, the same in YAML, flags and CEL: Go's syntax plus `d` and `w`.

use std::time::Duration;

use chrono::TimeDelta;

use super::time::Time;

const SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, i128); 10] = [
    ("w", 7 * 86_400 * SECOND),
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ns", 1),
];

/// Never quotes its input, which may come from an object.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("not a duration: write numbers with the units w, d, h, m, s or ms, such as 1h30m")]
    Syntax,
    #[error("a duration is at most 292 years")]
    Range,
    #[error("the duration may not be negative")]
    Negative,
}

pub fn parse(text: &str) -> Result<TimeDelta, Error> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(TimeDelta::zero());
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos: i64 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c)).ok_or(Error::Syntax)?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit).ok_or(Error::Syntax)?;
        nanos = scaled(number, *scale)?.checked_add(nanos).ok_or(Error::Range)?;
        rest = tail;
        if rest.is_empty() {
            let sign = if text.starts_with('-') { -1 } else { 1 };
            return Ok(TimeDelta::nanoseconds(sign * nanos));
        }
    }
}

pub fn parse_unsigned(text: &str) -> Result<Duration, Error> {
    parse(text)?.to_std().map_err(|_| Error::Negative)
}

fn scaled(number: &str, scale: i128) -> Result<i64, Error> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return Err(Error::Syntax);
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let digits: i128 = format!("{whole}{fraction}").parse().map_err(|_| Error::Range)?;
    let nanos = digits.checked_mul(scale).ok_or(Error::Range)? / 10_i128.pow(fraction.len() as u32);
    nanos.try_into().map_err(|_| Error::Range)
}

/// The two largest units, for people: `3d4h`, `15m`, `250ms`.
pub fn brief(duration: TimeDelta) -> String {
    let mut millis = i128::from(duration.num_milliseconds().abs());
    if millis < 1_000 {
        return format!("{millis}ms");
    }
    let units = UNITS[1..5].iter().map(|(name, nanos)| (name, nanos / 1_000_000));
    let largest = millis;
    let mut text = String::new();
    for (name, size) in units.skip_while(|(_, size)| *size > largest).take(2) {
        if millis >= size {
            text += &format!("{}{name}", millis / size);
        }
        millis %= size;
    }
    text
}

/// `in 5m` or `2h ago`.
pub fn relative(time: Time, now: Time) -> String {
    if time > now { format!("in {}", brief(time - now)) } else { format!("{} ago", brief(now - time)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_syntax_with_days_and_weeks_is_read() {
        for (text, seconds) in [
            ("0", 0),
            ("90s", 90),
            ("1h30m", 5400),
            ("1.5h", 5400),
            (".5m", 30),
            ("7d", 604_800),
            ("1w", 604_800),
            ("1h30d", 2_595_600),
            ("-2m", -120),
        ] {
            assert_eq!(parse(text), Ok(TimeDelta::seconds(seconds)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "15", "6months", "1 h", "h", "1H", "1.2.3s", ".s", "1h30", "--1s", "1y"] {
            assert_eq!(parse(text), Err(Error::Syntax), "{text}");
        }
        assert_eq!(parse("300000w"), Err(Error::Range));
        assert_eq!(parse_unsigned("-1s"), Err(Error::Negative));
    }

    #[test]
    fn brief_keeps_the_two_largest_units() {
        for (text, shown) in [("3d4h5m", "3d4h"), ("15m", "15m"), ("1h0m9s", "1h"), ("0.25s", "250ms")] {
            assert_eq!(brief(parse(text).unwrap()), shown);
        }
    }
}
