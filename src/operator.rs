//! Answers what the operator does inside Kimi: prompts, `/undo` and `!reach`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use reach_base::REFUSED;
use reach_broker::Executor;
use reach_broker::approval::{self, Approval};
use reach_broker::log::{Entry, Log};
use reach_broker::outages::{self, OutageWatch};
use reach_broker::{control, explain, hinted};
use reach_history::{Detail, Extent, OnConflict, Restore, Subject};
use reach_launcher::{Layout, Operator, Reply, RewindOffer};
use reach_transport::lock;

use crate::cli::{self, Cli, Command};
use crate::past::{Answer, Order, Past, summarise};
use crate::place::{Place, parse_target};

pub struct AtTheKeyboard {
    layout: Layout,
    executor: Arc<Executor>,
    /// The turns of the prompts that are still in each conversation.
    turns: Mutex<HashMap<String, Vec<String>>>,
    /// What it takes to accept each offer of a rewind.
    offers: Mutex<HashMap<String, Vec<Restore>>>,
    outages: Mutex<OutageWatch>,
}

impl AtTheKeyboard {
    pub fn new(place: &Place, executor: Arc<Executor>) -> Self {
        Self {
            layout: place.layout.clone(),
            executor,
            turns: Mutex::default(),
            offers: Mutex::default(),
            outages: Mutex::default(),
        }
    }

    /// Kimi waits for each answer, and so must not be made to wait for a link.
    fn require_a_link(&self) -> Result<()> {
        match self.executor.machine().outage() {
            Some(outage) => bail!("the link is down: {}", outages::describe(&outage)),
            None => Ok(()),
        }
    }

    fn past(&self) -> Result<Past<'_>> {
        self.require_a_link()?;
        Past::new(&self.layout, &self.executor)
    }

    /// What is on the screen may be copied into a prompt.
    fn for_the_screen(&self, Answer { output, remarks, status }: Answer) -> Reply {
        let remarks: String = remarks.iter().map(|remark| format!("reach: {remark}\n")).collect();
        let [stdout, stderr] =
            [&*String::from_utf8_lossy(&output), &remarks].map(|text| self.executor.masked(text));
        Reply { status, stdout, stderr }
    }

    fn offer(&self, turn: &str, summary: String, subjects: Vec<Subject>) -> RewindOffer {
        let request = |subject| Restore {
            subject,
            conflicts: OnConflict::ChangeNothing,
            extent: Extent::ForReal,
        };
        let requests: Vec<_> = subjects.into_iter().map(request).collect();
        let commands: Vec<_> = requests
            .iter()
            .map(|it| format!("{} {it}", self.executor.operator_command()))
            .collect();
        lock(&self.offers).insert(turn.to_owned(), requests);
        RewindOffer {
            turn: turn.to_owned(),
            summary,
            command: format!("`{}`", commands.join(" && ")),
        }
    }

    fn carry_out(&self, cli: &Cli) -> Result<Reply> {
        self.check_target(cli)?;
        match &cli.command {
            Command::Allow(request) => {
                self.require_a_link()?;
                Ok(reply(approval::carry_out(&self.executor, &Approval::from(request))))
            }
            Command::Forward { port } => Ok(reply(control::forward(&self.executor, &port.0))),
            Command::Past(command) => Ok(self.for_the_screen(self.past()?.answer(
                command,
                Order::NewestLast,
                &mut |_| {},
            )?)),
            _ => bail!(
                "inside Kimi, reach answers allow, forward, history, diff, undo, rewind, restore and trash; run this one in another terminal"
            ),
        }
    }

    /// A printed command names its target, and must work here too. Any other target is a mistake.
    fn check_target(&self, cli: &Cli) -> Result<()> {
        let info = self.executor.info();
        let named = parse_target(cli.target.as_deref(), &cli.options)?;
        if cli.options.session.is_some() || named.is_some_and(|named| !info.is_at(&named)) {
            bail!(
                "this Kimi works on {}; leave the target out, or run the command in another terminal",
                info.label()
            );
        }
        Ok(())
    }
}

/// Whether a shell would see more than one plain command in it.
fn has_an_operator(line: &str) -> bool {
    // Outside quotes, a space in an operator's place changes the words by more than that space.
    let blanked = |text: &str| text.replace(['|', ';', '&', '<', '>'], " ");
    let words = shlex::split(line).map(|words| words.iter().map(|it| blanked(it)).collect());
    words != shlex::split(&blanked(line))
}

