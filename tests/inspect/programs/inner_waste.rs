//! Holds unused capacity, equal strings and 100 lost cycles, in known amounts.
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

struct Session {
    _buffer: Vec<u8>,
    subscriptions: Mutex<Vec<Arc<Subscription>>>,
}

struct Subscription {
    _owner: Arc<Session>,
}

static LISTS: Mutex<Vec<Vec<u32>>> = Mutex::new(Vec::new());
static LABELS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static TABLES: Mutex<Vec<HashMap<u64, u64>>> = Mutex::new(Vec::new());

fn lose_cycle(fill: u8) {
    let session = Arc::new(Session {
        _buffer: vec![fill; 20_000],
        subscriptions: Mutex::new(Vec::with_capacity(1)),
    });
    let subscription = Arc::new(Subscription {
        _owner: session.clone(),
    });
    session.subscriptions.lock().unwrap().push(subscription);
}

fn main() {
    // No pointer to a cycle outlives this thread's stack.
    let losing = std::thread::spawn(|| (1..=100).for_each(lose_cycle));
    losing.join().unwrap();
    for i in 0..100 {
        let mut list = Vec::with_capacity(1000); // line: capacity
        list.resize(100, i + 1);
        LISTS.lock().unwrap().push(list);
        let label = String::from("a label that every row has"); // line: duplicate
        LABELS.lock().unwrap().push(label);
    }
    let mut table = HashMap::with_capacity(10_000); // line: table
    table.extend((0..1000).map(|key| (key, key)));
    if std::env::args().len() > 1 {
        table.shrink_to_fit();
    }
    TABLES.lock().unwrap().push(table);
}
