// Fills any nest of containers at random, and counts the bytes that this takes.
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::*;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

struct Counting;
static ASKED: AtomicUsize = AtomicUsize::new(0);
static USABLE: AtomicUsize = AtomicUsize::new(0);
static SEED: AtomicUsize = AtomicUsize::new(1);

extern "C" {
    fn malloc_usable_size(block: *mut u8) -> usize;
    fn exit(status: i32) -> !;
}

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = System.alloc_zeroed(layout);
        ASKED.fetch_add(layout.size(), Relaxed);
        USABLE.fetch_add(malloc_usable_size(block), Relaxed);
        block
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ASKED.fetch_sub(layout.size(), Relaxed);
        USABLE.fetch_sub(malloc_usable_size(block), Relaxed);
        System.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn random() -> usize {
    let next = SEED
        .load(Relaxed)
        .wrapping_mul(6364136223846793005)
        .wrapping_add(1);
    SEED.store(next, Relaxed);
    next >> 33
}

trait Fill: Sized {
    fn fill(count: usize) -> Self;
    fn made() -> Self {
        Self::fill(random() % 5)
    }
}

enum Leaf {
    Empty,
    Text(String),
    Marks { id: u8, marks: Vec<u16> },
}

macro_rules! fills {
    ($([$($generic:tt)*] $type:ty, $count:pat => $value:expr;)*) => {
        $(impl<$($generic)*> Fill for $type {
            fn fill($count: usize) -> Self {
                $value
            }
        })*
    };
}

fills! {
    [] u32, _ => random() as u32;
    [] String, count => format!("{}{}", random(), "s".repeat(count * 9));
    [] Leaf, count => match count {
        0 => Leaf::Empty,
        1 | 2 => Leaf::Text(String::made()),
        _ => Leaf::Marks { id: 1, marks: vec![7; count] },
    };
    [T: Fill] Box<T>, _ => Box::new(T::made());
    [T: Fill] Rc<T>, _ => Rc::new(T::made());
    [T: Fill] Arc<T>, _ => Arc::new(T::made());
    [T: Fill] Mutex<T>, _ => Mutex::new(T::made());
    [T: Fill] Option<T>, count => (count > 0).then(T::made);
    [T: Fill] Vec<T>, count => (0..count).map(|_| T::made()).collect();
    [T: Fill] VecDeque<T>, count => (0..count).fold(VecDeque::new(), |mut queue, at| {
        if at % 3 == 0 { queue.push_front(T::made()) } else { queue.push_back(T::made()) }
        queue
    });
    [T: Fill + Ord] BTreeSet<T>, count => (0..count).map(|_| T::made()).collect();
    [T: Fill + Eq + std::hash::Hash] HashSet<T>, count => (0..count).map(|_| T::made()).collect();
    [K: Fill + Ord, T: Fill] BTreeMap<K, T>, count =>
        (0..count).map(|_| (K::made(), T::made())).collect();
    [K: Fill + Eq + std::hash::Hash, T: Fill] HashMap<K, T>, count =>
        (0..count).map(|_| (K::made(), T::made())).collect();
}

// Prints the field's name, its elements, and its bytes as they were asked for and as granted.
fn report<T: Fill>(name: &str, length: fn(&T) -> usize) -> T {
    let (asked, usable) = (ASKED.load(Relaxed), USABLE.load(Relaxed));
    let field = T::fill(200 + random() % 300);
    let (asked, usable) = (ASKED.load(Relaxed) - asked, USABLE.load(Relaxed) - usable);
    println!("{} {} {} {}", name, length(&field), asked, usable);
    field
}

// The inspection at the exit finds the state still there.
fn finish<T>(state: &T) {
    println!("ready");
    let _ = std::io::stdin().read_line(&mut String::new());
    unsafe { exit((std::ptr::read_volatile(&state) as *const T).is_null() as i32) }
}
