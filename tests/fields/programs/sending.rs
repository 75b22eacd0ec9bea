// Rust's statics, thread-locals, trait objects and channels. Each payload has a size of its own.
use std::cell::RefCell;
use std::sync::{mpsc, Arc, Mutex};

trait Handler: Send + Sync {}
struct Logger {
    _lines: Vec<u8>,
}
impl Handler for Logger {}
struct Message {
    _body: Vec<u8>,
}

static HANDLERS: Mutex<Vec<Box<dyn Handler>>> = Mutex::new(Vec::new());
static SHARED: Mutex<Option<Arc<dyn Handler>>> = Mutex::new(None);
thread_local!(static SCRATCH: RefCell<Vec<u64>> = RefCell::new(vec![1; 5000]));

extern "C" {
    fn exit(status: i32) -> !;
}

fn main() {
    let (open, _backlog) = mpsc::channel();
    let (bounded, _waiting) = mpsc::sync_channel(100);
    for _ in 0..70 {
        HANDLERS.lock().unwrap().push(Box::new(Logger {
            _lines: vec![1; 1000],
        }));
        open.send(Message {
            _body: vec![2; 2000],
        })
        .unwrap();
        bounded
            .send(Message {
                _body: vec![3; 3000],
            })
            .unwrap();
    }
    *SHARED.lock().unwrap() = Some(Arc::new(Logger {
        _lines: vec![4; 40000],
    }));
    SCRATCH.with(|scratch| scratch.borrow_mut()[0] = 2);
    let moved = Vec::<u32>::with_capacity(9000);
    let mut kept = moved;
    kept.resize(8000, 5);
    std::io::stdin().read_line(&mut String::new()).unwrap();
    unsafe { exit(0) }
}
