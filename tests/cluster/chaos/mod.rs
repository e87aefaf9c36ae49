//! Faults, one after another, against two replicas under load; see CONTRIBUTING.md.
//!
//! `load` plays the users and `kubelet` the nodes and drivers. After each of the `faults` the load
//! pauses until the cluster comes to `rest`, and then its `history` is judged.

mod checks;
mod faults;
mod history;
mod kubelet;
mod load;
mod rest;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Instant;

use fastrand::Rng;
use futures::{StreamExt, stream};
use tokio::sync::{Mutex, Notify};

use crate::harness::{Cluster, Kind};
use crate::spark::STATE;
use faults::{Fault, Saboteur};
use history::Judge;
use load::Load;
use world::{Change, Pod, World};

struct Run {
    cluster: Cluster,
    world: RefCell<World>,
    changed: Notify,
    /// The changes that have yet to be judged.
    history: RefCell<Vec<Change>>,
    load: Mutex<Load>,
    jobs: RefCell<rest::Jobs>,
    /// Bobbin's pods that a kubelet has refused.
    refused: RefCell<Vec<Pod>>,
}

#[derive(Default)]
struct Tally {
    judge: Judge,
    faults: BTreeMap<Fault, usize>,
    /// Jobs by their last state and reason.
    ends: BTreeMap<String, usize>,
}

pub fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    let number = text.parse();
    Some(number.unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

impl Run {
    fn pods(&self, test: impl Fn(&Pod) -> bool) -> Vec<Pod> {
        let world = self.world.borrow();
        world.pods.values().filter(|p| test(p)).cloned().collect()
    }

    async fn until(&self, what: &str, test: impl Fn(&World) -> bool) {
        let passes = async || test(&self.world.borrow());
        self.cluster.eventually_eq(what, true, passes).await;
    }

    async fn record(&self) {
        let mut watches = Vec::new();
        for kind in [
            Kind::POD,
            Kind::NODE,
            Kind::QUEUE,
            Kind::PARTITION,
            Kind::APPLICATION,
        ] {
            watches.push(self.cluster.changes(kind).await.boxed_local());
        }
        let mut changes = stream::select_all(watches);
        while let Some((mut object, deleted)) = changes.next().await {
            object.0["metadata"]["managedFields"].take();
            self.history.borrow_mut().push((object.clone(), deleted));
            self.world.borrow_mut().apply((object, deleted));
            self.changed.notify_one();
        }
    }

    /// Waits for rest, judges what led to it, and deletes the jobs that have ended.
    async fn check(&self, tally: &mut Tally) {
        let check = async || rest::check(&self.world.borrow(), &self.jobs.borrow());
        self.cluster.eventually("the cluster to rest", check).await;
        if let Err(fault) = tally.judge.replay(self.history.take()) {
            panic!("{fault}");
        }
        let mut ended: Vec<_> = self.world.borrow().jobs.values().cloned().collect();
        ended.retain(|job| {
            matches!(job.text(STATE), "COMPLETED" | "FAILED")
                && self.jobs.borrow_mut().submitted.remove(job.name())
        });
        for job in ended {
            let end = format!("{} {}", job.text(STATE), job.text("/status/reason"));
            *tally.ends.entry(end.trim().to_owned()).or_default() += 1;
            self.cluster.delete(Kind::APPLICATION, job.name()).await;
        }
    }

    /// Every kind comes once, in a shuffled order, before any comes again.
    async fn strike(&self, count: u64, mut rng: Rng) -> Tally {
        let mut saboteur = Saboteur::new(self, rng.fork()).await;
        let (mut tally, mut deck) = (Tally::default(), Vec::new());
        let mut pause = self.load.lock().await;
        saboteur.two_replicas().await;
        self.check(&mut tally).await;
        for round in 1..=count {
            if deck.is_empty() {
                let copies = |fault: Fault| if round == 1 { 1 } else { fault.weight() };
                deck.extend(Fault::ALL.into_iter().flat_map(|f| vec![f; copies(f)]));
                rng.shuffle(&mut deck);
            }
            let (fault, start) = (deck.pop().unwrap(), Instant::now());
            print!("{round:4} {fault:?}");
            drop(pause);
            saboteur.inject(fault).await;
            let struck = start.elapsed();
            pause = self.load.lock().await;
            self.check(&mut tally).await;
            if saboteur.restore_queues().await {
                self.check(&mut tally).await;
            }
            println!(": over in {struck:.1?}, at rest in {:.1?}", start.elapsed());
            *tally.faults.entry(fault).or_default() += 1;
        }
        let is_empty = || self.pods(|pod| !pod.has_ended()).is_empty();
        self.wind_down("all work to end", is_empty).await;
        self.check(&mut tally).await;
        let left = &self.jobs.borrow().submitted;
        assert!(left.is_empty(), "these jobs never ended: {left:?}");
        tally
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the cluster ---\n{}", self.world.get_mut());
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost() {
    let seed = setting("SEED").unwrap_or(1);
    let count = setting("FAULTS").unwrap_or(Fault::ALL.len() as u64);
    println!("SEED={seed} FAULTS={count}");
    let mut rng = Rng::with_seed(seed);
    let cluster = Cluster::start_alone().await;
    let site = load::machines().chain(load::partitions());
    cluster.create_all(site.chain(load::queues())).await;
    cluster.start_kube_scheduler();
    let run = Run {
        cluster,
        world: RefCell::default(),
        changed: Notify::new(),
        history: RefCell::default(),
        load: Mutex::new(Load::new(rng.fork())),
        jobs: RefCell::default(),
        refused: RefCell::default(),
    };
    let tally = tokio::select! {
        biased;
        tally = Box::pin(run.strike(count, rng)) => tally,
        () = run.record() => unreachable!(),
        () = run.play_kubelets() => unreachable!(),
        () = run.play_users() => unreachable!(),
    };
    let load = run.load.lock().await;
    let refused = run.refused.take();
    let drivers = refused.iter().filter(|pod| pod.is_driver()).count();
    println!("SEED={seed}: {count} faults passed: {:#?}", tally.faults);
    println!(
        "{} binds judged, {} plain pods",
        tally.judge.binds, load.pods
    );
    println!("{} pods refused, {drivers} of them drivers", refused.len());
    println!("{} jobs: {:?}", load.jobs, tally.ends);
}
