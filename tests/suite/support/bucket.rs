//! A folder of one test's own on the S3 server, reached with curl.

use std::{path::Path, process::Command};

use regex::Regex;
use url::Url;

use super::{output_of, service};

pub struct Bucket {
    /// The connection's URL.
    pub url: Url,
    prefix: String,
}

impl Bucket {
    /// `None`, and the test is recorded as skipped, when no server is running.
    pub fn fresh() -> Option<Bucket> {
        let url = service("TRANCHE_TEST_S3")?.parse().unwrap();
        Some(Bucket { url, prefix: format!("{:08x}/", rand::random::<u32>()) })
    }

    /// For a manifest.
    pub fn path(&self, name: &str) -> String {
        format!("s3://tranche/{}{name}", self.prefix)
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}:{}", self.url.host_str().unwrap(), self.url.port().unwrap())
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let output = self.curl(&format!("/{}{name}", self.prefix)).output().unwrap();
        assert!(output.status.success() || String::from_utf8_lossy(&output.stderr).contains("404"), "{output:?}");
        output.status.success().then_some(output.stdout)
    }

    pub fn upload(&self, name: &str, file: &Path) {
        output_of(self.curl(&format!("/{}{name}", self.prefix)).arg("-T").arg(file));
    }

    /// The names and sizes of the objects under a folder.
    pub fn list(&self, folder: &str) -> Vec<(String, u64)> {
        let prefix = format!("{}{folder}", self.prefix);
        let listing = output_of(&mut self.curl(&format!("?list-type=2&prefix={}", prefix.replace('/', "%2F"))));
        let objects = Regex::new(r"<Key>([^<]*[^/<])</Key>.*?<Size>(\d+)").unwrap();
        objects.captures_iter(&listing).map(|it| (it[1][prefix.len()..].to_owned(), it[2].parse().unwrap())).collect()
    }

    fn curl(&self, target: &str) -> Command {
        let mut command = Command::new("curl");
        command.args(["-fsS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        command.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--user"]);
        command.arg(format!("{}:{}", self.url.username(), self.url.password().unwrap()));
        command.arg(format!("{}/tranche{target}", self.endpoint()));
        command
    }
}
