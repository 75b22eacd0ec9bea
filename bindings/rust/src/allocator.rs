//! Reports the blocks of a global allocator that the library cannot find by itself.

use crate::library::{calls, Calls};
use core::alloc::{GlobalAlloc, Layout};
use core::ptr;

/// Wraps an allocator so that its blocks count as the heap.
///
/// An allocator that is written in Rust needs this, and so does one in a program with no symbols.
/// Each block counts once, also if the inner allocator is one that heapprof follows anyway.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: heapprof::Profiled<std::alloc::System> = heapprof::Profiled(std::alloc::System);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Profiled<A>(pub A);

/// Runs `work`, which returns a block of `size` bytes or null, after `begin` has told the library.
/// It is inlined, since the library takes the stack from where `heap_end` returns to.
#[inline(always)]
fn reported(
    begin: impl FnOnce(&Calls) -> u64,
    size: usize,
    work: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    match calls() {
        None => work(),
        Some(calls) => {
            let call = begin(calls);
            let block = work();
            (calls.heap_end)(call, block as usize, size);
            block
        }
    }
}

// SAFETY: each call goes to the inner allocator as it is. The library neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Profiled<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let work = || self.0.alloc(layout);
        reported(|calls| (calls.heap_begin)(0), layout.size(), work)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let work = || self.0.alloc_zeroed(layout);
        reported(|calls| (calls.heap_begin)(0), layout.size(), work)
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let work = || self.0.realloc(old, layout, size);
        reported(|calls| (calls.heap_begin)(old as usize), size, work)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let work = || {
            self.0.dealloc(block, layout);
            ptr::null_mut()
        };
        reported(|calls| (calls.heap_begin_free)(block as usize), 0, work);
    }
}
