//! The files, the order, the half and the transactions of each tool.

use migration_plan::Tool;

use crate::{outline, plan, refused, runs};

#[test]
fn goose_runs_the_up_half_in_a_transaction_unless_told_not_to() {
    let block = "-- +goose StatementBegin\nc;\nd;\n-- +goose StatementEnd\n";
    runs(
        &[
            (
                "10_b.sql",
                &format!("-- +goose Up\nb;\n{block}-- +goose Down\nno;\n-- +goose NO TRANSACTION"),
            ),
            ("2_a.sql", "-- why\n--+goose up\na;\n-- +goose Down\nno;"),
            ("seed.sql", "no;"),
            ("old/1_a.sql", "no;"),
            ("embed.go", ""),
        ],
        "BEGIN; a; COMMIT; b; BEGIN; c; d; COMMIT;",
    );
}

#[test]
fn what_goose_refuses_is_refused_with_its_line() {
    for (sql, words) in [
        ("a;\n-- +goose Up\n", [":1:", "before any SQL"]),
        ("-- +goose Down\na;", [":1:", "before any SQL"]),
        ("-- +goose Up\na\n-- +goose Down\nb;", [":2:", "no semicolon"]),
        ("-- +goose Up\n-- +goose StatementBegin\na;\n-- +goose Down", [":2:", "StatementEnd"]),
        ("-- +goose Up\na;\n  -- +goose Down\nb;", [":3:", "start of a line"]),
        ("-- +goose Up\n-- +goose Dwon\nb;", [":2:", "no such comment"]),
        ("-- +goose Up\n\nDO $$ BEGIN a;\nEND $$;", [":3:", "dollar quote"]),
        ("-- +goose Up\n\\set a b\na;", [":2:", "command of psql"]),
        ("-- +goose NO TRANSACTION\n-- +goose Up\nBEGIN;\na;", [":3:", "no `COMMIT`"]),
        ("-- +goose Up\n-- +goose ENVSUB ON\na ${NONE};", [":3:", "NONE has no value"]),
        ("-- +goose Up\n-- +goose ENVSUB ON\na ${OWNER:1:2};", [":3:", "not supported"]),
    ] {
        refused(&[("1_a.sql", sql)], &words);
    }
    let up = "-- +goose Up\n";
    refused(&[("1_a.sql", up), ("2_b.go", "")], &["db/2_b.go", "seed_with"]);
    refused(&[("1_a.sql", up), ("01_b.sql", up)], &["db/1_a.sql", "db/01_b.sql", "same version"]);
    refused(&[("1_a.sql", up), ("2_b.sql", "-- migrate:up")], &["goose and dbmate"]);
    refused(&[("a.sql", up)], &["named as goose"]);
}

#[test]
fn goose_puts_in_variables_only_where_it_is_asked_to() {
    let sql = "-- +goose Up\n-- +goose ENVSUB ON\n$OWNER ${OWNER} ${NONE-a} ${EMPTY:-b}${EMPTY-c} $1;\n\
               -- +goose ENVSUB OFF\n'$OWNER';";
    runs(&[("1_a.sql", sql)], "BEGIN; alice alice a b $1; '$OWNER'; COMMIT;");
}

#[test]
fn dbmate_runs_each_up_section_and_sorts_names_as_text() {
    let two = "-- migrate:up\na;\n-- migrate:down\nno;\n-- migrate:up transaction:false\nb\n-- migrate:down\nno;";
    let one = "-- migrate:up transaction:false\nc; d;\n-- migrate:down\n";
    runs(&[("2_b.sql", one), ("10_a.sql", two)], "BEGIN; a; COMMIT; b; BEGIN; c; d; COMMIT;");
    refused(&[("1_a.sql", "a;\n-- migrate:up\n")], &[":1:", "dbmate refuses"]);
}

#[test]
fn sql_migrate_takes_the_halves_in_either_order() {
    let files = [
        ("last.sql", "-- +migrate Up\nc;"),
        ("10-b.sql", "-- +migrate Down\nno;\n-- +migrate Up notransaction\nb;"),
        ("2-a.sql", "no;\n-- +migrate Up\na;\n-- +migrate Down\nno;"),
    ];
    runs(&files, "BEGIN; a; COMMIT; b; BEGIN; c; COMMIT;");
}

#[test]
fn node_pg_migrate_has_one_transaction_and_two_ways_to_write_a_time() {
    let files = [
        ("1700000000000_b.sql", "-- Down Migration\nno;\n-- Up Migration\nb;"),
        ("20200101000000000_a.sql", "-- Up Migration\na;\n-- Down Migration\nno;"),
        ("1800000000000_c.sql", "c"),
    ];
    runs(&files, "BEGIN; a; b; c; COMMIT;");
    let value = "-- Up Migration\nALTER TYPE t ADD VALUE 'a';\n-- Down Migration";
    runs(
        &[("1_a.sql", value), ("2_b.sql", "b;")],
        "BEGIN; ALTER TYPE t ADD VALUE 'a'; COMMIT; BEGIN; b; COMMIT;",
    );
    refused(&[files[0], ("1900000000000_d.js", "")], &["d.js", "not plain SQL"]);
}

#[test]
fn sqlx_and_golang_migrate_share_a_session() {
    let index = "CREATE INDEX CONCURRENTLY ON t (a);";
    runs(
        &[
            ("10_b.sql", &format!("-- no-transaction\n{index}")),
            ("2_a.sql", "BEGIN; a; COMMIT; b;"),
        ],
        &format!("BEGIN; BEGIN; a; COMMIT; BEGIN; b; COMMIT; {index}"),
    );
    runs(
        &[
            ("10_b.up.sql", index),
            ("2_a.up.sql", "-- Up migration\na; b;"),
            ("2_a.down.sql", "no;"),
        ],
        &format!("BEGIN; a; b; COMMIT; {index}"),
    );
    refused(&[("1_a.up.sql", "a;\nBEGIN;\nb;")], &["1_a.up.sql:2:", "no `COMMIT`"]);
}

