//! Makes the spans of the `tracing` crate those of the heapprof heap profiler.
//!
//! ```
//! use heapprof_tracing::WithHeapprof;
//! use tracing_subscriber::util::SubscriberInitExt;
//!
//! tracing_subscriber::registry().with_heapprof().init();
//! ```
//!
//! A span lasts from its creation until it closes, and is charged with what is allocated while it
//! is entered, on any thread. Its fields are its tags.
//!
//! A spawned task is in the span that it is given with `in_current_span()` or [`carry`]. If tokio is
//! built with its feature `tracing` and `--cfg tokio_unstable`, every task is in its spawner's span.
#![warn(missing_docs)]

mod carry;
mod entered;
mod layer;
mod subscriber;

pub use carry::carry;
pub use heapprof::leave_spans;
pub use layer::HeapprofLayer;
pub use subscriber::Uncharged;

use tracing_core::Subscriber;
use tracing_subscriber::{layer::Layered, registry::LookupSpan, Layer};

/// Adds heapprof to a subscriber.
pub trait WithHeapprof: Subscriber + for<'a> LookupSpan<'a> + Sized {
    /// Adds a [`HeapprofLayer`], and charges no span with what the subscriber allocates, as when
    /// it formats an event. Call it after the other layers have been added.
    fn with_heapprof(self) -> Uncharged<Layered<HeapprofLayer, Self>> {
        Uncharged::new(HeapprofLayer.with_subscriber(self))
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> WithHeapprof for S {}
