//! Lets budgets work under plain `cargo test`.
//!
//! The library must be loaded before the program starts, and no dependency can make Cargo see to
//! that. So before `main`, a test program that has a budget starts again under the launcher. No
//! other program does: not a benchmark, not `cargo run`, and not one that only has spans.

use crate::library::{calls, weak_symbol};
use core::ptr;

type Text = *const u8;

extern "C" {
    fn getenv(name: Text) -> Text;
    fn setenv(name: Text, value: Text, replace: i32) -> i32;
    fn strlen(text: Text) -> usize;
    fn malloc(size: usize) -> *mut Text;
    fn execv(path: Text, arguments: *const Text) -> i32;
    fn popen(command: Text, mode: Text) -> *mut u8;
    fn fgets(line: *mut u8, size: i32, stream: *mut u8) -> Text;
    fn pclose(stream: *mut u8) -> i32;
}

/// Prints the launcher's path. It prints nothing under a debugger, a coverage tool or another
/// memory checker, which would lose the program in silence. The program itself does not start
/// through the shell, which drops variables such as `CARGO_BIN_EXE_my-tool`.
const FIND_LAUNCHER: &str = concat!(
    r#"grep -Eqs '^TracerPid:.[1-9]|/vgpreload_|/libheaptrack_' /proc/$PPID/status /proc/$PPID/maps &&
    exit
launcher=$(command -v heapprof) ||
    launcher=$(pkg-config --variable=prefix heapprof 2>/dev/null | sed 's/\\ / /g')/bin/heapprof
"$launcher" --no-file --version >/dev/null 2>&1 && printf %s "$launcher""#,
    "\0"
);

/// Defines a symbol in every crate that calls this, and so in no program without a budget.
#[inline(always)]
#[allow(named_asm_labels)] // .ifndef keeps it from being defined twice
pub fn mark_program() {
    // SAFETY: this adds a byte of data, and no instruction.
    unsafe {
        core::arch::asm!(
            ".ifndef heapprof_has_budgets",
            ".pushsection .rodata.heapprof_has_budgets, \"a\"",
            ".weak heapprof_has_budgets",
            "heapprof_has_budgets: .byte 0",
            ".popsection",
            ".endif",
            options(nomem, nostack, preserves_flags),
        );
    }
}

/// Cargo ends a test program's name with a hash, and rustdoc calls its own `rust_out`.
fn is_test<'a>(mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    let path = arguments.next().unwrap_or_default();
    let ending = path.rsplit(|&byte| byte == b'-').next().unwrap_or_default();
    let has_hash = ending.len() == 16 && ending.iter().all(u8::is_ascii_hexdigit);
    (has_hash || path.ends_with(b"/rust_out"))
        && arguments.all(|each| each != b"--bench" && each != b"--list")
}

/// Leaves a C string in `path`, if there is a launcher to use.
unsafe fn find_launcher(path: &mut [u8]) -> bool {
    let output = popen(FIND_LAUNCHER.as_ptr(), "r\0".as_ptr());
    if output.is_null() {
        return false;
    }
    let found = !fgets(path.as_mut_ptr(), path.len() as i32, output).is_null();
    pclose(output);
    found
}

unsafe extern "C" fn relaunch(count: i32, arguments: *const Text) {
    let is_set = |name: &str| {
        getenv(name.as_ptr())
            .as_ref()
            .map_or(false, |&first| first != 0)
    };
    let given = core::slice::from_raw_parts(arguments, count as usize + 1); // with the null
    let texts = given[..count as usize]
        .iter()
        .map(|&text| core::slice::from_raw_parts(text, strlen(text)));
    let mut launcher = [0; 4096];
    if calls().is_some()
        || weak_symbol!("heapprof_has_budgets").is_null()
        || !is_set("CARGO_MANIFEST_DIR\0")
        || is_set("HEAPPROF_RELAUNCHED\0")
        || !is_test(texts)
        || !find_launcher(&mut launcher)
    {
        return;
    }
    let options: &[&str] = match is_set("HEAPPROF_OUT\0") {
        true if is_set("HEAPPROF_INSPECT\0") => &["heapprof\0", "--quiet\0", "--\0"],
        // A budget may limit leaks. A run with no file is ready for that by default.
        true => &["heapprof\0", "--quiet\0", "--inspect\0", "--\0"],
        false => &["heapprof\0", "--quiet\0", "--no-file\0", "--\0"],
    };
    let command = malloc((options.len() + given.len()) * core::mem::size_of::<Text>());
    if !command.is_null() && setenv("HEAPPROF_RELAUNCHED\0".as_ptr(), "1\0".as_ptr(), 1) == 0 {
        for (index, option) in options.iter().enumerate() {
            command.add(index).write(option.as_ptr());
        }
        ptr::copy(given.as_ptr(), command.add(options.len()), given.len());
        execv(launcher.as_ptr(), command);
    }
}

/// glibc gives the functions of this section the program's arguments.
#[used]
#[link_section = ".init_array"]
static BEFORE_MAIN: unsafe extern "C" fn(i32, *const Text) = relaunch;
