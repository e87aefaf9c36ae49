//! The scheduling pass: takes the next ask in line, checks its limits, and finds it a node.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Engine;
use super::apps::AskId;
use super::containers::{ContainerId, Placed, Record};
use super::lanes::{LaneId, MODES, Mode, Standing};
use super::limits::Breach;
use super::nodes::NodeId;
use super::resources::Resources;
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
    /// The last want for which there was room.
    hope: Option<(ShapeId, Resources)>,
}

impl Engine {
    /// Places up to `most` containers. Fewer means that nothing more can be placed.
    pub fn schedule(&mut self, most: usize) -> Vec<Decision> {
        let mut decisions = Vec::new();
        loop {
            self.settle();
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
        let finished = loop {
            self.wake(lane);
            let Some(id) = self.next_in_line(lane) else {
                break true;
            };
            // An application that can now be activated may come before this one.
            if decisions.len() >= most || !self.gate.to_activate.is_empty() {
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
                self.stand(id, lane, Standing::Aside);
                pass.set_aside.push(id);
                continue;
            };
            match self
                .limits(lane.partition)
                .check(seat, route.charge, lane.mode)
            {
                Ok(()) => decisions.extend(self.place(id, lane, node)),
                Err(Breach::Maximum { queue, .. }) => {
                    self.stand(id, lane, Standing::OverMaximum(queue));
                }
                Err(_) => self.stand(id, lane, Standing::OverUserLimit),
            }
        };
        for id in pass.set_aside {
            self.stand(id, lane, Standing::InLine);
        }
        self.lane(lane).due = !finished;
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
        let from = pass.hope.unwrap_or_default();
        let wants = wanted.range(from..).chain(wanted.range(..from));
        let hope =
            (wants.map(|(want, _)| *want)).find(|&want| self.room_for(lane, want, pass).is_some());
        pass.hope = hope;
        hope.is_some()
    }

    /// Places the ask's oldest container.
    fn place(&mut self, id: AskId, lane: LaneId, node: NodeId) -> Option<Decision> {
        let ask = &self.asks[id];
        let (app, route) = (ask.app, ask.routed()?);
        let (&sequence, &container) = ask.members.first_key_value()?;
        let queue = self.apps[app].seat?.queue;
        let path = Arc::clone(&self.tree.queues[queue].path);
        let first = self.apps[app]
            .charged_to
            .replace(Arc::clone(&path))
            .is_none();
        let placed = Placed {
            app,
            node,
            partition: lane.partition,
            charge: route.charge,
            borrowed: lane.mode == Mode::Borrow,
        };
        self.hold(container, placed);
        // The executors open before the driver's ask closes, so that the user stays active.
        if self.apps[app].driver == Some(container) {
            self.asks_of(app).into_iter().for_each(|ask| self.open(ask));
        }
        self.leave_ask(id, sequence);
        let spec = &self.apps[app].spec;
        Some(Decision {
            container,
            node: Arc::clone(&self.nodes[node].name),
            record: Record {
                app: spec.name.clone(),
                queue: path,
                user: spec.user.clone(),
                partition: Arc::clone(&self.nodes.partitions[lane.partition].name),
                charge: self.nodes.dimensions.amounts(route.charge),
                borrowed: placed.borrowed,
            },
            redirect: (first && route.redirected)
                .then(|| self.describe_redirect(queue, route.partition)),
        })
    }
}
