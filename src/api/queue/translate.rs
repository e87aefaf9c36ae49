//! A Queue's spec, validated and as the engine's configuration.

use super::{ClusterSpec, OrderingPolicy, PartitionShare, QueueSpec, ResourceCalculator, capacity};
use crate::api::field::Invalid;
use crate::engine::{
    CPU, CalculatorKind, ClusterConfig, DEFAULT_PARTITION, MEMORY, Ordering, QueueConfig, Quota,
    ROOT, show,
};

impl QueueSpec {
    /// The cluster's settings come with root's.
    pub fn translate(&self, name: &str) -> Result<(QueueConfig, Option<ClusterConfig>), Invalid> {
        let below_root = name.strip_prefix("root.");
        if name != ROOT && below_root.is_none_or(|rest| rest.split('.').any(str::is_empty)) {
            let problem = format!("{name:?} is not a path from root; write it like root.etl");
            return Err(Invalid::new("metadata.name", problem));
        }
        if name != ROOT && self.cluster.is_some() {
            return Err(Invalid::new(
                "spec.cluster",
                "it belongs to the Queue named root; move it there",
            ));
        }
        let own = PartitionShare {
            capacity: self.capacity.clone(),
            maximum_capacity: self.maximum_capacity.clone(),
            maximum_driver_share: self.maximum_driver_share.clone(),
        };
        let partitions = self.partitions.as_ref().map(|entries| {
            let entry = |(name, share): (&String, &PartitionShare)| {
                let field = format!("spec.partitions.{name}");
                if name == DEFAULT_PARTITION {
                    return Err(Invalid::new(
                        field,
                        "set spec.capacity for the default partition",
                    ));
                }
                Ok((name.clone(), share.translate(&field)?))
            };
            entries.iter().map(entry).collect()
        });
        let defaults = QueueConfig::default();
        let config = QueueConfig {
            aliases: self.aliases.clone(),
            quota: own.translate("spec")?,
            partitions: partitions.transpose()?,
            default_partition: self.default_partition.clone().filter(|p| !p.is_empty()),
            default_driver_partition: self
                .default_driver_partition
                .clone()
                .filter(|p| !p.is_empty()),
            user_limit_factor: self.checked_user_limit_factor()?,
            minimum_user_limit_percent: match self.minimum_user_limit_percent {
                Some(percent) if !(0.0..=100.0).contains(&percent) => {
                    let problem =
                        format!("{percent} is out of range; write a number from 0 to 100");
                    return Err(Invalid::new("spec.minimumUserLimitPercent", problem));
                }
                percent => percent.unwrap_or(defaults.minimum_user_limit_percent),
            },
            max_parallel_apps: self.max_parallel_apps,
            maximum_applications: self
                .maximum_applications
                .unwrap_or(defaults.maximum_applications),
            ordering: match self.ordering_policy {
                None | Some(OrderingPolicy::Fifo) => Ordering::Fifo,
                Some(OrderingPolicy::Fair) => Ordering::Fair,
            },
        };
        let cluster = self.cluster.as_ref().map(ClusterSpec::translate);
        Ok((config, cluster.transpose()?))
    }

    fn checked_user_limit_factor(&self) -> Result<Option<f64>, Invalid> {
        match self.user_limit_factor {
            None | Some(-1.0) => Ok(None),
            Some(factor) if factor > 0.0 && factor.is_finite() => Ok(Some(factor)),
            Some(factor) => Err(Invalid::new(
                "spec.userLimitFactor",
                format!("{factor} is out of range; write a number above 0, or -1 for no ceiling"),
            )),
        }
    }
}

impl PartitionShare {
    fn translate(&self, at: &str) -> Result<Quota, Invalid> {
        fn read<T>(
            at: &str,
            field: &str,
            text: Option<&String>,
            parse: fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, Invalid> {
            let parsed = text.map(|text| parse(text)).transpose();
            parsed.map_err(|problem| Invalid::new(format!("{at}.{field}"), problem))
        }
        Ok(Quota {
            capacity: read(at, "capacity", self.capacity.as_ref(), capacity::guarantee)?,
            maximum: read(
                at,
                "maximumCapacity",
                self.maximum_capacity.as_ref(),
                capacity::maximum,
            )?,
            driver_share: read(
                at,
                "maximumDriverShare",
                self.maximum_driver_share.as_ref(),
                capacity::fraction,
            )?,
        })
    }
}

impl ClusterSpec {
    fn translate(&self) -> Result<ClusterConfig, Invalid> {
        const MINIMUM: &str = "spec.cluster.minimumAllocation";
        let mut config = ClusterConfig::default();
        let minimum = self.minimum_allocation.clone().unwrap_or_default();
        for (resource, amount) in minimum.read(MINIMUM)? {
            if resource != MEMORY && resource != CPU {
                let problem = format!("{resource} is never rounded; give only memory and cpu");
                return Err(Invalid::new(MINIMUM, problem));
            }
            config.minimum_allocation.set(&resource, amount);
        }
        let maximum = self.maximum_allocation.clone().unwrap_or_default();
        config.maximum_allocation = maximum.read("spec.cluster.maximumAllocation")?;
        for (resource, &most) in &config.maximum_allocation {
            let least = config.minimum_allocation.get(resource);
            if least > most && minimum.0.contains_key(resource) {
                let (least, most) = (show(resource, least), show(resource, most));
                let problem =
                    format!("{least} is above the maximum allocation of {most}; lower it");
                return Err(Invalid::new(format!("{MINIMUM}.{resource}"), problem));
            }
        }
        if self.resource_calculator == Some(ResourceCalculator::Memory) {
            config.calculator = CalculatorKind::Memory;
        }
        Ok(config)
    }
}
