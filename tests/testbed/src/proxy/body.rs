//! Answer bodies that can be cut off or silenced as they stream.

use anyhow::anyhow;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::sync::watch;

pub(super) type Body = StreamBody<BoxStream<'static, anyhow::Result<Frame<Bytes>>>>;
pub(super) type Chunks = BoxStream<'static, anyhow::Result<Bytes>>;

/// What becomes of a running watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    Open,
    Silent,
    Broken,
}

pub(super) fn framed(chunks: Chunks) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data).boxed())
}

pub(super) fn whole(text: String) -> Chunks {
    stream::iter([Ok(text.into())]).boxed()
}

pub(super) fn streamed(body: Incoming) -> Chunks {
    body.into_data_stream().err_into().boxed()
}

/// Fails after `limit` bytes, or at the end of a shorter body.
pub(super) fn cut(chunks: Chunks, limit: usize) -> Chunks {
    stream::try_unfold((chunks, limit), async |(mut chunks, left)| {
        if left > 0
            && let Some(mut chunk) = chunks.try_next().await?
        {
            chunk.truncate(left);
            let left = left - chunk.len();
            return Ok(Some((chunk, (chunks, left))));
        }
        // Lets the server flush what it has before the connection goes.
        tokio::task::yield_now().await;
        Err(anyhow!("body cut off"))
    })
    .boxed()
}

/// Streams for as long as `flow` is open.
pub(super) fn steered(chunks: Chunks, flow: watch::Receiver<Flow>) -> Chunks {
    stream::try_unfold((chunks, flow), async |(mut chunks, mut flow)| {
        loop {
            let state = *flow.borrow_and_update();
            anyhow::ensure!(state != Flow::Broken, "watch broken");
            tokio::select! {
                biased;
                changed = flow.changed() => changed?,
                chunk = chunks.try_next(), if state == Flow::Open => {
                    return Ok(chunk?.map(|chunk| (chunk, (chunks, flow))));
                }
            }
        }
    })
    .boxed()
}
