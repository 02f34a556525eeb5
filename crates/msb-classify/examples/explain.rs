//! Runs msb with this program's arguments, or else `inspect absent`, and explains a failure.

use std::error::Error;
use std::process::Command;

use msb_classify::{Recovery, classify};

fn main() -> Result<(), Box<dyn Error>> {
    let mut words: Vec<_> = std::env::args().skip(1).collect();
    if words.is_empty() {
        words = vec!["inspect".into(), "absent".into()];
    }
    let output =
        Command::new(std::env::var_os("MSB_PATH").unwrap_or("msb".into())).args(words).output()?;
    print!("{}", String::from_utf8_lossy(&output.stdout));
    if !output.status.success() {
        let failure = classify(&String::from_utf8_lossy(&output.stderr));
        println!("{}", serde_json::to_string_pretty(&failure)?);
        println!("During a boot, the next step is {:?}.", Recovery::boot().next(&failure));
    }
    Ok(())
}
