//! Its global allocator counts bytes, and passes each call on to malloc. With `--cfg=arena`, it
//! serves small blocks from an array instead.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

struct Counting(AtomicUsize);

// SAFETY: each call takes a part of SPACE of its own, and this program needs far less than all.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _used = self.0.fetch_add(layout.size() + 64, Ordering::Relaxed);
        #[cfg(arena)]
        if layout.size() < 1000 && layout.align() <= 64 {
            static mut SPACE: [u8; 1 << 20] = [0; 1 << 20];
            let start = std::ptr::addr_of_mut!(SPACE).cast::<u8>().add(_used);
            return start.add(start.align_offset(layout.align()));
        }
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicUsize::new(0));

fn main() {
    println!("{}", vec![1u8; 300].len());
}
