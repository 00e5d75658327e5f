//! The one way out for a write: budget, pace, fresh facts, still leader, conditional request.

use chrono::TimeDelta;
use tokio::time::{Instant, sleep};

use crate::archive::{self, Copy};
use crate::cluster::{Address, Error};
use crate::decide::{Decision, Intent, Verdict, reason};
use crate::facts::view::View;
use crate::model::Object;
use crate::model::time::Time;
use crate::runtime::engine::Runner;
use crate::status::Outcome;
use crate::write::audit::Audit;
use crate::write::budget::{Budget, Reservation, Spent};
use crate::write::turn::wait_for_turn;

const MAX_ATTEMPTS: u32 = 8;
const MAX_CONFLICTS: u32 = 5;
/// When to look again at a hold that nothing announces the end of.
const RECHECK: TimeDelta = TimeDelta::seconds(3);

/// An object and the decision on it.
#[derive(Clone)]
pub struct Decided {
    pub object: Object,
    pub decision: Decision,
    /// When it was last seen to be so; a live read must be later than this.
    pub seen: Instant,
}

impl Decided {
    /// Whether it is due and was not done.
    pub fn is_backlog(&self) -> bool {
        [reason::MAX_ACTIONS, reason::MAX_RUNNING, reason::STATE_FULL, reason::FAILED]
            .iter()
            .any(|reason| self.decision.is_because(reason))
    }

    /// Replaces the verdict. A report stays a report, whatever becomes of its Event.
    pub(crate) fn end(mut self, verdict: Verdict, reason: &str, wake: Option<Time>) -> Self {
        if self.decision.verdict != Verdict::Report || reason == reason::GONE {
            (self.decision.verdict, self.decision.reason) = (verdict, Some(reason.into()));
        }
        self.decision.wake = self.decision.wake.into_iter().chain(wake).min();
        self.decision.intent = None;
        self
    }

    fn failed(mut self, error: &Error, now: Time) -> Self {
        self.decision.message = Some(error.to_string());
        let retry = (self.decision.verdict == Verdict::Report).then(|| now + TimeDelta::minutes(1));
        self.end(Verdict::Error, reason::FAILED, retry)
    }
}

/// What became of a decision, and whether a later attempt could fare better.
pub struct Handled {
    pub decided: Decided,
    pub transient: bool,
}

/// What the requests for one write may have done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    None,
    /// The server has finished with them, so the object shows whether one was applied.
    Settled,
    /// One timed out or was cut off, and may yet be applied.
    Open,
}

enum Attempt {
    Final(Decided),
    /// The facts gave another decision.
    Changed(Decided),
    /// The object has changed.
    Conflict(Decided),
    Failed(Decided, Error),
}

/// Carries out a decision, deciding again as often as the object or its facts turn out changed.
pub async fn act(view: &View, budget: &Budget, mut decided: Decided) -> Handled {
    let runner = &view.runner;
    let mut conflicts = 0;
    let (decided, transient) = loop {
        if decided.decision.intent.is_none() {
            break (decided, false);
        }
        let error;
        (decided, error) = match within_budget(view, budget, decided).await {
            Attempt::Final(decided) => break (decided, false),
            Attempt::Failed(decided, error) => (decided, Some(error)),
            Attempt::Changed(decided) | Attempt::Conflict(decided) if conflicts >= MAX_CONFLICTS => {
                (decided, Some(Error::Config("the object changed each time that it was to be written".into())))
            }
            Attempt::Changed(decided) => (decided, None),
            Attempt::Conflict(decided) => match runner.reread(&Address::of(&decided.object)).await {
                Ok(Some(object)) => {
                    let seen = Instant::now();
                    (Decided { decision: view.current().live(seen).decide(&object).await, object, seen }, None)
                }
                Ok(None) => break (decided.end(Verdict::Skip, reason::GONE, None), false),
                Err(error) => (decided, Some(error)),
            },
        };
        conflicts += 1;
        if let Some(error) = error {
            runner.heed(&error);
            break (decided.failed(&error, view.now()), error.is_transient() || conflicts > MAX_CONFLICTS);
        }
    };
    Handled { decided, transient }
}

/// What `act` would do if every write succeeded.
pub async fn pretend(budget: &Budget, mut decided: Decided, now: Time) -> Decided {
    if let (Verdict::Act, Some(rule)) = (decided.decision.verdict, decided.decision.rule) {
        match budget.reserve(rule, now).await {
            Ok(reservation) => reservation.spend(now),
            Err(Spent(until)) => return decided.end(Verdict::Hold, reason::MAX_ACTIONS, until),
        }
    }
    decided.decision.intent = None;
    decided
}

