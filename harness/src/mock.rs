//! A scripted model on loopback.

use std::io;
use std::sync::{Arc, Mutex};

use reach_transport::lock;
use tiny_http::{Header, Response, Server};

use crate::wire::{Call, Request, Wire};

/// Every request that offered tools, in order.
pub type Transcript = Vec<Request>;
type Script = dyn Fn(&Request) -> Vec<Call> + Send + Sync;

pub struct MockModel {
    server: Arc<Server>,
    transcript: Arc<Mutex<Transcript>>,
}

impl MockModel {
    /// `script` gives the calls for each reply. None ends the turn.
    pub fn start(
        script: impl Fn(&Request) -> Vec<Call> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let server = Arc::new(Server::http("127.0.0.1:0").map_err(io::Error::other)?);
        let model = Self { server: server.clone(), transcript: Arc::default() };
        let (script, transcript) = (Arc::new(script), model.transcript.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let (script, transcript) = (script.clone(), transcript.clone());
                std::thread::spawn(move || answer(request, &*script, &transcript));
            }
        });
        Ok(model)
    }

    /// One reply for each step, then the end of the turn.
    pub fn with_steps(steps: Vec<Vec<Call>>) -> io::Result<Self> {
        Self::start(move |request| steps.get(request.step()).cloned().unwrap_or_default())
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.server_addr())
    }

    /// The variables that make Kimi and Claude Code use this model, and call nobody else.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let url = self.url();
        let fixed = [
            ("KIMI_MODEL_NAME", "mock"),
            ("KIMI_MODEL_API_KEY", "mock-key"),
            ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
            ("KIMI_MODEL_BASE_URL", &url),
            ("KIMI_CODE_BASE_URL", &url),
            ("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1")),
            ("ANTHROPIC_API_KEY", "mock-key"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("KIMI_DISABLE_TELEMETRY", "1"),
            ("KIMI_CODE_NO_AUTO_UPDATE", "1"),
        ];
        fixed.map(|(name, value)| (name, value.to_owned())).into()
    }

    /// The `config.toml` that does the same for Codex. It ends inside the table of features.
    pub fn codex_config(&self) -> String {
        format!(
            "model = 'gpt-5.5'\nmodel_provider = 'mock'\nanalytics.enabled = false\n\
             model_providers.mock = {{ name = 'mock', base_url = '{}', wire_api = 'responses', env_key = 'ANTHROPIC_API_KEY' }}\n\
             [features]\nplugins = false\napps = false\n",
            self.url()
        )
    }

    pub fn transcript(&self) -> Transcript {
        self.all_requests().into_iter().filter(|request| !request.tools().is_empty()).collect()
    }

    /// Also those without tools, such as for a title.
    pub fn all_requests(&self) -> Vec<Request> {
        lock(&self.transcript).clone()
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(
    mut http: tiny_http::Request,
    script: &Script,
    transcript: &Mutex<Transcript>,
) -> io::Result<()> {
    let body = serde_json::from_reader(io::BufReader::new(http.as_reader())).ok();
    let Some((wire, body)) = Wire::of(http.url()).zip(body) else {
        return http.respond(Response::empty(404));
    };
    let request = wire.request(body);
    // An agent also asks for things such as a title, and offers no tools then.
    let calls = if request.tools().is_empty() { Vec::new() } else { script(&request) };
    let ids = (0..).map(|index| format!("call_{}_{index}", request.step()));
    let events = (wire.reply)(&Vec::from_iter(ids.zip(calls)));
    lock(transcript).push(request);
    let mut response = Response::from_string(events);
    Header::from_bytes("Content-Type", "text/event-stream")
        .into_iter()
        .for_each(|it| response.add_header(it));
    http.respond(response)
}
