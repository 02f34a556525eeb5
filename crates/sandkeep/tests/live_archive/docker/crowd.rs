//! Many processes in one home at once.

use std::thread;

use crate::home::Home;

#[test]
#[ignore = "needs Docker"]
fn eight_processes_lose_nothing() {
    let home = &Home::on("docker");
    let first = &home.start(&[]);
    home.mark(first, "first");
    home.run(&["checkpoint", "create", first, "shared"]);
    let words: Vec<_> = (0..8).map(|number| format!("worker-{number}")).collect();
    let work = |word: &str| {
        let (sandbox, file) = (home.unique(word), format!("{word}.tar"));
        home.run(&["restore", "shared", "--name", &sandbox]);
        home.mark(&sandbox, word);
        home.run(&["checkpoint", "create", &sandbox, "shared"]);
        home.run(&["checkpoint", "create", &sandbox, word, "-o", &file]);
        home.run(&["checkpoint", "import", &file, "--name", "shared"]);
        home.run(&["prune"]);
        home.run(&["checkpoint", "import", &file]);
        assert_eq!(home.restored_mark(word), word);
        home.run(&["rm", &sandbox]);
    };
    thread::scope(|scope| {
        for word in &words {
            scope.spawn(move || work(word));
        }
    });

    assert_eq!(home.checkpoints()[1..], words);
    assert!(words.contains(&home.restored_mark("shared")));
    home.run(&["prune"]);
    home.assert_tidy();
}
