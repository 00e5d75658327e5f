//! Decides one job's objects with what is remembered of them, and applies the holds that follow a decision.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::allowance::with_allowance;
use crate::decide::{
    self, ActionResult, ActionState, Again, Circumstances, Decision, Effects, Input, KnownFacts, Memory, Occasion,
    Step, mark,
};
use crate::expr::Question;
use crate::job::Job;
use crate::model::Object;
use crate::model::time::Time;
use crate::state::{Id, JobStore};

#[derive(Clone)]
pub struct Decider {
    pub job: Arc<Job>,
    pub store: JobStore,
    /// Whether there is an archive, and it takes Secrets.
    archives_secrets: bool,
    awaits_approval: Arc<AtomicBool>,
}

impl Decider {
    pub fn new(job: &Arc<Job>, store: JobStore, archives_secrets: bool) -> Self {
        Self { job: job.clone(), store, archives_secrets, awaits_approval: Arc::default() }
    }

    pub fn set_awaits_approval(&self, awaits: bool) {
        self.awaits_approval.store(awaits, Ordering::Relaxed);
    }

    fn memory(&self, object: &Object, now: Time) -> Memory {
        if !self.job.remembers_objects() {
            return Memory::default();
        }
        let (id, job) = (Id::of(&object.uid), &self.job);
        let mut memory = self.store.memory(id);
        // A message that was sent before any rule awaited it has no time, so its wait begins now.
        for rule in job.rules.iter().filter(|rule| rule.is_awaited && !rule.action.creates_a_job()) {
            if let Some(mark) = Some(mark(&job.name, &rule.name, &object.uid)).filter(|mark| memory.sent.contains(mark))
            {
                let occasion = Occasion { mark, again: Again::default(), round: 0 };
                let result = ActionResult::without_job(occasion, ActionState::Succeeded, now);
                self.store.remember(id, |memory| memory.set_result(result));
                memory.set_result(result);
            }
        }
        memory
    }

    fn slot(&self, now: Time) -> Time {
        self.store.progress(|progress| progress.slot).unwrap_or(now)
    }

    /// What the job would come to do to the object, whatever the circumstances.
    pub fn foresee(&self, object: &Object, facts: &Arc<dyn KnownFacts>, now: Time) -> Result<Effects, Question> {
        let (job, memory, slot) = (&self.job, &self.memory(object, now), self.slot(now));
        with_allowance(|allowance| decide::foresee(Input { job, object, facts, memory, now, slot, allowance }))
    }

    /// Decides with the facts at hand, or says which one is needed. With `steps`, also says how each rule fared.
    pub fn decide(
        &self,
        object: &Object,
        facts: &Arc<dyn KnownFacts>,
        now: Time,
        mut steps: Option<&mut Vec<Step>>,
    ) -> Result<Decision, Question> {
        let (job, memory, slot) = (&self.job, &self.memory(object, now), self.slot(now));
        let mut decision = with_allowance(|allowance| {
            decide::decide(Input { job, object, facts, memory, now, slot, allowance }, steps.as_deref_mut())
        })?;
        if job.watch && decision.intent.is_none() {
            self.store.content_with(object);
        }
        self.hold_back(object, &mut decision, &**facts, now);
        Ok(decision)
    }

    /// Also for a decision that has waited for its turn, since circumstances change.
    pub fn hold_back(&self, object: &Object, decision: &mut Decision, facts: &dyn KnownFacts, now: Time) {
        if decision.intent.is_some() {
            let circumstances = Circumstances {
                cannot_be_archived: object.resource.is_core("secrets") && !self.archives_secrets,
                contested_until: self.store.contested_until(object, now),
                ..self.circumstances(facts)
            };
            circumstances.apply(&self.job, decision, now);
        }
    }

    /// Those that are the same for every object.
    pub fn circumstances(&self, facts: &dyn KnownFacts) -> Circumstances {
        Circumstances {
            awaits_approval: self.awaits_approval.load(Ordering::Relaxed),
            is_unwatched: facts.is_unwatched(),
            is_state_full: !self.store.has_room(),
            ..Circumstances::default()
        }
    }
}
