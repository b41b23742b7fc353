//! The order in which a unit's steps start, with no tool run.

use super::*;
use crate::model::action::Action;
use crate::model::step::{Command, LaterSteps, Output};
use crate::model::target::Branch;

static WORK: Action = Action::tool("work");

/// A step that makes one file from others.
fn step(output: &str, inputs: &[&str]) -> Step {
    let mut step = Step::new(&WORK, &Branch::host(), Command::default()).with_output(Output::new(output));
    step.inputs = inputs.iter().map(|&file| file.to_owned()).collect();
    step
}

fn task(graph: &Graph) -> Task<'_> {
    Task { graph, title: String::new(), estimate: Estimate::guess(1) }
}

/// Does the most urgent step until the unit is at rest. Gives the outputs in the order in which they were made.
fn work_through(progress: &mut Progress<'_>, failing: &str) -> Vec<String> {
    let mut made = Vec::new();
    while let Some((id, _)) = progress.most_urgent() {
        let file = progress.step(id).outputs[0].file.clone();
        let mut result = StepResult::new(Run::new(progress.step(id), Vec::new()));
        if file == failing {
            result.run.failure = Some("failed".into());
        } else {
            result.add_output(&file, Blob::new(Vec::new()));
        }
        progress.finish(id, result);
        made.push(file);
    }
    made
}

fn kept_outputs(progress: Progress<'_>) -> Vec<String> {
    progress.conclude().steps.iter().map(|(step, _)| step.outputs[0].file.clone()).collect()
}

fn two_branches() -> Graph {
    let steps = vec![step("a1", &[]), step("b1", &[]), step("b2", &["b1"]), step("b3", &["b2"])];
    Graph { steps, ..Graph::default() }
}

#[test]
fn the_longest_remaining_path_goes_first_and_waits_for_no_other_branch() {
    let graph = two_branches();
    assert_eq!(work_through(&mut Progress::new(&task(&graph)), ""), ["b1", "b2", "a1", "b3"]);
}

#[test]
fn a_failed_unit_holds_the_same_steps_however_far_other_branches_had_come() {
    let graph = two_branches();
    let task = task(&graph);
    let mut progress = Progress::new(&task);
    assert_eq!(work_through(&mut progress, "a1"), ["b1", "b2", "a1"]);
    assert_eq!(kept_outputs(progress), ["a1", "b1"]);
}

#[test]
fn later_steps_are_planned_from_what_was_written_and_come_before_their_readers() {
    let mut splitting = step("list", &[]);
    splitting.later_steps = Some(LaterSteps {
        tool_files: Vec::new(),
        promised: vec![Output::new("whole")],
        plan: Arc::new(|written| vec![step("part", written), step("whole", &["part"])]),
    });
    let graph = Graph { steps: vec![splitting, step("image", &["whole"])], ..Graph::default() };
    let task = task(&graph);
    let mut progress = Progress::new(&task);
    assert_eq!(work_through(&mut progress, ""), ["list", "part", "whole", "image"]);
    assert_eq!(kept_outputs(progress), ["list", "part", "whole", "image"]);
}
