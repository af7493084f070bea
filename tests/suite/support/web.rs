//! A web server that remembers its requests, and answers them as a test says, be it with nonsense.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// With the query.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub time: Instant,
    /// How many calls before it had the same path and body.
    pub repeats: usize,
}

impl Call {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Of the record that is its body.
    pub fn id(&self) -> i64 {
        self.json()["id"].as_i64().unwrap()
    }
}

pub enum Answer {
    Raw(String),
    /// A body that never ends: this text, again and again.
    Endless(String),
}

impl Answer {
    pub fn ok() -> Answer {
        Answer::new(200, "")
    }

    pub fn new(status: u16, body: impl ToString) -> Answer {
        Answer::with_header(status, "Server: test", body)
    }

    pub fn with_header(status: u16, header: &str, body: impl ToString) -> Answer {
        let body = body.to_string();
        Answer::Raw(format!("HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
    }
}

pub struct Web {
    pub url: String,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(&Call) -> Answer + Send + Sync>,
    calls: Mutex<Vec<Call>>,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

impl Web {
    pub fn start(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Web {
        Web::listen(None, Box::new(answer))
    }

    /// With HTTPS. Also returns the certificate to trust.
    pub fn secure(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> (Web, String) {
        let signed = rcgen::generate_simple_self_signed([super::host()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(signed.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![signed.cert.der().clone()], key.into()).unwrap();
        (Web::listen(Some(Arc::new(config)), Box::new(answer)), signed.cert.pem())
    }

    fn listen(tls: Option<Arc<ServerConfig>>, answer: Box<dyn Fn(&Call) -> Answer + Send + Sync>) -> Web {
        let listener = TcpListener::bind((super::host(), 0)).unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let state = Arc::new(State { answer, calls: Mutex::default(), in_flight: 0.into(), most_in_flight: 0.into() });
        let web = Web { url, state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                // An error is a client that has gone away.
                thread::spawn(move || match tls {
                    Some(tls) => state.serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream)),
                    None => state.serve(stream),
                });
            }
        });
        web
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.state.calls.lock().unwrap().len()
    }

    /// Of the records in the calls, in order of size.
    pub fn ids(&self) -> Vec<i64> {
        let mut ids: Vec<i64> = self.calls().iter().map(Call::id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn most_in_flight(&self) -> usize {
        self.state.most_in_flight.load(SeqCst)
    }
}

impl State {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        while let Some(mut call) = read_call(&mut stream)? {
            self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
            let mut calls = self.calls.lock().unwrap();
            call.repeats = calls.iter().filter(|it| it.body == call.body && it.path == call.path).count();
            calls.push(call.clone());
            drop(calls);
            let answer = (self.answer)(&call);
            self.in_flight.fetch_sub(1, SeqCst);
            let out = stream.get_mut();
            match answer {
                Answer::Raw(text) => out.write_all(text.as_bytes())?,
                Answer::Endless(text) => {
                    out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                    loop {
                        out.write_all(text.as_bytes())?;
                        thread::sleep(Duration::from_millis(10));
                    }
                }
            }
        }
        Ok(())
    }
}

fn read_call(stream: &mut impl BufRead) -> io::Result<Option<Call>> {
    let head: Vec<String> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some([method, path, _]) =
        head.first().and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Ok(None);
    };
    let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    let (method, path, body) = (method.into(), path.into(), String::from_utf8(body).unwrap());
    Ok(Some(Call { method, path, headers, body, time: Instant::now(), repeats: 0 }))
}
