//! Takes a span along with a closure.

use tracing_core::{dispatcher, span::Id, Dispatch};

/// Keeps a span of the subscriber from closing.
struct Held(Dispatch, Id);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.try_close(self.1.clone());
    }
}

fn hold_current(spans: &Dispatch) -> Option<Held> {
    let id = spans.clone_span(spans.current_span().id()?);
    Some(Held(spans.clone(), id))
}

/// As [`heapprof::carry`], and keeps the current `tracing` span open until `work` has run. So work
/// that outlives its request still counts for it.
pub fn carry<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let held = heapprof::active().then(|| dispatcher::get_default(hold_current));
    let work = heapprof::carry(work);
    move || {
        let _held = held;
        work()
    }
}
