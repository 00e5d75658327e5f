//! The cleanup library on the real API server, one module a job.

mod finished_jobs;
mod finished_pods;
mod orphaned_leases;
mod unused_configmaps;
