//! Tests of the binary that need no control plane.

mod guards;
mod library;
