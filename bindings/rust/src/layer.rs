//! For `heapprof-tracing`. Entering one of its spans can take a thread out of a span that has a
//! budget, which must then not hold blind.
#![allow(clippy::declare_interior_mutable_const)] // Rust 1.63 says so of its own thread_local!

extern crate std;

use crate::Context;
use core::cell::Cell;

std::thread_local! {
    static BUDGET: Cell<Context> = const { Cell::new(Context(0)) };
    static LEFT: Cell<Context> = const { Cell::new(Context(0)) };
}

/// The span of the innermost `assert_budget` whose work this thread is running, or the default.
pub fn budget() -> Context {
    BUDGET.with(Cell::get)
}

/// Notes that this thread has stepped from a span into one that is not inside it.
pub fn note_left(span: Context) {
    LEFT.with(|left| left.set(span));
}

pub(crate) fn was_left(span: u64) -> bool {
    span != 0 && LEFT.with(Cell::get).0 == span
}

/// Makes a span the thread's [`budget`] until it is dropped.
pub(crate) struct InBudget(Context);

impl InBudget {
    pub(crate) fn new(span: u64) -> Self {
        Self(BUDGET.with(|budget| budget.replace(Context(span))))
    }
}

impl Drop for InBudget {
    fn drop(&mut self) {
        BUDGET.with(|budget| budget.set(self.0));
    }
}
