//! Makes an error from a failed read, and gets its kind and its cause back.

use std::path::Path;
use std::{fs, io};

use sandbox_error::Error;

fn main() {
    let path = Path::new("no-such-file");
    if let Err(error) = fs::read(path).map_err(Error::at(path)) {
        println!("{}: {error}", error.kind().as_str());
        println!("caused by {:?}", error.find::<io::Error>().map(io::Error::kind));
    }
}
