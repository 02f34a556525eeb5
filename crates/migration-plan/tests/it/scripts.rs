//! Files that name no tool, and dumps.

use migration_plan::{File, Plan, Program, Tool};

use crate::{outline, plan, refused, runs};

const HEADING: &str = "--\n-- PostgreSQL database dump\n--\n";

#[test]
fn the_statements_decide_on_a_transaction() {
    for (name, sql, is_wrapped) in [
        ("1_a.sql", "a; b;", true),
        ("a.sql", "a; b;", false),
        ("a.sql", "SET LOCAL search_path = app; b;", true),
        ("a.sql", "LOCK TABLE a; b;", true),
        ("a.sql", "CREATE TEMP TABLE a () ON COMMIT DROP; b;", true),
        ("a.sql", "BEGIN; LOCK TABLE a; COMMIT;", false),
        ("1_a.sql", "a; create /* fast */ index\tconcurrently on t (a);", false),
        ("1_a.sql", "a; SELECT 'VACUUM;', $x$; VACUUM $$ $x$, E'\\'; VACUUM';", true),
        ("1_a.sql", "ALTER TYPE t ADD VALUE 'a'; b;", false),
        ("1_a.sql", "ALTER TYPE t ADD VALUE 'a'; LOCK b;", true),
        (
            "1_a.sql",
            "a; CREATE FUNCTION f() BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; END;",
            true,
        ),
    ] {
        runs(
            &[(name, sql)],
            &if is_wrapped { format!("BEGIN; {sql} COMMIT;") } else { sql.into() },
        );
    }
    assert_eq!(
        outline(&plan(&[("1_a.sql", "LOCK a; b;")], Some(Tool::Psql)).unwrap()),
        "LOCK a; b;"
    );
}

#[test]
fn what_is_left_open_is_refused_with_its_line() {
    for (sql, what) in [
        ("a;\nBEGIN;\nb;", "no `COMMIT`"),
        ("BEGIN;\nCOMMIT AND CHAIN;\nb;", "no `COMMIT`"),
        ("a;\nSTART TRANSACTION; SAVEPOINT a; ROLLBACK TO a;", "no `COMMIT`"),
        ("a;\nBEGIN;\n\\connect other\nCOMMIT;", "no `COMMIT`"),
        ("a;\nb ';", "quote"),
        ("a;\n/* /* */ b;", "comment"),
        ("a;\nb (;", "parenthesis"),
    ] {
        refused(&[("a.sql", sql)], &["db/a.sql:2:", what]);
    }
    refused(&[("a.sql", &format!("{HEADING}COPY a FROM stdin;\n1\n"))], &[":4:", "dump ends"]);
    refused(&[("a.sql", "\\restrict k\n\\! a")], &[":2:", "\\restrict"]);
}

#[test]
fn rows_are_not_sql() {
    let rows = "COPY a FROM stdin;\nBEGIN;\t'\n\\N\n-- +goose Down\n\\.\n";
    let plan = plan(&[("a.sql", rows)], None).unwrap();
    assert_eq!(plan.sessions()[0].input(), rows.as_bytes());
    runs(&[("1_a.sql", "a; COPY a FROM stdin;\n1")], "BEGIN; a; COPY a FROM stdin; 1 \\. COMMIT;");
}

#[test]
fn a_dump_that_creates_its_database_fills_ours() {
    let dump = |key: &str| {
        let sql = format!(
            "{HEADING}\\restrict {key}\nDROP DATABASE \"a 'b\";\nCREATE DATABASE \"a 'b\" ENCODING 'UTF8';\n\
             \\unrestrict {key}\n\\connect -reuse-previous=on \"dbname='a \\'b'\"\n\
             GRANT ALL ON DATABASE \"a 'b\" TO app;"
        );
        plan(&[("a.sql", &sql)], None).unwrap()
    };
    let expected = "DROP DATABASE \"test\"; CREATE DATABASE \"test\" ENCODING 'UTF8'; \
                    \\connect -reuse-previous=on \"dbname='test'\" GRANT ALL ON DATABASE \"test\" TO app;";
    assert!(outline(&dump("k")).contains(expected), "{}", outline(&dump("k")));
    assert!(dump("k").last_checks().is_empty());
    assert_eq!(dump("one").fingerprint(), dump("another").fingerprint());
}

#[test]
fn only_a_script_that_leaves_our_database_is_checked_at_the_end() {
    for (command, leaves) in [("\\c shop;", true), ("\\c \"test\"", false), ("\\c - app", false)] {
        let plan = plan(&[("a.sql", command)], None).unwrap();
        assert_eq!(plan.last_checks().len(), usize::from(leaves), "{command}");
    }
}

#[test]
fn an_archive_goes_to_pg_restore_untouched() {
    let mut plan = Plan::new("postgres", "test");
    plan.add_file(&File::new("shop.dump", b"PGDMP\0\r\n"), None).unwrap();
    let session = &plan.sessions()[0];
    assert_eq!((session.program(), session.input()), (Program::PgRestore, &b"PGDMP\0\r\n"[..]));
    let error = plan.add_file(&File::new("shop.sql.gz", b"\x1f\x8b\0"), None).unwrap_err();
    assert!(error.to_string().contains("unpack"), "{error}");
}

#[test]
fn a_fingerprint_tells_the_order_the_sessions_and_the_transactions() {
    let of = |files| plan(files, None).unwrap().fingerprint();
    let fingerprints = [
        of(&[("a.sql", "a;\nb;")]),
        of(&[("1.sql", "a;\nb;")]),
        of(&[("a.sql", "a;"), ("b.sql", "b;")]),
        of(&[("b.sql", "a;"), ("a.sql", "b;")]),
    ];
    assert_eq!(fingerprints[0], of(&[("other.sql", "a;\nb;")]));
    assert_eq!(std::collections::HashSet::from(fingerprints).len(), 4);
}
