//! As much HTTP as one Go client needs: one request a connection, with a JSON body.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};
use serde_json::Value;

pub(crate) struct Request {
    /// The path after `/v1/workspaces/ID/`.
    pub(crate) route: String,
    pub(crate) query: HashMap<String, String>,
    pub(crate) authorization: String,
    pub(crate) body: Value,
}

pub(crate) fn exchange(
    stream: &TcpStream,
    answer: impl FnOnce(&Request) -> (u16, Value),
) -> Result<()> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.collect();
    let header = |wanted: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    let target = head.first().and_then(|line| line.split(' ').nth(1)).context("no request line")?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut body = Vec::new();
    reader.take(header("content-length").unwrap_or("0").parse()?).read_to_end(&mut body)?;

    let (status, body) = answer(&Request {
        route: path.splitn(5, '/').nth(4).unwrap_or_default().into(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        authorization: header("authorization").unwrap_or_default().into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    });
    let body = body.to_string();
    let response = format!(
        "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    Ok({ stream }.write_all(response.as_bytes())?)
}
