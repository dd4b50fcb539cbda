//! Where a server listens. No message repeats a bad URL, which may be a database's, with a password.

use std::{fmt, net::Ipv6Addr};

use crate::error::{Error, ErrorKind};

const DEFAULT_PORT: u16 = 11300;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::read(url.trim()).map_err(|fault| {
            let message =
                format!("a beanstalkd URL reads like beanstalk://host:11300, and {fault}");
            Error::new(ErrorKind::Config, message)
        })
    }

    fn read(url: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        if !["beanstalk", "beanstalkd"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) {
            return Err("this one does not start with beanstalk://");
        }
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        if rest.contains('@') {
            return Err("this one has a user or a password, which beanstalkd does not take");
        }
        if rest.contains(['/', '?', '#']) {
            return Err(
                "this one has a path or options; choose tubes with `use_tube` and `watch`, \
                        and give a Unix socket to `Tube::from_stream`",
            );
        }
        let (host, port) = split_host(rest)
            .ok_or("this one has no host name, IPv4 address, or IPv6 address in brackets")?;
        let port = match port {
            "" => Some(DEFAULT_PORT),
            _ => port.strip_prefix(':').and_then(|port| port.parse().ok()).filter(|&port| port > 0),
        };
        let port = port.ok_or("this one's port is not a number from 1 to 65535")?;
        Ok(Self { host: host.to_owned(), port })
    }
}

/// Gives the host, and whatever follows it.
fn split_host(text: &str) -> Option<(&str, &str)> {
    if let Some(bracketed) = text.strip_prefix('[') {
        return bracketed.split_once(']').filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok());
    }
    let (host, rest) = text.split_at(text.rfind(':').unwrap_or(text.len()));
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    (is_name && (1..=255).contains(&host.len())).then_some((host, rest))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn every_spelling_of_an_address_is_read() {
        for (url, address) in [
            ("beanstalk://jobs.example", "jobs.example:11300"),
            (" BeanStalk://10.0.0.1:7/\n", "10.0.0.1:7"),
            ("beanstalkd://my_host:65535", "my_host:65535"),
            ("beanstalk://[::1]", "[::1]:11300"),
            ("beanstalk://[2001:db8::1]:12", "[2001:db8::1]:12"),
        ] {
            assert_eq!(Address::parse(url).unwrap().to_string(), address);
        }
    }

    #[test]
    fn a_bad_url_is_explained_and_not_repeated() {
        for (url, advice) in [
            ("", "does not start with"),
            ("hunter2:11300", "does not start with"),
            ("postgres://me:hunter2@host", "does not start with"),
            ("beanstalk://me:hunter2@host", "a user or a password"),
            ("beanstalk://host/hunter2", "use_tube"),
            ("beanstalk:///run/hunter2.sock", "from_stream"),
            ("beanstalk://", "no host"),
            ("beanstalk://:11300", "no host"),
            ("beanstalk://::1", "in brackets"),
            ("beanstalk://[hunter2]", "in brackets"),
            ("beanstalk://a\r\nb", "no host"),
            ("beanstalk://host:", "port"),
            ("beanstalk://host:0", "port"),
            ("beanstalk://host:65536", "port"),
            ("beanstalk://[::1]11300", "port"),
        ] {
            let text = Address::parse(url).unwrap_err().to_string();
            assert!(text.contains(advice) && !text.contains("hunter2"), "{url}: {text}");
        }
    }
}
