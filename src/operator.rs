//! Answers what the operator does inside Kimi: prompts, `/undo` and `!reach`.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use reach_broker::approval::{self, Approval};
use reach_broker::log::{Entry, Log};
use reach_broker::outages::{self, OutageWatch};
use reach_broker::{Executor, REFUSED};
use reach_broker::{control, explain, hinted};
use reach_guard::Policy;
use reach_guard::history::{Extent, OnConflict, Request};
use reach_launcher::{Layout, Operator, Reply, RewindOffer};
use reach_transport::lock;

use crate::cli::{self, Cli, Command, HistoryCommand};
use crate::commands::history::{Past, summarise, to_text};

use crate::place::{Place, parse_target};

/// The TUI has no pager, and its transcript should stay readable.
const MOST_TURNS_SHOWN: usize = 20;

pub struct AtTheKeyboard {
    layout: Layout,
    executor: Arc<Executor>,
    /// What the guard would go by, even where it is off.
    policy: Policy,
    /// The turns of the prompts that are still in the conversation.
    turns: Mutex<Vec<String>>,
    outages: Mutex<OutageWatch>,
}

impl AtTheKeyboard {
    pub fn new(place: &Place, executor: Arc<Executor>) -> Self {
        let policy = place.policy(&executor.info().facts);
        Self {
            layout: place.layout.clone(),
            executor,
            policy,
            turns: Mutex::default(),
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
        Past::new(&self.layout, &self.executor, self.policy.clone())
    }

    fn ask(&self, request: &Request) -> Result<Reply> {
        let mut errors = Vec::new();
        let (status, output) = self.past()?.ask(request, &mut errors)?;
        let [stdout, stderr] = [output, errors].map(|bytes| self.for_the_screen(&bytes));
        Ok(Reply { status, stdout, stderr })
    }

    /// What is on the screen may be copied into a prompt.
    fn for_the_screen(&self, bytes: &[u8]) -> String {
        self.executor.masked(&String::from_utf8_lossy(bytes))
    }

    fn carry_out(&self, cli: &Cli) -> Result<Reply> {
        self.check_target(cli)?;
        match &cli.command {
            Command::Allow(request) => {
                self.require_a_link()?;
                Ok(reply(approval::carry_out(&self.executor, &Approval::from(request))))
            }
            Command::Forward { port } => Ok(reply(control::forward(&self.executor, &port.0))),
            Command::Past(HistoryCommand::History { .. }) => {
                let mut turns = self.past()?.turns()?;
                let older = turns.drain(turns.len().min(MOST_TURNS_SHOWN)..).count();
                let ending = match (turns.len(), older) {
                    (0, _) => "Nothing has been changed here yet.".to_owned(),
                    (_, 0) => String::new(),
                    _ => format!(
                        "`{} history` in a terminal shows {older} more.",
                        self.executor.operator_command()
                    ),
                };
                Ok(Reply {
                    stdout: self.executor.masked(&to_text(&turns)) + &ending,
                    ..Reply::default()
                })
            }
            Command::Past(command) => self.ask(&Request::from(command)),
            _ => bail!(
                "inside Kimi, reach answers allow, forward, history, diff, undo, rewind and trash; run this one in another terminal"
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
    fn begin_turn(&self, prompt: &str) -> String {
        let turn = self.executor.state().begin_turn();
        // Prompts are part of the conversation, and so stay on this machine.
        let prompt = self.executor.masked(prompt);
        let entry = Entry::command(prompt.as_bytes()).with_kind("prompt").in_turn(&turn);
        Log::of_prompts(&self.layout.reach_home).append(&entry.finish(
            self.executor.info().label(),
            Instant::now(),
            0,
            None,
        ));
        lock(&self.turns).push(turn);
        self.executor.state().take_news()
    }

    fn offer_rewind(&self, count: usize) -> Option<RewindOffer> {
        let mut turns = lock(&self.turns);
        let staying = turns.len().saturating_sub(count);
        let lost = turns.split_off(staying);
        let history = match self.past().and_then(|past| past.turns()) {
            Ok(history) => history,
            Err(error) => {
                let summary = format!("reach cannot tell what they changed: {}", explain(&error));
                return lost.into_iter().next().map(|turn| RewindOffer { turn, summary });
            }
        };
        let changed = |named: &_| !summarise(&[named]).is_empty();
        let oldest =
            history.iter().rposition(|named| lost.contains(&named.turn.id) && changed(named))?;
        let summary = summarise(
            &history[..=oldest].iter().filter(|named| named.is_of_commands()).collect::<Vec<_>>(),
        );
        Some(RewindOffer { turn: history[oldest].turn.id.clone(), summary })
    }

    fn rewind(&self, turn: &str) -> Reply {
        let (conflicts, extent) = (OnConflict::ChangeNothing, Extent::ForReal);
        self.ask(&Request::Rewind { id: Some(turn.to_owned()), conflicts, extent })
            .unwrap_or_else(failure)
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
