//! A login, and the connections that use it.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::cluster::login::Login;
use crate::cluster::transport::{Pool, Protocol};

pub struct Session {
    pub login: Arc<Login>,
    newest: Protocol,
    pool: Mutex<Arc<Pool>>,
}

impl Session {
    pub fn new(login: Arc<Login>, newest: Protocol) -> Arc<Self> {
        Arc::new(Self { pool: Mutex::new(Arc::new(Pool::new(login.dialer(), newest))), login, newest })
    }

    /// A connection keeps the client certificate that it began with, so a new one needs new connections.
    pub fn pool(&self) -> Arc<Pool> {
        let (mut pool, dialer) = (self.pool.lock(), self.login.dialer());
        if !Arc::ptr_eq(&pool.dialer, &dialer) {
            *pool = Arc::new(Pool::new(dialer, self.newest));
        }
        pool.clone()
    }
}