async fn within_budget(view: &View, budget: &Budget, decided: Decided) -> Attempt {
    let runner = &view.runner;
    let (rule, intent) = (
        decided.decision.rule.expect("an intent has a rule"),
        decided.decision.intent.clone().expect("callers pass an intent"),
    );
    if let Some(reason) = runner.archive_hold(rule, &decided.object) {
        return Attempt::Final(decided.end(Verdict::Hold, reason, None));
    }
    if runner.job.dry_run {
        let decided = pretend(budget, decided, view.now()).await;
        if decided.decision.verdict == Verdict::Act {
            Audit { runner, rule, intent: &intent, outcome: Outcome::DryRun, error: None }.finish();
        }
        return Attempt::Final(decided);
    }
    let later = Some(view.now() + RECHECK);
    if intent.mark().is_some() && runner.store.is_full() {
        return Attempt::Final(decided.end(Verdict::Hold, reason::STATE_FULL, later));
    }
    // Held until the Job exists, so that the count of running ones is never short.
    let _spawning = match runner.room_to_spawn(rule, &intent).await {
        Ok(Ok(guard)) => guard,
        Ok(Err(reason)) => return Attempt::Final(decided.end(Verdict::Hold, reason, later)),
        Err(error) => return Attempt::Failed(decided, error),
    };
    let mut reservation = match decided.decision.verdict {
        Verdict::Report => None,
        _ => match budget.reserve(rule, view.now()).await {
            Ok(reservation) => Some(reservation),
            Err(Spent(until)) => return Attempt::Final(decided.end(Verdict::Hold, reason::MAX_ACTIONS, until)),
        },
    };
    let _wanted = view.snapshots.want(&runner.job, &decided.decision.asked);
    let mut effect = Effect::None;
    let copy = archive::copy(view, rule, &decided.object).await;
    let attempt = match &copy {
        Ok(Copy::Outdated) => Attempt::Conflict(decided),
        Ok(_) => until_answered(view, rule, &intent, decided, reservation.as_mut(), &mut effect).await,
        Err(error) => Attempt::Failed(decided, error.clone()),
    };
    if let (Ok(Copy::Saved(archive, path)), Effect::None) = (&copy, effect) {
        archive.discard(path);
    }
    if let (Attempt::Failed(Decided { object, .. }, _), true) =
        (&attempt, effect == Effect::Settled && reservation.is_some() && intent.mark().is_none())
    {
        // An object that always meets a 500 must not use up the cap, sweep after sweep.
        let current = runner.reread(&Address::of(object)).await;
        if matches!(current, Ok(Some(current)) if current.resource_version == object.resource_version) {
            effect = Effect::None;
        }
    }
    match reservation {
        Some(reservation) if effect != Effect::None => reservation.spend(view.now()),
        Some(mut reservation) => reservation.is_used = false,
        None => {}
    }
    attempt
}

async fn until_answered(
    view: &View,
    rule: usize,
    intent: &Intent,
    mut decided: Decided,
    mut reservation: Option<&mut Reservation<'_>>,
    effect: &mut Effect,
) -> Attempt {
    let runner = &view.runner;
    let mut failures = 0;
    loop {
        let mut slot = match wait_for_turn(view, rule, intent, &decided).await {
            Ok(slot) => slot,
            Err(decision) => {
                // Nothing may announce the change that only the live read saw, so look again soon.
                let wake = decision.wake.into_iter().chain([view.now() + RECHECK]).min();
                return Attempt::Changed(Decided { decision: Decision { wake, ..*decision }, ..decided });
            }
        };
        let token = match slot.during(runner.prepare(rule, intent)).await {
            Ok(Some(token)) => token,
            Ok(None) => return Attempt::Conflict(decided),
            Err(error) => return Attempt::Failed(decided, error),
        };
        let in_flight = runner.engine.in_flight.token();
        if runner.engine.in_flight.is_closed() || !runner.term.is_live() {
            drop(in_flight);
            return std::future::pending().await;
        }
        reservation.iter_mut().for_each(|reservation| reservation.is_used = true);
        let mut audit = Audit { runner, rule, intent, outcome: Outcome::Interrupted, error: None };
        let answer = runner.term.guard(runner.send(rule, intent, token.as_deref(), slot)).await;
        failures += 1;
        *effect = (*effect).max(match &answer {
            Err(error) if error.is(500) => Effect::Settled,
            Err(error) if error.may_have_applied() => Effect::Open,
            Ok(true) => Effect::Settled,
            Ok(false) | Err(_) => Effect::None,
        });
        let on_the_object = intent.mark().is_none();
        audit.outcome = match &answer {
            Ok(true) => Outcome::Success,
            Ok(false) => Outcome::Unchanged,
            Err(error) if on_the_object && error.is_gone() => Outcome::Gone,
            Err(error) if on_the_object && error.is(409) => Outcome::Conflict,
            Err(error) if error.refusal().is_some_and(|refusal| refusal.disruption_budget) => Outcome::Blocked,
            Err(error) if error.is_transient() && failures < MAX_ATTEMPTS => Outcome::Retry,
            Err(_) => Outcome::Error,
        };
        audit.error = answer
            .as_ref()
            .err()
            .filter(|_| matches!(audit.outcome, Outcome::Retry | Outcome::Error))
            .map(Error::to_string);
        let outcome = audit.finish();
        if let (Ok(_), Some(mark)) = (&answer, intent.mark()) {
            runner.store.remember(&runner.job.name, &decided.object.uid, |memory| memory.fire(mark));
            runner.store.save_soon();
        }
        drop(in_flight);
        return match (outcome, answer) {
            (Outcome::Retry, Err(error)) => {
                sleep(error.pause(failures)).await;
                continue;
            }
            (Outcome::Error, Err(error)) => Attempt::Failed(decided, error),
            (Outcome::Conflict, _) => Attempt::Conflict(decided),
            (Outcome::Gone, _) => Attempt::Final(decided.end(Verdict::Skip, reason::GONE, None)),
            (Outcome::Unchanged, _) => Attempt::Final(decided.end(Verdict::Skip, reason::UNCHANGED, None)),
            (Outcome::Blocked, _) => {
                Attempt::Final(decided.end(Verdict::Hold, reason::DISRUPTION_BUDGET, Some(view.now() + RECHECK)))
            }
            _ => {
                decided.decision.intent = None;
                Attempt::Final(decided)
            }
        };
    }
}

impl Runner {
    /// A target as it is now; `None` if it is gone or has left the job's selectors.
    pub async fn reread(&self, address: &Address) -> Result<Option<Object>, Error> {
        self.cluster().get_selected(address, &self.job.target).await
    }
}
