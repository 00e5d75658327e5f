//! Schedules against an oracle that reads the wall clock once a minute.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDateTime, TimeDelta, Timelike};
use chrono_tz::Tz;
use fastrand::Rng;
use sexton::job::schedule::Schedule;
use sexton::model::time::Time;

use super::{for_seeds, pick};

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Instants at which a zone's clocks moved: by half an hour, an hour, two hours, a whole day, and at midnight.
const CHANGES: [(&str, &str); 17] = [
    ("America/Nuuk", "2024-03-31T01:00:00Z"),
    ("Australia/Lord_Howe", "2023-04-01T15:00:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00:00Z"),
    ("Pacific/Apia", "2012-03-31T14:00:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00:00Z"),
    ("America/Sao_Paulo", "2018-11-04T03:00:00Z"),
    ("Europe/Berlin", "2024-03-31T01:00:00Z"),
    ("Europe/Berlin", "2021-10-31T01:00:00Z"),
    ("America/Los_Angeles", "2025-03-09T10:00:00Z"),
    ("America/Los_Angeles", "2025-11-02T09:00:00Z"),
    ("America/Havana", "2023-11-05T05:00:00Z"),
    ("Antarctica/Troll", "2023-03-26T01:00:00Z"),
    ("Antarctica/Troll", "2023-10-29T01:00:00Z"),
    ("Pacific/Chatham", "2023-04-01T14:00:00Z"),
    ("Pacific/Chatham", "2023-09-23T14:00:00Z"),
    ("Asia/Kathmandu", "1985-12-31T18:30:00Z"),
];

/// A field's text, made together with its meaning so that the oracle parses nothing.
struct Field {
    text: String,
    values: BTreeSet<u32>,
    /// To a CronJob, a star with a step above one is not a star.
    is_star: bool,
}

impl Field {
    /// Numbers lean towards `near`, so that slots fall on the change of the clocks.
    fn random(random: &mut Rng, (min, max): (u32, u32), names: &[&str], near: u32, stars_in_ten: u8) -> Self {
        let (mut parts, mut values, mut is_star) = (Vec::new(), BTreeSet::new(), false);
        let plain_star = random.u8(..10) < stars_in_ten;
        for _ in 0..if plain_star { 1 } else { pick(random, &[1, 1, 2, 3]) } {
            let low = if random.bool() { (near + random.u32(..3)).saturating_sub(1) } else { random.u32(min..=max) };
            let low = low.clamp(min, max);
            let (high, step) = (random.u32(low..=max), random.u32(1..=max / 2));
            let [from, to] = [low, high].map(|value| match (names.get((value - min) as usize), random.u8(..3)) {
                (Some(name), 0) => name.to_string(),
                (Some(name), 1) => name.to_uppercase(),
                _ => value.to_string(),
            });
            let star = pick(random, &["*", "*", "?"]);
            let (text, range, step) = match if plain_star { 0 } else { random.u8(..20) } {
                0 => (star.to_owned(), min..=max, 1),
                1..=2 => (format!("{star}/{step}"), min..=max, step),
                3..=4 => (format!("{from}/{step}"), low..=max, step),
                5..=6 => (format!("{from}-{to}/{step}"), low..=high, step),
                7..=10 => (format!("{from}-{to}"), low..=high, 1),
                _ => (from, low..=low, 1),
            };
            is_star |= text.starts_with(star) && step == 1;
            values.extend(range.step_by(step as usize));
            parts.push(text);
        }
        Self { text: parts.join(","), values, is_star }
    }
}

struct Oracle {
    fields: [Field; 5],
    zone: Tz,
}

impl Oracle {
    fn random(random: &mut Rng, zone: Tz, near: NaiveDateTime, day_stars: u8) -> Self {
        let fields = [
            Field::random(random, (0, 59), &[], near.minute(), 1),
            Field::random(random, (0, 23), &[], near.hour(), 2),
            Field::random(random, (1, 31), &[], near.day(), day_stars),
            Field::random(random, (1, 12), &MONTHS, near.month(), day_stars + 2),
            Field::random(random, (0, 6), &WEEKDAYS, near.weekday().num_days_from_sunday(), day_stars),
        ];
        Self { fields, zone }
    }

    fn text(&self) -> String {
        self.fields.each_ref().map(|field| field.text.as_str()).join(" ")
    }

    fn matches(&self, wall: NaiveDateTime) -> bool {
        let [minute, hour, day, month, weekday] = &self.fields;
        if !minute.values.contains(&wall.minute()) || !hour.values.contains(&wall.hour()) {
            return false;
        }
        let by_date = day.values.contains(&wall.day());
        let by_weekday = weekday.values.contains(&wall.weekday().num_days_from_sunday());
        month.values.contains(&wall.month())
            && if day.is_star || weekday.is_star { by_date && by_weekday } else { by_date || by_weekday }
    }

