//! Measuring a span, and holding it to limits.

use crate::library::{calls, probe_allocator, with_text, Calls, MAX_TEXT_BYTES};
use crate::{pass_on_left, span, Cost, Span};
use core::mem::{self, MaybeUninit};
use core::{fmt, str};

const TEXT_BYTES: usize = 2048;

/// Why a budget did not pass.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetError {
    /// The library is not loaded, so nothing was measured.
    NoLibrary,
    /// The limits are over 1,023 bytes long, or hold a NUL.
    BadText,
    /// The library refused it, and has said why on stderr.
    Failed,
    /// Its thread entered a `tracing` span that is not inside it, and so it missed that work.
    Left,
}

impl fmt::Display for BudgetError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoLibrary => {
                "not measured: libheapprof.so is not loaded. Install heapprof (`make install` in \
                 its sources) with its bin/ on PATH, which is all that `cargo test` needs; run any \
                 other program under `heapprof`"
            }
            Self::BadText => "the limits are too long, or hold a NUL",
            Self::Failed => "failed, for the reason that heapprof gave on stderr",
            Self::Left => {
                "not measured: its thread entered a tracing span that is not inside it. Make that \
                 span inside this one, or use `assert_budget`"
            }
        })
    }
}

/// A budget that did not pass. It shows as the figures, and the lines behind them.
#[derive(Clone)]
pub struct BudgetFailure {
    kind: BudgetError,
    text: [u8; TEXT_BYTES],
}

impl BudgetFailure {
    /// The cause.
    pub fn kind(&self) -> BudgetError {
        self.kind
    }
}

impl fmt::Display for BudgetFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self
            .text
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default();
        // A long text may have been cut inside a character.
        let whole = str::from_utf8(bytes).map_or_else(|cut| cut.valid_up_to(), str::len);
        match str::from_utf8(&bytes[..whole]) {
            Ok(text) if !text.is_empty() => write!(out, "failed\n{}", text.trim_end()),
            _ => self.kind.fmt(out),
        }
    }
}

impl fmt::Debug for BudgetFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Call this only from code that is inlined into the user's crate. In this crate's own code it
/// would mark every program, also one that only has spans.
#[inline(always)]
fn note_budget() {
    #[cfg(all(
        target_os = "linux",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(miri)
    ))]
    crate::relaunch::mark_program();
}

impl Span {
    /// The library and the handle, for a call that ends the span and waits for its figures.
    #[inline(always)]
    fn hand_in(mut self) -> Option<(&'static Calls, u64)> {
        let calls = calls()?;
        probe_allocator();
        Some((calls, self.release()))
    }

    /// Takes the inspection that a limit on leaks needs. It has no frame of its own: one would lie
    /// where the span's work had its frames, and a pointer that was left there would hide a leak.
    #[inline(always)]
    fn inspect_for(&self, limits: &str) {
        note_budget();
        if let Some(calls) = calls() {
            // SAFETY: the library reads no more than the length that it is given.
            unsafe { (calls.span_inspect)(self.handle, limits.as_ptr(), limits.len()) }
        }
    }

    /// Ends the span and gives its exact cost, or `None` when it was not measured.
    #[inline]
    pub fn measure(self) -> Option<Cost> {
        note_budget();
        let (calls, span) = self.hand_in()?;
        let mut cost = Cost::default();
        // SAFETY: the library writes no more than the size that it is given.
        let measured = unsafe { (calls.span_measure)(span, &mut cost, mem::size_of::<Cost>()) };
        (!pass_on_left(span) && measured).then_some(cost)
    }

    /// Ends the span and checks it against limits such as `"allocations <= 10, peak <= 64 KiB"`.
    /// A failure is explained on stderr.
    #[inline(always)]
    pub fn check(self, limits: &str) -> Result<(), BudgetError> {
        self.inspect_for(limits);
        self.judge(limits, None)
    }

    /// As [`check`](Self::check), but the explanation is in the error.
    #[inline(always)]
    #[allow(unknown_lints)] // Rust 1.63 lacks the next
    #[allow(clippy::result_large_err)] // a box would be charged to the span around this one
    pub fn verify(self, limits: &str) -> Result<(), BudgetFailure> {
        self.inspect_for(limits);
        self.explain(limits)
    }

    /// This and `judge` are not inlined, since their buffers would be unused words of the caller's.
    #[inline(never)]
    #[allow(unknown_lints)]
    #[allow(clippy::result_large_err)]
    fn explain(self, limits: &str) -> Result<(), BudgetFailure> {
        // Not zeroed or moved while the span is open: a debug build would call memcpy for that.
        let mut buffer = MaybeUninit::<[u8; TEXT_BYTES]>::uninit();
        let start = buffer.as_mut_ptr().cast::<u8>();
        // SAFETY: the buffer holds a C string from here on, and only that is read.
        unsafe { start.write(0) };
        self.judge(limits, Some(start)).map_err(|kind| {
            let mut text = [0; TEXT_BYTES];
            let bytes = (0..TEXT_BYTES).map(|index| unsafe { start.add(index).read() });
            for (place, byte) in text.iter_mut().zip(bytes.take_while(|&byte| byte != 0)) {
                *place = byte;
            }
            BudgetFailure { kind, text }
        })
    }

    /// `text` has room for `TEXT_BYTES`.
    #[inline(never)]
    fn judge(self, limits: &str, text: Option<*mut u8>) -> Result<(), BudgetError> {
        // Limits that were cut short might pass.
        if calls().is_some() && (limits.len() > MAX_TEXT_BYTES || limits.as_bytes().contains(&0)) {
            return Err(BudgetError::BadText);
        }
        let (calls, span) = self.hand_in().ok_or(BudgetError::NoLibrary)?;
        // SAFETY: the library reads a C string, and writes no more than the size that it is given.
        let held = with_text(limits, |limits| unsafe {
            match text {
                Some(text) => (calls.span_verify)(span, limits, text, TEXT_BYTES),
                None => (calls.span_check)(span, limits),
            }
        });
        match (held, pass_on_left(span)) {
            (false, _) => Err(BudgetError::Failed),
            (true, true) => Err(BudgetError::Left),
            (true, false) => Ok(()),
        }
    }
}

/// Runs `work` in a span and returns its result, whose blocks count as retained.
///
/// # Panics
/// When `work` breaks `limits`, with the figures and the lines; or when it was not measured.
#[track_caller]
pub fn assert_budget<T>(name: &str, limits: &str, work: impl FnOnce() -> T) -> T {
    let mut open = None;
    let result = run(name, &mut open, work);
    if let Some(span) = open {
        span.inspect_for(limits);
        assert_held(span, name, limits);
    }
    result
}

/// Not inlined, so that no pointer of the work's stays in the frame or the registers of its caller.
#[inline(never)]
fn run<T>(name: &str, open: &mut Option<Span>, work: impl FnOnce() -> T) -> T {
    let _span = open.insert(span(name));
    #[cfg(feature = "layer")]
    let _budget = crate::layer::InBudget::new(_span.handle);
    work()
}

#[inline(never)]
#[track_caller]
fn assert_held(span: Span, name: &str, limits: &str) {
    if let Err(failure) = span.explain(limits) {
        panic!("budget \"{name}: {limits}\": {failure}");
    }
}
