//! A scripted model on the OpenAI chat-completions wire, on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use reach_transport::lock;
use serde_json::{Value, json};

const LARGEST_REQUEST: u64 = 256 << 20;

/// A tool call for the model to make.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

impl Call {
    pub fn new(tool: &str, arguments: Value) -> Self {
        Self { tool: tool.to_owned(), arguments }
    }

    pub fn bash(command: &str) -> Self {
        Self::new("Bash", json!({ "command": command }))
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub body: Value,
    pub received: Instant,
}

impl Request {
    fn messages(&self, role: &str) -> impl Iterator<Item = &Value> {
        self.body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(move |message| message["role"] == role)
    }

    fn texts(&self, role: &str) -> Vec<String> {
        let text = |content: &Value| match content {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        self.messages(role).map(|message| text(&message["content"])).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    pub fn system_prompt(&self) -> String {
        self.texts("system").concat()
    }

    pub fn user_text(&self) -> String {
        self.texts("user").join("\n")
    }

    /// What each tool call so far returned.
    pub fn results(&self) -> Vec<String> {
        self.texts("tool")
    }

    /// How many replies the model has given in this conversation.
    pub fn step(&self) -> usize {
        self.messages("assistant").count()
    }
}

/// Every request that offered tools, in order.
pub type Transcript = Vec<Request>;
type Script = dyn Fn(&Request) -> Vec<Call> + Send + Sync;

pub struct MockModel {
    address: SocketAddr,
    transcript: Arc<Mutex<Transcript>>,
    closed: Arc<AtomicBool>,
}

impl MockModel {
    /// `script` gives the calls for each reply. None ends the turn.
    pub fn start(
        script: impl Fn(&Request) -> Vec<Call> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let model = Self {
            address: listener.local_addr()?,
            transcript: Arc::default(),
            closed: Arc::default(),
        };
        let (script, transcript, closed) =
            (Arc::new(script), model.transcript.clone(), model.closed.clone());
        std::thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst))
            {
                let (script, transcript) = (script.clone(), transcript.clone());
                std::thread::spawn(move || answer(&client, &*script, &transcript));
            }
        });
        Ok(model)
    }

    /// One reply for each step, then the end of the turn.
    pub fn with_steps(steps: Vec<Vec<Call>>) -> io::Result<Self> {
        Self::start(move |request| steps.get(request.step()).cloned().unwrap_or_default())
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The variables that make Kimi use this model, and call nobody else.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let url = self.url();
        let fixed = [
            ("KIMI_MODEL_NAME", "mock"),
            ("KIMI_MODEL_API_KEY", "mock-key"),
            ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
            ("KIMI_MODEL_BASE_URL", &url),
            ("KIMI_CODE_BASE_URL", &url),
            ("KIMI_DISABLE_TELEMETRY", "1"),
            ("KIMI_CODE_NO_AUTO_UPDATE", "1"),
        ];
        fixed.map(|(name, value)| (name, value.to_owned())).into()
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
        self.closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn answer(
    mut client: &TcpStream,
    script: &Script,
    transcript: &Mutex<Transcript>,
) -> io::Result<()> {
    let Some(body) = read_completion_request(client)? else {
        return client.write_all(
            b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        );
    };
    let request = Request { body, received: Instant::now() };
    // Kimi also asks for things such as a title, and offers no tools then.
    let calls = if request.tools().is_empty() { Vec::new() } else { script(&request) };
    let calls: Vec<_> = (calls.iter().enumerate())
        .map(|(index, call)| {
            let function = json!({ "name": call.tool, "arguments": call.arguments.to_string() });
            json!({ "index": index, "id": format!("call_{}_{index}", request.step()), "type": "function", "function": function })
        })
        .collect();
    let (delta, reason) = match calls.is_empty() {
        true => (json!({ "role": "assistant", "content": "Done." }), "stop"),
        false => (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls"),
    };
    lock(transcript).push(request);
    let event = |delta, reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        json!({ "id": "mock", "object": "chat.completion.chunk", "created": 0, "model": "mock", "choices": [choice] })
    };
    let events = format!(
        "data: {}\n\ndata: {}\n\ndata: [DONE]\n\n",
        event(delta, None),
        event(json!({}), Some(reason))
    );
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close";
    client
        .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{events}", events.len()).as_bytes())
}

fn read_completion_request(client: &TcpStream) -> io::Result<Option<Value>> {
    let mut reader = BufReader::new(client.take(LARGEST_REQUEST));
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let length =
        parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    let is_completion = parsed.path.is_some_and(|path| path.ends_with("/chat/completions"));
    Ok(serde_json::from_slice(&body).ok().filter(|_| is_completion))
}
