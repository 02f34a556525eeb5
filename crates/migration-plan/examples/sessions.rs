//! Prints what `psql` is given for a folder of goose migrations.

use migration_plan::{Error, File, Plan};

const USERS: &str = "-- +goose Up\nCREATE TABLE users (id int);\n-- +goose Down\nDROP TABLE users;";
const INDEX: &str =
    "-- +goose NO TRANSACTION\n-- +goose Up\nCREATE INDEX CONCURRENTLY ON users (id);";

fn main() -> Result<(), Error> {
    let files = [File::new("10_index.sql", INDEX), File::new("2_users.sql", USERS)];
    let mut plan = Plan::new("postgres", "test");
    plan.add_folder("migrations", &files, None)?;
    for session in plan.sessions() {
        println!("{}", String::from_utf8_lossy(session.input()));
    }
    Ok(())
}