#[test]
fn flyway_goes_by_version_across_folders_and_ends_with_the_repeatable() {
    let files = [
        ("R__b.sql", "rb;"),
        ("R__a.sql", "-- ${flyway:timestamp}\nra;"),
        ("U3__c.sql", "no;"),
        ("V1__a.sql", "no;"),
        ("B1.0__a.sql", "base;"),
        ("z/V1_2__b.sql", "'${owner}';"),
        ("V1.10__c.sql", "VACUUM;"),
        ("V3__d.sql", "d;"),
        ("V3__d.sql.conf", "executeInTransaction=false"),
        ("afterMigrate.sql", "after;"),
        ("afterClean.sql", "no;"),
    ];
    let reset = "RESET ROLE; RESET search_path; ";
    let outline = outline(&plan(&files, None).unwrap());
    assert_eq!(outline.matches(reset).count(), 7);
    assert_eq!(
        outline.replace(reset, "").replace("BEGIN; ", "(").replace(" COMMIT;", ")"),
        "(base;) ('bob';) VACUUM; d; (ra;) (rb;) (after;)"
    );
    let apart = [("a/V2__b.sql", "two;"), ("b/V1__a.sql", "one;"), ("b/beforeClean.sql", "no;")];
    runs(&apart, &format!("{reset}BEGIN; one; COMMIT; {reset}BEGIN; two; COMMIT;"));
    refused(&[("V1__a.sql", "\n${who};")], &[":2:", "FLYWAY_PLACEHOLDERS_WHO"]);
    refused(&[("V1__a.sql", ""), ("V1.0__b.sql", "")], &["same version"]);
    refused(&[("V1__a.sql", ""), ("afterVersioned.sql", "")], &["callback"]);
}

#[test]
fn diesel_and_prisma_have_a_folder_for_each_migration() {
    let diesel = [
        ("2024-01-02-000000_b/up.sql", "b;"),
        ("2024-01-02-000000_b/metadata.toml", "run_in_transaction = false # for the index"),
        ("20240101000000_a/up.sql", "a;"),
        ("20240101000000_a/down.sql", "no;"),
    ];
    runs(&diesel, "BEGIN; a; COMMIT; b;");
    let prisma = [
        ("migrations/1_b/migration.sql", "c; VACUUM;"),
        ("migrations/0_init/migration.sql", "a; b;"),
        ("migrations/0_init/notes.sql", "no;"),
        ("seed.sql", "seed;"),
    ];
    runs(&prisma, "BEGIN; a; b; COMMIT; c; VACUUM; | seed;");
}

#[test]
fn a_folder_of_no_one_tool_gives_its_files_by_name() {
    let ordered = [
        "1_a.up.sql",
        "2_b/up.sql",
        "010_c.SQL",
        "V1__d.sql",
        "V1.1__e.sql",
        "V2.sql",
        "w-up.sql",
        "x_down.sql",
    ];
    let others = ["1_a.down.sql", "2_b/down.sql", "notes.md", "w-down.sql", "3.undo.a.sql"];
    let files: Vec<_> = others.iter().chain(ordered.iter().rev()).map(|name| (*name, "")).collect();
    let plan = plan(&files, None).unwrap();
    let names: Vec<_> = plan.sessions().iter().map(|session| session.name()).collect();
    assert_eq!(names, ordered.map(|name| format!("db/{name}")));
    refused(&[("2_b/down.sql", "")], &["no .sql file"]);
}

#[test]
fn a_marker_counts_only_as_a_comment_on_its_own_line() {
    runs(
        &[("a.sql", "a '\n-- +goose Down\n'; b; -- migrate:down\nc;")],
        "a ' '; b; -- migrate:down c;",
    );
    refused(&[("1_a.sql", "a;\n---- create above / drop below ----\nb;")], &["tern", "seed_with"]);
}

#[test]
fn a_setting_that_may_or_may_not_carry_over_asks_for_the_tool() {
    let files = [("1_a.sql", "\nSET search_path TO app, public;"), ("2_b.sql", "b;")];
    refused(&files, &["1_a.sql:2:", "search_path", "2_b.sql", "Tool::Sqlx"]);
    let with = |tool| outline(&plan(&files, Some(tool)).unwrap());
    assert_eq!(with(Tool::Psql), "SET search_path TO app, public; | b;");
    assert_eq!(
        with(Tool::Sqlx),
        "BEGIN; SET search_path TO app, public; COMMIT; BEGIN; b; COMMIT;"
    );

    for leaks in
        ["SET ROLE a;", "SET TIME ZONE 'CET';", "SELECT set_config('search_path', 'a', false);"]
    {
        refused(&[("1_a.sql", leaks), files[1]], &["Tool::Sqlx"]);
    }
    for (first, second) in [
        ("SET search_path = app;", "SET search_path = app; b;"),
        ("SET search_path = app; RESET search_path;", "b;"),
        ("SET LOCAL search_path = app;", "b;"),
        ("SET search_path = \"$user\", public; SET lock_timeout = 1;", "b;"),
        ("SELECT pg_catalog.set_config('search_path', '', false);", "b;"),
    ] {
        assert!(plan(&[("1_a.sql", first), ("2_b.sql", second)], None).is_ok(), "{first}");
    }
}
