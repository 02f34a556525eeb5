//! What one statement means for its transaction and its session.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenKind {
    Word,
    QuotedName,
    Text,
    Symbol,
}

pub(crate) struct Token<'a> {
    pub(crate) kind: TokenKind,
    pub(crate) start: usize,
    pub(crate) text: &'a [u8],
}

impl Token<'_> {
    pub(crate) fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word.as_bytes())
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The name or the text that it stands for.
    pub(crate) fn value(&self) -> String {
        let text = String::from_utf8_lossy(self.text);
        let unquoted = |quote: &str| {
            Some(text.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
        };
        unquoted("\"").or_else(|| unquoted("'")).unwrap_or_else(|| text.to_ascii_lowercase())
    }
}

pub(crate) struct Statement<'a> {
    /// With its semicolon.
    pub(crate) range: Range<usize>,
    pub(crate) is_terminated: bool,
    tokens: Vec<Token<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    Begin,
    End,
    /// Ends one transaction and begins the next.
    Chain,
}

/// A change to a setting that decides where objects go, who owns them, or what a time means.
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    pub(crate) is_default: bool,
}

/// Each with the words that name it, and the values that leave a new session as it is.
const SETTINGS: [(&str, &[&str], &[&str]); 3] = [
    // A dump empties the path, and no tool that shares a session can go on from there.
    ("search_path", &["search_path", "schema"], &["", "public", "$user"]),
    ("the role", &["role", "authorization"], &["none"]),
    ("the time zone", &["timezone", "zone"], &["utc", "local"]),
];

impl<'a> Statement<'a> {
    pub(crate) fn new(mut tokens: Vec<Token<'a>>, end: Option<usize>) -> Option<Self> {
        let range = tokens.first()?.start..end.unwrap_or(tokens.last()?.range().end);
        // A dump can hold millions, and their words decide nothing.
        if tokens[0].is("insert") {
            tokens = tokens.drain(..1).collect();
        }
        Some(Self { range, is_terminated: end.is_some(), tokens })
    }

    pub(crate) fn first(&self) -> &Token<'a> {
        &self.tokens[0]
    }

    /// `words` has a space between each two.
    pub(crate) fn starts_with(&self, words: &str) -> bool {
        starts_with(&self.tokens, words)
    }

    fn starts_with_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.starts_with(words))
    }

    pub(crate) fn has(&self, words: &str) -> bool {
        self.after(words).is_some()
    }

    fn after(&self, words: &str) -> Option<&[Token<'a>]> {
        let at = (0..self.tokens.len()).find(|at| starts_with(&self.tokens[*at..], words))?;
        Some(&self.tokens[at + words.split(' ').count()..])
    }

    pub(crate) fn reads_rows(&self) -> bool {
        self.starts_with("copy") && self.has("from stdin")
    }

    pub(crate) fn control(&self) -> Option<Control> {
        if self.starts_with_any(&["begin", "start transaction"]) {
            Some(Control::Begin)
        } else if self.starts_with("prepare transaction") {
            Some(Control::End)
        } else if !self.starts_with_any(&["commit", "end", "rollback", "abort"])
            || self.has("to")
            || self.has("prepared")
        {
            None
        } else if self.has("and chain") {
            Some(Control::Chain)
        } else {
            Some(Control::End)
        }
    }

    /// Whether Postgres refuses it inside a transaction.
    pub(crate) fn forbids_transaction(&self) -> bool {
        const ALWAYS: [&str; 13] = [
            "alter system",
            "commit prepared",
            "create database",
            "create index concurrently",
            "create subscription",
            "create tablespace",
            "create unique index concurrently",
            "discard all",
            "drop database",
            "drop index concurrently",
            "drop subscription",
            "drop tablespace",
            "vacuum",
        ];
        let is_wide =
            || ["concurrently", "schema", "database", "system"].iter().any(|it| self.has(it));
        self.starts_with_any(&ALWAYS)
            || (self.starts_with("reindex") && is_wide())
            || (self.starts_with("alter table") && self.has("concurrently"))
            || (self.starts_with("alter database") && self.has("set tablespace"))
            || (self.starts_with("alter subscription") && self.has("publication"))
            || (self.starts_with("cluster") && self.tokens.len() == 1)
    }

    /// Whether it, or what follows it, may fail inside a transaction.
    pub(crate) fn may_need_own_commit(&self) -> bool {
        let commits = |token: &Token<'_>| token.value().to_lowercase().contains("commit;");
        self.starts_with("call")
            || (self.starts_with("alter type") && self.has("add value"))
            || (self.starts_with("do") && self.tokens.iter().any(commits))
    }

    /// Whether it fails or does nothing outside a transaction.
    pub(crate) fn needs_transaction(&self) -> bool {
        let is_local = |arguments: &[Token<'_>]| arguments.iter().any(|it| it.is("true"));
        self.starts_with_any(&[
            "set local",
            "set constraints",
            "set transaction",
            "lock",
            "savepoint",
        ]) || (self.starts_with("declare") && !self.has("with hold"))
            || (self.starts_with("create")
                && (self.has("on commit drop") || self.has("on commit delete")))
            || (self.starts_with("select") && self.after("set_config").is_some_and(is_local))
    }

    /// The settings that it changes for the rest of its session.
    pub(crate) fn settings(&self) -> Vec<Setting> {
        if self.starts_with_any(&["reset all", "discard all"]) {
            return SETTINGS.iter().map(|(name, ..)| Setting { name, is_default: true }).collect();
        }
        let words = if self.needs_transaction() {
            None
        } else if self.starts_with_any(&["set", "reset"]) {
            Some(&self.tokens[1..])
        } else {
            self.after("set_config").filter(|_| self.starts_with("select"))
        };
        let is_filler = |token: &Token<'_>| {
            token.kind == TokenKind::Symbol
                || ["session", "time", "to", "default", "false"].iter().any(|word| token.is(word))
        };
        let words = words.into_iter().flatten().filter(|token| !is_filler(token));
        let words: Vec<_> = words.map(|token| token.value().to_lowercase()).collect();
        let Some((named, values)) = words.split_first() else { return Vec::new() };
        let known = SETTINGS.iter().filter(|(_, names, _)| names.contains(&named.as_str()));
        let changed = known.map(|(name, _, defaults)| Setting {
            name,
            is_default: values.iter().all(|value| defaults.contains(&value.as_str())),
        });
        changed.collect()
    }

    /// The database that it creates, drops or changes.
    pub(crate) fn database(&self) -> Option<&Token<'a>> {
        let named = if self.starts_with_any(&["create database", "alter database", "drop database"])
        {
            self.after("database if exists").or_else(|| self.after("database"))
        } else if self.starts_with_any(&["comment", "grant", "revoke", "security label"]) {
            self.after("on database")
        } else if self.starts_with("alter role") {
            self.after("in database")
        } else {
            None
        };
        named?.first()
    }

    /// The role that it creates, or gives the attributes of a dump.
    pub(crate) fn defined_role(&self) -> Option<String> {
        let defines = self.starts_with("create role")
            || (self.starts_with("alter role") && self.tokens.get(3)?.is("with"));
        self.tokens.get(2).filter(|_| defines).map(Token::value)
    }
}

fn starts_with(tokens: &[Token<'_>], words: &str) -> bool {
    let mut tokens = tokens.iter();
    words.split(' ').all(|word| tokens.next().is_some_and(|token| token.is(word)))
}
