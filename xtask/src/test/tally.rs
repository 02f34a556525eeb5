//! The results of a run, and its verdict.

use std::fmt::Display;

#[derive(Default)]
pub(super) struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
    /// A line for each failure and skip.
    notes: Vec<String>,
}

impl Tally {
    pub(super) fn pass(&mut self) {
        self.passed += 1;
    }

    pub(super) fn fail(&mut self, what: impl Display) {
        self.failed += 1;
        self.notes.push(format!("failed: {what}"));
    }

    pub(super) fn skip(&mut self, what: impl Display, why: &str) {
        self.skipped += 1;
        self.notes.push(format!("skipped: {what}: {why}"));
    }

    pub(super) fn has_failures(&self) -> bool {
        self.failed > 0
    }

    /// Takes in one line of a test program's terse output.
    pub(super) fn read_libtest(&mut self, line: &str) {
        if let Some(name) = line.strip_suffix(" --- FAILED") {
            self.notes.push(format!("failed: {name}"));
        }
        let words: Vec<_> = line.split(' ').collect();
        if let ["test", "result:", _, passed, "passed;", failed, "failed;", ..] = words[..] {
            self.passed += passed.parse().unwrap_or(0);
            self.failed += failed.parse().unwrap_or(0);
        }
    }

    /// The closing lines, and whether the run succeeded.
    pub(super) fn finish(self, in_ci: bool) -> (String, bool) {
        let Self { passed, failed, skipped, mut notes } = self;
        let objection = match (passed + failed + skipped, skipped) {
            (0, _) => Some("No test matched."),
            (_, 1..) if in_ci => Some("With CI=true, a skipped test fails the run."),
            _ => None,
        };
        notes.extend(objection.map(String::from));
        notes.push(format!("{passed} passed, {failed} failed, {skipped} skipped"));
        (notes.join("\n"), failed == 0 && objection.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_up_the_test_programs() {
        let mut tally = Tally::default();
        tally.read_libtest("test result: ok. 3 passed; 0 failed; 9 ignored; 0 measured");
        tally.read_libtest("a::b --- FAILED");
        tally.read_libtest("test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured");
        let summary = "failed: a::b\n5 passed, 1 failed, 0 skipped";
        assert_eq!(tally.finish(false), (summary.into(), false));
    }

    #[test]
    fn a_skip_fails_only_in_ci() {
        for in_ci in [false, true] {
            let mut tally = Tally::default();
            tally.pass();
            tally.skip("a", "no backend");
            let (summary, success) = tally.finish(in_ci);
            assert!(summary.ends_with("\n1 passed, 0 failed, 1 skipped"), "{summary}");
            assert_eq!(success, !in_ci);
        }
    }

    #[test]
    fn a_run_of_nothing_fails() {
        assert!(!Tally::default().finish(false).1);
    }
}
