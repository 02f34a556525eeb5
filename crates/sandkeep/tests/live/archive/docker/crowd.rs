//! Many processes in one home at once.

use std::thread;

use crate::support::Sandkeep;

#[test]
#[ignore = "needs Docker"]
fn eight_processes_lose_nothing() {
    let keep = &Sandkeep::isolated("docker");
    let first = &keep.start(&[]);
    keep.mark(first, "first");
    keep.ok(&["checkpoint", "create", first, "shared"]);
    let words: Vec<_> = (0..8).map(|number| format!("worker-{number}")).collect();
    let work = |word: &str| {
        let (sandbox, file) = (keep.unique(word), format!("{word}.tar"));
        keep.ok(&["restore", "shared", "--name", &sandbox]);
        keep.mark(&sandbox, word);
        keep.ok(&["checkpoint", "create", &sandbox, "shared", "--replace"]);
        keep.ok(&["checkpoint", "create", &sandbox, word, "-o", &file]);
        keep.ok(&["checkpoint", "import", &file, "--name", "shared", "--replace"]);
        keep.ok(&["prune"]);
        keep.ok(&["checkpoint", "import", &file, "--replace"]);
        assert_eq!(keep.restored_mark(word), word);
        keep.ok(&["rm", &sandbox]);
    };
    thread::scope(|scope| {
        for word in &words {
            scope.spawn(move || work(word));
        }
    });

    assert_eq!(keep.checkpoints()[1..], words);
    assert!(words.contains(&keep.restored_mark("shared")));
    keep.ok(&["prune"]);
    keep.assert_tidy();
}
