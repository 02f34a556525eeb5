//! Times the classifier on awkward text of doubling size, up to its limit and past it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use msb_classify::{INPUT_LIMIT, classify};

const ROUNDS: usize = 5;

/// A name, how the text starts, and what it then repeats. Each aims at one loop or pattern.
const SHAPES: &[(&str, &str, &str)] = &[
    ("one long line", "error: ", "x"),
    ("blank lines", "error: x", "\n"),
    ("unknown errors", "", "error: x\n"),
    ("transient errors", "", "error: database error: locked\n"),
    ("lines with no error", "", "sandbox not\n"),
    ("details", "error: failed to start \"a\"\n", "  → x\n"),
    ("a wrapped headline", "error: snapshot not found: ", "a: b \n"),
    ("nested wrappers", "error: ", "runtime error: "),
    ("a pattern that nearly matches", "error: connect to ", ": (code: 8) "),
    ("a lazy group", "error: snapshot not found: ", ": x (os error 2)"),
    ("missing bindings", "error: restore requires destination bindings for: ", "mount /a, "),
    ("unfinished escapes", "", "\x1b]0;\u{feff}\x1b[1;"),
    ("PowerShell's decoration", "", "msb.exe : At  char:"),
];

fn fastest(text: &str) -> Duration {
    let time = |_| {
        let began = Instant::now();
        black_box(classify(black_box(text)));
        began.elapsed()
    };
    (0..ROUNDS).map(time).min().unwrap_or_default()
}

fn main() {
    let sizes = (0..6).map(|doublings| (INPUT_LIMIT / 8) << doublings);
    let heads: String = sizes.clone().map(|size| format!(" {} KiB |", size >> 10)).collect();
    println!("| Milliseconds for |{heads}\n|---|{}", "--:|".repeat(sizes.len()));
    for (name, start, repeated) in SHAPES {
        // The limit drops a line that it cuts, so a longer text is several whole ones.
        let whole = |size: usize| {
            format!("{start}{}\n", repeated.repeat((size - start.len() - 1) / repeated.len()))
        };
        print!("| {name} |");
        for size in sizes.clone() {
            let text = whole(size.min(INPUT_LIMIT)).repeat(size.div_ceil(INPUT_LIMIT));
            print!(" {:.1} |", fastest(&text).as_secs_f64() * 1000.0);
        }
        println!();
    }
}
