//! Lists what the installed msb holds, and shows what a boot of a closed sandbox would take.

use std::error::Error;
use std::process::Command;

use msb_cmd::spec::{Labels, Spec};
use msb_cmd::{Boot, ENV_REMOVED, ENV_SET, Invocation, left_to_caller, sandbox, snapshot};

fn run(call: &Invocation) -> Result<(), Box<dyn Error>> {
    println!("$ {call}");
    let mut msb = Command::new(std::env::var_os("MSB_PATH").unwrap_or("msb".into()));
    for variable in ENV_REMOVED {
        msb.env_remove(variable);
    }
    match msb.envs(ENV_SET.iter().copied()).args(call.args()).status()? {
        status if status.success() => Ok(()),
        status => Err(format!("`{call}` ended with {status}").into()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    run(&sandbox::list(&Labels::default()))?;
    run(&snapshot::list())?;
    run(&Invocation::new(&["image", "ls"]).flag("format", "json"))?;

    let config =
        Spec::new("alpine").env("PORT", "80").port("8080:80").allow("10.1.2.3:5432").build()?;
    println!("\nTo boot: {}", Boot::new(&"web".parse()?, &config).create()?);
    for (option, how) in left_to_caller(&config) {
        println!("and for its {option}, {how}");
    }
    Ok(())
}
