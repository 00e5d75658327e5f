//! When a job's slots fall: a CronJob's syntax, with each slot exactly once around daylight saving.

use chrono::{DateTime, NaiveDateTime, SubsecRound, TimeDelta};
use chrono_tz::Tz;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use croner::{Cron, JobType};

use crate::model::time::Time;
use crate::model::{duration, nearest};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub text: String,
    pub zone: Tz,
    pub starting_deadline: Option<TimeDelta>,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Cron(Box<Cron>),
    /// Counted from the Unix epoch, so that every replica agrees on the slots.
    Every {
        seconds: i64,
    },
}

pub fn zone(name: &str) -> Result<Tz, String> {
    let known = || chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    name.parse().map_err(|_| format!("unknown time zone `{name}`{}", nearest(name, known())))
}

impl Schedule {
    pub fn parse(text: &str, zone: Tz, starting_deadline: Option<TimeDelta>) -> Result<Self, String> {
        let text = text.trim();
        let pattern = match text.strip_prefix("@every") {
            Some(period) => match duration::parse(period.trim()).map_err(|error| format!("'{text}': {error}"))? {
                period if period.num_seconds() > 0 && period.subsec_nanos() == 0 => {
                    Pattern::Every { seconds: period.num_seconds() }
                }
                _ => return Err("@every takes whole seconds, at least one".into()),
            },
            None => Pattern::Cron(Box::new(cron(text)?)),
        };
        let schedule = Self { text: text.to_owned(), zone, starting_deadline, pattern };
        match schedule.next_after(DateTime::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err(format!("'{text}' never fires")),
        }
    }

    pub fn next_after(&self, time: Time) -> Option<Time> {
        match &self.pattern {
            Pattern::Every { seconds } => {
                DateTime::from_timestamp((time.timestamp().div_euclid(*seconds) + 1) * seconds, 0)
            }
            // Croner drops a skipped time whose gap ends on a day that does not match, so it sees only the wall clock.
            Pattern::Cron(cron) if cron.determine_job_type() == JobType::FixedTime => {
                let wall = time.trunc_subsecs(0).with_timezone(&self.zone).naive_local().and_utc();
                let next = |wall: &Time| cron.find_next_occurrence(wall, false).ok();
                std::iter::successors(next(&wall), next)
                    .filter_map(|wall| self.first_reaches(wall.naive_utc()))
                    .find(|slot| *slot > time)
            }
            Pattern::Cron(cron) => {
                let start = time.trunc_subsecs(0).with_timezone(&self.zone);
                cron.find_next_occurrence(&start, false).ok().map(|slot| slot.to_utc())
            }
        }
    }

    /// When the zone's clocks first show `wall`, or jump past it.
    fn first_reaches(&self, wall: NaiveDateTime) -> Option<Time> {
        std::iter::successors(Some(wall), |wall| wall.checked_add_signed(TimeDelta::minutes(1)))
            .find_map(|wall| wall.and_local_timezone(self.zone).earliest())
            .map(|time| time.to_utc())
    }

    pub fn slots_after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next_after(time), |slot| self.next_after(*slot))
    }

    /// The one slot to run now: the latest since `last`, unless its starting deadline has passed.
    pub fn due_slot(&self, last: Time, now: Time) -> Option<Time> {
        let earliest = self.starting_deadline.map_or(last, |deadline| last.max(now - deadline));
        // Look back in growing steps, so that years of missed slots are not walked one by one.
        let mut reach = TimeDelta::minutes(1);
        loop {
            let from = earliest.max(now - reach);
            let latest = self.slots_after(from).take_while(|slot| *slot <= now).last();
            if latest.is_some() || from == earliest {
                return latest;
            }
            reach = reach * 4;
        }
    }
}

