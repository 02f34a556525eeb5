//! Mounts a workspace, writes a reply and reports whether it was delivered, all in one shell.
//!
//! It runs the real `relayfile-mount` on this Linux machine, against a stand-in server.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;

use relay_mount::{Mount, Options, TOKEN_VARIABLE, Wrapper};
use relaykit::{Release, Server, TOKEN};

fn main() -> Result<(), Box<dyn Error>> {
    let (server, folder) = (Server::bind("127.0.0.1:0")?, tempfile::tempdir()?);
    let workspace = format!("{}/workspace", folder.path().display());
    let mut options = Options::new(format!("http://127.0.0.1:{}", server.port()), "ws1", workspace);
    options.roots = vec!["/slack".into()];
    options.binary = Release::CURRENT.fetch()?.display().to_string();
    let mount = Mount::new(options)?;

    let command = r#"echo '{"text":"done"}' > workspace/slack/channels/C1/messages/draft-1.json"#;
    let wrapper = Wrapper::new(command, Some(&mount), RandomState::new().hash_one(()))?;
    std::fs::write(folder.path().join("job.sh"), wrapper.script())?;
    let mut shell = Command::new("sh");
    shell.arg("job.sh").current_dir(&folder).env(TOKEN_VARIABLE, TOKEN);
    let output = shell.env("SANDKEEP_RELAY_HOME", folder.path().join("home")).output()?;

    let report = wrapper.read(&output.stdout)?.delivery?;
    let draft = report.delivered.first().ok_or_else(|| format!("not delivered: {report:?}"))?;
    println!("delivered {}", draft.path);
    Ok(())
}
