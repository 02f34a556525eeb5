//! Explains the msb output on stdin: `msb inspect nope 2>&1 | cargo run --example explain`.

use std::io::{self, Read};

use msb_classify::{Recovery, classify};

fn main() -> io::Result<()> {
    let mut output = Vec::new();
    io::stdin().read_to_end(&mut output)?;
    let failure = classify(&String::from_utf8_lossy(&output));

    println!("{}: {failure}", failure.kind());
    println!("{}", failure.advice());
    println!("During a boot, the next step is {:?}.", Recovery::boot().next(&failure));
    Ok(())
}
