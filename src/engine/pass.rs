//! The scheduling pass: takes the next ask in line, checks its limits, and finds it a node.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Engine;
use super::apps::{AskId, Seat};
use super::containers::{ContainerId, Placed, Record, State};
use super::gang::members;
use super::holds::Purpose;
use super::lanes::{LaneId, MODES, Mode, Standing};
use super::limits::Breach;
use super::nodes::NodeId;
use super::resources::Resources;
use super::routing::Route;
use super::shapes::ShapeId;
use super::tree::ROOT_ID;

/// A container has been placed and charged. If that can't be carried out, remove the container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub container: ContainerId,
    pub node: Arc<str>,
    pub record: Record,
    /// For an application's first container, why it went to a partition that nobody named.
    pub redirect: Option<String>,
}

/// What one pass over one lane has learnt. Room only shrinks while it runs.
#[derive(Default)]
struct Pass {
    /// Shapes that no node has room for.
    exhausted: FxHashSet<ShapeId>,
    set_aside: Vec<AskId>,
    /// Those of them that a placement has yet to pass.
    ahead: Vec<AskId>,
    /// The last want for which there was room.
    hope: Option<(ShapeId, Resources)>,
    /// Nothing has been placed since that was seen.
    hope_stands: bool,
}

impl Engine {
    /// Places up to `most` containers. Fewer means that nothing more can be placed.
    pub fn schedule(&mut self, most: usize) -> Vec<Decision> {
        let mut decisions = Vec::new();
        self.holds.due = true;
        let mut looked_at_gangs = None;
        loop {
            self.settle();
            if self.holds.due && decisions.len() < most {
                self.serve_holds(most, &mut decisions);
                continue;
            }
            if looked_at_gangs.replace(decisions.len()) != Some(decisions.len()) {
                for lane in self.lanes.iter_mut().flatten() {
                    lane.due |= lane.incomplete_gang;
                }
            }
            let Some(lane) = self.due_lane().filter(|_| decisions.len() < most) else {
                return decisions;
            };
            self.run(lane, most, &mut decisions);
        }
    }

    /// A partition serves its own requests before any borrower, and a request tries its own
    /// partition before it borrows.
    fn due_lane(&mut self) -> Option<LaneId> {
        for (partition, lanes) in self.nodes.partitions.iter_mut().zip(&mut self.lanes) {
            if std::mem::take(&mut partition.freed) {
                for lane in lanes {
                    lane.due = true;
                }
            }
        }
        MODES.into_iter().find_map(|mode| {
            let partition = self.lanes.iter().position(|l| l[mode as usize].due)?;
            Some(LaneId { partition, mode })
        })
    }

    fn run(&mut self, lane: LaneId, most: usize, decisions: &mut Vec<Decision>) {
        let mut pass = Pass::default();
        self.lane(lane).incomplete_gang = false;
        let finished = loop {
            self.wake(lane);
            let Some(id) = self.next_in_line(lane) else {
                break true;
            };
            // An application that can now be activated may come before this one.
            if decisions.len() >= most || !self.gate.to_activate.is_empty() || self.holds.due {
                break false;
            }
            let ask = &self.asks[id];
            let (Some(seat), Some(route)) = (self.apps[ask.app].seat, ask.routed()) else {
                break true;
            };
            let Some(node) = self.room_for(lane, (ask.shape, route.charge), &mut pass) else {
                if !self.any_room(lane, &mut pass) {
                    break true;
                }
                // Smaller requests pass it, where YARN would end the leaf's turn.
                self.set_aside(id, lane, &mut pass);
                continue;
            };
            match self
                .limits(lane.partition)
                .check(seat, route.charge, lane.mode)
            {
                Ok(()) if route.executor.is_some() => {
                    if !self.hold_gang(id, seat, route) {
                        self.lane(lane).incomplete_gang = true;
                        // What passes its executors on another partition is never seen from this lane.
                        if route
                            .executor
                            .is_some_and(|(partition, _)| partition != lane.partition)
                        {
                            self.asks[id].passed_over.get_or_insert(self.now);
                        }
                        self.set_aside(id, lane, &mut pass);
                    }
                }
                Ok(()) => {
                    self.pass_over(&mut pass);
                    if lane.mode == Mode::Own {
                        self.note_passing(id, seat, lane, route.charge);
                    }
                    decisions.extend(self.place(id, lane, node));
                }
                Err(Breach::Maximum { queue, .. }) => {
                    self.stand(id, lane, Standing::OverMaximum(queue));
                }
                Err(_) => self.stand(id, lane, Standing::OverUserLimit),
            }
        };
        if self.holds.due {
            self.pass_over(&mut pass);
        }
        for id in pass.set_aside {
            self.stand(id, lane, Standing::InLine);
        }
        self.lane(lane).due = !finished;
    }

