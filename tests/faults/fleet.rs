//! Two replicas, each with its own user and proxy, and what the kernel says that they use.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use testbed::jiff::Timestamp;
use testbed::{Fault, Process, Proxy, Request, Sexton, Signal, WallClock, scratch_file, unique};
use tokio::time::{sleep, timeout};

use crate::stage::Stage;

pub const LEASE: Duration = Duration::from_secs(3);
pub const RENEW_DEADLINE: Duration = Duration::from_secs(2);

/// The most that any one process was seen to use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub mebibytes: usize,
    pub threads: usize,
    pub descriptors: usize,
}

/// A time in which the watches of a resource were cut or silenced.
pub struct Disruption {
    pub plural: &'static str,
    pub during: Range<Timestamp>,
    pub is_silent: bool,
}

type Refusal = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;
/// Rules, by name, that both proxies apply before the weather.
type Refusals = Arc<Mutex<BTreeMap<&'static str, Refusal>>>;

/// One replica after another, as in a Pod whose container is restarted.
pub struct Member {
    pub proxy: Proxy,
    /// When it was woken from a freeze.
    pub thaws: RefCell<Vec<Timestamp>>,
    refusals: Refusals,
    token: Arc<Mutex<String>>,
    token_file: String,
    kubeconfig: String,
    identity: RefCell<String>,
    processes: RefCell<Vec<Rc<Process>>>,
}

pub struct Fleet<'a> {
    pub members: Vec<Member>,
    pub usage: Cell<Usage>,
    pub disruptions: RefCell<Vec<Disruption>>,
    refusals: Refusals,
    stage: &'a Stage<'a>,
    /// The replicas' wall clock, if it is to jump.
    pub clock: Option<WallClock>,
}

/// Replaces a file in one step, as its reader may come at any moment.
fn replace(path: &str, text: &str) {
    fs::rename(scratch_file("next", text), path).expect("replace a file");
}

impl Member {
    async fn new(stage: &Stage<'_>, refusals: &Refusals) -> Self {
        let _up = stage.servers.up.read().await;
        let cluster = &stage.servers.cluster;
        let proxy = Proxy::start_with_tls(cluster, &cluster.user_with(&stage.permissions(None)).await).await;
        let token_file = scratch_file("token", "");
        let config = fs::read(&proxy.user().kubeconfig).expect("read the kubeconfig");
        let mut config: Value = serde_json::from_slice(&config).expect("a kubeconfig in JSON");
        config["users"][0]["user"] = json!({"tokenFile": token_file});
        let member = Self {
            proxy,
            thaws: RefCell::default(),
            refusals: refusals.clone(),
            token: Arc::default(),
            token_file,
            kubeconfig: scratch_file("kubeconfig", config.to_string()),
            identity: RefCell::default(),
            processes: RefCell::default(),
        };
        member.rotate_token();
        member.steer(|_| Fault::Pass);
        member
    }

    /// The API server reads its tokens only once, so it is the proxy that refuses an old one.
    pub fn steer(&self, mut rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        let (token, refusals) = (self.token.clone(), self.refusals.clone());
        self.proxy.steer(move |request| {
            let wanted = format!("Bearer {}", token.lock().unwrap());
            let is_known = request.headers.get("authorization").is_some_and(|given| *given == wanted);
            if !is_known {
                return Fault::status(401);
            }
            let refusal = refusals.lock().unwrap().values_mut().find_map(|refuse| refuse(request));
            refusal.unwrap_or_else(|| rule(request))
        });
    }

    pub fn rotate_token(&self) {
        let token = unique("token");
        replace(&self.token_file, &token);
        *self.token.lock().unwrap() = token;
    }

    pub fn process(&self) -> Rc<Process> {
        self.processes.borrow().last().expect("a member has been started").clone()
    }

    pub fn logs(&self) -> String {
        self.processes.borrow().iter().map(|process| process.logs()).collect::<Vec<_>>().join("--- next process\n")
    }
}

impl<'a> Fleet<'a> {
    pub async fn start(stage: &'a Stage<'a>, with_false_clock: bool) -> Self {
        let refusals = Refusals::default();
        let fleet = Self {
            members: vec![Member::new(stage, &refusals).await, Member::new(stage, &refusals).await],
            usage: Cell::default(),
            disruptions: RefCell::default(),
            refusals,
            stage,
            clock: with_false_clock.then(|| WallClock::new(Sexton::at(&stage.binary))),
        };
        fleet.members.iter().for_each(|member| fleet.launch(member));
        fleet
    }

    fn launch(&self, member: &Member) {
        let sexton = self.clock.as_ref().map_or(Sexton::at(&self.stage.binary), WallClock::sexton);
        let identity = unique("replica");
        let mut command = sexton.command(&["run", &self.stage.job_file, "-n", &self.stage.namespace]);
        command.env("KUBECONFIG", &member.kubeconfig).args([
            "--listen=127.0.0.1:0",
            &format!("--allow-host={}", self.stage.inventory.service.host()),
            &format!("--allow-host={}", self.stage.receiver.service.host()),
            &format!("--archive-dir={}", self.stage.archive.dir.display()),
            &format!("--leader-election-identity={identity}"),
            &format!("--leader-election-lease-duration={LEASE:?}"),
            &format!("--leader-election-renew-deadline={RENEW_DEADLINE:?}"),
            "--leader-election-retry-period=500ms",
        ]);
        member.processes.borrow_mut().push(Process::spawn(&identity, command).into());
        member.identity.replace(identity);
    }

    /// Lets `rule` refuse requests, whatever the weather, for as long as `during` takes.
    pub async fn refuse(
        &self,
        name: &'static str,
        rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static,
        during: impl Future<Output = ()>,
    ) {
        self.refusals.lock().unwrap().insert(name, Box::new(rule));
        during.await;
        self.refusals.lock().unwrap().remove(name);
    }

    /// The member whose running process holds the Lease, or the first if none does for a while.
    pub async fn leader(&self) -> &Member {
        let find = async {
            loop {
                let holder = self.stage.holder().await.unwrap_or_default();
                if let Some(member) = self.members.iter().find(|member| *member.identity.borrow() == holder) {
                    return member;
                }
                sleep(Duration::from_millis(200)).await;
            }
        };
        timeout(2 * LEASE, find).await.unwrap_or(&self.members[0])
    }

    /// Ends the leader's process, and starts another in its place.
    pub async fn replace_leader(&self, signal: Signal) {
        let member = self.leader().await;
        let process = member.process();
        process.signal(signal);
        process.exit().await;
        self.launch(member);
    }

    /// Never ends.
    pub async fn measure(&self) {
        loop {
            for member in &self.members {
                let folder = format!("/proc/{}", member.process().pid());
                let status = fs::read_to_string(format!("{folder}/status")).unwrap_or_default();
                let field = |name| status.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok();
                let most = self.usage.get();
                // A process that is still being started has one thread, and all the descriptors of the test.
                if field("Threads:").is_none_or(|threads| threads < 2) {
                    continue;
                }
                self.usage.set(Usage {
                    mebibytes: most.mebibytes.max(field("VmHWM:").unwrap_or(0) / 1024),
                    threads: most.threads.max(field("Threads:").unwrap_or(0)),
                    descriptors: most.descriptors.max(fs::read_dir(format!("{folder}/fd")).map_or(0, Iterator::count)),
                });
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
}
