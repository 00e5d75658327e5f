//! The types of resources, from the API server's OpenAPI.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Cluster;
use crate::cluster::Error;
use crate::cluster::request::Request;
use crate::job::Job;
use crate::job::types::{self, Schemas};
use crate::model::resource::Resource;
use crate::model::schema::{self, Type};

/// Jobs that start together share one answer.
const MAX_AGE: Duration = Duration::from_millis(500);
/// The server publishes a new CRD's schema a moment after it begins to serve the resource.
const WAIT_FOR_NEW: Duration = Duration::from_secs(5);

/// By API version.
pub type Published = HashMap<String, Document>;

#[derive(Default)]
pub struct Document {
    read_at: Option<Instant>,
    etag: Option<http::HeaderValue>,
    /// By kind.
    types: BTreeMap<String, Type>,
}

impl Cluster {
    /// The schemas of the resources that a job's expressions read.
    pub async fn schemas(&self, job: &Job) -> Result<Schemas, Error> {
        let mut schemas = Schemas { catalog: (*self.catalog().await?).clone(), types: Vec::new() };
        let deadline = Instant::now() + WAIT_FOR_NEW;
        for resource in types::resources_read(job, &schemas.catalog) {
            let found = loop {
                match self.published(&resource).await {
                    Ok(Some(own)) => break Some(own),
                    Err(error) if error.is_transient() => return Err(error),
                    _ if let Some(own) = schema::built_in(&resource) => break Some(own),
                    Ok(None) if Instant::now() < deadline => sleep(MAX_AGE).await,
                    unread => {
                        let cause = unread.err().map_or("it is not published".into(), |error| error.to_string());
                        tracing::warn!(job = job.name, %resource, cause, "no schema, so only the fields of metadata are checked");
                        break None;
                    }
                }
            };
            schemas.types.extend(found.map(|own| (Resource::clone(&resource), own)));
        }
        Ok(schemas)
    }

    async fn published(&self, resource: &Resource) -> Result<Option<Type>, Error> {
        let mut published = self.published.lock().await;
        let document = published.entry(resource.api_version.clone()).or_default();
        if document.read_at.is_none_or(|at| at.elapsed() >= MAX_AGE) {
            let root = if resource.group.is_empty() { "api" } else { "apis" };
            let path = format!("/openapi/v3/{root}/{}", resource.api_version);
            let what = format!("read the schema of {resource}");
            let request = Request {
                etag: document.etag.clone(),
                accepts_gzip: self.compresses(),
                ..Request::new("get", path, what)
            };
            let attempt = || async {
                let answer = self.send(&request).await?;
                if answer.status() == http::StatusCode::NOT_MODIFIED {
                    return Ok(None);
                }
                let types =
                    schema::of_open_api(answer.body(), resource).map_err(|_| Error::Garbled(request.what.clone()))?;
                Ok(Some(Document { read_at: None, etag: answer.headers().get(http::header::ETAG).cloned(), types }))
            };
            match Self::patiently(4, attempt).await {
                Ok(Some(changed)) => *document = changed,
                Ok(None) => {}
                Err(error) if error.is(404) => *document = Document::default(),
                Err(error) => return Err(error),
            }
            document.read_at = Some(Instant::now());
        }
        Ok(document.types.get(&resource.kind).cloned())
    }
}
