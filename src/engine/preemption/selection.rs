//! The node and the victims for one container.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Ground, PATIENCE};
use crate::engine::Engine;
use crate::engine::accounts::UserId;
use crate::engine::apps::{AppId, Order, Seat, Stage};
use crate::engine::containers::ContainerId;
use crate::engine::gang::Member;
use crate::engine::lanes::Mode;
use crate::engine::nodes::{Load, NodeId, PartitionId};
use crate::engine::resources::Resources;
use crate::engine::tree::{QueueId, ROOT_ID};

/// How many workable nodes are compared, when none needs only a single victim.
const SHORTLIST: usize = 8;

pub(super) struct Claim<'a> {
    pub app: AppId,
    pub seat: Seat,
    pub member: Member<'a>,
    pub grounds: &'a [Ground],
}

pub(super) struct Choice {
    pub node: NodeId,
    pub victims: Vec<(ContainerId, Ground)>,
}

/// A limit that a claim doesn't pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Obstacle {
    UserLimit,
    Maximum(QueueId),
}

/// The first is evicted first, from whichever queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tier {
    IdleBorrower,
    Borrower,
    Idle,
    Busy,
    Driver,
}

const TIERS: [Tier; 5] = [
    Tier::IdleBorrower,
    Tier::Borrower,
    Tier::Idle,
    Tier::Busy,
    Tier::Driver,
];

/// Within a leaf: applications in the reverse of the order in which they are served, and in each
/// the newest container.
type Preference = Reverse<(u64, Order, u64)>;

type Candidates = FxHashMap<(QueueId, Tier), BTreeSet<(Preference, ContainerId)>>;

/// One partition as it will be once what is ending has ended.
pub(super) struct Ledger {
    pub partition: PartitionId,
    by_queue: FxHashMap<QueueId, Resources>,
    by_user: FxHashMap<UserId, Resources>,
    /// What has been ending for too long to be counted on, either to go or to stay.
    overdue: FxHashMap<QueueId, Resources>,
    /// Nodes on which something is ending, and which may have room to spare afterwards.
    emptying: BTreeSet<NodeId>,
    /// Each leaf's containers that are not ending, by tier. Filled in when the first victim is sought.
    candidates: Option<Candidates>,
}

impl Engine {
    fn is_expected_to_leave(&self, id: ContainerId) -> bool {
        self.victims
            .leaving
            .get(&id)
            .is_some_and(|&since| since + PATIENCE > self.now)
    }

    fn standing_as_victim(&self, id: ContainerId) -> Option<(QueueId, Tier, Preference)> {
        let place = self.placed(id)?;
        let app = &self.apps[place.app];
        let idle = self.victims.idle.contains(&id) || app.stage == Stage::Ended;
        let tier = match (place.borrowed, idle) {
            _ if self.demand_of(id).driver => Tier::Driver,
            (true, true) => Tier::IdleBorrower,
            (true, false) => Tier::Borrower,
            (false, true) => Tier::Idle,
            (false, false) => Tier::Busy,
        };
        Some((
            app.seat?.queue,
            tier,
            Reverse((app.rank, app.order, self.containers[id].sequence)),
        ))
    }
}

impl Ledger {
    pub fn new(engine: &Engine, partition: PartitionId) -> Self {
        let mut ledger = Self {
            partition,
            by_queue: FxHashMap::default(),
            by_user: FxHashMap::default(),
            overdue: FxHashMap::default(),
            emptying: BTreeSet::new(),
            candidates: None,
        };
        for &id in engine.victims.leaving.keys() {
            if engine.is_expected_to_leave(id) {
                ledger.count_leaving(engine, id, 1);
            } else if let Some(place) = engine
                .placed(id)
                .filter(|place| place.partition == partition)
            {
                let seat = engine.apps[place.app].seat;
                for queue in seat
                    .iter()
                    .flat_map(|seat| engine.tree.ancestry(seat.queue))
                {
                    *ledger.overdue.entry(queue).or_default() += place.charge;
                }
            }
        }
        ledger
    }

