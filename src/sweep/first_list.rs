//! Passes the first list of a job's watch on to its look, so that a new job lists nothing twice.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::facts::View;
use crate::model::Object;

/// So much may wait for a look that is behind. After more, the look lists by itself.
const MAX_WAITING_BYTES: usize = 8 << 20;
const OBJECTS_AT_ONCE: usize = 500;

enum Item {
    Object(Object, OwnedSemaphorePermit),
    End,
}

/// The watch's end. Unless it has been finished, the list is not whole.
pub struct ListWriter {
    items: Option<mpsc::UnboundedSender<Item>>,
    room: Arc<Semaphore>,
}

/// The look's end.
pub struct FirstList {
    /// It has the watch's related objects.
    pub(super) view: View,
    items: mpsc::UnboundedReceiver<Item>,
    pub(super) is_whole: bool,
}

impl ListWriter {
    pub fn add(&mut self, object: Object) {
        let room = self.room.clone().try_acquire_many_owned(object.json.len() as u32).ok();
        match (&self.items, room) {
            (Some(items), Some(room)) => _ = items.send(Item::Object(object, room)),
            _ => self.finish(false),
        }
    }

    pub fn finish(&mut self, is_whole: bool) {
        if let Some(items) = self.items.take().filter(|_| is_whole) {
            let _ = items.send(Item::End);
        }
    }
}

impl FirstList {
    pub fn new(view: View) -> (ListWriter, Self) {
        let (sender, items) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(MAX_WAITING_BYTES));
        (ListWriter { items: Some(sender), room }, Self { view, items, is_whole: false })
    }

    /// The objects that have come since the last call, or `None` when no more will.
    pub(super) async fn next(&mut self) -> Option<Vec<Object>> {
        let (mut items, mut objects) = (Vec::new(), Vec::new());
        let count = self.items.recv_many(&mut items, OBJECTS_AT_ONCE).await;
        for item in items {
            match item {
                Item::Object(object, _room) => objects.push(object),
                Item::End => self.is_whole = true,
            }
        }
        (count > 0).then_some(objects)
    }
}
