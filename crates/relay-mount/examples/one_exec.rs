//! Prints a script that mounts a workspace, writes a reply and reports whether it was delivered.
//!
//! Run the script in a guest that has `relayfile-mount`, with the token in `SANDKEEP_RELAY_TOKEN`,
//! and pass its output to `Wrapper::read`.

use std::hash::{BuildHasher, RandomState};

use relay_mount::{Error, Mount, Options, Wrapper};

fn main() -> Result<(), Error> {
    let mut options = Options::new("https://relay.example", "ws1", "/workspace");
    options.roots = vec!["/slack".into()];
    let mount = Mount::new(options)?;

    let command = r#"echo '{"text":"done"}' > /workspace/slack/channels/C1/messages/draft-1.json"#;
    let nonce = RandomState::new().hash_one(());
    print!("{}", Wrapper::new(command, Some(&mount), nonce)?.log_tail(true).script());
    Ok(())
}
