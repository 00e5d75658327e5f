//! The cleanup library on the real API server, one module a job.

mod finished_jobs;
mod finished_pods;
mod helm_history;
mod keep_newest;
mod orphaned_leases;
mod pipeline_runs;
mod released_volumes;
mod snapshots;
mod ttl;
mod unused_claims;
mod unused_configmaps;
