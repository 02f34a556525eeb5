//! The two programs take turns in one home, on one engine.

use std::fs;

use serde_json::Value;
use testkit::Image;

use crate::fixtures::image_id;
use crate::support::{IMAGE, SANDKEEP, Sandkeep, docker};

/// The released program saved a volume with such a link, though it could not restore one.
const FILL: &str = "set -e; mkdir -p /log/app /var/lib/app/private; cd /var/lib/app
    echo root >/note; echo line >/log/app/out; head -c 300000 /dev/urandom >/data/random
    ln -s ../../log/app logs; echo secret >private/key; ln private/key key
    chown -R nobody private; chmod 700 private; rm /etc/doomed";

const LIST: &str = "set -e; find /note /log /data /var/lib/app | sort | while read -r path; do
        stat -c '%N %F %a %u:%g' $path; [ ! -f $path ] || { stat -c %h $path; md5sum $path; }
    done; [ ! -e /etc/doomed ]";

impl Sandkeep {
    /// Runs `steps` with the released program in place of today's.
    fn as_released<T>(&mut self, steps: impl FnOnce(&Self) -> T) -> T {
        let program = std::env::var("RELEASED_SANDKEEP");
        self.launcher = vec![program.expect("run this through `cargo xtask test released::`")];
        let result = steps(self);
        self.launcher = vec![SANDKEEP.into()];
        result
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
fn its_home_and_its_archive_work_today() {
    let mut keep = Sandkeep::isolated("docker");
    let (image, [running, stopped]) = (keep.image(), ["up", "down"].map(|it| keep.unique(it)));
    let image_tar = Image::busybox(&image).volume("/data").volume("/var/lib/app");
    let image_tar = image_tar.file("/etc/doomed", &image, 0o644).cmd(["sleep", "3600"]).write();

    let [in_running, in_stopped] = keep.as_released(|keep| {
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

    keep.ok(&["checkpoint", "create", &stopped, "later"]);
    assert_eq!(keep.in_restore_of("later", LIST), in_stopped);
    keep.ok(&["start", &stopped]);
    assert_eq!(keep.shell(&stopped, LIST), in_stopped);

    keep.ok(&["rm", &running, &stopped]);
    keep.ok("checkpoint rm saved later");
    keep.assert_tidy();
    // From here on, an archive's own image is all that there is.
    docker(&["rmi", &image]);
    assert_eq!(image_id(&image), None);

    let walls = "echo $WORD; ls /sys/class/net | grep -c eth || true";
    for archive in ["released.tar", "todays.tar"] {
        let found = keep.in_restore_of(archive, &format!("{LIST}; {walls}"));
        assert_eq!(found, format!("{in_running}\nkept\n0"), "{archive}");
        keep.clear();
    }
}

#[test]
#[ignore = "needs Docker"]
fn it_restores_a_plain_checkpoint_of_todays() {
    let mut keep = Sandkeep::on("docker");
    let name = keep.unique("plain");
    keep.ok(&format!("run -d --name {name} --net none -m 64M -e WORD=kept {IMAGE} -- sleep 3600"));
    keep.shell(&name, "echo today >/note");
    keep.ok(&["checkpoint", "create", &name, "plain"]);
    keep.ok("checkpoint export plain plain.tar");
    for record in ["checkpoints/default/plain.json", &format!("sandboxes/{name}.json")] {
        let stored = fs::read(keep.home().join(record)).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap()["format"], 1, "{record}");
    }

    keep.as_released(|keep| {
        let read = "echo $WORD $(cat /note)";
        assert_eq!(keep.shell(&name, read), "kept today");
        assert_eq!(keep.in_restore_of("plain", read), "kept today");
        keep.ok(&["rm", &name]);
        keep.ok("checkpoint rm plain");
        assert_eq!(keep.in_restore_of("plain.tar", read), "kept today");
    });
}