    fn set_aside(&mut self, id: AskId, lane: LaneId, pass: &mut Pass) {
        self.stand(id, lane, Standing::Aside);
        pass.set_aside.push(id);
        pass.ahead.extend((lane.mode == Mode::Own).then_some(id));
    }

    fn pass_over(&mut self, pass: &mut Pass) {
        pass.hope_stands = false;
        for id in pass.ahead.drain(..) {
            if let Some(ask) = self.asks.get_mut(id) {
                ask.passed_over.get_or_insert(self.now);
            }
        }
    }

    /// Holds room for a driver and its executors, if there is room for all. The holds are served next.
    fn hold_gang(&mut self, id: AskId, seat: Seat, route: Route) -> bool {
        let Ok(places) = self.fit_gang(&self.asks[id], seat, route) else {
            return false;
        };
        let demand = self.shapes.shared(self.asks[id].shape);
        let until = self
            .now
            .saturating_add(self.config.cluster.reservations.executor_timeout);
        for (member, place) in members(&demand, route).zip(places) {
            if member.demand.driver {
                self.hold_next(id, place, Purpose::Executor, until);
            } else {
                self.hold_for_executor(member.demand, place, Purpose::Executor, until);
            }
        }
        true
    }

    /// Root's maximum is the partition itself, so it counts as room rather than as a limit.
    fn room_for(
        &self,
        lane: LaneId,
        want: (ShapeId, Resources),
        pass: &mut Pass,
    ) -> Option<NodeId> {
        let (shape, charge) = want;
        if !self.limits(lane.partition).has_headroom(ROOT_ID, charge)
            || pass.exhausted.contains(&shape)
        {
            return None;
        }
        let node = self.nodes.find(lane.partition, &self.shapes[shape]);
        if node.is_none() {
            pass.exhausted.insert(shape);
        }
        node
    }

    /// Whether there is room for anything in line, so that a full partition ends the pass at once.
    fn any_room(&self, lane: LaneId, pass: &mut Pass) -> bool {
        let wanted = &self.lanes[lane.partition][lane.mode as usize].wanted;
        if pass.hope_stands && pass.hope.is_some_and(|hope| wanted.contains_key(&hope)) {
            return true;
        }
        pass.hope_stands = true;
        let from = pass.hope.unwrap_or_default();
        let wants = wanted.range(from..).chain(wanted.range(..from));
        let hope =
            (wants.map(|(want, _)| *want)).find(|&want| self.room_for(lane, want, pass).is_some());
        pass.hope = hope;
        hope.is_some()
    }

    /// Places the ask's oldest container.
    fn place(&mut self, id: AskId, lane: LaneId, node: NodeId) -> Option<Decision> {
        let ask = &mut self.asks[id];
        let route = ask.routed()?;
        let (&sequence, &container) = ask.members.first_key_value()?;
        ask.passed_over = None;
        let place = Placed {
            app: ask.app,
            node,
            partition: lane.partition,
            charge: route.charge,
            borrowed: lane.mode == Mode::Borrow,
        };
        self.take_room(container, place);
        // A driver's executors open before its own ask closes, so that the user stays active.
        let decision = self.start(container, place, route.redirected);
        self.leave_ask(id, sequence);
        decision
    }

    /// Makes a container whose room has been taken a placed one.
    pub(super) fn start(
        &mut self,
        container: ContainerId,
        place: Placed,
        redirected: bool,
    ) -> Option<Decision> {
        self.containers[container].state = State::Placed(place);
        let demand = &self.shapes[self.containers[container].shape];
        self.nodes.count_running(place.node, &demand.request, 1);
        let app = &mut self.apps[place.app];
        app.placed.insert(container);
        let queue = app.seat?.queue;
        let path = Arc::clone(&self.tree.queues[queue].path);
        let first = app.charged_to.replace(Arc::clone(&path)).is_none();
        let record = Record {
            app: app.spec.name.clone(),
            queue: path,
            user: app.spec.user.clone(),
            partition: Arc::clone(&self.nodes.partitions[place.partition].name),
            charge: self.nodes.dimensions.amounts(place.charge),
            borrowed: place.borrowed,
        };
        if app.driver == Some(container) {
            for ask in self.asks_of(place.app) {
                self.open(ask);
            }
        }
        Some(Decision {
            container,
            node: Arc::clone(&self.nodes[place.node].name),
            record,
            redirect: (first && redirected).then(|| self.describe_redirect(queue, place.partition)),
        })
    }
}
