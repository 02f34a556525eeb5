//! Terminals, shells and sheer size must not change a classification.

use msb_classify::{Cause, INPUT_LIMIT, Report, classify};
use proptest::prelude::*;

use crate::{captures, catalogue, seeded};

const GONE: &str = "error: sandbox not found: a\n";

/// Recorded and listed errors whose first line is the error.
fn errors() -> impl Iterator<Item = String> {
    let listed = catalogue::MESSAGES.iter().map(|(_, message)| format!("error: {message}\n"));
    let recorded = captures::failed().map(|capture| capture.stderr);
    listed.chain(recorded).filter(|stderr| stderr.starts_with("error: "))
}

/// Renders stderr as Windows PowerShell does, breaking each line with `wrap`.
fn powershell(stderr: &str, wrap: impl Fn(&str) -> Vec<String>) -> String {
    let (first, others) = stderr.split_once('\n').unwrap();
    let decorated = format!(
        "msb.exe : {first}\nAt line:1 char:1\n+ msb create tiny:1\n+ ~~~~~~~~~~~~~~~~~\n    \
         + CategoryInfo          : NotSpecified: ({first}:String) [], RemoteException\n    \
         + FullyQualifiedErrorId : NativeCommandError\n \n{}",
        others.replace('→', "ΓåÆ")
    );
    decorated.split('\n').flat_map(wrap).collect::<Vec<_>>().join("\r\n")
}

fn wrap_at_words(line: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in line.split_inclusive(' ') {
        match lines.last_mut() {
            Some(last) if last.len() + word.len() <= width || last.trim().is_empty() => {
                last.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

#[test]
fn line_ends_colour_and_arrows_change_nothing() {
    for stderr in errors().filter(|stderr| classify(stderr).cause() != &Cause::Unknown) {
        let arrows = ["â†’", "ΓåÆ", "ÔåÆ", "?", "???", "->", "\u{fffd}", "\x1a", "â\u{86}\u{92}"];
        let variants = [
            format!("\u{feff}{stderr}"),
            stderr.replace('\n', "\r\n"),
            stderr.replace('\n', "\r\r\n"),
            format!("\n\n{stderr}\n\n"),
            stderr.trim_end().to_owned(),
            format!("⠋ Booting\r\x1b[2K{stderr}"),
            stderr.replace("error:", "\x1b[31m\x1b[1merror:\x1b[0m").replace('→', "\x1b[2m→\x1b[m"),
        ];
        for variant in variants.into_iter().chain(arrows.map(|arrow| stderr.replace('→', arrow)))
        {
            assert_eq!(classify(&variant), classify(&stderr), "{variant:?}");
        }
    }
}

#[test]
fn powershell_wrapping_at_words_keeps_the_cause_and_its_fields() {
    for stderr in errors() {
        for width in [60, 79, 119] {
            let kept = powershell(&stderr, |line| wrap_at_words(line, width));
            let trimmed = kept.replace(" \r\n", "\r\n");
            for variant in [kept, trimmed] {
                assert_eq!(classify(&variant).cause(), classify(&stderr).cause(), "{variant}");
            }
        }
    }
}

#[test]
fn wrapping_inside_words_keeps_the_kind() {
    for stderr in errors() {
        for width in [61, 80, 120] {
            let variant = powershell(&stderr, |line| {
                let characters: Vec<_> = line.chars().collect();
                characters.chunks(width).map(String::from_iter).collect()
            });
            assert_eq!(classify(&variant).kind(), classify(&stderr).kind(), "{variant}");
        }
    }
}

#[test]
fn a_following_line_is_not_taken_for_the_rest_of_a_path() {
    let failure = classify("error: snapshot already exists: /a b\nProcess exited with 1\n");
    assert_eq!(format!("{:?}", failure.cause()), r#"SnapshotExists { path: Some("/a b") }"#);
}

#[test]
fn reports_keep_their_headlines_and_details() {
    let reports = Report::parse("warn: w\nerror: a\n  → b\n  → c\n  ✓ Removed x\nerror: d\n");
    let parts: Vec<_> =
        reports.iter().map(|r| (r.headline.as_str(), r.details.join("|"))).collect();
    assert_eq!(parts, [("a", "b|c".into()), ("d", String::new())]);
    assert_eq!(reports[0].to_string(), "a: b; c");
}

#[test]
fn an_unknown_failure_keeps_its_text() {
    assert_eq!(classify("error: odd\r\n  → very\x07\n").text(), "odd → very\u{fffd}");
    assert_eq!(classify(" \n").to_string(), "msb gave no reason");
}

#[test]
fn only_the_last_mebibyte_counts() {
    let fits = format!("{GONE}\n{}", ".".repeat(INPUT_LIMIT - GONE.len() - 1));
    assert_eq!(classify(&format!("earlier\n{fits}")).kind(), "sandbox-not-found");
    assert_eq!(classify(&format!("{fits}\n")).kind(), "unknown");
    // The limit falls just before words that are only part of a path.
    assert_eq!(classify(&format!("error: stat /{fits}")).kind(), "unknown");
    // It also falls inside a character.
    assert_eq!(classify(&"→".repeat(INPUT_LIMIT / 2)).text().len(), INPUT_LIMIT - 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_gives_one_clean_line(stderr in "(error: |  → |msb.exe : |\r|\n|\x1b\\[|(?s:.)){0,40}") {
        prop_assert!(!classify(&stderr).to_string().contains(char::is_control));
    }

    #[test]
    fn earlier_output_changes_nothing(noise in "([ -9;-~]{0,30}\n){0,5}") {
        prop_assert_eq!(classify(&format!("{noise}{GONE}")), classify(GONE));
    }
}
