// A tokio service whose worker is stuck, so that its channel is full and each client waits.
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;

struct Job {
    _body: Vec<u8>,
}
struct State {
    sessions: Mutex<HashMap<u64, Vec<u64>>>,
}

async fn worker(mut jobs: mpsc::Receiver<Job>) {
    std::future::pending::<()>().await;
    while jobs.recv().await.is_some() {}
}

async fn client(number: u64, state: Arc<State>, sender: mpsc::Sender<Job>) {
    state
        .sessions
        .lock()
        .unwrap()
        .insert(number, vec![number; 1000]);
    let scratch = vec![1u8; 20000];
    let job = |body: &[u8]| Job {
        _body: body.to_vec(),
    };
    while sender.send(job(&scratch[..5000])).await.is_ok() {} // line: waiting
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    runtime.block_on(async {
        let state = Arc::new(State {
            sessions: Mutex::default(),
        });
        let (sender, receiver) = mpsc::channel(1000);
        tokio::spawn(worker(receiver));
        for number in 0..50 {
            tokio::spawn(client(number, state.clone(), sender.clone()));
        }
        while sender.capacity() > 0 || state.sessions.lock().unwrap().len() < 50 {
            tokio::task::yield_now().await;
        }
        std::process::exit(0);
    });
}
