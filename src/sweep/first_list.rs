//! Passes the first list of a job's watch on to its look, so that a new job lists nothing twice.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::facts::View;
use crate::model::Object;

/// So much may wait for a look that is behind. After more, the look lists by itself.
const MAX_WAITING_BYTES: usize = 8 << 20;
const OBJECTS_AT_ONCE: usize = 500;

pub struct FirstList {
    /// It has the watch's related objects.
    pub view: View,
    pub targets: ListReader,
}

/// The watch's end.
pub struct ListWriter {
    items: Option<mpsc::UnboundedSender<(Object, OwnedSemaphorePermit)>>,
    /// It is closed if the list turns out not to be whole.
    room: Arc<Semaphore>,
}

/// The look's end.
pub struct ListReader {
    items: mpsc::UnboundedReceiver<(Object, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

impl ListWriter {
    pub fn add(&mut self, object: Object) {
        match (&self.items, self.room.clone().try_acquire_many_owned(object.json.len() as u32)) {
            (Some(items), Ok(room)) => _ = items.send((object, room)),
            _ => self.finish(false),
        }
    }

    /// Only the first call counts.
    pub fn finish(&mut self, is_whole: bool) {
        if !is_whole && self.items.is_some() {
            self.room.close();
        }
        self.items = None;
    }
}

impl Drop for ListWriter {
    fn drop(&mut self) {
        self.finish(false);
    }
}

impl ListReader {
    pub fn pair() -> (ListWriter, Self) {
        let ((sender, items), room) = (mpsc::unbounded_channel(), Arc::new(Semaphore::new(MAX_WAITING_BYTES)));
        (ListWriter { items: Some(sender), room: room.clone() }, Self { items, room })
    }

    /// The objects that have come since the last call, or `None` when the list has ended or broken off.
    pub(super) async fn next(&mut self) -> Option<Vec<Object>> {
        let mut items = Vec::new();
        let count = self.items.recv_many(&mut items, OBJECTS_AT_ONCE).await;
        (count > 0 && !self.is_broken()).then(|| items.into_iter().map(|(object, _room)| object).collect())
    }

    pub(super) fn is_broken(&self) -> bool {
        self.room.is_closed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resource::built_in;

    #[tokio::test]
    async fn a_list_is_broken_if_the_look_falls_too_far_behind() {
        let json = serde_json::json!({"metadata": {"name": "large"}, "data": {"text": "x".repeat(1 << 20)}});
        let object = Object::parse(&built_in("configmaps"), json.to_string().into(), false).unwrap();
        for (count, expected) in [(7, Some(7)), (8, None)] {
            let (mut writer, mut list) = ListReader::pair();
            (0..count).for_each(|_| writer.add(object.clone()));
            writer.finish(true);
            assert_eq!(list.next().await.map(|objects| objects.len()), expected);
            assert_eq!(list.is_broken(), expected.is_none());
        }
    }
}
