//! Spans and memory budgets for the heapprof heap profiler.
//!
//! The crate links nothing and adds nothing to the figures. Its calls reach `libheapprof.so` when
//! the program runs under `heapprof`; otherwise they do nothing, and a budget fails as unmeasured.
//! So it does if the global allocator is one that the library does not see.
//!
//! ```
//! let squares = heapprof::assert_budget("squares", "allocations <= 1, peak <= 1 KiB", || {
//!     (0..100u64).map(|n| n * n).collect::<Vec<_>>()
//! });
//! ```
#![no_std]
#![warn(missing_docs)]

mod allocator;
mod budget;
mod future;
#[cfg(feature = "layer")]
#[doc(hidden)]
pub mod layer;
mod library;
#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(miri)
))]
mod relaunch;

pub use allocator::Profiled;
pub use budget::{assert_budget, BudgetError, BudgetFailure};
pub use future::{InHeapSpan, InSpan};

use core::{marker::PhantomData, mem};
use library::{calls, with_text};

/// What one call of a span cost, with the spans inside it, on every thread.
#[repr(C)]
#[non_exhaustive]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Successful allocations; a reallocation is one.
    pub allocations: u64,
    /// The sum of their sizes.
    pub allocated_bytes: u64,
    /// The highest sum of the call's own live blocks.
    pub peak_bytes: u64,
    /// That sum when the call ended.
    pub retained_bytes: u64,
    /// Calls of `memcpy` and `memmove`.
    pub copies: u64,
    /// The sum of their sizes.
    pub copied_bytes: u64,
    /// From begin to end.
    pub duration_ns: u64,
}

/// An open span, which ends when this is dropped, on any thread.
///
/// Hold one across an `.await` only inside a future that [`InHeapSpan`] wraps. Otherwise it is
/// charged with the memory of whichever task runs meanwhile, and the report warns of that.
#[derive(Debug)]
#[must_use = "the span ends at once unless it is bound, as in `let _span = ...`"]
pub struct Span {
    handle: u64,
    /// An address in the function that began it.
    begun_at: usize,
}

/// Begins a span inside the thread's current one, and makes it current.
#[inline(always)]
pub fn span(name: &str) -> Span {
    // Not in a closure, which a debug build would make a function of its own.
    let begun_at = match calls() {
        Some(calls) => (calls.here)(),
        None => 0,
    };
    // SAFETY, here and below: the library reads a C string, and keeps no pointer to it.
    let handle = calls().map_or(0, |calls| {
        with_text(name, |name| unsafe { (calls.span_begin)(name) })
    });
    Span { handle, begun_at }
}

impl Span {
    /// Gives up the handle, to a call that will end the span.
    #[inline]
    fn release(&mut self) -> u64 {
        if let Some(calls) = calls() {
            (calls.guard_ends)(self.handle, self.begun_at);
        }
        mem::take(&mut self.handle)
    }

    /// Describes this call. `heapprof-analyze --by tag:KEY` sums the calls by value.
    #[inline]
    pub fn tag(&self, key: &str, value: &str) {
        if let Some(calls) = calls() {
            with_text(key, |key| {
                with_text(value, |value| unsafe {
                    (calls.span_tag)(self.handle, key, value)
                })
            });
        }
    }

    /// Adds to the work that this call did, for throughput and cost per byte.
    #[inline]
    pub fn size(&self, work_bytes: u64) {
        if let Some(calls) = calls() {
            (calls.span_size)(self.handle, work_bytes);
        }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        match calls() {
            Some(calls) if self.handle != 0 => {
                let handle = self.release();
                (calls.span_end)(handle);
                pass_on_left(handle);
            }
            _ => {}
        }
    }
}

/// For a span that has just ended: whether it missed work that this thread did in a `tracing` span.
/// If so, the span around it has missed that too.
#[inline]
fn pass_on_left(_span: u64) -> bool {
    #[cfg(feature = "layer")]
    if layer::was_left(_span) {
        layer::note_left(Context::current());
        return true;
    }
    false
}

/// A thread's current span, as a value to take to wherever the work runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context(u64);

/// Puts the thread's earlier context back when it is dropped.
#[derive(Debug)]
#[must_use = "the context is left at once unless this is bound"]
pub struct Entered {
    previous: Context,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Context {
    /// This thread's context.
    #[inline]
    pub fn current() -> Self {
        Self(calls().map_or(0, |calls| (calls.context_get)()))
    }

    /// Makes this the thread's context until the guard is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        Entered {
            previous: self.set(),
            stays_on_its_thread: PhantomData,
        }
    }

    /// Makes this the thread's context, and returns the one to put back afterwards.
    #[inline]
    pub fn set(self) -> Self {
        Self(calls().map_or(0, |calls| (calls.context_set)(self.0)))
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        self.previous.set();
    }
}

/// Makes `work` run in the span that is current now, on whichever thread calls it.
///
/// A pool's threads outlive the span that starts them, so give a pool its work this way:
/// `spawn_blocking(heapprof::carry(|| ...))`. For a future, see [`InHeapSpan`].
#[inline]
pub fn carry<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let context = Context::current();
    move || {
        let _entered = context.enter();
        work()
    }
}

/// Takes this thread out of its span, which at first is the one that started the thread.
///
/// Call it as each thread of a shared pool starts, as with tokio's `on_thread_start`.
#[inline]
pub fn leave_spans() {
    Context::default().set();
}

/// Whether the library is loaded and recording.
#[inline]
pub fn active() -> bool {
    matches!(calls(), Some(calls) if (calls.active)())
}

/// Counts events again, in the whole process.
#[inline]
pub fn start() {
    if let Some(calls) = calls() {
        (calls.start)();
    }
}

/// Counts nothing until [`start`], but for the frees of blocks that were counted.
#[inline]
pub fn stop() {
    if let Some(calls) = calls() {
        (calls.stop)();
    }
}

/// Returns when every event so far is in the profile.
#[inline]
pub fn flush() {
    if let Some(calls) = calls() {
        (calls.flush)();
    }
}

/// Names this instant, for the timeline and for `heapprof-analyze --at`.
#[inline]
pub fn mark(name: &str) {
    if let Some(calls) = calls() {
        with_text(name, |name| unsafe { (calls.mark)(name) });
    }
}

/// Under `--inspect`: finds what has leaked, who holds the rest and what is resident, as of now.
#[inline]
pub fn inspect(name: &str) {
    if let Some(calls) = calls() {
        with_text(name, |name| unsafe { (calls.inspect)(name) });
    }
}

/// One unit of work is done. The report gives the rate, and allocations and bytes per unit.
#[inline]
pub fn progress(name: &str) {
    if let Some(calls) = calls() {
        with_text(name, |name| unsafe { (calls.progress)(name) });
    }
}

/// An ad hoc event, charged to the caller's stack and span.
#[inline(always)]
pub fn count(name: &str, weight: u64) {
    if let Some(calls) = calls() {
        with_text(name, |name| unsafe { (calls.count)(name, weight) });
    }
}

/// A block that the program's own allocator handed out. It is kept apart from the heap.
#[inline(always)]
pub fn pool_alloc(pool: &str, address: usize, size: usize) {
    if let Some(calls) = calls() {
        with_text(pool, |pool| unsafe {
            (calls.pool_alloc)(pool, address, size)
        });
    }
}

/// A block went back to the pool that it came from.
#[inline]
pub fn pool_free(pool: &str, address: usize) {
    if let Some(calls) = calls() {
        with_text(pool, |pool| unsafe { (calls.pool_free)(pool, address) });
    }
}
