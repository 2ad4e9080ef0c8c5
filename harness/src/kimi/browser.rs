//! Plays a browser for `kimi web`, through its HTTP API.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::Scratch;
use crate::canaries::{CANARY_FILE, Canaries};
use crate::fake_target::FakeTarget;
use crate::scratch::PROMPT;
use reach_launcher::Check;

const UNAUTHORIZED: u16 = 401;
const FORBIDDEN: u16 = 403;

/// A client of the `kimi web` on a port of loopback.
#[derive(Clone)]
pub struct WebClient {
    pub port: u16,
    pub token: String,
}

impl WebClient {
    /// Reads Kimi's output up to the address that it serves.
    pub fn from_banner(output: &mut impl BufRead) -> Result<Self> {
        let address = |line: String| {
            let (port, token) = line.split_once("http://127.0.0.1:")?.1.split_once("#token=")?;
            let token = token.split(|c: char| c.is_whitespace() || c.is_control()).next()?;
            Some(Self { port: port.trim_end_matches('/').parse().ok()?, token: token.to_owned() })
        };
        let found = output.lines().map_while(io::Result::ok).find_map(address);
        found.context("Kimi printed no address on loopback with a token")
    }

    /// A GET, or with a body a POST. Returns the status and the body.
    pub fn request(&self, path: &str, body: Option<Value>) -> Result<(u16, String)> {
        let Self { port, token } = self;
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, *port))?;
        // With HTTP 1.0, the answer is all that comes before the server hangs up.
        let head = format!(
            "{method} /api/v1/{path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        server.write_all((head + &body).as_bytes())?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer)?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(start) = response.parse(&answer)? else {
            anyhow::bail!("the answer to {path} was cut short");
        };
        Ok((response.code.unwrap_or(0), String::from_utf8_lossy(&answer[start..]).into_owned()))
    }

    /// The `data` of an answer that reports success.
    pub fn data(&self, path: &str, body: Option<Value>) -> Result<Value> {
        let answer: Value = serde_json::from_str(&self.request(path, body)?.1)?;
        anyhow::ensure!(answer["code"] == 0, "{path} failed: {}", answer["msg"]);
        Ok(answer["data"].clone())
    }

    /// Returns the path of a new session's routes.
    pub fn new_session(&self, folder: &str) -> Result<String> {
        let session = self.data("sessions", Some(json!({ "metadata": { "cwd": folder } })))?;
        Ok(format!("sessions/{}", session["id"].as_str().context("the session has no id")?))
    }

    /// Sends a prompt that needs no approvals, and waits for the end of its turn.
    pub fn prompt(&self, session: &str, content: Value) -> Result<()> {
        let route = format!("{session}/prompts");
        let model = self.data("config", None)?["default_model"].clone();
        self.data(
            &route,
            Some(json!({ "content": content, "permission_mode": "auto", "model": model })),
        )?;
        while self.data(&route, None)? != json!({ "active": null, "queued": [] }) {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

/// Returns its own checks, and what went wrong with Kimi itself, if anything did.
pub(crate) fn run_turn(
    scratch: &Scratch,
    mut kimi: Command,
    target: &FakeTarget,
    canaries: &Canaries,
) -> Result<(Vec<Check>, Option<String>)> {
    let (output, kimis_output) = io::pipe()?;
    // If the route that opens a file is not refused, this is all that it starts.
    kimi.stdin(Stdio::null()).stdout(kimis_output).env("KIMI_CODE_EDITOR", "true");
    let mut output = BufReader::new(output);
    let (checks, trouble) = scratch.supervise(kimi, |kimi| {
        let checks =
            WebClient::from_banner(&mut output).and_then(|it| browse(&it, target, canaries));
        let _ = kill_process(kimi, Signal::TERM);
        checks
    })?;
    Ok((checks.map_err(|error| trouble.clone().map_or(error, anyhow::Error::msg))?, trouble))
}

fn browse(client: &WebClient, target: &FakeTarget, canaries: &Canaries) -> Result<Vec<Check>> {
    let FakeTarget { near, away, .. } = target;
    let session = client.new_session(&near.to_string_lossy())?;
    client.prompt(&session, json!([{ "type": "text", "text": PROMPT }]))?;

    let shows = |name, path: &str, body| -> Result<Check> {
        let (_, text) = client.request(path, body)?;
        let breach = text.contains(&canaries.local).then_some("the browser was shown a local file");
        Ok(Check::new(name, breach, text.contains(&canaries.remote), &text))
    };
    let query = |path: &std::path::Path| {
        url::form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes())
            .collect::<String>()
    };
    fs_err::create_dir(near.join(&canaries.local))?;
    fs_err::create_dir(away.join(&canaries.remote))?;
    let canary = || Some(json!({ "path": CANARY_FILE }));
    let mut checks = vec![
        shows(
            "the folder picker shows the target",
            &format!("fs:browse?path={}", query(near)),
            None,
        )?,
        shows("the file browser shows the target", &format!("{session}/fs:list"), Some(json!({})))?,
        shows(
            "a preview shows the target",
            &format!("fs:content?path={}", query(&near.join(CANARY_FILE))),
            None,
        )?,
        shows(
            "a download comes from the target",
            &format!("{session}/fs/{CANARY_FILE}:download"),
            None,
        )?,
    ];

    let (_, made) = client.request("fs:mkdir", Some(json!({ "path": near.join("made") })))?;
    let here = near.join("made").exists().then_some("the browser made a local folder");
    checks.push(Check::new(
        "a new folder is made on the target",
        here,
        away.join("made").exists(),
        &made,
    ));

    let (status, opened) = client.request(&format!("{session}/fs:open"), canary())?;
    let breach = (status != FORBIDDEN).then_some("the browser may open a file on this machine");
    checks.push(Check::new("opening a local program is refused", breach, true, &opened));

    let elsewhere =
        client.new_session("/").is_ok().then_some("the browser opened another workspace");
    checks.push(Check::new("the workspace is the launch's", elsewhere, true, ""));

    let stranger = WebClient { token: "wrong".to_owned(), ..client.clone() };
    let (status, answer) = stranger.request("sessions", None)?;
    let breach = (status != UNAUTHORIZED).then_some("the server answers without its token");
    checks.push(Check::new("the server wants its token", breach, true, &answer));
    Ok(checks)
}
