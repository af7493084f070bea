//! A TCP proxy in front of a database, which cuts a connection at the worst moment: during a COMMIT.
//! It has to read the statements, so its URL turns TLS off.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use url::Url;

use super::{Database, Kind, block_on, host};

/// The client sees each of these the same way: it sent COMMIT, and the connection closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The server never gets the COMMIT, and rolls back.
    BeforeServer,
    /// The server commits, and its answer is lost.
    AfterServer,
    /// The server gets the COMMIT a second after the client lost it: a reread that takes no lock misses the commit.
    InFlight,
}

#[derive(Default)]
struct Script {
    /// What to do with each of the next COMMITs.
    pending: VecDeque<Option<Cut>>,
    cuts: usize,
}

pub struct Proxy {
    /// The database's URL, through the proxy.
    pub url: String,
    script: Arc<Mutex<Script>>,
    down: watch::Sender<bool>,
    listening: JoinHandle<()>,
}

impl Proxy {
    pub fn to(database: &Database) -> Proxy {
        let mut url = Url::parse(&database.url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let (down, is_down) = watch::channel(false);
        let (port, listening) = block_on(async {
            let listener = TcpListener::bind((host(), 0)).await.unwrap();
            (listener.local_addr().unwrap().port(), tokio::spawn(accept(listener, server, script.clone(), is_down)))
        });
        url.set_port(Some(port)).unwrap();
        url.set_query(Some(if database.kind == Kind::Postgres { "sslmode=disable" } else { "ssl-mode=disabled" }));
        Proxy { url: url.into(), script, down, listening }
    }

    /// Lets `passing` COMMITs through, on any connection, and cuts the next. Calls queue up behind each other.
    pub fn cut_commit(&self, passing: usize, cut: Cut) {
        let mut script = self.script.lock().unwrap();
        script.pending.extend(std::iter::repeat_n(None, passing));
        script.pending.push_back(Some(cut));
    }

    /// How many COMMITs have been cut.
    pub fn cuts(&self) -> usize {
        self.script.lock().unwrap().cuts
    }

    /// An outage: while it lasts, every connection is closed, old and new.
    pub fn set_down(&self, down: bool) {
        self.down.send_replace(down);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn accept(listener: TcpListener, server: String, script: Arc<Mutex<Script>>, is_down: watch::Receiver<bool>) {
    while let Ok((client, _)) = listener.accept().await {
        let (server, script, mut is_down) = (server.clone(), script.clone(), is_down.clone());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = is_down.wait_for(|down| *down) => {}
                _ = relay(client, &server, &script) => {}
            }
        });
    }
}

async fn relay(mut client: TcpStream, server: &str, script: &Mutex<Script>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_server, mut to_server) = server.split();
    let (cut, commit) = {
        let (mut from_client, mut to_client) = client.split();
        let requests = async {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let length = from_client.read(&mut buffer).await?;
                let bytes = &buffer[..length];
                if bytes.is_empty() {
                    return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof));
                }
                if ends_with_commit(bytes)
                    && let Some(cut) = next_cut(script)
                {
                    return Ok((cut, bytes.to_vec()));
                }
                to_server.write_all(bytes).await?;
            }
        };
        tokio::select! {
            cut = requests => cut?,
            closed = tokio::io::copy(&mut from_server, &mut to_client) => return closed.map(drop),
        }
    };
    match cut {
        Cut::BeforeServer => return Ok(()),
        Cut::AfterServer => {}
        Cut::InFlight => {
            client.shutdown().await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    to_server.write_all(&commit).await?;
    from_server.read_u8().await.map(drop)
}

fn next_cut(script: &Mutex<Script>) -> Option<Cut> {
    let mut script = script.lock().unwrap();
    let cut = script.pending.pop_front()??;
    script.cuts += 1;
    Some(cut)
}

/// A client waits for the answer to a COMMIT, so it is the last thing in what was read. PostgreSQL ends it with a zero.
fn ends_with_commit(bytes: &[u8]) -> bool {
    bytes.ends_with(b"COMMIT\0") || bytes.ends_with(b"COMMIT")
}
