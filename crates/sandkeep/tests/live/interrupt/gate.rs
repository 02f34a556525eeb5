//! A socket in front of the engine that can hold back one answer, so that a command is caught in
//! mid-step however fast the machine is.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use super::press_ctrl_c_and;
use crate::support::{Sandkeep, wait_for};

#[derive(Clone, Default)]
pub(super) struct Gate(Arc<Mutex<State>>);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    /// The next request whose first line holds each of these words is the one.
    Watching(&'static str),
    Asked,
    Holding,
}

impl Gate {
    pub(super) fn before(keep: &mut Sandkeep) -> Self {
        let engine = env::var("DOCKER_HOST").unwrap().strip_prefix("unix://").unwrap().to_owned();
        let listener = UnixListener::bind(keep.path("gate")).unwrap();
        keep.set("DOCKER_HOST", format!("unix://{}", keep.file("gate")));
        let gate = Self::default();
        let shared = gate.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                shared.join(client.unwrap(), UnixStream::connect(&engine).unwrap());
            }
        });
        gate
    }

    /// Presses Ctrl-C when the engine has acted on `request`, and the command does not yet know.
    #[track_caller]
    pub(super) fn interrupt(&self, keep: &Sandkeep, line: &str, request: &'static str) {
        press_ctrl_c_and(self.hold(keep, line, request), || self.set(State::Open));
    }

    /// The same, with a kill.
    #[track_caller]
    pub(super) fn kill(&self, keep: &Sandkeep, line: &str, request: &'static str) {
        let mut child = self.hold(keep, line, request);
        child.kill().and_then(|()| child.wait()).unwrap();
        self.set(State::Open);
    }

    #[track_caller]
    fn hold(&self, keep: &Sandkeep, line: &str, request: &'static str) -> Child {
        self.set(State::Watching(request));
        let mut child = keep.spawn(line);
        wait_for(request, || {
            assert_eq!(child.try_wait().unwrap(), None, "`{line}` never asked for {request}");
            self.get() == State::Holding
        });
        child
    }

    fn join(&self, client: UnixStream, engine: UnixStream) {
        let is_chosen = Arc::new(AtomicBool::new(false));
        let (gate, chosen) = (self.clone(), is_chosen.clone());
        pump(&client, &engine, move |bytes| {
            let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let mut state = gate.0.lock().unwrap();
            if let State::Watching(text) = *state
                && line.ends_with(b" HTTP/1.1\r")
                && text.split(' ').all(|word| String::from_utf8_lossy(line).contains(word))
            {
                *state = State::Asked;
                chosen.store(true, Ordering::SeqCst);
            }
        });
        let gate = self.clone();
        pump(&engine, &client, move |_| {
            if is_chosen.swap(false, Ordering::SeqCst) {
                gate.set(State::Holding);
                wait_for("the gate to open", || gate.get() != State::Holding);
            }
        });
    }

    fn get(&self) -> State {
        *self.0.lock().unwrap()
    }

    fn set(&self, state: State) {
        *self.0.lock().unwrap() = state;
    }
}

/// Copies one way in the background, and shows each piece to `see` before passing it on.
fn pump(from: &UnixStream, to: &UnixStream, see: impl Fn(&[u8]) + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            see(&buffer[..count]);
            if to.write_all(&buffer[..count]).is_err() {
                return from.shutdown(Shutdown::Both);
            }
        }
        to.shutdown(Shutdown::Write)
    });
}
