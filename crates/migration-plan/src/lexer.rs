//! Splits SQL where `psql` does: into statements, commands of its own, and comments.

use std::ops::Range;

use crate::statement::{Statement, Token, TokenKind};

#[derive(Default)]
pub(crate) struct Parsed<'a> {
    pub(crate) statements: Vec<Statement<'a>>,
    /// Each command of psql, from its backslash on.
    pub(crate) commands: Vec<Range<usize>>,
    /// Each `--` comment, without its line feed.
    pub(crate) comments: Vec<Range<usize>>,
    /// What the text ends inside of, and where that starts.
    pub(crate) unclosed: Option<(&'static str, usize)>,
    /// Where the `COPY` starts whose rows the text ends inside of.
    pub(crate) open_copy: Option<usize>,
}

#[derive(Default)]
struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    parsed: Parsed<'a>,
    tokens: Vec<Token<'a>>,
    parentheses: Vec<usize>,
    /// Where each open `BEGIN ATOMIC` starts, and each `CASE` inside one.
    blocks: Vec<usize>,
    /// The statements on this line whose rows follow it.
    copies: Vec<usize>,
    backslash_escapes: bool,
}

pub(crate) fn parse(text: &[u8]) -> Parsed<'_> {
    let mut lexer = Lexer { text, ..Lexer::default() };
    while lexer.at < text.len() {
        lexer.step();
    }
    let parenthesis = lexer.parentheses.first().map(|at| ("parenthesis", *at));
    let block = lexer.blocks.first().map(|at| ("`BEGIN ATOMIC`", *at));
    lexer.parsed.unclosed = lexer.parsed.unclosed.or(parenthesis).or(block);
    lexer.end_statement(None);
    lexer.skip_rows();
    lexer.parsed
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    fn step(&mut self) {
        let start = self.at;
        match &self.text[start..] {
            [b'\n', ..] => {
                self.at += 1;
                self.skip_rows();
            }
            [byte, ..] if byte.is_ascii_whitespace() => self.at += 1,
            [b'-', b'-', ..] => {
                self.skip_while(|byte| !matches!(byte, b'\n' | b'\r'));
                self.parsed.comments.push(start..self.at);
            }
            [b'/', b'*', ..] => self.block_comment(),
            [b'\'', ..] => self.quoted(0, TokenKind::Text, self.backslash_escapes),
            [b'e' | b'E', b'\'', ..] => self.quoted(1, TokenKind::Text, true),
            [b'"', ..] => self.quoted(0, TokenKind::QuotedName, false),
            [b'$', ..] => self.dollar(),
            [b'\\', ..] => self.command(),
            [b';', ..] if self.parentheses.is_empty() && self.blocks.is_empty() => {
                self.at += 1;
                self.end_statement(Some(self.at));
            }
            [byte, ..] if is_in_word(*byte) => self.word(),
            rest => {
                match rest.first() {
                    Some(b'(') => self.parentheses.push(start),
                    Some(b')') => drop(self.parentheses.pop()),
                    _ => {}
                }
                self.at += 1;
                self.push(TokenKind::Symbol, start);
            }
        }
    }

    fn skip_while(&mut self, holds: impl Fn(u8) -> bool) {
        while self.at < self.text.len() && holds(self.text[self.at]) {
            self.at += 1;
        }
    }

    fn push(&mut self, kind: TokenKind, start: usize) {
        self.tokens.push(Token { kind, start, text: &self.text[start..self.at] });
    }

    fn never_closed(&mut self, what: &'static str, start: usize) {
        self.parsed.unclosed = Some((what, start));
        self.at = self.text.len();
    }

    fn block_comment(&mut self) {
        let (start, mut depth) = (self.at, 0);
        loop {
            match &self.text[self.at..] {
                [b'/', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [_, ..] => self.at += 1,
                [] => return self.never_closed("comment", start),
            }
            if depth == 0 {
                return;
            }
        }
    }

    fn quoted(&mut self, prefix: usize, kind: TokenKind, escapes: bool) {
        let (start, quote) = (self.at, self.text[self.at + prefix]);
        self.at += prefix + 1;
        loop {
            match self.text[self.at..] {
                [b'\\', _, ..] if escapes => self.at += 2,
                [first, second, ..] if first == quote && second == quote => self.at += 2,
                [first, ..] if first == quote => break,
                [_, ..] => self.at += 1,
                [] => return self.never_closed("quote", start),
            }
        }
        self.at += 1;
        self.push(kind, start);
    }

    fn dollar(&mut self) {
        let start = self.at;
        self.at += 1;
        if !self.text.get(self.at).is_some_and(u8::is_ascii_digit) {
            self.skip_while(is_in_word);
        }
        if self.text.get(self.at) != Some(&b'$') {
            return self.push(TokenKind::Symbol, start);
        }
        let (tag, body) = (&self.text[start..=self.at], &self.text[self.at + 1..]);
        match body.windows(tag.len()).position(|window| window == tag) {
            Some(length) => {
                self.at += 1 + length + tag.len();
                self.push(TokenKind::Text, start);
            }
            None => self.never_closed("dollar quote", start),
        }
    }

    fn word(&mut self) {
        let start = self.at;
        self.skip_while(|byte| is_in_word(byte) || byte == b'$');
        self.push(TokenKind::Word, start);
        let [first, .., before, word] = &self.tokens[..] else { return };
        if !self.parentheses.is_empty() {
            return;
        }
        let opens = match self.blocks.is_empty() {
            true => word.is("atomic") && before.is("begin") && first.is("create"),
            false => word.is("case"),
        };
        if opens {
            self.blocks.push(start);
        } else if word.is("end") {
            self.blocks.pop();
        }
    }

    fn command(&mut self) {
        const SENDING: [&[u8]; 7] =
            [b"g", b"gx", b"gset", b"gexec", b"gdesc", b"crosstabview", b";"];
        let start = self.at;
        self.at += 1;
        match self.text.get(self.at) {
            Some(b';' | b':') => self.at += 1,
            _ => self.skip_while(|byte| !byte.is_ascii_whitespace() && byte != b'\\'),
        }
        let (name, arguments) = (&self.text[start + 1..self.at], self.at);
        if !matches!(name, b";" | b":") {
            self.skip_while(|byte| byte != b'\n');
        }
        let line = &self.text[arguments..self.at];
        if name.eq_ignore_ascii_case(b"copy") {
            let words: Vec<_> = line.split(|byte| !is_in_word(*byte)).collect();
            let is_stdin = |pair: &[&[u8]]| pair.join(&b' ').eq_ignore_ascii_case(b"from stdin");
            self.copies.extend(words.windows(2).any(is_stdin).then_some(start));
        } else if let Some(length) = line.windows(4).position(|window| window == br" \\ ") {
            // SQL follows on the same line.
            self.at = arguments + length + 3;
        }
        self.parsed.commands.push(start..self.at);
        if SENDING.contains(&name) {
            self.end_statement(Some(start));
        }
    }

    fn end_statement(&mut self, end: Option<usize>) {
        let Some(statement) = Statement::new(std::mem::take(&mut self.tokens), end) else { return };
        if statement.reads_rows() {
            self.copies.push(statement.range.start);
        }
        if statement.starts_with("set standard_conforming_strings") {
            self.backslash_escapes = statement.has("off");
        }
        self.parsed.statements.push(statement);
    }

    fn skip_rows(&mut self) {
        for copy in std::mem::take(&mut self.copies) {
            let mut rows = crate::file::lines(&self.text[self.at..]);
            let is_closed = rows.any(|row| {
                self.at += row.len();
                matches!(row, b"\\.\n" | b"\\.\r\n" | b"\\.")
            });
            if !is_closed {
                self.parsed.open_copy.get_or_insert(copy);
            }
        }
    }
}
