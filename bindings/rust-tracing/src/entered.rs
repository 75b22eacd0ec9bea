//! Each thread's entered spans, and its step out of them while the subscriber works.
#![allow(clippy::declare_interior_mutable_const)] // Rust 1.63 says so of its own thread_local!

use heapprof::Context;
use std::cell::{Cell, RefCell};
use tracing_core::span::Id;

/// Where a span is among heapprof's.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub context: Context,
    /// The nearest context around it that no entered span gave, such as a `heapprof::span`.
    pub anchor: Context,
    /// The `assert_budget` in whose work it was made, if any.
    pub budget: Context,
}

thread_local! {
    /// While the subscriber works: the context in which the program will go on.
    static PROGRAM: Cell<Option<Context>> = const { Cell::new(None) };
    /// The entered spans, innermost last, each with the context that leaving it puts back.
    static ENTERED: RefCell<Vec<(Id, Place, Context)>> = const { RefCell::new(Vec::new()) };
}

/// Puts the program's context back when dropped, also on a panic.
struct Resume;

impl Drop for Resume {
    fn drop(&mut self) {
        PROGRAM.with(Cell::take).map(Context::set);
    }
}

/// Runs `work` outside every span. Calls may nest.
pub fn outside_spans<T>(work: impl FnOnce() -> T) -> T {
    if PROGRAM.with(Cell::get).is_some() {
        return work();
    }
    PROGRAM.with(|program| program.set(Some(Context::default().set())));
    let _resume = Resume;
    work()
}

/// The context that the program is in. Like the rest below, it is for use in [`outside_spans`].
fn program_context() -> Context {
    PROGRAM.with(Cell::get).unwrap_or_default()
}

/// The place that the program is in.
pub fn program_place() -> Place {
    let context = program_context();
    let innermost = ENTERED.try_with(|entered| entered.borrow().last().map(|each| each.1));
    Place {
        context,
        anchor: match innermost {
            Ok(Some(place)) if place.context == context => place.anchor,
            _ => context,
        },
        budget: heapprof::layer::budget(),
    }
}

/// Where work that asks for `wanted` counts: it cannot leave the `assert_budget` that runs it.
pub fn within_budget(wanted: Place) -> Place {
    let budget = heapprof::layer::budget();
    match budget == Context::default() || budget == wanted.budget {
        true => wanted,
        false => program_place(),
    }
}

/// Has the program go on in a span's context. A thread that is ending has no list any more.
pub fn enter(id: &Id, place: Place) {
    let (from, place) = (program_place(), within_budget(place));
    let is_outside = from.anchor != place.anchor && from.anchor != place.context;
    if is_outside && from.anchor != Context::default() && from.anchor != from.budget {
        heapprof::layer::note_left(from.anchor);
    }
    let _ = ENTERED.try_with(|entered| {
        entered.borrow_mut().push((id.clone(), place, from.context));
        PROGRAM.with(|program| program.set(Some(place.context)));
    });
}

/// Undoes the last [`enter`] of a span, which need not be the innermost one.
pub fn leave(id: &Id) {
    let _ = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        if let Some(place) = entered.iter().rposition(|(each, ..)| each == id) {
            let (.., before) = entered.remove(place);
            match entered.get_mut(place) {
                Some((.., before_inner)) => *before_inner = before,
                None => PROGRAM.with(|program| program.set(Some(before))),
            }
        }
    });
}
