//! One `GET`, of which only the status is read.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Verdict;

/// A server that is starting may take a connection and never answer it.
const PATIENCE: Duration = Duration::from_secs(5);
const HEAD_LIMIT: u64 = 64 << 10;

pub(super) async fn get(address: SocketAddr, path: &str, wanted: Option<u16>) -> Verdict {
    match tokio::time::timeout(PATIENCE, status(address, path)).await {
        Ok(Ok(got)) if wanted.map_or(got / 100 == 2, |wanted| got == wanted) => Ok(()),
        Ok(Ok(got)) => Err(format!("got the status {got}")),
        Ok(Err(cause)) => Err(format!("failed: {cause}")),
        Err(_) => Err(format!("got no answer in {PATIENCE:?}")),
    }
}

async fn status(address: SocketAddr, path: &str) -> io::Result<u16> {
    let mut stream = TcpStream::connect(address).await?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut lines = BufReader::new(stream.take(HEAD_LIMIT)).split(b'\n');
    loop {
        let line = lines.next_segment().await?;
        let line = line.ok_or_else(|| io::Error::other("the connection was closed unanswered"))?;
        match parse_status(&line).ok_or_else(|| io::Error::other("the answer is not HTTP"))? {
            // An interim answer, such as early hints. The real one follows its headers.
            ..200 => while lines.next_segment().await?.is_some_and(|line| line.len() > 1) {},
            status => return Ok(status),
        }
    }
}

fn parse_status(line: &[u8]) -> Option<u16> {
    let status = line.strip_prefix(b"HTTP/")?.split(u8::is_ascii_whitespace).nth(1)?;
    str::from_utf8(status).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    async fn verdict_on(answer: &str, wanted: Option<u16>) -> Verdict {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert_ne!(stream.read(&mut [0; 512]).await.unwrap(), 0);
            stream.write_all(answer.as_bytes()).await.unwrap();
        };
        tokio::join!(get(listener.local_addr().unwrap(), "/", wanted), serve).0
    }

    #[tokio::test]
    async fn only_the_wanted_final_status_passes() {
        let hinted = "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204\r\n\r\n";
        assert_eq!(verdict_on(hinted, None).await, Ok(()));
        assert_eq!(verdict_on("HTTP/1.0 401 No\r\n\r\n", Some(401)).await, Ok(()));
        for (answer, wanted, said) in [
            ("HTTP/1.1 200 OK\r\n\r\n", Some(401), "got the status 200"),
            ("HTTP/1.1 302 Found\r\n\r\n", None, "got the status 302"),
            ("220 200 mail\r\n", None, "failed: the answer is not HTTP"),
            ("", None, "failed: the connection was closed unanswered"),
        ] {
            assert_eq!(verdict_on(answer, wanted).await.unwrap_err(), said);
        }
    }
}
