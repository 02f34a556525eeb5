//! A released program and today's take turns in one home, on one engine.

use std::fs;

use testkit::Image;

use crate::fixtures::image_id;
use crate::support::{IMAGE, SANDKEEP, Sandkeep, docker};

/// 7fdb2ab saved a volume with such a link, though it could not restore one.
const FILL: &str = "set -e; mkdir -p /log/app /var/lib/app/private; cd /var/lib/app
    echo root >/note; echo line >/log/app/out; head -c 300000 /dev/urandom >/data/random
    ln -s ../../log/app logs; echo secret >private/key; ln private/key key
    chown -R nobody private; chmod 700 private; rm /etc/doomed";

const LIST: &str = "set -e; find /note /log /data /var/lib/app | sort | while read -r path; do
        stat -c '%N %F %a %u:%g' $path; [ ! -f $path ] || { stat -c %h $path; md5sum $path; }
    done; [ ! -e /etc/doomed ]";

impl Sandkeep {
    /// Runs `steps` with the program of a release in place of today's.
    fn as_released<T>(&mut self, commit: &str, steps: impl FnOnce(&Self) -> T) -> T {
        let program = std::env::var(format!("RELEASED_{commit}"));
        self.launcher = vec![program.expect("run this through `cargo xtask released`")];
        let result = steps(self);
        self.launcher = vec![SANDKEEP.into()];
        result
    }

    /// The names of a sandbox's checkpoints, oldest first.
    #[track_caller]
    fn taken_from(&self, sandbox: &str) -> Vec<String> {
        let listed = self.json(&["checkpoint", "ls", "--source", sandbox]);
        let listed = listed.as_array().unwrap().iter();
        listed.map(|checkpoint| checkpoint["name"].as_str().unwrap().to_owned()).collect()
    }

    /// What `script` prints in a restore of a checkpoint or an archive.
    #[track_caller]
    fn in_restore_of(&self, saved: &str, script: &str) -> String {
        let copy = self.unique("copy");
        self.ok(&["restore", saved, "--name", &copy]);
        let printed = self.shell(&copy, script);
        self.ok(&["rm", &copy]);
        printed
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_home_and_an_archive_of_7fdb2ab_work_today() {
    its_home_and_its_archive_work_today("7fdb2ab");
}

#[test]
#[ignore = "needs Docker"]
fn a_home_and_an_archive_of_3a9511c_work_today() {
    its_home_and_its_archive_work_today("3a9511c");
}

fn its_home_and_its_archive_work_today(commit: &str) {
    let mut keep = Sandkeep::isolated("docker");
    let (image, [running, stopped]) = (keep.image(), ["up", "down"].map(|it| keep.unique(it)));
    let image_tar = Image::busybox(&image).volume("/data").volume("/var/lib/app");
    let image_tar = image_tar.file("/etc/doomed", &image, 0o644).cmd(["sleep", "3600"]).write();

    let [in_running, in_stopped] = keep.as_released(commit, |keep| {
        keep.ok(&["image", "load", image_tar.path().to_str().unwrap()]);
        let listings = [&running, &stopped].map(|name| {
            keep.ok(&format!("run -d --name {name} --net none -m 64M -e WORD=kept {image}"));
            keep.shell(name, FILL);
            keep.shell(name, LIST)
        });
        keep.ok(&["checkpoint", "create", &running, "saved"]);
        keep.ok("checkpoint export saved released.tar");
        keep.ok(&["stop", "-t", "0", &stopped]);
        listings
    });
    assert!(in_running.contains("../../log/app") && in_running != in_stopped, "{in_running}");

    keep.ok("prune");
    assert_eq!(keep.json(&["inspect", &running])["state"], "running");
    assert_eq!(keep.shell(&running, LIST), in_running);
    assert_eq!(keep.in_restore_of("saved", LIST), in_running);
    keep.ok("checkpoint export saved todays.tar");

    assert_eq!(keep.taken_from(&running), ["saved"]);
    keep.shell(&running, "rm -r /note /data/random /var/lib/app/private");
    keep.ok(&["rollback", &running]);
    assert_eq!(keep.shell(&running, LIST), in_running);

    keep.ok(&["checkpoint", "create", &stopped, "later"]);
    assert_eq!(keep.in_restore_of("later", LIST), in_stopped);
    keep.ok(&["start", &stopped]);
    assert_eq!(keep.shell(&stopped, LIST), in_stopped);

    keep.ok(&["rm", &running, &stopped]);
    keep.ok("checkpoint rm saved later");
    // The rollback's undo checkpoint.
    for undo in keep.checkpoints() {
        keep.ok(&["checkpoint", "rm", &undo]);
    }
    keep.assert_tidy();
    // From here on, an archive's own image is all that there is.
    docker(&["rmi", &image]);
    assert_eq!(image_id(&image), None);

    let settings = "echo $WORD; ls /sys/class/net | grep -c eth || true";
    for archive in ["released.tar", "todays.tar"] {
        let found = keep.in_restore_of(archive, &format!("{LIST}; {settings}"));
        assert_eq!(found, format!("{in_running}\nkept\n0"), "{archive}");
        keep.clear();
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_history_and_a_stack_of_3a9511c_work_today() {
    let mut keep = Sandkeep::on("docker");
    let [agent, other, shop, copy] = ["agent", "other", "shop", "copy"].map(|it| keep.unique(it));
    let service = format!("{{image: '{IMAGE}', command: sleep 3600, volumes: ['data:/data']}}");
    let compose = format!("services:\n  db: {service}\nvolumes:\n  data:\n");
    fs::write(keep.path("compose.yaml"), compose).unwrap();

    keep.as_released("3a9511c", |keep| {
        for name in [&agent, &other] {
            keep.ok(&format!("run -d --name {name} --net none {IMAGE} -- sleep 3600"));
        }
        for (sandbox, turn) in [(&agent, "first"), (&agent, "second"), (&other, "theirs")] {
            keep.shell(sandbox, &format!("echo {turn} >/note"));
            keep.ok(&["checkpoint", "create", sandbox, turn, "-m", &format!("the {turn} turn")]);
        }
        keep.ok(&["stack", "up", "--name", &shop]);
        keep.shell(&format!("{shop}-db"), "echo rows >/data/table");
        keep.ok(&["stack", "checkpoint", &shop, "filled"]);
    });

    assert_eq!(keep.taken_from(&agent), ["first", "second"]);
    let second = &keep.json(&["checkpoint", "ls", "--source", &agent])[1];
    assert_eq!([&second["parent"], &second["message"]], ["first", "the second turn"]);
    keep.shell(&agent, "echo spoilt >/note");
    keep.ok(&["rollback", &agent]);
    assert_eq!(keep.shell(&agent, "cat /note"), "second");
    keep.ok(&["rollback", &agent, "first"]);
    assert_eq!(keep.shell(&agent, "cat /note"), "first");

    keep.ok(&["stack", "rm", &shop]);
    keep.ok(&["stack", "restore", "filled", "--name", &copy]);
    assert_eq!(keep.shell(&format!("{copy}-db"), "cat /data/table"), "rows");
}
