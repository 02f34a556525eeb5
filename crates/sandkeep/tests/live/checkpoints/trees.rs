//! Seeded images with awkward volumes, and scripts that fill them with awkward files.

use fastrand::Rng;
use testkit::Image;

use crate::registries::{MB, noise};
use crate::support::Sandkeep;

/// Every file under `/t`: its name, kind, mode, owner, and unless it is a folder, its links, time and hash.
pub(super) const LISTING: &str = r#"cd /t && {
    find . -type d -exec stat -c '%n %a %u:%g' {} +
    find . ! -type d -exec stat -c '%N %F %a %u:%g %h %Y' {} +
    find . -type f -exec sha256sum {} +
} | sort | od -c | sha256sum && find . | sort | tr -cd ' -~\n'"#;

/// A declared volume, and what the image needs for it.
type Layout = (&'static str, fn(Image) -> Image);

/// The first two have absolute links.
const LAYOUTS: [Layout; 9] = [
    ("/t/link", |image| image.link("/t/link", "/t/real").file("/t/real/shipped", "old", 0o600)),
    ("/t/dangling", |image| image.link("/t/dangling", "/t/nowhere/yet")),
    ("/t/plain", |image| image.file("/t/plain/shipped", "old", 0o644)),
    ("/t/plain/nested/deep", |image| image),
    ("/t/missing/from/image", |image| image),
    ("/t/relative", |image| image.link("/t/relative", "../t/target").folder("/t/target", 0o750, 7)),
    ("/t/via/inner", |image| image.link("/t/via", "owned").folder("/t/owned", 0o2711, 999)),
    ("/t/home/agent/.cache", |image| image.folder("/t/home/agent", 0o700, 1000)),
    ("/t/sticky/with space/", |image| image.folder("/t/sticky", 0o1777, 0)),
];

/// The image, and its volumes.
pub(super) fn image(rng: &mut Rng, tag: &str, absolute_links: bool) -> (Image, Vec<&'static str>) {
    let choices = if absolute_links { &LAYOUTS[..] } else { &LAYOUTS[2..] };
    let count = rng.usize(3..=choices.len());
    let layouts = rng.choose_multiple(choices.iter().copied(), count);
    let bare = Image::busybox(tag).folder("/t/root", 0o755, 0).cmd(["sleep", "3600"]);
    let image =
        layouts.iter().fold(bare, |image, (path, prepare)| prepare(image).unheld_volume(path));
    (image, layouts.iter().map(|(path, _)| *path).collect())
}

/// A script that adds, changes and deletes files in each of `folders`.
pub(super) fn changes(rng: &mut Rng, folders: &[&str]) -> String {
    let mut script = "set -e\n".to_owned();
    for folder in folders {
        script += &format!("cd '{folder}'\n");
        for _ in 0..8 {
            let (a, b, size) = (name(rng), name(rng), rng.usize(..70_000));
            let owner = rng.choice([0, 1, 999, 65534, 3_000_000]).unwrap();
            let mode = rng.choice(["0", "444", "600", "755", "4755", "2750", "1777"]).unwrap();
            let target =
                rng.choice(["../../log/app", "../../../../../../up", "/etc", "a//b/./", "."]);
            let step = match rng.u8(..9) {
                0 => format!(
                    "head -c {size} /dev/urandom >{a}; chown {owner}:{owner} {a}; chmod {mode} {a}"
                ),
                1 => format!(
                    "mkdir -p {a}/{b}; echo deep >{a}/{b}/{a}; chown {owner} {a}; chmod {mode} {a}/{b}"
                ),
                2 => format!("ln -s {} {a}; chown -h {owner} {a}", target.unwrap()),
                3 => format!("ln -s {b}/{b} {a}"),
                4 => format!("echo twin >{a}; ln {a} {b}"),
                5 => format!("mkfifo {a}"),
                6 => format!("truncate -s {} {a}; touch -d @{size} {a}", size * 9),
                7 => "rm -f shipped".to_owned(),
                _ => "[ ! -f shipped ] || echo new >>shipped".to_owned(),
            };
            script += &format!("{step}\n");
        }
    }
    script
}

/// A new file's name, as a word for the guest's shell.
fn name(rng: &mut Rng) -> String {
    let odd = ["", " ", r"\n", r"\377", r"\346\227\245", "*", r"\\", "-", "=", "wh."];
    let (start, middle) = (rng.choice(odd).unwrap(), rng.choice(odd).unwrap());
    let padding = "n".repeat(rng.choice([0, 0, 90, 200]).unwrap());
    format!(r#""$(printf './{start}{}{padding}{middle}.')""#, rng.u32(..))
}

/// Changes a sandbox, saves it as `saved`, and returns the copy that takes its place.
pub(super) fn save_and_replace(
    keep: &Sandkeep,
    sandbox: &str,
    changes: &str,
    volume_count: usize,
) -> String {
    keep.shell(sandbox, changes);
    let before = keep.shell(sandbox, LISTING);
    let saved = keep.json(&["checkpoint", "create", sandbox, "saved"]);
    assert_eq!(saved["volumes"].as_array().unwrap().len(), volume_count);
    keep.ok(&["rm", sandbox]);
    let copy = keep.restored("saved");
    assert_eq!(keep.shell(&copy, LISTING), before);
    copy
}

/// Pushes one sandbox again and again, so that each push is a layer on the last, and restores that elsewhere.
pub(super) fn stack_pushes(
    [here, there]: [&Sandkeep; 2],
    sandbox: &str,
    reference: &str,
    mut changes: impl FnMut() -> String,
) {
    here.shell(sandbox, &noise("/ballast", 2));
    for round in 0..3 {
        here.shell(sandbox, &changes());
        here.ok(&["checkpoint", "create", sandbox, "stacked"]);
        let pushed = here.json(&["checkpoint", "push", "stacked", reference]);
        assert!(round == 0 || pushed["sent_bytes"].as_u64().unwrap() < 2 * MB, "{pushed}");
    }
    let copy = there.restored(&format!("{reference} --net default"));
    assert_eq!(there.shell(&copy, LISTING), here.shell(sandbox, LISTING));
}
