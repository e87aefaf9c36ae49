//! The operator, as a child process.

use std::process::Command;

use super::Cluster;
use super::control_plane::{get, plain_client};
use super::process::{Process, free_ports};

pub struct Operator {
    process: Process,
    port: u16,
}

impl Cluster {
    /// Runs `bobbin operator FLAGS`, and waits until it is ready. One that was running is killed.
    pub async fn start_operator(&self, flags: &[&str]) {
        self.spawn_operator(flags);
        let ready = async || self.operator_get("/readyz").await;
        self.eventually("the operator to be ready", ready).await;
    }

    /// As [`Self::start_operator`], without the wait.
    pub fn spawn_operator(&self, flags: &[&str]) {
        self.kill_operator();
        let [port] = free_ports();
        let mut command = Command::new(env!("CARGO_BIN_EXE_bobbin"));
        command.args(["operator", "--listen", &format!("127.0.0.1:{port}")]);
        command.args(flags);
        command.env("KUBECONFIG", self.plane.kubeconfig("operator"));
        let process = self.plane.spawn(command);
        *self.operator.lock().unwrap() = Some(Operator { process, port });
    }

    /// Ends the operator as a crash would.
    pub fn kill_operator(&self) {
        self.operator.lock().unwrap().take();
    }

    /// Gives the running operator's process, for its log or to signal it.
    pub fn with_operator<T>(&self, action: impl FnOnce(&mut Process) -> T) -> T {
        let mut operator = self.operator.lock().unwrap();
        action(&mut operator.as_mut().expect("an operator").process)
    }

    /// The body of one of the operator's pages, or why there is none.
    pub async fn operator_get(&self, path: &str) -> Result<String, String> {
        let port = self.operator.lock().unwrap().as_ref().map(|o| o.port);
        get(&plain_client(port.expect("an operator")), path).await
    }

    pub(super) fn assert_operator_survives(&self) {
        if let Some(operator) = self.operator.lock().unwrap().as_mut() {
            operator.process.assert_running();
        }
    }
}
