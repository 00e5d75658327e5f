//! Tests of the `sexton` binary against a real etcd and kube-apiserver, one module a topic.

mod actions;
mod agreement;
mod alerts;
mod approval;
mod authoring;
mod cascade;
mod cel;
mod chart;
mod clock;
mod control_plane;
mod cronjob;
mod csi_node_selector;
mod data_stays_data;
mod fields;
mod flags;
mod flagship;
mod force_detach;
mod isolation;
mod kubeconfigs;
mod leadership;
mod library;
mod lookups;
mod metrics;
mod node_lifecycle;
mod operate;
mod page;
mod prometheus;
mod related;
mod reload;
mod resources;
mod runtime;
mod scheduler;
mod secrecy;
mod serverless;
mod sharing;
mod state;
mod sweep;
mod timers;
mod types;
mod undo;
mod upstream;
mod watching;

use testbed::Sexton;

pub const SEXTON: Sexton = Sexton::at(env!("CARGO_BIN_EXE_sexton"));
pub const CNS_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/cns-operation-requests.yaml");
