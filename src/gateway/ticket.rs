//! The first part of a Spark UI's address, which lets whoever has it see that one application.
//!
//! A UI is a tenant's own program. With the right in the address, the browser needs no cookie or token
//! for the gateway, so there is none that the UI's scripts could use.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::sign::Signer;

const VALID: Duration = Duration::from_hours(8);
/// In hexadecimal digits.
const SIGNATURE: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub struct Ticket<'a> {
    pub namespace: &'a str,
    pub id: &'a str,
}

/// It is made at the start and never stored, so a restart ends all tickets.
pub struct Key(PKey<Private>);

impl Key {
    pub fn new() -> Result<Self, ErrorStack> {
        PKey::hmac(&crate::spark::shuffle::new_secret()?).map(Self)
    }

    fn sign(&self, text: &str) -> Option<String> {
        let mut signer = Signer::new(MessageDigest::sha256(), &self.0).ok()?;
        let signature = hex::encode(signer.sign_oneshot_to_vec(text.as_bytes()).ok()?);
        Some(signature[..SIGNATURE].to_owned())
    }

    /// `SIGNATURE.EXPIRY.NAMESPACE.ID`. `None` unless both are names, of which only the id may have a dot.
    pub fn issue(&self, Ticket { namespace, id }: &Ticket<'_>, now: Timestamp) -> Option<String> {
        let text = format!("{}.{namespace}.{id}", (now + VALID).as_second());
        let is_plain = regex::regex!("^[a-z0-9-]{1,63}/[[:alnum:]][[:alnum:]._-]{0,62}$")
            .is_match(&format!("{namespace}/{id}"));
        Some(format!("{}.{text}", self.sign(&text).filter(|_| is_plain)?))
    }

    pub fn check<'a>(&self, ticket: &'a str, now: Timestamp) -> Option<Ticket<'a>> {
        let (signature, text) = ticket
            .split_once('.')
            .filter(|(signature, _)| signature.len() == SIGNATURE)?;
        let is_signed = openssl::memcmp::eq(signature.as_bytes(), self.sign(text)?.as_bytes());
        let (expiry, rest) = text.split_once('.').filter(|_| is_signed)?;
        let (namespace, id) = rest.split_once('.')?;
        (expiry.parse::<i64>().ok()? > now.as_second()).then_some(Ticket { namespace, id })
    }
}
