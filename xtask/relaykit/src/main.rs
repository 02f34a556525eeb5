//! Fetches the binaries, or runs the stand-in server.

use anyhow::{Result, bail};
use relaykit::{Release, Server, TOKEN};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fetch"] => {
            for release in [Release::OLD, Release::CURRENT] {
                println!("{}", release.fetch()?.display());
            }
            Ok(())
        }
        ["serve", address] => {
            let server = Server::bind(address)?;
            println!("listening on port {}; the token is {TOKEN}", server.port());
            loop {
                std::thread::park();
            }
        }
        _ => bail!("usage: relaykit fetch | serve ADDRESS:PORT"),
    }
}
