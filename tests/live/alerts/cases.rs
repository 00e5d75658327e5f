//! When each alert fires, and what comes close and must not fire any.

use super::simulation::{DEADLINE, LEADERS, Series, TRANSITIONS};

pub struct Case {
    pub alert: &'static str,
    pub fires: bool,
    pub story: &'static str,
    /// How the install differs from a healthy one.
    pub series: Vec<Series>,
}

const AGE: &str = "sexton_backlog_oldest_seconds";
const CAP: &str = "sexton_cap_reached";
const CONTAINERS_FAILED: &str = r#"sexton_containers_total,outcome="failed""#;
const ERRORS: &str = r#"sexton_actions_total,outcome="error""#;
const FAILED: &str = r#"sexton_error_objects,reason="failed""#;
const SUCCESSES: &str = r#"sexton_actions_total,outcome="success""#;
const TARGETS: &str = "sexton_target_objects";

/// One revision that waits, as two looks that found other objects describe it.
pub const FIRST_NAMES: &str =
    r#"sexton_approval_info,revision="r0123456789",examples="a, b",command="sexton approve sweep""#;
pub const LATER_NAMES: &str =
    r#"sexton_approval_info,revision="r0123456789",examples="b, c",command="sexton approve sweep""#;

const CONTESTED: Series = (r#"sexton_held_objects,reason="contested""#, |_| 1);
const DRY_RUN: Series = ("sexton_job_dry_run", |_| 1);
const FULL: Series = ("sexton_state_full", |_| 1);
const GROWING: Series = (TARGETS, |minute| 100 + 5 * minute);
/// Suspended, paused or not applicable.
const IDLE: Series = ("sexton_job_active", |_| 0);
const NAMED: Series = (FIRST_NAMES, |_| 1);
const NOT_READY: Series = ("sexton_job_ready", |_| 0);
const OLD: Series = (AGE, |minute| 7200 + 60 * minute);
const OVERDUE: Series = (DEADLINE, |_| 60);
const SCANNING: Series = ("sexton_objects_scanned_total", |_| 500);
const STUCK: Series = (r#"sexton_stuck_objects,reason="stuck""#, |_| 2);
const SWEEPING: Series = ("sexton_sweep_running", |_| 1);
pub const UNAPPROVED: Series = ("sexton_approval_objects", |_| 1_200_000);
const UNREADABLE: Series = ("sexton_state_unreadable", |_| 1);
const WRITING: Series = (SUCCESSES, |_| 100);

fn fires(alert: &'static str, story: &'static str, series: &[Series]) -> Case {
    Case { alert, fires: true, story, series: series.to_vec() }
}

fn quiet(alert: &'static str, story: &'static str, series: &[Series]) -> Case {
    Case { fires: false, ..fires(alert, story, series) }
}

#[rustfmt::skip]
pub fn all() -> Vec<Case> {
    vec![
        fires("SextonNoLeader", "all follow", &[(LEADERS, |_| 0)]),
        fires("SextonNoLeader", "every replica is gone", &[(LEADERS, |_| -1)]),
        quiet("SextonNoLeader", "all restart at once", &[(LEADERS, |minute| if (10..13).contains(&minute) { -1 } else { 1 })]),

        fires("SextonTwoLeaders", "two keep leading", &[(LEADERS, |_| 2)]),
        quiet("SextonTwoLeaders", "scrapes straddle a hand-over", &[(LEADERS, |minute| 1 + i64::from(minute == 10))]),

        fires("SextonLeaderFlapping", "a change every two minutes", &[(TRANSITIONS, |minute| minute / 2)]),
        quiet("SextonLeaderFlapping", "a rolling update", &[(TRANSITIONS, |minute| 40 + (minute - 45).clamp(0, 3))]),

        fires("SextonJobsNotLoaded", "they never load", &[("sexton_jobs_loaded", |_| 0)]),
        quiet("SextonJobsNotLoaded", "a slow start", &[("sexton_jobs_loaded", |minute| i64::from(minute > 5))]),

        fires("SextonJobNotReady", "a broken job is stopped", &[NOT_READY, IDLE]),
        fires("SextonJobNotReady", "it waits because it cannot list anything", &[NOT_READY, NAMED, (UNAPPROVED.0, |_| 0)]),
        quiet("SextonJobNotReady", "its permissions come late", &[(NOT_READY.0, |minute| i64::from(minute > 3))]),
        quiet("SextonJobNotReady", "it is idle", &[IDLE]),

        fires("SextonNeedsApproval", "its runs fail and its backlog ages", &[UNAPPROVED, NAMED, NOT_READY, OVERDUE, OLD]),
        fires("SextonNeedsApproval", "each look finds other names", &[UNAPPROVED, NOT_READY, (FIRST_NAMES, |minute| i64::from(minute % 20 < 10)), (LATER_NAMES, |minute| i64::from(minute % 20 >= 10))]),
        quiet("SextonNeedsApproval", "it is soon approved", &[(UNAPPROVED.0, |minute| 500 * i64::from(minute < 3)), (FIRST_NAMES, |minute| i64::from(minute < 3)), (NOT_READY.0, |minute| i64::from(minute >= 3))]),

        fires("SextonStateFull", "the job runs with no room", &[FULL, NOT_READY]),
        fires("SextonStateFull", "objects wait for room", &[FULL, NOT_READY, OLD]),
        quiet("SextonStateFull", "room is freed at once", &[(FULL.0, |minute| i64::from(minute == 10)), (NOT_READY.0, |minute| i64::from(minute != 10))]),

        fires("SextonStateUnreadable", "the job is stopped", &[UNREADABLE, NOT_READY, IDLE, OLD, OVERDUE]),
        quiet("SextonStateUnreadable", "it is soon resumed", &[(UNREADABLE.0, |minute| i64::from(minute < 3)), (NOT_READY.0, |minute| i64::from(minute >= 3))]),

        fires("SextonBacklogStale", "the backlog ages", &[OLD]),
        fires("SextonBacklogStale", "a sweep gets nothing done", &[OLD, SWEEPING, SCANNING]),
        fires("SextonBacklogStale", "one object stays while others go", &[OLD, WRITING]),
        quiet("SextonBacklogStale", "the backlog is young", &[(AGE, |_| 3000)]),
        quiet("SextonBacklogStale", "a long sweep drains it", &[OLD, SWEEPING, WRITING]),
        quiet("SextonBacklogStale", "a dry run", &[OLD, DRY_RUN]),
        quiet("SextonBacklogStale", "it is idle", &[OLD, IDLE]),

        fires("SextonNoRecentSuccess", "the deadline passed", &[OVERDUE]),
        fires("SextonNoRecentSuccess", "a sweep hangs", &[OVERDUE, SWEEPING]),
        fires("SextonNoRecentSuccess", "sweeps fail back to back", &[OVERDUE, SWEEPING, SCANNING, (r#"sexton_runs_total,outcome="error""#, |minute| i64::from(minute % 20 == 5))]),
        quiet("SextonNoRecentSuccess", "a sweep still reads at its slot", &[OVERDUE, SWEEPING, SCANNING]),
        quiet("SextonNoRecentSuccess", "a sweep still writes at its slot", &[OVERDUE, SWEEPING, WRITING]),
        quiet("SextonNoRecentSuccess", "slots are closer than scrapes", &[(DEADLINE, |minute| 60 * minute - 30)]),
        quiet("SextonNoRecentSuccess", "it has no schedule", &[(DEADLINE, |_| 0)]),
        quiet("SextonNoRecentSuccess", "it is idle", &[OVERDUE, IDLE]),

        fires("SextonActionsFailing", "every sweep is refused", &[(ERRORS, |minute| 20 * i64::from(minute % 15 == 1))]),
        quiet("SextonActionsFailing", "one in a hundred fails", &[(ERRORS, |_| 1), WRITING]),
        quiet("SextonActionsFailing", "a single failure", &[(ERRORS, |minute| i64::from(minute == 10))]),
        quiet("SextonActionsFailing", "a budget blocks evictions", &[(r#"sexton_actions_total,outcome="blocked""#, |_| 9)]),

        fires("SextonContainerFailed", "one fails at each slot", &[(CONTAINERS_FAILED, |minute| i64::from(minute % 20 == 5))]),
        quiet("SextonContainerFailed", "all succeed", &[(CONTAINERS_FAILED, |_| 0), (r#"sexton_containers_total,outcome="succeeded""#, |_| 1)]),
        quiet("SextonContainerFailed", "one failed long ago", &[(CONTAINERS_FAILED, |minute| i64::from(minute == 0))]),

        fires("SextonObjectsInError", "they stay in error", &[(FAILED, |_| 1)]),
        quiet("SextonObjectsInError", "the next sweep clears them", &[(FAILED, |minute| i64::from(minute < 15))]),
        quiet("SextonObjectsInError", "it is idle", &[(FAILED, |_| 1), IDLE]),

        fires("SextonObjectsHeldForUnknown", "a probe is down", &[(r#"sexton_held_objects,reason="lookup-unknown""#, |_| 1)]),
        fires("SextonObjectsHeldForUnknown", "a list fails", &[(r#"sexton_held_objects,reason="related-unknown""#, |_| 1)]),
        quiet("SextonObjectsHeldForUnknown", "they are kept", &[(r#"sexton_held_objects,reason="keep""#, |_| 1)]),

        fires("SextonContested", "a controller keeps reverting", &[CONTESTED]),
        fires("SextonContested", "scrapes fall on the writes", &[(CONTESTED.0, |minute| i64::from(minute % 5 != 2))]),
        quiet("SextonContested", "the fight soon ends", &[(CONTESTED.0, |minute| i64::from((10..13).contains(&minute)))]),
        quiet("SextonContested", "it is idle", &[CONTESTED, IDLE]),

        fires("SextonTargetsOnlyGrow", "nothing is removed", &[GROWING]),
        quiet("SextonTargetsOnlyGrow", "they rise and fall", &[(TARGETS, |minute| 20 * (minute % 300))]),
        quiet("SextonTargetsOnlyGrow", "they grow by a few", &[(TARGETS, |minute| minute / 10)]),
        quiet("SextonTargetsOnlyGrow", "a dry run", &[GROWING, DRY_RUN]),
        // With no info series, so that the other alert stays out of this case.
        quiet("SextonTargetsOnlyGrow", "it waits for approval", &[GROWING, UNAPPROVED]),

        fires("SextonCapReached", "the cap holds", &[(CAP, |_| 1)]),
        quiet("SextonCapReached", "the cap holds for a moment", &[(CAP, |minute| i64::from(minute == 10))]),
        quiet("SextonCapReached", "it is idle", &[(CAP, |_| 1), IDLE]),

        fires("SextonObjectsStuck", "a rule asks for it", &[STUCK]),
        quiet("SextonObjectsStuck", "they are acknowledged", &[(STUCK.0, |minute| i64::from(minute < 5))]),
        quiet("SextonObjectsStuck", "a rule only reports", &[(r#"sexton_reported_objects,reason="stuck""#, |_| 2)]),
        quiet("SextonObjectsStuck", "a dry run", &[STUCK, DRY_RUN]),
    ]
}