fn cron(text: &str) -> Result<Cron, String> {
    if text.contains("TZ=") {
        return Err("put the zone in `timeZone`, not in the schedule".into());
    }
    let fields = text.split_whitespace().count();
    if fields != 5 && !text.starts_with('@') {
        return Err(format!(
            "'{text}' has {fields} fields; a schedule has five (minute, hour, day, month, weekday). For seconds, write `@every 30s`"
        ));
    }
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    let parser = parser.build();
    let parse = |fields: &[String]| {
        parser.parse(&fields.join(" ")).map_err(|error| format!("'{text}' is not a schedule: {error}"))
    };
    let mut fields: Vec<_> =
        text.split_whitespace().map(|field| field.replace('?', "*").replace("@midnight", "@daily")).collect();
    if let Some(weekdays) = fields.get_mut(4) {
        *weekdays = weekdays.split(',').map(up_to_saturday).collect::<Vec<_>>().join(",");
    }
    // Checked before the lists with a star are cut down, which would hide a mistake in them.
    parse(&fields)?;
    // To a CronJob these are plain stars, which decides whether the day fields are ORed.
    for field in fields.iter_mut().filter(|field| field.split(',').any(|item| matches!(item, "*" | "*/1"))) {
        *field = "*".into();
    }
    parse(&fields)
}

/// A CronJob's week ends on Saturday. Croner's runs on to a second Sunday, which `1/2` and `0-sun` would reach.
fn up_to_saturday(item: &str) -> String {
    let item = item.to_lowercase().replace("0-sun", "0-0");
    match item.split_once('/') {
        Some((start, step)) if !start.contains(['*', '-']) && !matches!(start, "" | "7") => format!("{start}-6/{step}"),
        _ => item,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    fn slots(text: &str, zone_name: &str, from: &str, hours: i64) -> Vec<Time> {
        let schedule = Schedule::parse(text, zone(zone_name).unwrap(), None).unwrap();
        schedule.slots_after(at(from)).take_while(|slot| *slot < at(from) + TimeDelta::hours(hours)).collect()
    }

    #[test]
    fn a_repeated_hour_runs_once_and_a_skipped_one_runs_when_the_gap_ends() {
        assert_eq!(slots("0 2 * * *", "Europe/Berlin", "2023-10-28T22:00:00Z", 24), [at("2023-10-29T02:00:00+02:00")]);
        assert_eq!(
            slots("0 2 * * *", "America/Los_Angeles", "2025-03-09T08:00:00Z", 23),
            [at("2025-03-09T03:00:00-07:00")]
        );
    }

    #[test]
    fn the_day_fields_are_ored_unless_one_is_a_star() {
        let days = |text| slots(text, "UTC", "2027-01-01T12:00:00Z", 24 * 14).len();
        assert_eq!(
            [days("0 0 13 * mon"), days("0 0 ? * MON"), days("0 0 13 * *"), days("0 0 * * Mon-FRI"), days("@midnight")],
            [3, 2, 1, 10, 14]
        );
    }

    #[test]
    fn only_the_latest_missed_slot_is_due_and_only_within_the_deadline() {
        let (last, now) = (at("2027-01-01T00:00:00Z"), at("2027-01-04T00:10:30Z"));
        let due = |text, deadline: Option<i64>| {
            Schedule::parse(text, Tz::UTC, deadline.map(TimeDelta::minutes)).unwrap().due_slot(last, now)
        };
        assert_eq!(due("* * * * *", None), Some(at("2027-01-04T00:10:00Z")));
        assert_eq!(due("@daily", Some(11)), Some(at("2027-01-04T00:00:00Z")));
        assert_eq!(due("@daily", Some(10)), None);
        assert_eq!(due("@yearly", None), None);
        assert_eq!(due("@every 7m", None).map(|slot| slot.timestamp() % 420), Some(0));
    }

    #[test]
    fn schedules_that_cannot_be_meant_are_refused() {
        for (text, cause) in [
            ("0 0 31 2 *", "never fires"),
            ("0 * * * * *", "6 fields"),
            ("61 * * * *", "not a schedule"),
            ("*,61 * * * *", "not a schedule"),
            ("@every 0s", "at least one"),
            ("CRON_TZ=UTC 0 0 * * *", "timeZone"),
        ] {
            assert!(Schedule::parse(text, Tz::UTC, None).unwrap_err().contains(cause), "{text}");
        }
    }
}
