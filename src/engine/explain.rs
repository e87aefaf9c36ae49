//! Why each waiting container waits, from the same checks that held it.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Engine;
use super::amounts::Amounts;
use super::apps::{Ask, Seat, Stage};
use super::capacity::Bounds;
use super::containers::{ContainerId, State};
use super::lanes::Mode;
use super::limits::{Breach, Limits};
use super::nodes::PartitionId;
use super::reason::{Held, Reason};
use super::resources::Resources;
use super::routing::Route;
use super::tree::ROOT_ID;

/// Holds each partition's bounds at full size, computed when first needed.
struct Explainer<'a> {
    engine: &'a Engine,
    full_size: Vec<OnceCell<Vec<Bounds>>>,
}

impl Engine {
    /// Each group of waiting containers with its reason. Those that the next `schedule` will
    /// place have none, and are left out.
    pub fn waiting(&self) -> impl Iterator<Item = (Reason, impl Iterator<Item = ContainerId>)> {
        let explainer = Explainer::new(self);
        (self.asks.values())
            .filter_map(move |ask| Some((explainer.reason(ask)?, ask.members.values().copied())))
    }

    #[cfg(test)]
    pub fn reason(&self, container: ContainerId) -> Option<Reason> {
        match self.containers.get(container)?.state {
            State::Pending(ask) => Explainer::new(self).reason(&self.asks[ask]),
            _ => None,
        }
    }
}

impl<'a> Explainer<'a> {
    fn new(engine: &'a Engine) -> Self {
        let full_size = vec![OnceCell::new(); engine.nodes.partitions.len()];
        Self { engine, full_size }
    }

    fn reason(&self, ask: &Ask) -> Option<Reason> {
        let engine = self.engine;
        let app = &engine.apps[ask.app];
        let route = match (&app.stage, &ask.route) {
            (Stage::Ended, _) => return Some(Reason::DriverEnded),
            (_, Some(Err(reason))) | (Stage::Refused(reason), _) => {
                return Some((**reason).clone());
            }
            (_, Some(Ok(route))) => *route,
            (_, None) => return None,
        };
        let seat = app.seat?;
        let driver = app.driver.map(|driver| engine.containers[driver].state);
        let is_driver = engine.shapes[ask.shape].driver;
        match app.stage {
            Stage::Excess => engine.too_many(seat),
            Stage::Held => engine.too_many_in_parallel(seat),
            Stage::Pending if !is_driver => {
                let (partition, charge) = engine.driver_of(ask.app)?;
                let breach = engine.limits(partition).check_driver(seat, charge).err()?;
                Some(self.describe(breach, seat, partition, charge))
            }
            Stage::Pending => self.weigh(ask, seat, route, |limits| {
                limits.check_driver(seat, route.charge)?;
                limits.check(seat, route.charge, Mode::Own)
            }),
            _ if !is_driver && matches!(driver, Some(State::Pending(_))) => {
                Some(Reason::WaitingForDriver)
            }
            _ => self.weigh(ask, seat, route, |limits| {
                limits.check(seat, route.charge, Mode::Own)
            }),
        }
    }

    /// Autoscalers act on `Unschedulable`, so it is given exactly when nodes are lacking and no
    /// limit would stand in the way once they had come.
    fn weigh(
        &self,
        ask: &Ask,
        seat: Seat,
        route: Route,
        check: impl Fn(Limits<'_>) -> Result<(), Breach>,
    ) -> Option<Reason> {
        let engine = self.engine;
        let Route {
            partition, charge, ..
        } = route;
        let demand = &engine.shapes[ask.shape];
        let limits = engine.limits(partition);
        let describe = |breach| self.describe(breach, seat, partition, charge);
        let held = check(limits).err();
        let has_node = engine.nodes.find(partition, demand).is_some();
        if has_node && limits.has_headroom(ROOT_ID, charge) {
            return held.map(describe);
        }
        let name = Arc::clone(&engine.nodes.partitions[partition].name);
        if !has_node
            && engine
                .nodes
                .has_room_but_no_shuffle_service(partition, demand)
        {
            let nodes = engine
                .nodes
                .census(partition, demand)
                .without_shuffle_service;
            let not_ready = Reason::ShuffleServiceNotReady {
                partition: name,
                nodes,
            };
            return Some(held.map_or(not_ready, describe));
        }
        let full_size = self.full_size[partition]
            .get_or_init(|| engine.bounds_at(partition, engine.full_size(partition)));
        if let Err(lasting) = check(limits.at(full_size)) {
            return Some(describe(
                held.filter(|held| same_kind(held, &lasting))
                    .unwrap_or(lasting),
            ));
        }
        let root = &engine.tree.queues[ROOT_ID].accounts[partition];
        let whole_partition = |breach: &Breach| matches!(breach, Breach::Maximum { maximum, .. } if *maximum == root.bounds.total);
        Some(Reason::Unschedulable {
            partition: name,
            request: demand.request.clone(),
            census: engine.nodes.census(partition, demand),
            charged: has_node.then(|| self.held(root.used, charge, root.bounds.total).into()),
            particular: !demand.ports.is_empty() || demand.filter.singles_out_nodes(),
            also: held
                .filter(|b| !whole_partition(b))
                .map(|b| Box::new(describe(b))),
        })
    }

    fn amounts(&self, resources: Resources) -> Amounts {
        let counted = self.engine.calculator.counted(resources);
        self.engine.nodes.dimensions.amounts(counted)
    }

    fn held(&self, used: Resources, needs: Resources, limit: Resources) -> Held {
        Held {
            used: self.amounts(used),
            needs: self.amounts(needs),
            limit: self.amounts(limit),
        }
    }

    fn describe(&self, breach: Breach, seat: Seat, id: PartitionId, charge: Resources) -> Reason {
        let queues = &self.engine.tree.queues;
        let user = &self.engine.users[seat.user];
        let queue = Arc::clone(&queues[seat.queue].path);
        let partition = Arc::clone(&self.engine.nodes.partitions[id].name);
        match breach {
            Breach::Maximum { queue, maximum } => Reason::QueueMaximum {
                queue: Arc::clone(&queues[queue].path),
                partition,
                held: self
                    .held(queues[queue].accounts[id].used, charge, maximum)
                    .into(),
            },
            Breach::User { limit, capped } => Reason::UserLimit {
                queue,
                partition,
                user: user.name.clone(),
                held: self.held(user.used[id], charge, limit).into(),
                sharers: (!capped).then_some(queues[seat.queue].leaf.active_users),
            },
            Breach::QueueDrivers { limit } => Reason::DriverLimit {
                queue,
                partition,
                user: None,
                held: self
                    .held(queues[seat.queue].accounts[id].drivers, charge, limit)
                    .into(),
            },
            Breach::UserDrivers { limit } => Reason::DriverLimit {
                queue,
                partition,
                user: Some(user.name.clone()),
                held: self.held(user.drivers[id], charge, limit).into(),
            },
        }
    }
}

/// Whether today's breach is of the limit that would last, so that today's numbers can be shown.
fn same_kind(today: &Breach, lasting: &Breach) -> bool {
    match (today, lasting) {
        (
            Breach::Maximum { queue, maximum },
            Breach::Maximum {
                queue: q,
                maximum: m,
            },
        ) => queue == q && maximum.memory() == m.memory(),
        _ => false,
    }
}
