//! Having a farm run a step.
//!
//! Only a success is taken from there. A step that fails is run again here, since a worker's lack of memory or disk
//! looks just like an error in the source.

use kdump_cache::Hash;

use super::broker::{Broker, Conversation};
use super::execute::{self, Ran};
use super::executor::Exit;
use super::job::{Job, StepResult};
use super::observer::Timestamp;
use super::{Engine, perform, proof};
use crate::Result;
use crate::format::broker::{Made, NamedFile, Order, Reply, Request};
use crate::format::build::{Elsewhere, Place};
use crate::format::fact::Subject;
use crate::format::run::Run;
use crate::model::environment::{Mode, is_hidden};
use crate::model::event::Event;
use crate::model::roots::{self, Roots, Segment};
use crate::model::step::Command;
use crate::os::interrupt::Withdrawal;
use crate::os::process::{Ending, Status};

pub fn run(engine: &Engine<'_>, broker: &Broker, job: &Job<'_>, run: Run) -> Result<StepResult> {
    let start = Timestamp::now();
    let order = order_for(engine, broker, job, &run);
    let Some(conversation) = order.and_then(|order| broker.ask(&Request::Execute(Box::new(order)))) else {
        return perform::run_tool(engine, job, run, &Withdrawal::default());
    };
    let made = loop {
        match engine.crew.step_aside(|| conversation.next_reply(&Withdrawal::default())) {
            Some(Reply::Accepted) if run.action.is_compiling() => {
                (engine.listener)(Event::Compiling { unit: job.title.to_owned() });
            }
            Some(Reply::Accepted) => {}
            Some(Reply::Made(made)) => break Some(made),
            Some(Reply::Overdue) => match engine.crew.step_aside(|| race(&conversation, engine, job, run.clone())) {
                Race::FarmWon(made) => break Some(made),
                Race::BothFinished(here) => return Ok(here),
                Race::OnlyHere(here) => return tell_of_success(here?, &conversation),
            },
            _ => break None,
        }
    };
    let adopted = made.map(|made| adopt(made, engine, job, run.clone(), start));
    // It counts as failed if an output is missing.
    match adopted.filter(|result| result.run.failure.is_none()) {
        Some(result) => Ok(result),
        None => tell_of_success(perform::run_tool(engine, job, run, &Withdrawal::default())?, &conversation),
    }
}

/// Lets the broker know if this machine has done what the farm has not.
fn tell_of_success(result: StepResult, conversation: &Conversation) -> Result<StepResult> {
    // A refusal is the tool's verdict on its input, which the farm was right to report.
    if result.run.failure.is_none() && !result.run.outputs.is_empty() {
        conversation.tell(&Request::SucceededHere);
    }
    Ok(result)
}

/// How a step ended that ran both here and on the farm.
enum Race {
    FarmWon(Made),
    /// It holds this machine's result.
    BothFinished(StepResult),
    /// The farm has given nothing.
    OnlyHere(Result<StepResult>),
}

/// Runs the step here while the farm has it too. Whichever ends first stops the other.
fn race(conversation: &Conversation, engine: &Engine<'_>, job: &Job<'_>, run: Run) -> Race {
    let running_here = Withdrawal::default();
    let listening = Withdrawal::default();
    let listen = || loop {
        if let Reply::Made(made) = conversation.next_reply(&listening)? {
            running_here.withdraw();
            return Some(made);
        }
    };
    std::thread::scope(|scope| {
        let listener = std::thread::Builder::new().spawn_scoped(scope, listen);
        let here = perform::run_tool(engine, job, run, &running_here);
        listening.withdraw();
        let from_farm = listener.ok().and_then(|listener| listener.join().ok()?);
        match (here, from_farm) {
            (Err(_), Some(made)) => Race::FarmWon(made),
            (Ok(here), Some(_)) => Race::BothFinished(here),
            (here, None) => Race::OnlyHere(here),
        }
    })
}

/// `None` if the step may depend on more than the order would carry.
fn order_for(engine: &Engine<'_>, broker: &Broker, job: &Job<'_>, run: &Run) -> Option<Order> {
    if job.uncacheable.is_some() {
        return None;
    }
    let tool = job.step.tool.as_ref()?;
    let mut tool_files = Vec::new();
    for (file, fact) in tool.files.iter().zip(run.facts_about(Subject::Tool)) {
        tool_files.push((file.clone(), Hash::parse(&fact.value)?));
    }
    let command = with_real_tools(&job.step.command, job.unit.roots)?;
    let is_wrapped = command.in_order().any(|command| tool.wrappers.contains(&command.program.clone().into()));
    let inputs = job.inputs.iter();
    Some(Order {
        title: job.title.to_owned(),
        branch: run.arch.clone(),
        command,
        tool_files,
        is_wrapped,
        library_path: broker.library_path.clone(),
        inputs: inputs
            .map(|input| NamedFile { name: input.file.clone(), bytes: input.blob.bytes().to_vec() })
            .collect(),
        wanted: job.step.outputs.iter().map(|output| output.file.clone()).collect(),
        allows_cached: engine.cache.mode != Mode::Off,
    })
}

/// `None` if the command needs a credential, or a folder of this machine's that is no tool's.
fn with_real_tools(portable: &Command, roots: &Roots) -> Option<Command> {
    let names_other_root =
        |arg: &String| roots::segments(arg).any(|part| matches!(part, Segment::Root(name) if name != roots::WORK));
    if portable.in_package || portable.args.iter().any(names_other_root) {
        return None;
    }
    let mut command = portable.clone();
    command.program = roots.resolve(&portable.program);
    for (_, value) in &mut command.variables {
        if is_hidden(value) {
            return None;
        }
        if names_other_root(value) {
            *value = roots.resolve(value);
        }
    }
    if let Some(before) = &portable.before {
        command.before = Some(Box::new(with_real_tools(before, roots)?));
    }
    Some(command)
}

/// Treats what the farm has made as if the tool had run here.
fn adopt(made: Made, engine: &Engine<'_>, job: &Job<'_>, run: Run, start: Timestamp) -> StepResult {
    let mut roots = job.unit.roots.clone();
    roots.named.push((roots::WORK.to_owned(), made.folder));
    let exit = Exit {
        ending: Ending { status: Status::Exited(0), millis: made.millis, peak_bytes: 0 },
        stdout: made.stdout,
        stderr: made.stderr,
        files: made.files.into_iter().map(|file| (file.name, file.bytes)).collect(),
        roots,
        was_short_of_room: false,
    };
    let mut result = execute::complete(engine, job, run, start, Ran::new(exit, &job.step.command));
    proof::disturb_if_key_changed(job, start, &engine.observer, &mut result);
    result.is_from_cache = made.is_cached;
    result.elsewhere = Some(Elsewhere {
        key: result.run.key(),
        place: if made.is_cached { Place::FarmCache } else { Place::Farm },
        worker: made.worker,
        queued_millis: made.queued_millis,
    });
    result
}