    pub fn count_leaving(&mut self, engine: &Engine, id: ContainerId, sign: i64) {
        let Some(place) = engine
            .placed(id)
            .filter(|place| place.partition == self.partition)
        else {
            return;
        };
        let Some(seat) = engine.apps[place.app].seat else {
            return;
        };
        let change = place.charge.times(sign);
        for queue in engine.tree.ancestry(seat.queue) {
            *self.by_queue.entry(queue).or_default() += change;
        }
        *self.by_user.entry(seat.user).or_default() += change;
        self.emptying.insert(place.node);
    }

    /// What the queue will hold, the room that is promised to it included.
    pub fn staying(&self, engine: &Engine, queue: QueueId) -> Resources {
        let account = &engine.tree.queues[queue].accounts[self.partition];
        account.used
            - account.kept.reservations
            - self.by_queue.get(&queue).copied().unwrap_or_default()
    }

    pub fn overdue(&self, queue: QueueId) -> Resources {
        self.overdue.get(&queue).copied().unwrap_or_default()
    }

    pub fn staying_with(&self, engine: &Engine, user: UserId) -> Resources {
        engine.users[user].used[self.partition]
            - self.by_user.get(&user).copied().unwrap_or_default()
    }

    /// Prefers room that is free or about to be; then the node of the best victim that suffices
    /// alone; then, of the first few that will do, the one with the fewest victims.
    pub fn choose(&mut self, engine: &Engine, claim: &Claim<'_>) -> Option<Choice> {
        let demand = claim.member.demand;
        let mut spent = Vec::new();
        let has_room = |&node: &NodeId| {
            let fits = engine.nodes.suits(node, self.partition, demand)
                && engine.nodes[node].has_room_beside(&future_load(engine, node), demand);
            if !fits {
                spent.push(node);
            }
            fits
        };
        let roomy = (engine.nodes.find(self.partition, demand))
            .or_else(|| self.emptying.iter().copied().find(has_room));
        // Looking at every emptying node again for each of a thousand claims would be quadratic.
        // One that is dropped is found again in the next round, or through its other containers.
        if self.emptying.len() > SHORTLIST * SHORTLIST {
            for node in spent {
                self.emptying.remove(&node);
            }
        }
        if let Some(node) = roomy.filter(|_| self.obstacle(engine, claim, &[]).is_none()) {
            return Some(Choice {
                node,
                victims: Vec::new(),
            });
        }
        let over_limit = self.obstacle(engine, claim, &[]) == Some(Obstacle::UserLimit);
        if claim.grounds.is_empty() || (over_limit && !claim.grounds.contains(&Ground::WithinQueue))
        {
            return None;
        }
        self.list_candidates(engine);
        let search = Search::new(self, engine, claim);
        match roomy {
            Some(node) => search.complete(node),
            None => search.best_node(),
        }
    }

    /// Takes a victim off the lists, once its claim stands.
    pub fn strike(&mut self, engine: &Engine, id: ContainerId) {
        let Some((leaf, tier, preference)) = engine.standing_as_victim(id) else {
            return;
        };
        if let Some(list) = self
            .candidates
            .as_mut()
            .and_then(|lists| lists.get_mut(&(leaf, tier)))
        {
            list.remove(&(preference, id));
        }
    }

    fn list_candidates(&mut self, engine: &Engine) {
        if self.candidates.is_some() {
            return;
        }
        let has_surplus = |seat: Seat| {
            engine.config.cluster.preemption.intra_queue.is_some()
                || engine.is_satisfied(seat.queue, self.partition, self.staying(engine, seat.queue))
        };
        let here = |id: &ContainerId| {
            engine
                .placed(*id)
                .is_some_and(|place| place.partition == self.partition)
        };
        let apps = engine
            .apps
            .values()
            .filter(|app| app.seat.is_some_and(has_surplus));
        let mut candidates = Candidates::default();
        for id in apps.flat_map(|app| &app.placed).copied().filter(here) {
            if let Some((leaf, tier, preference)) = engine.standing_as_victim(id) {
                candidates
                    .entry((leaf, tier))
                    .or_default()
                    .insert((preference, id));
            }
        }
        self.candidates = Some(candidates);
    }

