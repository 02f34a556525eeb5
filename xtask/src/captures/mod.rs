//! Records msb-classify's captures afresh.
//!
//! The captures are their own script: each line's `argv` is run again, in order, and what msb
//! prints replaces what it printed before. Whatever else a case needs is in its set's module.

mod live;
mod without_kvm;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Record only this set
    set: Option<Set>,
    /// Write to this folder [default: over the captures]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Stop after the first case of this name, and keep the rest as they are
    #[arg(long, value_name = "CASE", requires = "set")]
    until: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Set {
    /// On this machine, with its KVM hidden
    WithoutKvm,
    /// With booted guests, in kvm-lab
    Live,
}

impl Set {
    fn file_name(self) -> &'static str {
        match self {
            Self::WithoutKvm => "msb-without-kvm.jsonl",
            Self::Live => "msb-live.jsonl",
        }
    }

    fn recorder(self) -> Result<Box<dyn Recorder>> {
        Ok(match self {
            Self::WithoutKvm => Box::new(without_kvm::Host::new()?),
            Self::Live => Box::new(live::Lab::new()?),
        })
    }
}

/// Runs the cases of one set.
trait Recorder {
    /// Why this case cannot be provoked at will, if it cannot.
    fn obstacle(&self, case: &str) -> Option<&'static str>;

    /// Runs msb as this case needs. The paths in and out are the captures' short ones.
    fn record(&mut self, case: &str, argv: &[String]) -> Result<Reply>;
}

#[derive(Debug, PartialEq)]
struct Reply {
    stdout: String,
    stderr: String,
    exit: i64,
}

impl Reply {
    /// The id that `snapshot create` printed, which later cases may name.
    fn new_snapshot(&self) -> Option<&str> {
        self.stdout.lines().next().filter(|line| line.starts_with("snap_"))
    }
}

#[derive(Debug, PartialEq)]
struct Capture {
    case: String,
    msb: String,
    argv: Vec<String>,
    reply: Reply,
}

impl Capture {
    fn parse(line: &str) -> Option<Self> {
        let json: Value = serde_json::from_str(line).ok()?;
        let text = |value: &Value| value.as_str().map(String::from);
        Some(Self {
            case: text(&json["case"])?,
            msb: text(&json["msb"])?,
            argv: json["argv"].as_array()?.iter().map(text).collect::<Option<_>>()?,
            reply: Reply {
                stdout: text(&json["stdout"])?,
                stderr: text(&json["stderr"])?,
                exit: json["exit"].as_i64()?,
            },
        })
    }

    /// Keys and spacing are fixed, so that a case that has not changed leaves no diff.
    fn line(&self) -> String {
        let quote = |text: &String| Value::from(text.as_str()).to_string();
        let Self { case, msb, argv, reply: Reply { stdout, stderr, exit } } = self;
        let [case, msb, stdout, stderr] = [case, msb, stdout, stderr].map(quote);
        let argv = argv.iter().map(quote).collect::<Vec<_>>().join(", ");
        format!(
            "{{\"case\": {case}, \"msb\": {msb}, \"argv\": [{argv}], \
             \"stdout\": {stdout}, \"stderr\": {stderr}, \"exit\": {exit}}}\n"
        )
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let source = crate::root().join("crates/msb-classify/captures");
    let out = options.out.as_ref().unwrap_or(&source);
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    for &set in Set::value_variants() {
        if options.set.is_some_and(|wanted| wanted != set) {
            continue;
        }
        let mut captures = read(&source.join(set.file_name()))?;
        let end = match &options.until {
            None => captures.len(),
            Some(until) => match captures.iter().position(|capture| capture.case == *until) {
                Some(index) => index + 1,
                None => bail!("{} has no case {until}", set.file_name()),
            },
        };
        let recorded = record(set.recorder()?.as_mut(), &mut captures[..end])?;
        let path = out.join(set.file_name());
        fs::write(&path, captures.iter().map(Capture::line).collect::<String>())?;
        println!("{}: {recorded} recorded, {} kept", path.display(), captures.len() - recorded);
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Capture>> {
    let name = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    lines
        .filter(|(line, _)| !line.trim().is_empty())
        .map(|(line, n)| Capture::parse(line).with_context(|| format!("{name}:{n}: not a capture")))
        .collect()
}

/// Returns how many were recorded.
fn record(recorder: &mut dyn Recorder, captures: &mut [Capture]) -> Result<usize> {
    let version = recorder.record("version", &["--version".into()])?;
    ensure!(version.exit == 0, "msb does not start: {}", version.stderr);
    let mut recorded = 0;
    let mut fresh_ids = HashMap::<String, String>::new();
    for Capture { case, msb, argv, reply } in captures {
        if let Some(obstacle) = recorder.obstacle(case) {
            println!("kept      {case}: {obstacle}");
            continue;
        }
        for word in argv.iter_mut() {
            *word = fresh_ids.iter().fold(word.clone(), |word, (old, new)| word.replace(old, new));
        }
        let fresh = recorder.record(case, argv).with_context(|| format!("in the case {case}"))?;
        if fresh.exit == reply.exit {
            println!("recorded  {case}");
        } else {
            println!("CHANGED   {case}: exit {} became {}", reply.exit, fresh.exit);
        }
        if let (Some(old), Some(new)) = (reply.new_snapshot(), fresh.new_snapshot()) {
            fresh_ids.insert(old.into(), new.into());
        }
        *reply = fresh;
        *msb = version.stdout.trim_start_matches("msb").trim().into();
        recorded += 1;
    }
    Ok(recorded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_written_as_it_was_read() {
        let line = concat!(
            r#"{"case": "c", "msb": "0.7.11", "argv": ["ls", "a \"b\""], "#,
            r#""stdout": "", "stderr": "\u001b[31m → x\n", "exit": 1}"#,
            "\n"
        );
        assert_eq!(Capture::parse(line).unwrap().line(), line);
        assert_eq!(Capture::parse(r#"{"case": "c"}"#), None);
    }
}
