//! Durations, quantities and times: any text gets an answer, and a well-formed one the right answer.

use chrono::TimeDelta;
use chrono_tz::Tz;
use fastrand::Rng;
use regex::Regex;
use sexton::job::schedule::Schedule;
use sexton::model::{duration, quantity, time};

use super::{for_seeds, pick};

const SAMPLES: &str = "1h30m|-1.5µs|292w|.5d|5Gi|+250m|1.5e-3|8Ei|2027-01-31|2027-01-31T18:30|2027-01-31T183000Z|\
    2016-12-31T23:59:60.5+01:00|*/5 1-3 ? jan mon-fri|@every 90s|@daily";
const PIECES: &str = "|0|9|.|-|+|e|E|i|s|m|T|Z|:|/|,|*| |\0|µ|٣|🕰|32767|9223372036854775807|\
    000000000000000000000000000000000000000001|340282366920938463463374607431768211455";

/// A well-formed text after a few edits.
fn damaged(random: &mut Rng) -> String {
    let one_of = |random: &mut Rng, all: &str| pick(random, &Vec::from_iter(all.split('|'))).to_owned();
    let mut text: Vec<char> = one_of(random, SAMPLES).chars().collect();
    for _ in 0..random.u8(..4) {
        let start = random.usize(..=text.len());
        let end = text.len().min(start + random.usize(..3));
        text.splice(start..end, one_of(random, PIECES).chars());
    }
    text.into_iter().collect()
}

#[test]
fn damaged_text_never_panics_and_is_accepted_only_if_it_fits_the_grammar() {
    let number = r"([0-9]+\.?[0-9]*|\.[0-9]+)";
    let [durations, quantities, times] = [
        format!("[-+]?(0|({number}([wdhms]|[muµμn]s))+)"),
        format!("[-+]?{number}([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?"),
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{6}Z|[Tt ][0-9:]{5}(:[0-9]{2}(\.[0-9]+)?(Z|[-+][0-9:]{5}))?)?".into(),
    ]
    .map(|grammar| Regex::new(&format!("^({grammar})$")).unwrap());
    for_seeds(20_000, |random| {
        let text = damaged(random);
        match duration::parse(&text) {
            Err(duration::Error::Range) => {}
            parsed => assert_eq!(parsed.is_ok(), durations.is_match(&text), "{text:?}"),
        }
        assert!(quantity::parse(&text).is_none() || quantities.is_match(&text), "{text:?}");
        assert!(time::parse(&text).is_none() || times.is_match(&text), "{text:?}");
        if let Ok(schedule) = Schedule::parse(&text, Tz::UTC, None) {
            assert!(schedule.next_after(time::Time::UNIX_EPOCH) > Some(time::Time::UNIX_EPOCH), "{text:?}");
        }
    });
}

/// A decimal number, and its value in thousandths.
fn decimal(random: &mut Rng) -> (String, i128) {
    let (whole, fraction) = (random.i128(0..10_000), random.i128(0..1_000));
    let forms = [
        (format!("{whole}"), whole * 1_000),
        (format!("0{whole}."), whole * 1_000),
        (format!(".{fraction:03}"), fraction),
        (format!("{whole}.{fraction:03}0"), whole * 1_000 + fraction),
    ];
    pick(random, &forms)
}

const SIGNS: [(&str, i128); 3] = [("", 1), ("+", 1), ("-", -1)];

#[test]
fn a_duration_is_the_sum_of_its_parts_or_out_of_range() {
    let units = [("ns", 1), ("us", 1_000), ("ms", 1_000), ("s", 1_000), ("m", 60), ("h", 60), ("d", 24), ("w", 7)];
    for_seeds(5_000, |random| {
        let (prefix, sign) = pick(random, &SIGNS);
        let (mut text, mut nanos) = (prefix.to_owned(), 0);
        for _ in 0..random.u8(1..8) {
            let ((number, thousandths), unit) = (decimal(random), random.usize(..units.len()));
            text += &format!("{number}{}", units[unit].0);
            nanos += thousandths * units[..=unit].iter().map(|(_, factor)| factor).product::<i128>() / 1_000;
        }
        let expected = i64::try_from(sign * nanos).map(TimeDelta::nanoseconds).map_err(|_| duration::Error::Range);
        assert_eq!(duration::parse(&text), expected, "{text}");
    });
}

#[test]
fn a_quantity_is_its_number_times_its_suffix_rounded_away_from_zero() {
    let powers = [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15)];
    let others = [("E", 18), ("e-9", -9), ("E-4", -4), ("e0", 0), ("E+2", 2), ("e17", 17)];
    let binary = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];
    let suffixes: Vec<(&str, i128)> = (powers.into_iter().chain(others))
        .map(|(suffix, power): (_, i32)| (suffix, 10_i128.pow((power + 9).unsigned_abs())))
        .chain(binary.map(|(suffix, bits)| (suffix, 1_000_000_000 << bits)))
        .collect();
    for_seeds(5_000, |random| {
        let ((prefix, sign), (number, thousandths)) = (pick(random, &SIGNS), decimal(random));
        let (suffix, billionths) = pick(random, &suffixes);
        let text = format!("{prefix}{number}{suffix}");
        let expected = sign * ((thousandths * billionths + 999) / 1_000);
        assert_eq!(quantity::parse(&text), Some(quantity::Quantity(expected)), "{text}");
    });
}

#[test]
fn a_time_is_the_seconds_counted_on_a_calendar_and_a_day_that_does_not_exist_is_refused() {
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    for_seeds(5_000, |random| {
        let (year, month, day) = (random.i64(1970..2500), random.usize(1..=12), random.i64(0..=32));
        let (hour, minute, second, offset) =
            (random.i64(0..24), random.i64(0..60), random.i64(0..60), random.i64(-12..=14));
        let lengths = [31, 28 + i64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let years: i64 = (1970..year).map(|year| 365 + i64::from(is_leap(year))).sum();
        let midnight = (years + lengths[..month - 1].iter().sum::<i64>() + day - 1) * 86_400;
        let clock = hour * 3_600 + minute * 60;
        for (suffix, seconds) in [
            (String::new(), 0),
            (format!("T{hour:02}:{minute:02}"), clock),
            (format!("T{hour:02}{minute:02}{second:02}Z"), clock + second),
            (format!("T{hour:02}:{minute:02}:{second:02}Z"), clock + second),
            (format!("T{hour:02}:{minute:02}:{second:02}.25{offset:+03}:00"), clock + second - offset * 3_600),
        ] {
            let text = format!("{year}-{month:02}-{day:02}{suffix}");
            let (parsed, exists) = (time::parse(&text), (1..=lengths[month - 1]).contains(&day));
            assert_eq!(parsed.map(|time| time.timestamp()), exists.then_some(midnight + seconds), "{text}");
            assert_eq!(parsed.map(time::format).and_then(|text| time::parse(&text)), parsed, "{text}");
        }
    });
}
