//! A service with one span name, whose routes do their work in spawned tasks.
//!
//!     heapprof -o routes.sqlite target/debug/routes
//!     heapprof-analyze routes.sqlite --by tag:route --metric allocated
//!
//! What tokio allocates for a route's tasks counts too. `--function render` leaves that out.

use heapprof_tracing::{carry, leave_spans, WithHeapprof};
use tokio::task::{spawn, spawn_blocking, JoinError};
use tracing::{info_span, Instrument};
use tracing_subscriber::{prelude::*, registry};

const ROUTES: [(&str, usize); 3] = [("/health", 0), ("/search", 20_000), ("/export", 1_000_000)];

#[inline(never)]
fn render(size: usize) -> Vec<u8> {
    vec![1; size]
}

async fn handle(body_size: usize) -> Result<usize, JoinError> {
    let header = spawn(async { render(100) }.in_current_span()); // carries the span into a task
    let body = spawn_blocking(carry(move || render(body_size))); // and onto the blocking pool
    Ok(header.await?.len() + body.await?.len())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    registry().with_heapprof().init();

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .on_thread_start(leave_spans) // all requests share the pool, whichever starts a thread
        .build()?;
    let requests: Vec<_> = (ROUTES.iter().cycle().take(60))
        .map(|&(route, size)| runtime.spawn(handle(size).instrument(info_span!("request", route))))
        .collect();
    let mut sent = 0;
    for request in requests {
        sent += runtime.block_on(request)??;
    }
    println!("sent {sent} bytes");
    Ok(())
}
