//! Allocates each type once, in each of the usual ways.
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hint::black_box;
use std::{rc::Rc, sync::Arc};

macro_rules! declare {
    ($($name:ident $words:literal),*) => {
        $(#[derive(Clone, Default)] #[allow(dead_code)] struct $name([u64; $words]);)*
    };
}
// Pushed and Twin have one size, so the compiler may merge the code that grows their vectors.
declare!(Row 5, Shared 6, Boxed 7, Counted 8, Mapped 9, Hashed 10, Queued 11, Pushed 12, Twin 12);

fn main() {
    black_box(vec![Row::default(); 1000]);
    black_box(Arc::new(Shared::default()));
    black_box(Box::new(Boxed::default()));
    black_box(Rc::new(Counted::default()));
    black_box(BTreeMap::new()).insert(1u32, Mapped::default());
    black_box(HashMap::new()).insert(1u32, Hashed::default());
    black_box(VecDeque::new()).push_back(Queued::default());
    black_box(Vec::new()).push(Pushed::default());
    black_box(Vec::new()).push(Twin::default());
    black_box(black_box("hello").to_string());
}
