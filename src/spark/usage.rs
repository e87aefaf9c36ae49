//! What a job used beside what it was charged, and the sizes that would have done.
//!
//! `agent/Usage.java` measures, and leaves one line in the driver container's termination message.
//! The job can write that line too, so its figures are bounded, and only ever shown.

use serde::Deserialize;

use super::sizing::{LEAST_OVERHEAD_MIB, SMALLEST_HEAP_MIB};
use crate::api::application::{RoleStatus, RoleUsage, Usage};
use crate::table::count;

const MARK: &str = "bobbin-usage ";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Measured {
    driver: Option<Peaks>,
    executor: Option<Peaks>,
}

/// The most that any one pod of a role reached. Memory is in MiB.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Peaks {
    /// How many ran at once.
    pods: u16,
    resident: u32,
    /// With the garbage that had yet to be collected.
    heap: u32,
    /// The least heap whose share for execution and storage holds what those took.
    unified: u32,
    /// Whether data was spilled, or an executor was lost for want of memory.
    pressed: bool,
    /// The heap and the cores as the job's code left them.
    heap_size: u32,
    cores: u16,
    /// The most cores that tasks occupied at once.
    busy_cores: Option<u16>,
    /// CPU time over the pods' lives.
    millicores: u32,
}

/// Splits a termination message into the agent's last report, and the job's own words.
pub fn split(message: &str) -> (Option<Measured>, String) {
    let (ours, own): (Vec<_>, Vec<_>) = message
        .split_inclusive('\n')
        .partition(|line| line.starts_with(MARK));
    let last = ours
        .last()
        .and_then(|line| serde_json::from_str(&line[MARK.len()..]).ok());
    (last, own.concat())
}

impl Measured {
    pub fn beside(
        &self,
        driver: Option<&RoleStatus>,
        executor: Option<&RoleStatus>,
        has_completed: bool,
    ) -> Usage {
        let [driver, executor] = [
            (&self.driver, driver, "driver"),
            (&self.executor, executor, "executor"),
        ]
        .map(|(peaks, size, role)| Some(peaks.as_ref()?.beside(size?, role, has_completed)));
        Usage { driver, executor }
    }
}

impl Peaks {
    fn beside(&self, size: &RoleStatus, role: &str, has_completed: bool) -> RoleUsage {
        let (pods, heap) = (i64::from(self.pods), i64::from(self.heap));
        let step = size.step_mib.unwrap_or(1).max(1);
        // A quarter more than the peak, since that is sampled.
        let enough = (heap + heap / 4)
            .max(self.unified.into())
            .max(SMALLEST_HEAP_MIB);
        let overhead = ((i64::from(self.resident) - heap) * 3 / 2).max(LEAST_OVERHEAD_MIB);
        let rest = size.request_mib - size.heap_mib - size.overhead_mib.unwrap_or(0) + overhead;
        let charged = (enough + rest + step - 1) / step * step;
        let is_as_planned = i64::from(self.heap_size) == size.heap_mib;
        let saves = has_completed && is_as_planned && !self.pressed && charged < size.charged_mib;
        let busy = self
            .busy_cores
            .filter(|busy| has_completed && (1..self.cores).contains(busy));
        let usage = RoleUsage {
            pods,
            charged_mib: size.charged_mib,
            peak_memory_mib: self.resident.into(),
            peak_heap_mib: heap,
            cores: self.cores.into(),
            peak_busy_cores: self.busy_cores.map(Into::into),
            average_millicores: self.millicores.into(),
            // The heap gets all of the smaller charge that the rest leaves.
            suggested_heap_mib: saves.then_some(charged - rest),
            suggested_overhead_mib: saves.then_some(overhead),
            suggested_cores: busy.map(Into::into),
            slots_saved: (saves && step > 1).then(|| (size.charged_mib - charged) / step * pods),
            message: String::new(),
        };
        let mut message = format!(
            "Charged {} MiB, and used at most {} MiB, with {heap} MiB of its {} MiB heap.",
            size.charged_mib, self.resident, self.heap_size
        );
        let mut say = |sentence: String| message = format!("{message} {sentence}");
        if let Some(enough) = usage.suggested_heap_mib {
            let slots = usage.slots_saved.map(|slots| {
                format!(
                    ", which saves {} of {step} MiB",
                    count(slots.try_into().unwrap_or(0), "slot")
                )
            });
            say(format!(
                "With {role}.memory: {enough}m and memoryOverhead: {overhead}m, it would be charged {charged} MiB{}.",
                slots.unwrap_or_default()
            ));
        } else if !has_completed {
            say("The job did not complete, so no sizes are suggested.".to_owned());
        } else if self.pressed {
            say("It spilled or ran out of memory, so no smaller heap is suggested.".to_owned());
        } else if !is_as_planned {
            say("Its code sets its size, so no other is suggested.".to_owned());
        }
        let average = f64::from(self.millicores) / 1000.0;
        say(format!(
            "Of {}, {average:.2} were busy on average.",
            count(self.cores.into(), "core")
        ));
        if let Some(busy) = busy {
            say(format!(
                "Its tasks never took more than {busy}, so {role}.cores: {busy} would have done."
            ));
        }
        RoleUsage { message, ..usage }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Of three executors with a heap of 4 GiB and four cores, charged 5 GiB each.
    fn advice(change: &serde_json::Value) -> RoleUsage {
        let has_completed = change["failed"].is_null();
        let mut peaks = json!({
            "pods": 3, "resident": 1300, "heap": 1000, "unified": 500, "heapSize": 4096, "cores": 4,
            "busyCores": 2, "millicores": 750,
        });
        json_patch::merge(&mut peaks, change);
        let (measured, own) = split(&format!("no input\n{MARK}{}\n", json!({"executor": peaks})));
        assert_eq!(own, "no input\n");
        let size = RoleStatus {
            heap_mib: 4096,
            overhead_mib: Some(409),
            request_mib: 4505,
            charged_mib: 5120,
            step_mib: Some(1024),
            ..Default::default()
        };
        measured
            .unwrap()
            .beside(None, Some(&size), has_completed)
            .executor
            .unwrap()
    }

    #[test]
    fn the_suggested_heap_fills_the_least_charge_that_holds_the_peak() {
        assert_eq!(
            advice(&json!({})).message,
            "Charged 5120 MiB, and used at most 1300 MiB, with 1000 MiB of its 4096 MiB heap. With \
             executor.memory: 1598m and memoryOverhead: 450m, it would be charged 2048 MiB, which saves 9 slots of 1024 MiB. Of 4 cores, \
             0.75 were busy on average. Its tasks never took more than 2, so executor.cores: 2 would have done."
        );
        let cached = advice(&json!({"unified": 2000}));
        assert_eq!(
            (cached.suggested_heap_mib, cached.slots_saved),
            (Some(2622), Some(6))
        );
    }

    #[test]
    fn nothing_smaller_is_suggested_where_it_might_not_do_or_would_save_nothing() {
        for change in [
            json!({"pressed": true}),
            json!({"failed": true}),
            json!({"resident": 4000}),
            json!({"heap": 3000}),
            json!({"heapSize": 2048}),
            json!({"heap": u32::MAX}),
        ] {
            assert_eq!(advice(&change).suggested_heap_mib, None, "{change}");
        }
        assert_eq!(advice(&json!({"busyCores": 4})).suggested_cores, None);
        assert_eq!(
            split("bobbin-usage {\"driver\": {\"heap\": -1}}"),
            (None, String::new())
        );
    }
}
