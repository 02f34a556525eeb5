//! The manual's walk-through for an agent, typed into a shell. Only the image changes.

mod docker {
    mod lab {
        use std::path::Path;

        use crate::support::{IMAGE, SANDKEEP, Sandkeep, stdout_of};

        const PAGE: &str = include_str!("../../../../docs/walk-through-agent.md");

        #[test]
        #[ignore = "needs Docker"]
        fn each_command_succeeds_and_prints_what_the_page_shows() {
            let mut keep = Sandkeep::on("docker");
            let folder = Path::new(SANDKEEP).parent().unwrap().display();
            keep.set("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
            let blocks =
                PAGE.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
            let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
            assert_eq!(steps.len(), PAGE.matches("\n$ ").count());
            for step in steps {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let printed =
                    stdout_of(keep.tool("sh").args(["-c", &command.replace("alpine", IMAGE)]));
                assert!(printed.starts_with(shown.trim_end()), "`{command}` printed {printed:?}");
            }
            assert_eq!(keep.sandboxes(), [""; 0]);
        }
    }
}
