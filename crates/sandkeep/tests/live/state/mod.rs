//! No command loses, mixes up or exposes a user's state.

mod histories;
mod mounts;

mod docker {
    mod gateway;
    mod lab {
        mod stacks;
    }

    #[test]
    #[ignore = "needs Docker"]
    fn a_history_belongs_to_its_sandbox() {
        super::histories::belong_to_their_sandboxes("docker");
    }

    #[test]
    #[ignore = "needs Docker"]
    fn an_import_replaces_only_an_import_and_is_in_no_history() {
        super::histories::leave_out_imports("docker");
    }

    #[test]
    #[ignore = "needs Docker"]
    fn a_mounted_workdir_is_neither_undone_nor_shared() {
        super::mounts::are_neither_undone_nor_shared("docker");
    }
}

mod kubernetes {
    mod slow {
        #[test]
        #[ignore = "needs kube-lab"]
        fn a_history_belongs_to_its_sandbox() {
            crate::state::histories::belong_to_their_sandboxes("kubernetes");
        }
    }
}

mod msb {
    mod slow {
        #[test]
        #[ignore = "needs msb with KVM"]
        fn a_history_belongs_to_its_sandbox() {
            crate::state::histories::belong_to_their_sandboxes("msb");
        }

        #[test]
        #[ignore = "needs msb with KVM"]
        fn an_import_replaces_only_an_import_and_is_in_no_history() {
            crate::state::histories::leave_out_imports("msb");
        }

        #[test]
        #[ignore = "needs msb with KVM"]
        fn a_mounted_workdir_is_neither_undone_nor_shared() {
            crate::state::mounts::are_neither_undone_nor_shared("msb");
        }
    }
}

use crate::support::{IMAGE, Sandkeep};

impl Sandkeep {
    /// Starts an idle sandbox whose `/mark` holds `word`.
    fn run_marked(&self, name: &str, flags: &str, word: &str) {
        self.ok(&format!("run -d --init --name {name} {flags} {IMAGE} -- sleep 3600"));
        self.shell(name, &format!("echo {word} >/mark"));
    }

    /// Rolls back, and returns the word in `/mark` after that.
    #[track_caller]
    fn roll_back(&self, name: &str, words: &str) -> String {
        self.ok(&format!("rollback {name} {words}"));
        self.shell(name, "cat /mark")
    }
}
