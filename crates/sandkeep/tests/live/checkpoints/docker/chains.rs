//! A sandbox that is saved and restored again and again.

use crate::support::{Sandkeep, docker};

/// Runs `script`, and replaces the sandbox by a restore of it.
fn turn(keep: &Sandkeep, name: &str, script: &str) {
    keep.shell(name, script);
    keep.ok(&["checkpoint", "create", name, "last"]);
    keep.ok(&["rm", name]);
    keep.ok(&["restore", "last", "--name", name]);
}

fn exported_megabytes(keep: &Sandkeep) -> u64 {
    keep.json("checkpoint export last last.tar")["bytes"].as_u64().unwrap() >> 20
}

#[test]
#[ignore = "needs Docker"]
fn its_size_follows_the_files_that_exist() {
    let keep = Sandkeep::isolated("docker");
    let name = keep.start(&["--net", "none"]);
    for round in 0..5 {
        turn(
            &keep,
            &name,
            &format!("head -c 10485760 /dev/urandom >/data/big; echo {round} >>/rounds"),
        );
    }
    assert!((10..20).contains(&exported_megabytes(&keep)));
    turn(&keep, &name, "rm /data/big");
    assert!(exported_megabytes(&keep) < 5);
    assert_eq!(keep.shell(&name, "echo $(cat /rounds) $(ls /data)"), "0 1 2 3 4");
    assert_eq!(keep.json("checkpoint ls")[0]["volumes"][0], "/data");
    assert_eq!(docker(&["inspect", "-f", "{{.Config.Env}}", &name]), "[PATH=/bin]");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs Docker"]
    fn it_never_runs_out_of_layers() {
        let keep = Sandkeep::isolated("docker");
        let name = keep.start(&["--net", "none"]);
        (0..130).for_each(|round| turn(&keep, &name, &format!("echo >/data/{round}")));
        assert_eq!(keep.shell(&name, "ls /data | wc -l"), "130");
    }
}
