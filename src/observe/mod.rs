//! What operators see: logs, metrics and the status page.

pub mod log;
pub mod metrics;
pub mod page;
pub mod server;

use std::sync::Arc;

use parking_lot::Mutex;

use crate::cluster::Address;
use crate::leader::Standing;
use crate::runtime::Engine;

/// Everything that there is to say about this process.
pub struct Replica {
    pub engine: Arc<Engine>,
    pub standing: Arc<Mutex<Standing>>,
    pub lease: Address,
    pub identity: String,
}
