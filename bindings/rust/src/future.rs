//! Carries a span across the polls of a future, whichever threads make them.

use crate::{span, Context, Span};
use core::{future::Future, pin::Pin, task};

/// Gives a future a context of its own, which is current only while it is polled or dropped.
pub trait InHeapSpan: Future + Sized {
    /// Runs the future in a new span, inside the current one, from its first poll to its end.
    fn in_heap_span(self, name: &str) -> InSpan<'_, Self> {
        InSpan::new(self, Some(name))
    }

    /// Runs the future in the current span, as a spawned task should be.
    fn in_current_heap_span(self) -> InSpan<'static, Self> {
        InSpan::new(self, None)
    }
}

impl<F: Future> InHeapSpan for F {}

/// The future that [`InHeapSpan`] returns.
#[derive(Debug)]
#[must_use = "futures do nothing unless they are polled"]
pub struct InSpan<'a, F> {
    /// Pinned; `None` once it has finished.
    future: Option<F>,
    /// The name of a span that has yet to begin.
    name: Option<&'a str>,
    span: Option<Span>,
    /// Where the last poll left off, which may be a span that the future itself holds open.
    context: Context,
}

impl<'a, F> InSpan<'a, F> {
    fn new(future: F, name: Option<&'a str>) -> Self {
        Self {
            future: Some(future),
            name,
            span: None,
            context: Context::current(),
        }
    }

    /// The future goes first, so that its frees and its own spans end inside the span.
    fn finish(&mut self) {
        self.future = None;
        self.span = None;
    }
}

impl<F: Future> Future for InSpan<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> task::Poll<F::Output> {
        // SAFETY: `future` is never moved: it is only polled, and dropped in place.
        let this = unsafe { self.get_unchecked_mut() };
        let _entered = this.context.enter();
        if let Some(name) = this.name.take() {
            this.span = Some(span(name));
        }
        let future = this.future.as_mut().expect("polled after it finished");
        // SAFETY: as above.
        let poll = unsafe { Pin::new_unchecked(future) }.poll(task);
        if poll.is_ready() {
            this.finish();
        }
        this.context = Context::current();
        poll
    }
}

impl<F> Drop for InSpan<'_, F> {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        self.finish();
    }
}
