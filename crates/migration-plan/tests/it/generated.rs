//! Seeded histories, written in the format of each tool.

use fastrand::Rng;
use migration_plan::{File, Plan, Tool};

const TOOLS: [Tool; 9] = [
    Tool::Dbmate,
    Tool::Diesel,
    Tool::Flyway,
    Tool::GolangMigrate,
    Tool::Goose,
    Tool::NodePgMigrate,
    Tool::Prisma,
    Tool::SqlMigrate,
    Tool::Sqlx,
];

/// One line each. The traps look like statements, and are not.
fn statements(rng: &mut Rng, label: &str, count: usize) -> String {
    let traps =
        ["1", "';BEGIN;'", "$a$ COMMIT; $$ $a$", "E'\\';VACUUM'", "\"a;b\"", "/* ; /* ' */ */ 1"];
    let statement = |index| {
        let (gap, trap) =
            (["", "\n", "-- it's (\n"][rng.usize(..3)], traps[rng.usize(..traps.len())]);
        format!("{gap}SELECT {trap} AS {label}_{index};\n")
    };
    (0..count).map(statement).collect()
}

/// The files, and the labels of the statements that must run, in order.
fn history(rng: &mut Rng, tool: Tool) -> (Vec<(String, String)>, Vec<String>) {
    let (mut files, mut labels, mut version) = (Vec::new(), Vec::new(), 0);
    for _ in 0..rng.usize(1..8) {
        version += rng.usize(1..40);
        let (label, count) = (format!("up{version}"), rng.usize(2..5));
        let (up, down) = (statements(rng, &label, count), statements(rng, "down", 2));
        labels.extend((0..count).map(|index| format!("{label}_{index}")));
        let both =
            |start, end| vec![(format!("{version}_a.sql"), format!("{start}\n{up}{end}\n{down}"))];
        let apart =
            |first: String, second: String| vec![(first, up.clone()), (second, down.clone())];
        files.extend(match tool {
            Tool::Dbmate => vec![(
                format!("{version:04}_a.sql"),
                both("-- migrate:up", "-- migrate:down").remove(0).1,
            )],
            Tool::Goose => both("-- +goose Up", "-- +goose Down"),
            Tool::SqlMigrate => both("-- +migrate Up", "-- +migrate Down"),
            Tool::NodePgMigrate => both("-- Up Migration", "-- Down Migration"),
            Tool::Diesel => {
                apart(format!("{version:04}_a/up.sql"), format!("{version:04}_a/down.sql"))
            }
            Tool::Prisma => {
                apart(format!("{version:04}_a/migration.sql"), format!("{version:04}_a/down.sql"))
            }
            Tool::Flyway => apart(format!("V1.{version}__a.sql"), format!("U1.{version}__a.sql")),
            Tool::GolangMigrate => {
                apart(format!("{version}_a.up.sql"), format!("{version}_a.down.sql"))
            }
            _ => vec![(format!("{version}_a.sql"), up.clone())],
        });
    }
    (files, labels)
}

fn plan(files: impl Iterator<Item = File>, tool: Option<Tool>) -> Plan {
    let mut plan = Plan::new("postgres", "test");
    plan.add_folder("db", &files.collect::<Vec<_>>(), tool).unwrap();
    plan
}

#[test]
fn each_up_statement_runs_once_in_order_in_a_transaction_and_an_error_names_its_line() {
    for (seed, tool) in (0..900).zip(TOOLS.into_iter().cycle()) {
        let (files, labels) = history(&mut Rng::with_seed(seed), tool);
        let plan = plan(files.iter().map(|(path, text)| File::new(path, &**text)), None);
        let mut ran = Vec::new();
        for session in plan.sessions() {
            let mut is_open = false;
            for (number, line) in (1..).zip(str::from_utf8(session.input()).unwrap().lines()) {
                if line.starts_with("BEGIN;") || line == "COMMIT;" {
                    assert_eq!(is_open, line == "COMMIT;", "seed {seed}");
                    is_open = !is_open;
                }
                let Some((_, label)) = line.split_once(" AS ") else { continue };
                assert!(is_open, "seed {seed}: {line}");
                ran.push(label.trim_end_matches(';').to_owned());

                let place = session.explain(&format!("psql:<stdin>:{number}: ERROR"));
                let [path, at, " ERROR"] = place.split(':').collect::<Vec<_>>()[..] else {
                    panic!("{place}")
                };
                let (_, text) =
                    files.iter().find(|(name, _)| format!("db/{name}") == path).unwrap();
                let original = text.lines().nth(at.parse::<usize>().unwrap() - 1).unwrap();
                assert_eq!(original, line.trim_start_matches("BEGIN; "), "seed {seed}");
            }
            assert!(!is_open, "seed {seed}");
        }
        assert_eq!(ran, labels, "seed {seed}, {tool}");
    }
}

#[test]
fn the_order_of_a_listing_and_an_editors_marks_change_nothing() {
    for (seed, tool) in (0..270).zip(TOOLS.into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let (mut files, _) = history(&mut rng, tool);
        let clean = plan(files.iter().map(|(path, text)| File::new(path, &**text)), None);
        rng.shuffle(&mut files);
        let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let saved = plan(files.iter().map(|(path, text)| File::new(path, on_windows(text))), None);
        assert_eq!(clean.fingerprint(), saved.fingerprint(), "seed {seed}");
    }
}

#[test]
fn junk_gives_a_plan_or_an_error_that_names_a_line_of_its_file() {
    let pieces: Vec<_> = "\n|\n|\n|;|;| |'|\"|$|$$|${|}|(|)|\\|\\.|é|/*|*/|--|E'|\r|BEGIN|COMMIT|END|CREATE |\
         BEGIN ATOMIC |DATABASE test|DROP |ROLE |COPY a FROM stdin;|\\c |\\copy a from stdin|\\g|\
         \\restrict| \\\\ |SET |\n-- +goose Up\n|\n-- +goose StatementBegin\n|\n-- +goose StatementEnd\n|\
         \n-- +goose ENVSUB ON\n|\n-- +migrate Up\n|\n-- migrate:up\n|\n-- Up Migration\n|\
         -- PostgreSQL database dump\n"
        .split('|')
        .collect();
    let mut planned = 0;
    for seed in 0..20_000 {
        let mut rng = Rng::with_seed(seed);
        let text: String =
            (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let tool = rng.bool().then(|| TOOLS[rng.usize(..TOOLS.len())]);
        match Plan::new("postgres", "test").add_file(&File::new("1_a.sql", &*text), tool) {
            Ok(()) => planned += 1,
            Err(error) => {
                assert!(error.line <= Some(text.split('\n').count()), "{text:?}: {error}")
            }
        }
    }
    assert!((2_000..18_000).contains(&planned), "{planned}");
}