    /// The limit that would still be in the way without these victims: the user's, or the lowest maximum.
    fn obstacle(
        &self,
        engine: &Engine,
        claim: &Claim<'_>,
        victims: &[(ContainerId, Ground)],
    ) -> Option<Obstacle> {
        let user = claim.seat.user;
        let ending = self.by_user.get(&user).copied().unwrap_or_default();
        let freed = ending + taken_from(engine, victims, |seat| seat.user == user);
        if engine
            .limits(self.partition)
            .plus(-freed)
            .check_user(claim.seat, Mode::Own)
            .is_err()
        {
            return Some(Obstacle::UserLimit);
        }
        let overdrawn = engine.tree.ancestry(claim.seat.queue).find(|&queue| {
            let used = self.staying(engine, queue)
                - taken_from(engine, victims, |seat| engine.is_under(seat.queue, queue));
            let maximum = engine.tree.queues[queue].accounts[self.partition]
                .bounds
                .maximum;
            !engine
                .calculator
                .has_room(used, claim.member.charge, maximum)
        });
        overdrawn.map(Obstacle::Maximum)
    }
}

impl Engine {
    pub(super) fn is_under(&self, queue: QueueId, ancestor: QueueId) -> bool {
        self.tree.ancestry(queue).any(|above| above == ancestor)
    }
}

/// The node once what is ending has ended. Reservations give way.
fn future_load(engine: &Engine, node: NodeId) -> Load {
    engine.load_of(node, |id| {
        !engine.is_expected_to_leave(id) && !engine.holds.is_reservation(id)
    })
}

/// The charges of the victims whose seat `from` picks.
pub(super) fn taken_from(
    engine: &Engine,
    victims: &[(ContainerId, Ground)],
    from: impl Fn(Seat) -> bool,
) -> Resources {
    let places = victims.iter().filter_map(|&(id, _)| engine.placed(id));
    let picked = places.filter(|place| engine.apps[place.app].seat.is_some_and(&from));
    picked.fold(Resources::ZERO, |sum, place| sum + place.charge)
}

/// The search for one claim's victims.
struct Search<'a> {
    ledger: &'a Ledger,
    engine: &'a Engine,
    claim: &'a Claim<'a>,
    /// The leaves that may lose something, the first first.
    leaves: Vec<QueueId>,
    ranks: FxHashMap<QueueId, usize>,
}

impl<'a> Search<'a> {
    fn new(ledger: &'a Ledger, engine: &'a Engine, claim: &'a Claim<'a>) -> Self {
        let mut search = Self {
            ledger,
            engine,
            claim,
            leaves: Vec::new(),
            ranks: FxHashMap::default(),
        };
        search.rank_leaves(ROOT_ID);
        if claim.grounds.contains(&Ground::WithinQueue) {
            search.leaves.push(claim.seat.queue);
        }
        search.ranks = search
            .leaves
            .iter()
            .enumerate()
            .map(|(rank, &leaf)| (leaf, rank))
            .collect();
        search
    }

    /// At each level the queue furthest above its guarantee comes first, so that surpluses even out.
    /// Those with less to spare than is claimed come last.
    fn rank_leaves(&mut self, id: QueueId) {
        let (engine, ledger, partition) = (self.engine, self.ledger, self.ledger.partition);
        let queue = &engine.tree.queues[id];
        if queue.children.is_empty() {
            let open =
                queue.config.disable_preemption != Some(true) && !queue.leaf.users.is_empty();
            return self
                .leaves
                .extend((open && id != self.claim.seat.queue).then_some(id));
        }
        let ours = |child| engine.is_under(self.claim.seat.queue, child);
        let mut children: Vec<(bool, Reverse<u64>, QueueId)> = (queue.children.iter())
            .filter_map(|&child| {
                let bounds = &engine.tree.queues[child].accounts[partition].bounds;
                let mut used = ledger.staying(engine, child);
                if !ours(child) {
                    if used.memory() <= 0 || !engine.is_satisfied(child, partition, used) {
                        return None;
                    }
                    used -= self.claim.member.charge;
                }
                let short = !ours(child) && !engine.is_satisfied(child, partition, used);
                let use_of = |base| engine.calculator.divide(bounds.total, used, base).max(0.0);
                let excess = if bounds.guaranteed.memory() == 0 {
                    1e9 + use_of(bounds.total)
                } else {
                    use_of(bounds.guaranteed)
                };
                Some((short, Reverse(excess.to_bits()), child))
            })
            .collect();
        children.sort_unstable();
        for (.., child) in children {
            self.rank_leaves(child);
        }
    }

