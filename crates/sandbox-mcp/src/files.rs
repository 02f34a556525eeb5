//! The guest's files, with the rights of the sandbox's user and never those of its root.

use std::num::NonZeroUsize;
use std::time::Duration;

use sandbox_core::backend::protocol::script;
use sandbox_core::{Error, ErrorKind, Exec, Result, Sandbox};

use crate::text::{LIMIT, cut, noting};

const PATIENCE: Duration = Duration::from_secs(120);

/// Prints one byte more than fits, which shows that there is more.
const READ: &str = r#"[ ! -e "$1" ] || [ -f "$1" ] || { echo "it is not a regular file" >&2 && exit 1; }
    exec <"$1" && tail -n "+$2" | head -c "$3""#;

pub(crate) async fn read(sandbox: &Sandbox, path: &str, first: NonZeroUsize) -> Result<String> {
    let argv = script(READ, &[path, &first.to_string(), &(LIMIT + 1).to_string()]);
    let bytes = run(sandbox, Exec::new(argv), "read", path).await?;
    if bytes.contains(&0) {
        let message = format!("{path} is not text; look at it with a command, such as `od -c`");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let is_whole = bytes.len() <= LIMIT;
    let part = &bytes[..bytes.len().min(LIMIT)];
    let text = match str::from_utf8(part) {
        Ok(text) => text,
        // Our own cut has split the last character.
        Err(error) if !is_whole && error.error_len().is_none() => {
            part.utf8_chunks().next().map_or("", |chunk| chunk.valid())
        }
        Err(_) => {
            let advice = "read it through `iconv`, and edit it with a command";
            let message = format!("{path} is not UTF-8, so `write_file` would damage it; {advice}");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
    };
    if is_whole {
        return Ok(text.to_owned());
    }
    let (shown, note) = match text.rfind('\n') {
        Some(end) => (&text[..=end], "the file goes on"),
        None => (text, "the rest of this line was cut"),
    };
    let next = first.saturating_add(shown.lines().count());
    Ok(noting(shown, &format!("{note}; read on with first_line {next}")))
}

pub(crate) async fn write(sandbox: &Sandbox, path: &str, text: String) -> Result<String> {
    let size = text.len().to_string();
    let exec = Exec::new(script(include_str!("write.sh"), &[path, &size])).input(text);
    run(sandbox, exec, "write", path).await.map(|_| format!("wrote {size} bytes to {path}"))
}

pub(crate) async fn list(sandbox: &Sandbox, path: &str) -> Result<String> {
    let argv = script(r#"cd "$1" && exec ls -lA"#, &[path]);
    let listing = run(sandbox, Exec::new(argv), "list", path).await?;
    Ok(cut(&String::from_utf8_lossy(&listing), "use `find` to see a part"))
}

async fn run(sandbox: &Sandbox, exec: Exec, action: &str, path: &str) -> Result<Vec<u8>> {
    let output = sandbox.exec(exec.workdir("/").timeout(PATIENCE)).await?;
    if output.code() == Some(0) {
        return Ok(output.stdout);
    }
    let said = cut(String::from_utf8_lossy(&output.stderr).trim_end(), "it said more");
    Err(Error::new(ErrorKind::CommandFailed, format!("cannot {action} {path}: {said}")))
}
