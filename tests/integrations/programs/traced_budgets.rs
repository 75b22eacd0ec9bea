//! Budgets around `tracing` spans that are not inside them, and work that outlives its request.
use heapprof::{assert_budget, BudgetError};
use heapprof_tracing::{carry, WithHeapprof};
use std::{mem::forget, panic, thread};
use tracing::{info_span, subscriber::set_default};
use tracing_subscriber::registry;

fn failure_of(limits: &str, work: impl FnOnce()) -> String {
    let run = panic::AssertUnwindSafe(|| assert_budget("outer", limits, work));
    *panic::catch_unwind(run).unwrap_err().downcast().unwrap()
}

#[test]
fn a_budget_counts_a_span_that_was_made_before_it() {
    let _layer = set_default(registry().with_heapprof());
    let span = info_span!("request");
    let text = failure_of("leaked <= 0", || span.in_scope(|| forget(vec![1u8; 700])));
    assert!(text.contains("leaked: 700 B"), "{text}");
    assert_budget("bare", "copies <= 0", || ());
    assert_budget("idle", "allocated <= 0", || span.in_scope(|| ()));
}

#[test]
fn a_budget_counts_a_span_without_a_parent() {
    let _layer = set_default(registry().with_heapprof());
    let work = || info_span!(parent: None, "request").in_scope(|| drop(vec![1u8; 800]));
    let text = failure_of("peak <= 0", work);
    assert!(text.contains("peak: 800 B"), "{text}");
}

#[test]
fn a_span_that_its_thread_left_is_unmeasured() {
    let _layer = set_default(registry().with_heapprof());
    let span = info_span!("request");
    let (outer, inner) = (heapprof::span("outer"), heapprof::span("inner"));
    span.in_scope(|| drop(vec![1u8; 900]));
    assert!(inner.measure().is_none());
    assert_eq!(outer.check("allocated <= 0"), Err(BudgetError::Left));

    let whole = heapprof::span("whole");
    info_span!("a").in_scope(|| info_span!("b").in_scope(|| drop(vec![1u8; 900])));
    assert_eq!(whole.measure().unwrap().allocated_bytes, 900);
}

#[test]
fn carried_work_keeps_its_request_open() {
    let _layer = set_default(registry().with_heapprof());
    let work = info_span!("late").in_scope(|| carry(|| drop(vec![1u8; 2000])));
    thread::spawn(work).join().unwrap();
}
