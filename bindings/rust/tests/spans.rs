//! These run in parallel, under the library: put the `build/` that `make` fills on `PATH`.

use heapprof::{assert_budget, span, BudgetError, Context, Cost, InHeapSpan};
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread;

/// One allocation of exactly `size` bytes, which the optimizer cannot remove.
fn block(size: usize) -> Vec<u8> {
    let mut bytes = Vec::<u8>::with_capacity(size);
    // SAFETY: the byte is within the capacity.
    unsafe { bytes.as_mut_ptr().write_volatile(1) };
    bytes
}

fn heap_figures(cost: Option<Cost>) -> [u64; 4] {
    let cost = cost.expect("measured");
    [
        cost.allocations,
        cost.allocated_bytes,
        cost.peak_bytes,
        cost.retained_bytes,
    ]
}

/// Pending once.
struct Pause(bool);

impl Future for Pause {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        match std::mem::replace(&mut self.0, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

/// Polls once on a new thread, which also allocates for itself before and after.
fn poll_elsewhere<F: Future<Output = ()> + Send>(future: Pin<&mut F>) -> Poll<()> {
    let _outside = Context::default().enter();
    thread::scope(|threads| {
        let poller = threads.spawn(|| {
            let waker = Waker::from(Arc::new(Idle));
            let poll = future.poll(&mut task::Context::from_waker(&waker));
            assert_eq!(Context::current(), Context::default());
            block(7777);
            poll
        });
        poller.join().unwrap()
    })
}

#[test]
fn a_span_measures_exactly() {
    assert!(heapprof::active());
    let outer = span("outer");
    block(1000);
    let inner = span("inner");
    let _kept = block(30);
    assert_eq!(heap_figures(inner.measure()), [1, 30, 30, 30]);
    assert_eq!(heap_figures(outer.measure()), [2, 1030, 1000, 30]);
}

#[test]
fn the_bindings_neither_allocate_nor_copy() {
    let long = "n".repeat(5000);
    assert_budget("bindings", "allocations <= 0, copies <= 0", || {
        let inner = span(&long);
        inner.tag("key", &long);
        inner.size(10);
        heapprof::progress("rust unit");
        heapprof::count("rust count", 5);
        heapprof::mark("rust mark");
        heapprof::pool_alloc("rust pool", 4096, 64);
        heapprof::pool_free("rust pool", 4096);
    });
}

#[test]
fn budgets_on_parallel_threads_are_independent() {
    thread::scope(|threads| {
        for size in 1..=8 {
            threads.spawn(move || {
                let limits = format!("allocations <= 1, peak <= {size}");
                for _ in 0..100 {
                    assert_budget("parallel", &limits, || block(size));
                }
            });
        }
    });
}

#[test]
#[should_panic(expected = "budget \"greedy: peak <= 99\": failed")]
fn a_broken_budget_panics() {
    assert_budget("greedy", "peak <= 99", || block(100));
}

#[test]
fn limits_that_would_be_cut_short_never_pass() {
    let hidden = "copies <= 9\0, peak <= 0";
    let long = format!("copies <= 9{}, peak <= 0", " ".repeat(2000));
    assert_eq!(span("cut").check(hidden), Err(BudgetError::BadText));
    assert_eq!(span("cut").check(&long), Err(BudgetError::BadText));
}

#[test]
fn a_future_takes_its_span_from_thread_to_thread() {
    let mut slot = Box::pin(None);
    let request = span("request");
    let work = async {
        block(100);
        let step = span("step");
        Pause(false).await;
        block(20);
        assert_eq!(heap_figures(step.measure()), [1, 20, 20, 0]);
        block(3);
    };
    slot.set(Some(work.in_heap_span("task")));
    let mut future = slot.as_mut().as_pin_mut().unwrap();
    assert!(poll_elsewhere(future.as_mut()).is_pending());
    assert!(poll_elsewhere(future).is_ready());
    assert_eq!(heap_figures(request.measure()), [3, 123, 100, 0]);
}

#[test]
fn a_cancelled_future_is_dropped_in_its_own_context() {
    struct AllocatesOnDrop;
    impl Drop for AllocatesOnDrop {
        fn drop(&mut self) {
            block(40);
        }
    }

    let mut slot = Box::pin(None);
    let request = span("cancelled");
    let work = async {
        let _held = (block(500), AllocatesOnDrop);
        Pause(false).await;
    };
    slot.set(Some(work.in_current_heap_span()));
    assert!(poll_elsewhere(slot.as_mut().as_pin_mut().unwrap()).is_pending());
    let bystander = {
        let _outside = Context::default().enter();
        let bystander = span("bystander");
        slot.set(None);
        bystander.measure()
    };
    assert_eq!(heap_figures(bystander), [0, 0, 0, 0]);
    assert_eq!(heap_figures(request.measure()), [2, 540, 500, 0]);
}
