//! Plans, judged by the SQL that they would run.

mod folders;
mod generated;
mod scripts;

use migration_plan::{Error, File, Plan, Tool};

type Files<'a> = &'a [(&'a str, &'a str)];

fn plan(files: Files<'_>, tool: Option<Tool>) -> Result<Plan, Error> {
    let files: Vec<_> = files.iter().map(|(path, text)| File::new(*path, *text)).collect();
    let mut plan = Plan::new("postgres", "test");
    plan.set_variable("OWNER", "alice");
    plan.set_variable("EMPTY", "");
    plan.set_variable("FLYWAY_PLACEHOLDERS_OWNER", "bob");
    plan.add_folder("db", &files, tool).map(|()| plan)
}

/// Each session on one line without its comments, with ` | ` between them.
fn outline(plan: &Plan) -> String {
    let sessions = plan.sessions().iter().map(|session| {
        let text = String::from_utf8_lossy(session.input());
        let lines =
            text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("--"));
        lines.collect::<Vec<_>>().join(" ")
    });
    sessions.collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn runs(files: Files<'_>, expected: &str) {
    assert_eq!(outline(&plan(files, None).unwrap()), expected);
}

#[track_caller]
fn refused(files: Files<'_>, words: &[&str]) {
    let error = plan(files, None).unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}
