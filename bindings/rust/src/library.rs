//! The table that libheapprof.so exports, as `heapprof.h` declares it.

use crate::Cost;
use core::mem::MaybeUninit;

type Text = *const u8;

#[repr(C)]
pub struct Calls {
    size: usize,
    pub span_begin: unsafe extern "C" fn(Text) -> u64,
    pub span_end: extern "C" fn(u64),
    pub span_tag: unsafe extern "C" fn(u64, Text, Text),
    pub span_size: extern "C" fn(u64, u64),
    pub span_measure: unsafe extern "C" fn(u64, *mut Cost, usize) -> bool,
    pub span_check: unsafe extern "C" fn(u64, Text) -> bool,
    pub context_get: extern "C" fn() -> u64,
    pub context_set: extern "C" fn(u64) -> u64,
    pub start: extern "C" fn(),
    pub stop: extern "C" fn(),
    pub flush: extern "C" fn(),
    pub mark: unsafe extern "C" fn(Text),
    pub progress: unsafe extern "C" fn(Text),
    pub count: unsafe extern "C" fn(Text, u64),
    pub pool_alloc: unsafe extern "C" fn(Text, usize, usize),
    pub pool_free: unsafe extern "C" fn(Text, usize),
    pub active: extern "C" fn() -> bool,
    pub probe: extern "C" fn(extern "C" fn()),
    pub span_verify: unsafe extern "C" fn(u64, Text, *mut u8, usize) -> bool,
    pub here: extern "C" fn() -> usize,
    pub guard_ends: extern "C" fn(u64, usize),
    pub inspect: unsafe extern "C" fn(Text),
    pub heap_begin: extern "C" fn(usize) -> u64,
    pub heap_begin_free: extern "C" fn(usize) -> u64,
    pub heap_end: extern "C" fn(u64, usize, usize),
    pub span_inspect: unsafe extern "C" fn(u64, Text, usize),
}

/// The address of a symbol, or null. Stable Rust has no other way to name a weak one.
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
macro_rules! weak_symbol {
    ($name:literal) => {{
        let address: *const u8;
        core::arch::asm!(
            concat!(".weak ", $name),
            concat!("mov {}, qword ptr [rip + ", $name, "@GOTPCREL]"),
            out(reg) address,
            options(nomem, nostack, preserves_flags),
        );
        address
    }};
}

#[cfg(all(target_os = "linux", target_arch = "aarch64", not(miri)))]
macro_rules! weak_symbol {
    ($name:literal) => {{
        let address: *const u8;
        core::arch::asm!(
            concat!(".weak ", $name),
            concat!("adrp {0}, :got:", $name),
            concat!("ldr {0}, [{0}, :got_lo12:", $name, "]"),
            out(reg) address,
            options(pure, nomem, nostack, preserves_flags),
        );
        address
    }};
}

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(miri)
)))]
macro_rules! weak_symbol {
    ($name:literal) => {
        core::ptr::null::<u8>()
    };
}

#[allow(unused_imports)] // where no program is started again
pub(crate) use weak_symbol;

/// Gives each module one word for the table's address, as `heapprof.h` does. The loader fills it if
/// the linker has left the weak reference open. If not, the library finds it by the note.
#[allow(unused_macros)] // on other systems
macro_rules! table_word {
    () => {
        r#".ifndef heapprof_table_
        .pushsection .data.rel.ro.heapprof, "awG", @progbits, heapprof_table_, comdat
        .weak heapprof_api, heapprof_table_
        .hidden heapprof_table_
        .balign 8
        heapprof_table_: .quad heapprof_api
        .popsection
        .pushsection .note.heapprof, "aG", @note, heapprof_table_, comdat
        .balign 4
        .long 9, 4, 1
        .asciz "heapprof"
        .balign 4
        .long heapprof_table_ - .
        .popsection
        .endif"#
    };
}

/// The table, if the library is loaded.
#[inline(always)]
#[allow(named_asm_labels, unused_mut, unused_assignments)] // .ifndef defines the label once
pub fn calls() -> Option<&'static Calls> {
    let mut table: *const Calls = core::ptr::null();
    // SAFETY: the word holds null or the address of a constant table. An attach may fill it at any
    // time, so the read is not `pure`.
    unsafe {
        #[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
        core::arch::asm!(
            table_word!(),
            "mov {}, qword ptr [rip + heapprof_table_]",
            out(reg) table,
            options(nomem, nostack, preserves_flags),
        );
        #[cfg(all(target_os = "linux", target_arch = "aarch64", not(miri)))]
        core::arch::asm!(
            table_word!(),
            "adrp {0}, heapprof_table_",
            "ldr {0}, [{0}, :lo12:heapprof_table_]",
            out(reg) table,
            options(nomem, nostack, preserves_flags),
        );
        table.as_ref()
    }
}

/// Lets the library check that it sees the global allocator. The probe is not recorded.
///
/// To name `alloc` at all is to demand a global allocator, which a `no_std` program may lack. A
/// program that unwinds has `std`, and so has one. Any other can say so with the feature.
#[cfg(all(target_os = "linux", any(panic = "unwind", feature = "alloc")))]
pub fn probe_allocator() {
    extern crate alloc;
    extern "C" fn allocate_and_free() {
        // SAFETY: the box holds a `u8`. A volatile write keeps the optimizer from removing it.
        unsafe { core::ptr::write_volatile(&mut *alloc::boxed::Box::new(0u8), 1) };
    }
    if let Some(calls) = calls() {
        (calls.probe)(allocate_and_free);
    }
}

#[cfg(not(all(target_os = "linux", any(panic = "unwind", feature = "alloc"))))]
pub fn probe_allocator() {}

pub const MAX_TEXT_BYTES: usize = 1023;

/// Calls `use_text` with `text` as a C string on the stack, cut at `MAX_TEXT_BYTES`.
#[inline(always)]
pub fn with_text<T>(text: &str, use_text: impl FnOnce(Text) -> T) -> T {
    let mut buffer = MaybeUninit::<[u8; MAX_TEXT_BYTES + 1]>::uninit();
    let start = buffer.as_mut_ptr().cast::<u8>();
    let length = text.len().min(MAX_TEXT_BYTES);
    // SAFETY: at most MAX_TEXT_BYTES + 1 bytes are written. The writes are volatile so that they
    // do not become a call of memcpy, which the profiler would charge to the program.
    unsafe {
        for (index, &byte) in text.as_bytes()[..length].iter().enumerate() {
            start.add(index).write_volatile(byte);
        }
        start.add(length).write(0);
    }
    use_text(start)
}
