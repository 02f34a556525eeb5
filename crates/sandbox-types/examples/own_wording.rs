//! Words an error's advice for a program that has its own commands, and prints it as JSON.

use sandbox_types::{Advice, ErrorInfo, ErrorKind, Message, Remedy};

fn main() -> serde_json::Result<()> {
    let message = Message::default()
        .append("there is no sandbox db; ")
        .advise(Advice::Remedy(Remedy::ListSandboxes));
    println!("{message}");

    let text = message.worded(|advice| match advice {
        Advice::Remedy(Remedy::ListSandboxes) => Some("`mytool ps` lists them".to_owned()),
        _ => None,
    });
    let error = ErrorInfo::new(ErrorKind::NotFound, text, message.remedy().cloned());
    println!("{}", serde_json::to_string(&error)?);
    Ok(())
}
