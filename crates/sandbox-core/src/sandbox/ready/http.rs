//! One `GET`, of which only the status is read.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use hyper::Request;
use hyper::client::conn::http1::handshake;
use hyper::header::{CONNECTION, HOST};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::Verdict;

/// A server that is starting may take a connection and never answer it.
const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn get(address: SocketAddr, path: &str, wanted: Option<u16>) -> Verdict {
    match tokio::time::timeout(TIMEOUT, status(address, path)).await {
        Ok(Ok(got)) if wanted.map_or(got / 100 == 2, |wanted| got == wanted) => Ok(()),
        Ok(Ok(got)) => Err(format!("got the status {got}")),
        Ok(Err(cause)) => Err(format!("failed: {cause}")),
        Err(_) => Err(format!("got no answer in {TIMEOUT:?}")),
    }
}

async fn status(address: SocketAddr, path: &str) -> Result<u16, Box<dyn Error + Send + Sync>> {
    let request = Request::get(path).header(HOST, address.to_string()).header(CONNECTION, "close");
    let (mut sender, connection) =
        handshake(TokioIo::new(TcpStream::connect(address).await?)).await?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(connection));
    match sender.send_request(request.body(String::new())?).await {
        Ok(response) => Ok(response.status().as_u16()),
        Err(cause) if cause.is_parse() => Err("the answer is not HTTP".into()),
        Err(_) => Err("the connection was closed unanswered".into()),
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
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
