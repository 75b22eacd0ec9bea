//! Work that loses one block, also where a warm-up has just freed the same address.
static mut SINK: *mut u8 = std::ptr::null_mut();

fn make() -> Vec<u8> {
    let mut made = vec![1u8; 1000];
    unsafe {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), made.as_mut_ptr());
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), std::ptr::null_mut());
    }
    made
}

#[inline(never)]
fn warm_up() {
    drop(make());
}

#[inline(never)]
fn lose() {
    std::mem::forget(make());
}

fn main() {
    warm_up();
    let span = heapprof::span("check");
    lose();
    println!("{}", span.check("leaked <= 0").is_ok());
    let span = heapprof::span("verify");
    lose();
    println!("{}", span.verify("leaked <= 0").is_ok());
    let kept = heapprof::assert_budget("kept", "leaked <= 0", make);
    println!("{}", kept.len());
    warm_up();
    heapprof::assert_budget("assert", "leaked <= 0", || std::mem::forget(make()));
}