    /// Every container that might be a victim, the best first.
    fn candidates(&self) -> impl Iterator<Item = ContainerId> {
        let keys = TIERS
            .into_iter()
            .flat_map(|tier| self.leaves.iter().map(move |&leaf| (leaf, tier)));
        let lists = keys.filter_map(|key| self.ledger.candidates.as_ref()?.get(&key));
        lists.flatten().map(|&(_, id)| id)
    }

    fn ground(&self, id: ContainerId, others: &[(ContainerId, Ground)]) -> Option<Ground> {
        self.ledger.ground(self.engine, self.claim, id, others)
    }

    fn best_node(&self) -> Option<Choice> {
        let (engine, partition) = (self.engine, self.ledger.partition);
        let mut tried = FxHashSet::default();
        let nodes = self.candidates().filter_map(|id| {
            let node = engine.placed(id)?.node;
            let fresh =
                !tried.contains(&node) && self.ground(id, &[]).is_some() && tried.insert(node);
            (fresh
                && engine
                    .nodes
                    .suits(node, partition, self.claim.member.demand))
            .then_some(node)
        });
        let mut best: Option<Choice> = None;
        for choice in nodes.filter_map(|node| self.complete(node)).take(SHORTLIST) {
            if choice.victims.len() <= 1 {
                return Some(choice);
            }
            best = best
                .filter(|best| best.victims.len() <= choice.victims.len())
                .or(Some(choice));
        }
        best
    }

    /// The victims that would make room on this node and under the claimant's maximums.
    fn complete(&self, node: NodeId) -> Option<Choice> {
        let (engine, demand) = (self.engine, self.claim.member.demand);
        let mut load = future_load(engine, node);
        let fits = |load: &Load| engine.nodes[node].has_room_beside(load, demand);
        let mut there: Vec<_> = (engine.nodes[node].containers.iter())
            .filter_map(|&id| {
                let (leaf, tier, preference) = engine.standing_as_victim(id)?;
                Some((tier, self.ranks.get(&leaf)?, preference, id))
            })
            .collect();
        there.sort_unstable();
        let mut victims = Vec::new();
        let mut there = there.into_iter().map(|(.., id)| id);
        while !fits(&load) {
            let helps = |id: &ContainerId| {
                engine.nodes[node].is_eased_by(&load, demand, engine.demand_of(*id))
            };
            let (id, ground) = there
                .by_ref()
                .filter(helps)
                .find_map(|id| Some((id, self.ground(id, &victims)?)))?;
            load.remove(engine.demand_of(id));
            victims.push((id, ground));
        }
        while let Some(obstacle) = self.ledger.obstacle(engine, self.claim, &victims) {
            let under = |id| {
                let seat = engine.app_of(id).and_then(|app| engine.apps[app].seat);
                seat.is_some_and(|seat| match obstacle {
                    Obstacle::UserLimit => seat.user == self.claim.seat.user,
                    Obstacle::Maximum(queue) => engine.is_under(seat.queue, queue),
                })
            };
            let (id, ground) = self
                .candidates()
                .filter(|&id| under(id))
                .find_map(|id| Some((id, self.ground(id, &victims)?)))?;
            if engine.placed(id)?.node == node {
                load.remove(engine.demand_of(id));
            }
            victims.push((id, ground));
        }
        // A later, larger victim may have made an earlier one needless.
        for at in (0..victims.len()).rev() {
            let reprieved = victims.remove(at);
            let mut with_it = load.clone();
            if engine.placed(reprieved.0)?.node == node {
                with_it.add(engine.demand_of(reprieved.0));
            }
            let before_driver = victims.iter().any(|&(id, _)| {
                engine.demand_of(id).driver && engine.app_of(id) == engine.app_of(reprieved.0)
            });
            if !before_driver
                && fits(&with_it)
                && self.ledger.obstacle(engine, self.claim, &victims).is_none()
            {
                load = with_it;
            } else {
                victims.insert(at, reprieved);
            }
        }
        Some(Choice { node, victims })
    }
}
