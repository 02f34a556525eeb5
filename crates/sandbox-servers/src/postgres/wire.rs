//! As much of Postgres's protocol as it takes to log in and run statements that return nothing.
//!
//! Starting `psql` in the guest takes longer than cloning a database, and a client crate would
//! bind the user to its version.

use std::io;
use std::net::SocketAddr;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;
use sandbox_core::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::login::Login;

/// No reply to our statements comes near this. What does is not Postgres.
const LONGEST_MESSAGE: i32 = 1 << 20;

const SETTINGS: [(&str, &str); 5] = [
    ("application_name", "sandkeep"),
    ("client_encoding", "UTF8"),
    // A migration may have given the role defaults that do not suit our statements.
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("default_transaction_read_only", "off"),
];

pub(super) struct Connection {
    stream: TcpStream,
    received: BytesMut,
    major_version: u32,
}

impl Connection {
    pub(super) async fn open(login: &Login, address: SocketAddr, database: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await.map_err(broken)?;
        stream.set_nodelay(true)?;
        let mut connection = Self { stream, received: BytesMut::new(), major_version: 0 };
        let parameters =
            [("user", &*login.user), ("database", database)].into_iter().chain(SETTINGS);
        connection.send(|to| frontend::startup_message(parameters, to)).await?;
        loop {
            match connection.receive().await? {
                Message::AuthenticationCleartextPassword => {
                    connection
                        .send(|to| frontend::password_message(login.password.as_bytes(), to))
                        .await?;
                }
                Message::ParameterStatus(status)
                    if matches!(status.name(), Ok("server_version")) =>
                {
                    connection.major_version = major_version(status.value().map_err(foreign)?);
                }
                Message::ErrorResponse(error) => return Err(refusal(&error)),
                Message::ReadyForQuery(_) => return Ok(connection),
                Message::AuthenticationOk
                | Message::BackendKeyData(_)
                | Message::NoticeResponse(_)
                | Message::ParameterStatus(_) => {}
                _ => {
                    let message =
                        "Postgres will not take a plain password; leave `hba_file` as it is";
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
            }
        }
    }

    pub(super) fn major_version(&self) -> u32 {
        self.major_version
    }

    /// Returns how many rows it gave.
    pub(super) async fn run(&mut self, sql: &str) -> Result<usize> {
        self.send(|to| frontend::query(sql, to)).await?;
        let mut rows = Ok(0);
        loop {
            match self.receive().await {
                Ok(Message::DataRow(_)) => rows = rows.map(|count| count + 1),
                Ok(Message::ErrorResponse(error)) => rows = Err(refusal(&error)),
                Ok(Message::ReadyForQuery(_)) => return rows,
                Ok(_) => {}
                // A server that hangs up says why first.
                Err(error) => return rows.and(Err(error)),
            }
        }
    }

    async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.stream.write_all(&message).await.map_err(broken)
    }

    async fn receive(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = take_message(&mut self.received)? {
                return Ok(message);
            }
            self.received.reserve(4096);
            if self.stream.read_buf(&mut self.received).await.map_err(broken)? == 0 {
                return Err(broken(io::ErrorKind::UnexpectedEof.into()));
            }
        }
    }
}

impl Drop for Connection {
    /// Without this farewell, the server may log the end of the connection as a fault.
    fn drop(&mut self) {
        let mut farewell = BytesMut::new();
        frontend::terminate(&mut farewell);
        let _ = self.stream.try_write(&farewell);
    }
}

/// The parser would set aside as much memory as a message says that it needs.
fn take_message(received: &mut BytesMut) -> Result<Option<Message>> {
    match Header::parse(received).map_err(foreign)? {
        Some(header) if header.len() > LONGEST_MESSAGE => {
            Err(foreign(io::ErrorKind::InvalidData.into()))
        }
        _ => Message::parse(received).map_err(foreign),
    }
}

/// Of a version such as `17.2 (Debian)` or `19beta1`.
fn major_version(version: &str) -> u32 {
    version.split(|c: char| !c.is_ascii_digit()).next().and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// With its message, its detail and its hint.
fn refusal(error: &ErrorResponseBody) -> Error {
    let fields = error.fields().filter(|field| Ok(b"MDH".contains(&field.type_())));
    let said = fields.map(|field| Ok(String::from_utf8_lossy(field.value_bytes()).into_owned()));
    match said.collect::<Vec<_>>() {
        Ok(said) => {
            Error::new(ErrorKind::CommandFailed, format!("Postgres said: {}", said.join("; ")))
        }
        Err(cause) => foreign(cause),
    }
}

fn foreign(cause: io::Error) -> Error {
    Error::new(ErrorKind::Backend, "the server is not Postgres; check its image").with_source(cause)
}

fn broken(cause: io::Error) -> Error {
    let message = format!("the connection to Postgres failed: {cause}; see its sandbox's log");
    Error::new(ErrorKind::NotRunning, message).with_source(cause)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use tokio::net::TcpListener;

    use super::*;

    fn message(tag: u8, body: &[u8]) -> Vec<u8> {
        [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    }

    fn greeting(version: &str) -> Vec<u8> {
        let version = message(b'S', format!("server_version\0{version}\0").as_bytes());
        [message(b'R', &[0, 0, 0, 3]), message(b'R', &[0; 4]), version, message(b'Z', b"I")]
            .concat()
    }

    /// The version and the rows of one statement, from a server that says `replies` and no more.
    async fn talk(replies: &[u8]) -> Result<(u32, usize)> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.write_all(replies).await.unwrap();
            let _client_may_be_gone = stream.shutdown().await;
            stream
        };
        let client = async {
            let login = Login::from_env(&Default::default());
            let mut connection = Connection::open(&login, listener.local_addr()?, "test").await?;
            Ok((connection.major_version(), connection.run("SELECT").await?))
        };
        tokio::join!(server, client).1
    }

    #[tokio::test]
    async fn replies_are_read_whatever_they_hold() {
        let rows = [message(b'D', &[0, 0]), message(b'D', &[0, 0]), message(b'Z', b"I")].concat();
        for (version, major) in [("17.2 (Debian)", 17), ("19beta1", 19), ("", 0)] {
            assert_eq!(
                talk(&[greeting(version), rows.clone()].concat()).await.unwrap(),
                (major, 2)
            );
        }
        let busy = message(b'E', b"SERROR\0C55006\0Mbusy\0D\xFF\0\0");
        for (replies, words) in [
            ([greeting("17"), busy].concat(), "said: busy; \u{FFFD}"),
            (message(b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0"), "plain password"),
            (b"HTTP/1.1 400 Bad Request".into(), "not Postgres"),
            (greeting("17"), "connection to Postgres failed"),
        ] {
            let error = talk(&replies).await.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[tokio::test]
    async fn damaged_replies_never_panic_and_cut_ones_never_succeed() {
        let whole = [greeting("17"), message(b'E', b"Mno\0\0"), message(b'Z', b"I")].concat();
        for seed in 0..500 {
            let (mut rng, mut replies) = (Rng::with_seed(seed), whole.clone());
            assert!(talk(&replies[..rng.usize(..whole.len())]).await.is_err(), "seed {seed}");
            replies[rng.usize(..whole.len())] = rng.u8(..);
            if let Err(error) = talk(&replies).await {
                assert!(error.to_string().contains("Postgres"), "seed {seed}: {error}");
            }
        }
    }
}