fn reply(answer: control::Answer) -> Reply {
    let lines = |prefix: &str, lines: Vec<String>| {
        lines.iter().map(|line| format!("{prefix}{line}\n")).collect()
    };
    let (stdout, stderr) = (lines("", answer.lines), lines("reach: ", answer.warnings));
    Reply { status: answer.is_refused.into(), stdout, stderr }
}

fn failure(error: anyhow::Error) -> Reply {
    Reply { status: 1, stderr: format!("reach: {}\n", explain(&error)), ..Reply::default() }
}

impl Operator for AtTheKeyboard {
    fn begin_turn(&self, conversation: &str, prompt: &str) -> String {
        let turn = self.executor.state().begin_turn(conversation);
        // Prompts are part of the conversation, and so stay on this machine.
        let prompt = self.executor.masked(prompt);
        let entry = Entry::command(prompt.as_bytes()).with_kind("prompt").in_turn(&turn);
        Log::of_prompts(&self.layout.reach_home).append(&entry.finish(
            self.executor.info().label(),
            Instant::now(),
            0,
            None,
        ));
        lock(&self.turns).entry(conversation.to_owned()).or_default().push(turn);
        self.executor.state().take_news(Some(conversation))
    }

    fn offer_rewind(&self, conversation: &str, count: usize) -> Option<RewindOffer> {
        let mut conversations = lock(&self.turns);
        let turns = conversations.get_mut(conversation)?;
        let staying = turns.len().saturating_sub(count);
        let lost = turns.split_off(staying);
        let history = match self.past().and_then(|past| past.turns(&[], Detail::AgentsWork)) {
            Ok(history) => history,
            Err(error) => {
                let summary = format!("reach cannot tell what they changed: {}", explain(&error));
                return lost.first().map(|turn| {
                    self.offer(turn, summary, vec![Subject::Rewind(Some(turn.clone()))])
                });
            }
        };
        let changed = |named: &_| !summarise(&[named]).is_empty();
        let oldest =
            history.iter().rposition(|named| lost.contains(&named.turn.id) && changed(named))?;
        let since =
            history[..=oldest].iter().filter(|named| named.is_of_commands() && changed(named));
        let (own, others): (Vec<_>, Vec<_>) =
            since.partition(|named| lost.contains(&named.turn.id));
        let turn = &history[oldest].turn.id;
        // A rewind would also take back what other conversations have done since.
        let subjects = match others.is_empty() {
            true => vec![Subject::Rewind(Some(turn.clone()))],
            false => own.iter().map(|named| Subject::Undo(Some(named.turn.id.clone()))).collect(),
        };
        Some(self.offer(turn, summarise(&own), subjects))
    }

    fn rewind(&self, turn: &str) -> Reply {
        let mut all = Reply::default();
        for request in lock(&self.offers).remove(turn).unwrap_or_default() {
            let answer = self.past().and_then(|past| past.restore(&request, &mut |_| {}));
            let Reply { status, stdout, stderr } =
                answer.map_or_else(failure, |it| self.for_the_screen(it));
            all = Reply { status, stdout: all.stdout + &stdout, stderr: all.stderr + &stderr };
            if status != 0 {
                break;
            }
        }
        all
    }

    fn news(&self) -> Option<String> {
        lock(&self.outages).news(&self.executor)
    }

    fn answer(&self, line: &str) -> Option<Reply> {
        let words =
            shlex::split(line).filter(|words| words.first().is_some_and(|first| first == "reach"));
        let Some(words) = words else {
            self.executor.state().expect_from_the_operator(line);
            return None;
        };
        if has_an_operator(line) {
            return Some(failure(hinted(
                "no shell reads this line, so `!reach` takes no pipe, redirection, `;` or `&`",
                "give one command, and quote a path that has such a sign",
            )));
        }
        Some(match cli::try_parse(words.into_iter().map(Into::into).collect()) {
            Ok(cli) => self.carry_out(&cli).unwrap_or_else(failure),
            Err(error) if error.use_stderr() => {
                Reply { status: REFUSED, stderr: error.to_string(), ..Reply::default() }
            }
            Err(help) => Reply { stdout: help.to_string(), ..Reply::default() },
        })
    }
}
