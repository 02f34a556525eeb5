//! The shell scripts that stand between a backend and a user's command.

use sandbox_spec::Env;

use crate::backend::{Capabilities, ExecRequest};

const BECOME: &str = include_str!("become.sh");

/// The script that greets, and then runs a command.
pub(crate) fn for_exec(backend: Capabilities, request: &ExecRequest) -> String {
    let is_piped = request.stdin && request.terminal.is_none();
    let drains = is_piped && backend.exec_needs_input_read;
    if !stays(backend) {
        return [BECOME, include_str!("exec.sh")].concat();
    }
    let drain = if drains { "_sk_drain=yes\n" } else { "" };
    hidden(&[drain, BECOME, include_str!("exec-and-wait.sh")].concat())
}

/// Whether the leader of a command's session is a shell of ours, and not the command.
pub(crate) fn stays(backend: Capabilities) -> bool {
    !backend.exec_reports_signals || backend.exec_needs_input_read
}

pub(super) fn supervisor() -> String {
    hidden(&[BECOME, include_str!("supervise.sh")].concat())
}

pub(crate) fn for_background() -> String {
    let launcher = quoted(&format!("{BECOME}become \"$@\""));
    format!("_sk_launcher={launcher}\n{}", include_str!("background.sh"))
}

/// The same script, run by a shell that shows neither it nor its arguments to `ps`.
fn hidden(script: &str) -> String {
    let script = quoted(&[include_str!("recall-words.sh"), script].concat());
    format!("_sk_script={script}\n{}", include_str!("hide-words.sh"))
}

fn quoted(script: &str) -> String {
    format!("'{}'", script.replace('\'', r"'\''"))
}

/// Whether a shell passes this variable on as it got it. dash drops `discovery.type`.
pub(crate) fn survives_a_shell(key: &str) -> bool {
    const SHELLS_OWN: [&str; 8] = ["IFS", "OLDPWD", "OPTIND", "PPID", "PS1", "PWD", "SHLVL", "_"];
    !key.starts_with(|c: char| c.is_ascii_digit())
        && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        && !SHELLS_OWN.contains(&key)
}

/// Has `env` set the variables again that our wrappers' shells would drop or change.
pub(crate) fn keep_odd_variables(env: &Env, argv: &[String]) -> Vec<String> {
    let odd: Vec<_> = env
        .iter()
        .filter(|(key, _)| !survives_a_shell(key))
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    // `env` would take a program with `=` in its name for one more variable.
    if odd.is_empty() || argv.first().is_some_and(|program| program.contains('=')) {
        argv.to_vec()
    } else {
        [&["env".to_owned(), "--".to_owned()], &odd[..], argv].concat()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Runs a command under the wrapper that stays, in the host's own shell.
    fn wrapped(command: &[&str]) -> (Option<i32>, String) {
        let script = hidden(&[BECOME, include_str!("exec-and-wait.sh")].concat());
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "sandkeep", "nonce"]).args(command);
        let output = shell.env_clear().env("PATH", "/usr/bin:/bin").output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        (output.status.code(), stdout.split_once('\n').unwrap().1.to_owned())
    }

    #[test]
    fn a_shell_that_stays_passes_any_words_on() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["'", "\"", "$x", "`", "\\", "\n", " ", "*", "é", "=", "-"];
        let word = |_| (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect();
        let words: Vec<String> = (0..500).map(word).collect();
        let command = ["printf", "%s|"].into_iter().chain(words.iter().map(String::as_str));
        assert_eq!(wrapped(&command.collect::<Vec<_>>()), (Some(0), words.join("|") + "|"));
    }

    #[test]
    fn a_shell_that_stays_shows_only_in_the_exit_code() {
        assert_eq!(wrapped(&["sh", "-c", "kill -KILL $$"]), (Some(137), String::new()));
        assert!(!wrapped(&["env"]).1.contains("_sk_"));
        if cfg!(target_os = "linux") {
            let parent = wrapped(&["sh", "-c", "cat /proc/$PPID/cmdline"]).1;
            assert_eq!(parent, "/bin/sh\0-c\0eval \"$_sk_script\"\0sandkeep\0");
        }
    }
}
