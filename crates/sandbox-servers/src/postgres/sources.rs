//! Reading SQL files into a plan, and running its sessions in the server's sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use migration_plan::{Cause, File, Plan, Program, Session, Tool};
use sandbox_core::{Error, ErrorKind, Exec, Result, Sandbox};

use super::login::Login;

#[derive(Clone)]
pub(super) enum Source {
    Text(String),
    Path(PathBuf, Option<Tool>),
}

impl Source {
    pub(super) fn add_to(&self, plan: &mut Plan) -> Result<()> {
        let added = match self {
            Self::Text(text) => {
                let name = format!("the SQL {:.40?}", text.trim_start());
                plan.add_text(&name, text)
            }
            Self::Path(path, tool) => {
                let name = path.display().to_string();
                let found = path.metadata().map_err(|cause| {
                    let shown = std::path::absolute(path).unwrap_or_else(|_| path.clone());
                    let message = format!(
                        "cannot find the SQL at {}: {cause}; check the path",
                        shown.display()
                    );
                    Error::new(ErrorKind::HostResourceMissing, message)
                })?;
                if found.is_dir() {
                    plan.add_folder(name.trim_end_matches('/'), &files_in(path, "", &[])?, *tool)
                } else {
                    plan.add_file(&File::new(name, fs::read(path).map_err(Error::at(path))?), *tool)
                }
            }
        };
        added.map_err(|error| {
            let kind = match error.cause {
                Cause::NoSql | Cause::NoMigrations(_) => ErrorKind::HostResourceMissing,
                Cause::NotSql | Cause::Unsupported(_) => ErrorKind::Unsupported,
                _ => ErrorKind::Invalid,
            };
            Error::new(kind, error.to_string())
        })
    }
}

/// All that is not hidden. `above` has the folders that lead here, for a link may lead back to one.
fn files_in(folder: &Path, prefix: &str, above: &[PathBuf]) -> Result<Vec<File>> {
    let real = folder.canonicalize().map_err(Error::at(folder))?;
    if above.contains(&real) {
        return Ok(Vec::new());
    }
    let (above, mut files) = ([above, &[real]].concat(), Vec::new());
    for entry in fs::read_dir(folder).map_err(Error::at(folder))? {
        let entry = entry.map_err(Error::at(folder))?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with('.') {
            continue;
        } else if path.is_dir() {
            files.extend(files_in(&path, &format!("{prefix}{name}/"), &above)?);
        } else {
            let bytes = File::is_read(&name).then(|| fs::read(&path)).transpose();
            let bytes = bytes.map_err(Error::at(&path))?.unwrap_or_default();
            files.push(File::new(format!("{prefix}{name}"), bytes));
        }
    }
    Ok(files)
}

/// Bytes that differ whenever the user's key or what is run does.
pub(super) fn key(own: &[u8], plan: &Plan) -> Vec<u8> {
    // Seeds whose key starts with `postgres` ran each file whole, and may have the wrong schema.
    [b"planned postgres", &(own.len() as u64).to_le_bytes()[..], own, &plan.fingerprint()].concat()
}

pub(super) async fn run(sessions: &[Session], login: &Login, sandbox: &Sandbox) -> Result<()> {
    for session in sessions {
        let program = match session.program() {
            Program::Psql => Exec::new([
                "psql",
                "-Xq",
                "--set=ON_ERROR_STOP=1",
                "--output=/dev/null",
                "--file=-",
            ]),
            // It connects only if it is given a database, and this URL takes all from the variables.
            Program::PgRestore => {
                Exec::new(["pg_restore", "--exit-on-error", "--dbname=postgresql://"])
            }
        };
        let mut output =
            sandbox.exec(login.as_client(program).input(session.input().to_vec())).await?;
        output.stderr = session.explain(&String::from_utf8_lossy(&output.stderr)).into();
        output.ensure_success().map_err(|error| error.context(session.name()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(sources: impl IntoIterator<Item = Source>) -> Result<Plan> {
        let mut plan = Plan::new("postgres", "test");
        sources.into_iter().try_for_each(|source| source.add_to(&mut plan)).map(|()| plan)
    }

    #[test]
    fn a_folder_gives_each_file_that_is_not_hidden_once() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir(at("2_b")).unwrap();
        for name in ["1_a.sql", "2_b/up.sql", "2_b/down.sql", "010_c.SQL", "notes.md", "._1_a.sql"]
        {
            fs::write(at(name), name).unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(".", at("again")).unwrap();
        let whole = plan([Source::Path(folder.path().into(), None)]).unwrap();
        let inputs: Vec<_> = whole.sessions().iter().map(Session::input).collect();
        assert_eq!(inputs, ["1_a.sql;\n", "2_b/up.sql;\n", "010_c.SQL;\n"].map(str::as_bytes));

        fs::remove_file(at("2_b/up.sql")).unwrap();
        for nothing in ["2_b", "absent"] {
            let error = plan([Source::Path(at(nothing), None)]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::HostResourceMissing, "{error}");
        }
    }

    #[test]
    fn a_key_tells_where_each_script_ends() {
        let of = |own: &str, texts: &[&str]| {
            key(own.as_bytes(), &plan(texts.iter().map(|it| Source::Text((*it).into()))).unwrap())
        };
        let keys = [of("", &["ab"]), of("", &["a", "b"]), of("", &["b", "a"]), of("a", &["b"])];
        assert!(keys.iter().all(|key| !key.starts_with(b"postgres")), "an old seed would be found");
        assert_eq!(std::collections::HashSet::from(keys).len(), 4);
    }
}
