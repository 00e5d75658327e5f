//! The election on paused time, against a model of the Lease with seeded delays and losses.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::*;
use crate::cluster::Error;

const TIMINGS: Timings =
    Timings { lease: Duration::from_secs(15), deadline: Duration::from_secs(10), retry: Duration::from_secs(5) };

#[derive(Clone)]
struct Network {
    lease: watch::Sender<Option<Lease>>,
    random: Arc<Mutex<fastrand::Rng>>,
    /// How often, in a hundred, a message is slow or lost.
    trouble: u8,
    last_write: Arc<Mutex<Instant>>,
}

impl Network {
    fn new(seed: u64, trouble: u8) -> Self {
        Self {
            lease: watch::Sender::new(None),
            random: Arc::new(Mutex::new(fastrand::Rng::with_seed(seed))),
            trouble,
            last_write: Arc::new(Mutex::new(Instant::now())),
        }
    }

    async fn travel(&self) -> Result<(), Error> {
        let (troubled, millis, lost) = {
            let mut random = self.random.lock();
            (random.u8(0..100) < self.trouble, random.u64(1..30_000), random.bool())
        };
        sleep(Duration::from_millis(if troubled { millis } else { 1 })).await;
        if troubled && lost { Err(Error::Timeout("reach the model".into())) } else { Ok(()) }
    }
}

impl Lock for Network {
    fn now(&self) -> crate::model::time::Time {
        chrono::Utc::now()
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        self.travel().await?;
        let lease = self.lease.borrow().clone();
        self.travel().await.map(|()| lease)
    }

    async fn write(&self, mut lease: Lease) -> Result<Option<Lease>, Error> {
        // A request that was sent arrives even if its sender has stopped waiting.
        let network = self.clone();
        let apply = async move {
            network.travel().await?;
            let current = network.lease.borrow().as_ref().and_then(|current| current.metadata.resource_version.clone());
            let written = (current == lease.metadata.resource_version).then(|| {
                lease.metadata.resource_version =
                    Some((current.map_or(0, |version| version.parse::<u64>().unwrap()) + 1).to_string());
                *network.last_write.lock() = Instant::now();
                network.lease.send_replace(Some(lease.clone()));
                lease
            });
            network.travel().await.map(|()| written)
        };
        tokio::spawn(apply).await.unwrap()
    }

    fn changes(&self) -> BoxStream<'static, Result<Option<Lease>, Error>> {
        let mut receiver = self.lease.subscribe();
        receiver.mark_changed();
        let next = |(network, mut receiver): (Self, watch::Receiver<Option<Lease>>)| async move {
            receiver.changed().await.ok()?;
            let lease = receiver.borrow_and_update().clone();
            let _late = network.travel().await;
            Some((Ok(lease), (network, receiver)))
        };
        futures::stream::unfold((self.clone(), receiver), next).boxed()
    }
}

struct Begun {
    at: Instant,
    leadership: Leadership,
    /// Whether an earlier leader still led.
    overlaps: bool,
}

type Leaderships = Rc<RefCell<Vec<Begun>>>;

async fn replica(network: &Network, name: &str, timings: Timings, leaderships: &Leaderships, seconds: u64) {
    let on_lead = |leadership: Leadership| {
        let overlaps = leaderships.borrow().iter().any(|begun| begun.leadership.is_live());
        leaderships.borrow_mut().push(Begun { at: Instant::now(), leadership, overlaps });
    };
    Election::new(network.clone(), name.into(), timings, Arc::default())
        .run(on_lead, sleep(Duration::from_secs(seconds)))
        .await;
}

/// Three replicas that stop, crash and come back for a quarter of an hour. Gives the number of leaders, or the breach.
async fn campaign(seed: u64, timings: Timings) -> Result<usize, &'static str> {
    let (network, leaderships) = (Network::new(seed, 30), Leaderships::default());
    let restarting = async |name| {
        loop {
            let [stop, crash] = [(); 2].map(|()| network.random.lock().u64(1..400));
            _ = tokio::time::timeout(Duration::from_secs(crash), replica(&network, name, timings, &leaderships, stop))
                .await;
        }
    };
    let judge = async {
        for _ in 0..900 * 2 {
            sleep(Duration::from_millis(500)).await;
            let leaderships = leaderships.borrow();
            let live: Vec<_> = leaderships.iter().filter(|begun| begun.leadership.is_live()).collect();
            if live.len() > 1 || leaderships.iter().any(|begun| begun.overlaps) {
                return Err("two leaders at once");
            }
            // An overlap needs bad luck as well, so its cause is looked for too.
            if live
                .iter()
                .any(|begun| begun.leadership.deadline() > Some(*network.last_write.lock() + timings.deadline))
            {
                return Err("a leader counts from later than its write");
            }
        }
        Ok(leaderships.borrow().len())
    };
    // Two of them share an identity, as after a careless copy of a manifest.
    let replicas = futures::future::join_all(["a", "b", "b"].map(&restarting));
    tokio::select! { biased; verdict = judge => verdict, _ = replicas => unreachable!("replicas always come back") }
}

#[tokio::test(start_paused = true)]
async fn no_two_leaders_overlap_whatever_is_delayed_or_lost() {
    for seed in 0..40 {
        // With next to no margin between deadline and lease, a small mistake shows.
        let deadline = if seed % 2 == 0 { TIMINGS.deadline } else { TIMINGS.lease - Duration::from_millis(1) };
        let leaderships = campaign(seed, Timings { deadline, ..TIMINGS }).await;
        assert!(leaderships.is_ok_and(|leaderships| leaderships > 3), "seed {seed}: {leaderships:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_model_shows_two_leaders_at_once_when_the_deadline_outlasts_the_lease() {
    let unsafe_timings = Timings { deadline: TIMINGS.lease + Duration::from_secs(3), ..TIMINGS };
    let mut verdicts = Vec::new();
    for seed in 0..5 {
        verdicts.push(campaign(seed, unsafe_timings).await);
    }
    assert!(verdicts.contains(&Err("two leaders at once")), "{verdicts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_release_hands_over_at_once_however_long_the_lease() {
    let slow =
        Timings { lease: Duration::from_secs(137), deadline: Duration::from_secs(107), retry: Duration::from_secs(26) };
    let (network, leaderships, start) = (Network::new(0, 0), Leaderships::default(), Instant::now());
    let standby = async {
        sleep(Duration::from_secs(1)).await;
        replica(&network, "b", slow, &leaderships, 700).await;
    };
    tokio::join!(replica(&network, "a", slow, &leaderships, 600), standby);
    let began: Vec<_> = leaderships.borrow().iter().map(|begun| (begun.at - start).as_millis() / 250).collect();
    assert_eq!(began, [0, 600 * 4]);
    assert!(!leaderships.borrow()[1].overlaps);
    assert_eq!(network.lease.borrow().as_ref().unwrap().spec.as_ref().unwrap().lease_transitions, Some(1));
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_a_standby_waits_one_lease_from_the_last_renewal_and_no_longer() {
    let (network, leaderships, start) = (Network::new(0, 0), Leaderships::default(), Instant::now());
    let crashing = tokio::time::timeout(Duration::from_secs(61), replica(&network, "a", TIMINGS, &leaderships, 600));
    let standby = async {
        sleep(Duration::from_secs(1)).await;
        replica(&network, "b", TIMINGS, &leaderships, 100).await;
    };
    assert!(tokio::join!(crashing, standby).0.is_err());
    assert_eq!((leaderships.borrow()[1].at - start).as_millis() / 500, 75 * 2);
}