    /// A fixed time, with no star or step in its minute and hour, runs when the wall clock first reaches or passes it.
    /// Any other runs whenever the clock shows it.
    fn slots(&self, from: Time, to: Time) -> Vec<Time> {
        let is_interval = |item: &str| item.trim_end_matches("/1").contains(['*', '?', '/']);
        let is_fixed = !self.fields[..2].iter().flat_map(|field| field.text.split(',')).any(is_interval);
        let wall = |time: Time| time.with_timezone(&self.zone).naive_local();
        let (mut slots, mut time, mut reached) = (Vec::new(), from, wall(from));
        while time < to {
            time += MINUTE;
            let (shown, mut passed) = (wall(time), false);
            while reached < shown {
                reached += MINUTE;
                passed |= self.matches(reached);
            }
            if if is_fixed { passed } else { self.matches(shown) } {
                slots.push(time);
            }
        }
        slots
    }

    /// Compares all slots within `reach` of `centre`, and asks from instants near and far.
    fn judge(&self, random: &mut Rng, centre: Time, reach: TimeDelta) {
        let (from, to, what) = (centre - reach, centre + reach, format!("'{}' in {}", self.text(), self.zone));
        let slots = self.slots(from, to);
        let mut schedule = match Schedule::parse(&self.text(), self.zone, None) {
            Ok(schedule) => schedule,
            Err(error) => return assert!(error.contains("never fires") && slots.is_empty(), "{what}: {error}"),
        };
        let instant = |random: &mut Rng| {
            let spread = pick(random, &[0, 1_000, 3 * 3_600_000, reach.num_milliseconds()]);
            let around = if slots.is_empty() || random.bool() { centre } else { slots[random.usize(..slots.len())] };
            (around + TimeDelta::milliseconds(random.i64(-spread..=spread))).clamp(from, to)
        };
        let starts: Vec<_> = (0..40).map(|_| instant(random)).collect();
        for start in starts.into_iter().chain([from]).chain(slots.iter().copied()) {
            let expected = slots.get(slots.partition_point(|slot| *slot <= start)).copied();
            assert_eq!(schedule.next_after(start).filter(|slot| *slot <= to), expected, "{what} after {start}");
        }
        for _ in 0..20 {
            let (last, now) = (instant(random), instant(random));
            let deadline = random.bool().then(|| TimeDelta::seconds(random.i64(1..20_000)));
            schedule.starting_deadline = deadline;
            let latest = slots.iter().copied().rfind(|slot| last < *slot && *slot <= now);
            let expected = latest.filter(|slot| deadline.is_none_or(|deadline| now - *slot < deadline));
            assert_eq!(schedule.due_slot(last, now), expected, "{what} from {last} to {now} within {deadline:?}");
        }
    }
}

#[test]
fn slots_around_a_change_of_the_clocks_are_those_of_a_minute_by_minute_oracle() {
    for_seeds(500, |random| {
        let (zone, change) = pick(random, &CHANGES);
        let (zone, change): (Tz, Time) = (zone.parse().unwrap(), change.parse().unwrap());
        let wall = |time: Time| time.with_timezone(&zone).naive_local();
        let unchanged = wall(change - MINUTE) + MINUTE;
        assert_ne!(wall(change), unchanged, "the clocks of {zone} move at {change}");
        let near = pick(random, &[unchanged, wall(change)]);
        Oracle::random(random, zone, near, 7).judge(random, change, TimeDelta::hours(26));
    });
}

#[test]
fn days_steps_ranges_lists_and_names_mean_what_they_do_to_a_cronjob() {
    for_seeds(300, |random| {
        let zone = pick(random, &["UTC", "Asia/Kolkata", "Asia/Tokyo", "Pacific/Honolulu"]).parse().unwrap();
        let centre = Time::from_timestamp(random.i64(28_000_000..34_000_000) * 60, 0).unwrap();
        let mut oracle = Oracle::random(random, zone, centre.naive_utc(), 2);
        // One slot an hour at most keeps weeks of them cheap.
        let minute = random.u32(..60);
        oracle.fields[0] = Field { text: minute.to_string(), values: [minute].into(), is_star: false };
        oracle.judge(random, centre, TimeDelta::days(4));
    });
}

#[test]
fn a_period_falls_on_its_multiples_since_the_epoch_in_every_zone() {
    for_seeds(500, |random| {
        let (period, zone) = (random.i64(1..2_000), pick(random, &CHANGES).0.parse().unwrap());
        let schedule = Schedule::parse(&format!("@every {period}s"), zone, None).unwrap();
        let now = Time::from_timestamp_millis(random.i64(0..2_000_000_000_000)).unwrap();
        let next = (now.timestamp() + 1..).find(|second| second % period == 0).unwrap();
        assert_eq!(schedule.next_after(now), Time::from_timestamp(next, 0));
        assert_eq!(schedule.due_slot(Time::UNIX_EPOCH, now), Time::from_timestamp(next - period, 0));
    });
}
