//! A write's turn: room in the window, both pacers, and facts that are still true.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Error;
use crate::decide::{Change, Decision, Intent};
use crate::expr::Source;
use crate::facts::view::View;
use crate::runtime::engine::Runner;
use crate::write::window::Slot;
use crate::write::writer::Decided;

/// Facts that were fresh before a wait for the process's pacer are checked again after one this long.
const NOTICEABLE: Duration = Duration::from_millis(250);

/// Waits for room and for both pacers. Fails with the decision that fresh facts give, if it is another one.
pub async fn wait_for_turn<'a>(
    view: &'a View,
    rule: usize,
    intent: &Intent,
    decided: &Decided,
) -> Result<Slot<'a>, Box<Decision>> {
    let runner = &view.runner;
    let lane = &runner.turns[usize::from(view.urgent)];
    let mut turn = lane.lock().await;
    let view = &view.current();
    if !view.has_answers(&decided.decision.asked) {
        // A slow service must not hold up the job's other writes.
        drop(turn);
        view.fetch_answers(&decided.decision.asked).await;
        turn = lane.lock().await;
    }
    let slot = runner.windows[rule].enter(view.urgent).await;
    let started = Instant::now();
    runner.pacer.wait().await;
    let own_wait = started.elapsed();
    reconsider(view, intent, decided).await?;
    let verified = Instant::now();
    runner.engine.pacer.wait().await;
    runner.status.lock().paced += own_wait + verified.elapsed();
    if verified.elapsed() > NOTICEABLE {
        reconsider(view, intent, decided).await?;
    }
    drop(turn);
    Ok(slot)
}

async fn reconsider(view: &View, intent: &Intent, decided: &Decided) -> Result<(), Box<Decision>> {
    let Decided { object, decision, seen } = decided;
    if decision.asked.is_empty() {
        return Ok(());
    }
    let is_stale = |source| view.watched.as_ref().is_some_and(|watched| !watched.is_current(source));
    let rests_on_stale =
        decision.asked.iter().any(|question| matches!(question.source, Source::Related(source) if is_stale(source)));
    let fresh = match (intent.takes_away() || rests_on_stale, view.live(*seen)) {
        (false, _) if let Ok(decision) = view.try_decide(object, None) => decision,
        (_, live) => live.decide(object).await,
    };
    // What is sent once carries the time, so it never equals itself.
    let is_same = |other: &Intent| {
        if intent.mark().is_some() { other.mark() == intent.mark() } else { other.change() == intent.change() }
    };
    if fresh.rule == decision.rule && fresh.intent.as_ref().is_some_and(is_same) {
        Ok(())
    } else {
        Err(Box::new(fresh))
    }
}

impl Runner {
    pub(crate) async fn send(
        &self,
        rule: usize,
        intent: &Intent,
        token: Option<&str>,
        mut slot: Slot<'_>,
    ) -> Result<bool, Error> {
        let sent = Instant::now();
        let answer = match intent.change() {
            Change::CloudEvent(event) => slot.during(self.post(rule, event, token)).await.map(|()| true),
            _ => slot.during(self.cluster().write(intent)).await,
        };
        match &answer {
            Ok(true) => self.windows[rule].answered(sent),
            Err(error) if error.is(429) && error.is_transient() => self.windows[rule].throttled(sent),
            _ => {}
        }
        self.status.lock().window = self.windows[rule].width();
        answer
    }
}
