//! The user, the password and the database, in each form that something takes them.

use std::fmt::{self, Display};

use sandbox_core::spec::Env;
use sandbox_core::{Error, ErrorKind, Exec, Result, Sandbox};

use super::PORT;
use crate::Server;
use crate::server::url_part;

/// Postgres cuts a longer name short.
const LONGEST_NAME: usize = 63;

#[derive(Clone)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: String,
    pub(super) database: String,
}

impl Login {
    pub(super) fn from_env(env: &Env) -> Self {
        let get = |key, default| env.get(key).unwrap_or(default).to_owned();
        Self {
            user: get("POSTGRES_USER", "postgres"),
            password: get("POSTGRES_PASSWORD", "postgres"),
            database: get("POSTGRES_DB", "test"),
        }
    }

    pub(super) fn variables(&self) -> [(&str, &str); 3] {
        [
            ("POSTGRES_USER", &self.user),
            ("POSTGRES_PASSWORD", &self.password),
            ("POSTGRES_DB", &self.database),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_line = |text: &str| !text.is_empty() && !text.contains(char::is_control);
        let is_name = |text: &str| is_line(text) && text.len() <= LONGEST_NAME;
        let message = if !is_name(&self.user) {
            format!("{:.80?} cannot name a user; use one line of 1 to 63 bytes", self.user)
        } else if self.user.contains(['"', '$', '\'', '\\']) {
            format!("`initdb` takes no quote, `$` or `\\` in a user; rename {}", self.user)
        } else if !is_name(&self.database) {
            format!("{:.80?} cannot name a database; use one line of 1 to 63 bytes", self.database)
        } else if matches!(self.database.as_str(), "template0" | "template1") {
            format!("Postgres has its own use for {}; choose another name", self.database)
        } else if !is_line(&self.password) {
            "the password of a Postgres must be one line, and not empty".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, message))
    }

    /// Where we connect to clone the database, which must have no session meanwhile.
    pub(super) fn other_database(&self) -> &'static str {
        if self.database == "postgres" { "template1" } else { "postgres" }
    }

    pub(super) fn url(&self, address: impl Display, database: &str) -> String {
        let [user, password, database] = [&self.user, &self.password, database].map(url_part);
        format!("postgres://{user}:{password}@{address}/{database}")
    }

    pub(super) fn server(&self, sandbox: Sandbox) -> Result<Server> {
        let address = sandbox.address(PORT)?;
        Ok(Server::new(sandbox, address, self.url(address, &self.database)))
    }

    /// Points one of Postgres's programs at the database. As a flag, a name with `=` would be read as settings.
    pub(super) fn as_client(&self, program: Exec) -> Exec {
        program
            .env("PGUSER", &self.user)
            .env("PGDATABASE", &self.database)
            .env("PGCLIENTENCODING", "UTF8")
    }
}

/// Without the password.
impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Login");
        shown.field("user", &self.user).field("database", &self.database).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(user: &str, password: &str, database: &str) -> Login {
        Login { user: user.into(), password: password.into(), database: database.into() }
    }

    #[test]
    fn text_stays_text_in_a_url() {
        let url = login("a@b", "p:/?#% é", "x").url("[::1]:5", "my/db");
        assert_eq!(url, "postgres://a%40b:p%3A%2F%3F%23%25%20%C3%A9@[::1]:5/my%2Fdb");
    }

    #[test]
    fn what_postgres_would_cut_or_refuse_is_refused_first() {
        assert!(login("u", "p", &"d".repeat(63)).check().is_ok());
        for bad in [
            login("", "p", "d"),
            login("o'wner", "p", "d"),
            login("u", "", "d"),
            login("u", "two\nlines", "d"),
            login("u", "p", &"é".repeat(32)),
            login("u", "p", "template1"),
        ] {
            assert_eq!(bad.check().unwrap_err().kind(), ErrorKind::Invalid, "{bad:?}");
        }
    }
}
