//! Keeps one shell open in a container, and gets each command's own output and exit code.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use guest_protocol::session::{self, Answer};

fn main() -> Result<(), Box<dyn Error>> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let mark = format!("{:x}", RandomState::new().hash_one(()));
    let mut docker = Command::new("docker");
    docker.args(["run", "--rm", "-i", "--init", &image, "sh", "-c", &session::script(&mark)]);
    let mut shell = docker.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, mut output) = shell.stdin.take().zip(shell.stdout.take()).ok_or("no pipes")?;

    for command in ["cd /etc", "echo now in $PWD", "ls absent"] {
        input.write_all(session::run(command).as_bytes())?;
        let (mut answer, mut buffer) = (Answer::new(&mark), [0; 4096]);
        let (printed, code) = loop {
            match output.read(&mut buffer)? {
                0 => return Err("the shell ended".into()),
                count => match answer.push(&buffer[..count]) {
                    Some(whole) => break whole,
                    None => continue,
                },
            }
        };
        println!("{command}: {code}, {:?}", String::from_utf8_lossy(&printed));
    }
    drop(input);
    Ok(shell.wait().map(drop)?)
}
