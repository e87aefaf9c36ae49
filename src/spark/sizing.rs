//! How large a Spark pod is: Spark's own sum, then the queue's rounding.
//!
//! The sum follows `BasicDriverFeatureStep` and `ResourceProfile.getResourcesForClusterManager`.

use std::collections::BTreeMap;

use itertools::Itertools;
use k8s_openapi::api::core::v1::{Container, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::api::application::{Language, RoleSpec, RoleStatus};
use crate::api::quantity;
use crate::api::terms::RoleTerms;
use crate::engine::{
    Allocation, Amounts, CPU, MEMORY, MIB, Oversize, ReasonCode, StatusReason, show,
};
use crate::spark::keys::OVERHEAD_FACTOR;
use crate::spark::pod::SparkPod;
use crate::spark::properties::conf::{Conf, Layer, Setting};
use crate::spark::{Result, Role, invalid, language};

/// `UnifiedMemoryManager` refuses to start with less.
pub const SMALLEST_HEAP_MIB: i64 = 450;
/// Spark's own minimum, by default.
pub const LEAST_OVERHEAD_MIB: i64 = 384;
const OFF_HEAP: &str = "spark.memory.offHeap.size";
const PYSPARK: &str = "spark.executor.pyspark.memory";

pub struct Size {
    /// The Spark container's resources, with what rounding added.
    pub resources: ResourceRequirements,
    /// The whole pod's request, before rounding.
    pub request: Amounts,
    /// What the rest of the pod adds to Spark's container.
    pub beside: Amounts,
    pub status: RoleStatus,
}

/// What one pod asks for. Memory is in MiB.
#[derive(Default)]
struct PodRequest {
    heap: i64,
    /// The overhead is this share of the heap, and at least `least_overhead`.
    overhead_factor: f64,
    least_overhead: i64,
    off_heap: i64,
    pyspark: i64,
    /// The least that Spark's container may request. The overhead is raised to reach it.
    floor: i64,
    /// The Spark container's CPU and devices.
    compute: Amounts,
    /// What runs beside Spark's container: the runtime's overhead, sidecars and the template's devices.
    beside: Amounts,
    /// The most that the pod requests while its init containers run.
    starting: Amounts,
    /// Whether the runtime's overhead includes memory.
    has_runtime: bool,
}

/// Sizes a role's pods, and writes the result to the properties from which Spark builds them.
pub fn size(of: &SparkPod, conf: &mut Conf) -> Result<Size> {
    let (role, own, language) = (of.role, of.fields(), language(of.app));
    let terms = role.terms(of.terms);
    let mut pod = PodRequest::default();
    pod.read_memory(role, language, conf)?;
    pod.compute = compute(role, own, conf)?;
    pod.read_overhead(role, language, conf)?;
    pod.add_other_containers(of)?;
    let memory_limit = pod.memory_limit(role, own, conf)?;
    if role == Role::Executor {
        // Spark overwrites an executor's limit with its request.
        pod.floor = memory_limit;
    }
    let request = pod.request(pod.heap);
    let oversize = |over: Oversize| pod.too_large(role, conf, &over);
    let charge = terms.allocation.charge(&request).map_err(oversize)?;
    let grant = terms.allocation.grant(&request).map_err(oversize)?;

    // Spark's container takes whatever the others leave of the pod's size.
    let memory = (grant.memory - pod.beside.memory) / MIB;
    let mut requests = pod.compute.clone();
    requests.memory = memory * MIB;
    requests.cpu = grant.cpu - pod.beside.cpu;
    let requests = quantity::format_all(&requests);
    let mut limits = requests.clone();
    limits.remove(CPU);
    limits.insert(MEMORY.to_owned(), format!("{}Mi", memory.max(memory_limit)));
    let limit_key = format!("spark.kubernetes.{role}.limit.cores");
    if let Some(setting) = conf.get(&limit_key) {
        let limit = setting.millicores()?;
        if limit < pod.compute.cpu {
            let request = show(CPU, pod.compute.cpu);
            return Err(setting.must_be(&format!("at least the {role}'s request, {request}")));
        }
        let limit = quantity::format(CPU, limit.max(grant.cpu - pod.beside.cpu));
        conf.resolve(&limit_key, &limit);
        limits.insert(CPU.to_owned(), limit);
    }

    let overhead = memory - pod.heap - pod.off_heap - pod.pyspark;
    for (key, mib) in [("memory", pod.heap), ("memoryOverhead", overhead)] {
        conf.resolve(&format!("spark.{role}.{key}"), &format!("{mib}m"));
    }
    let request_key = format!("spark.kubernetes.{role}.request.cores");
    conf.resolve(&request_key, &requests[CPU]);
    // For the executors of other resource profiles, which the driver sizes.
    conf.suggest(OVERHEAD_FACTOR, &default_factor(language));
    // Spark can't read Kubernetes' units.
    if let Some(bytes) = conf.read(OFF_HEAP, Setting::bytes)? {
        conf.resolve(OFF_HEAP, &bytes);
    }
    for key in [PYSPARK, &format!("spark.{role}.minMemoryOverhead")] {
        if let Some(mib) = conf.read(key, Setting::mib)? {
            conf.resolve(key, &format!("{mib}m"));
        }
    }

    let mut resources = of.container.resources.clone().unwrap_or_default();
    let quantity = |(name, amount)| (name, Quantity(amount));
    (resources.requests.get_or_insert_default()).extend(requests.into_iter().map(quantity));
    (resources.limits.get_or_insert_default()).extend(limits.into_iter().map(quantity));
    Ok(Size {
        resources,
        status: pod.report(terms, &request, &charge),
        request,
        beside: pod.beside,
    })
}

impl PodRequest {
    fn read_memory(&mut self, role: Role, language: Language, conf: &Conf) -> Result<()> {
        let heap = conf.get(&format!("spark.{role}.memory"));
        self.heap = heap.map_or(Ok(1024), Setting::mib)?;
        let is_testing = conf.get("spark.testing.reservedMemory").is_some();
        if let Some(heap) = heap.filter(|_| self.heap < SMALLEST_HEAP_MIB && !is_testing) {
            return Err(heap.must_be("at least 450m, or Spark won't start"));
        }
        if role == Role::Executor && conf.is_on("spark.memory.offHeap.enabled")? {
            self.off_heap = conf.read(OFF_HEAP, Setting::bytes)?.unwrap_or(0) / MIB;
            if self.off_heap == 0 {
                return Err(invalid(format!(
                    "spark.memory.offHeap.enabled is true, so set {OFF_HEAP} to 1m or more."
                )));
            }
        }
        if role == Role::Executor && language == Language::Python {
            self.pyspark = conf.read(PYSPARK, Setting::mib)?.unwrap_or(0);
        }
        Ok(())
    }

    fn read_overhead(&mut self, role: Role, language: Language, conf: &Conf) -> Result<()> {
        let mib = |key: &str| conf.read(&format!("spark.{role}.{key}"), Setting::mib);
        if let Some(stated) = mib("memoryOverhead")? {
            self.least_overhead = stated;
        } else {
            let own = format!("spark.{role}.memoryOverheadFactor");
            let factor = conf.either(&own, OVERHEAD_FACTOR);
            self.overhead_factor = factor.map_or(Ok(default_factor(language)), Setting::factor)?;
            self.least_overhead = mib("minMemoryOverhead")?.unwrap_or(LEAST_OVERHEAD_MIB);
        }
        Ok(())
    }

    /// Sums the rest of the pod as the kubelet does. `compute` replaces the template's own figures.
    fn add_other_containers(&mut self, of: &SparkPod) -> Result<()> {
        let (role, spec) = (of.role, &of.spec);
        self.beside = amounts(&spec.overhead, &format!("spec.{role}'s overhead"))?;
        self.has_runtime = self.beside.memory > 0;
        for container in spec.init_containers.iter().flatten() {
            let mut running = requests_of(role, container)?;
            running.add(&self.beside);
            self.starting.raise_to(&running);
            if container.restart_policy.as_deref() == Some("Always") {
                self.beside = running;
            }
        }
        for container in &spec.containers {
            self.beside.add(&requests_of(role, container)?);
        }
        let mut templates = requests_of(role, &of.container)?;
        for (resource, _) in self.compute.iter() {
            templates.set(resource, 0);
        }
        self.beside.add(&templates);
        Ok(())
    }

    /// `memoryLimit` in MiB, or 0.
    fn memory_limit(&self, role: Role, own: &RoleSpec, conf: &mut Conf) -> Result<i64> {
        let Some(value) = own.memory_limit.clone() else {
            return Ok(0);
        };
        let setting = Setting {
            value,
            layer: Layer::Job,
            place: format!("spec.{role}.memoryLimit"),
        };
        let sizes = ["memory", "memoryOverhead"].map(|key| format!("spark.{role}.{key}"));
        let mut sizes = sizes.iter().filter_map(|key| conf.get(key));
        if let Some(fixed) = sizes.find(|size| size.layer == Layer::QueueOverride) {
            conf.note_replaced(&setting.place, &fixed.place.clone());
            return Ok(0);
        }
        let (limit, request) = (setting.bytes()? / MIB, self.own_memory(self.heap));
        if limit < request {
            return Err(setting.must_be(&format!("at least the {role}'s request, {request}m")));
        }
        Ok(limit)
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_precision_loss,
        reason = "Spark multiplies doubles and truncates, and the result must be the same"
    )]
    fn overhead(&self, heap: i64) -> i64 {
        let share = (self.overhead_factor * heap as f64) as i64;
        let lacking = self.floor - heap - self.off_heap - self.pyspark;
        share.max(self.least_overhead).max(lacking)
    }

    /// What Spark's container requests.
    fn own_memory(&self, heap: i64) -> i64 {
        heap + self.overhead(heap) + self.off_heap + self.pyspark
    }

    /// The pod's request, as the kubelet sums it, if its heap were `heap`.
    fn request(&self, heap: i64) -> Amounts {
        let mut request = Amounts::new(self.own_memory(heap), 0);
        request.add(&self.compute);
        request.add(&self.beside);
        request.raise_to(&self.starting);
        request
    }

    /// Such as `2048 MiB heap + 384 MiB overhead = 2432 MiB`.
    fn sum(&self) -> String {
        let overhead = self.overhead(self.heap);
        let total = self.request(self.heap).memory_mib();
        let others = total - self.heap - overhead - self.off_heap - self.pyspark;
        let others_name = if self.has_runtime {
            "for the runtime and other containers"
        } else {
            "for other containers"
        };
        let parts = [
            (self.heap, "heap"),
            (overhead, "overhead"),
            (self.off_heap, "off-heap"),
            (self.pyspark, "PySpark"),
            (others, others_name),
        ];
        let parts = parts.iter().filter(|(mib, _)| *mib > 0);
        let mut parts = parts.map(|(mib, name)| format!("{mib} MiB {name}"));
        format!("{} = {total} MiB", parts.join(" + "))
    }

    fn too_large(&self, role: Role, conf: &Conf, over: &Oversize) -> StatusReason {
        let (amount, setting) = match over.resource.as_str() {
            MEMORY => (self.sum(), conf.get(&format!("spark.{role}.memory"))),
            CPU => (show(CPU, over.requested), cpu_setting(role, conf)),
            other => (show(other, over.requested), None),
        };
        let place = setting.map_or(String::new(), |s| format!(" (see {})", s.place));
        let who = match role {
            Role::Driver => "The driver",
            Role::Executor => "Each executor",
        };
        let message = format!("{who} asks for {amount}{place}. {over}");
        ReasonCode::ExceedsMaximumAllocation.with(message)
    }

    /// The largest heap that Spark accepts and that is charged less than `charged` bytes.
    fn slot_saving_heap(&self, allocation: &Allocation, charged: i64) -> Option<i64> {
        let saves = |heap| allocation.round(&self.request(heap)).memory < charged;
        let (mut low, mut high) = (SMALLEST_HEAP_MIB, self.heap);
        if low >= high || !saves(low) {
            return None;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if saves(middle) { &mut low } else { &mut high }) = middle;
        }
        Some(low)
    }

    fn report(&self, terms: &RoleTerms, request: &Amounts, charge: &Amounts) -> RoleStatus {
        let (request_mib, charged_mib) = (request.memory_mib(), charge.memory_mib());
        let slack_mib = charged_mib - request_mib;
        let step = terms.allocation.minimum.memory_mib();
        let saving = self.slot_saving_heap(&terms.allocation, charge.memory);
        let saving = saving.filter(|_| step > 1);
        let sum = self.sum();
        let slack = if slack_mib > 0 {
            format!(": {slack_mib} MiB is slack, as the minimum allocation is {step} MiB")
        } else {
            String::new()
        };
        let advice = saving.map_or(String::new(), |heap| {
            let less = terms.allocation.round(&self.request(heap)).memory_mib();
            format!(" A heap of {heap}m would be charged {less} MiB.")
        });
        RoleStatus {
            partition: terms.partition.clone(),
            heap_mib: self.heap,
            overhead_mib: Some(self.overhead(self.heap)),
            request_mib,
            charged_mib,
            slack_mib,
            step_mib: Some(step),
            slot_saving_heap_mib: saving,
            message: format!("Requests {sum}, and is charged {charged_mib} MiB{slack}.{advice}"),
        }
    }
}

fn default_factor(language: Language) -> f64 {
    match language {
        Language::Python | Language::R => 0.4,
        Language::Java | Language::Scala => 0.1,
    }
}

fn cpu_setting(role: Role, conf: &Conf) -> Option<&Setting> {
    conf.get(&format!("spark.kubernetes.{role}.request.cores"))
        .or_else(|| conf.get(&format!("spark.{role}.cores")))
}

/// The Spark container's CPU and devices.
fn compute(role: Role, own: &RoleSpec, conf: &Conf) -> Result<Amounts> {
    if let Some(cores) = conf.get(&format!("spark.{role}.cores"))
        && cores.count().unwrap_or(0) == 0
    {
        return Err(cores.must_be("a whole number, 1 or more; for part of a core, set coreRequest"));
    }
    let cpu = cpu_setting(role, conf).map_or(Ok(1000), Setting::millicores)?;
    let mut compute = Amounts::new(0, cpu);
    if let Some(gpu) = own.gpu.as_ref().filter(|gpu| gpu.quantity > 0) {
        if !gpu.name.contains('/') {
            let name = &gpu.name;
            return Err(invalid(format!(
                "spec.{role}.gpu.name is {name:?}, but must have a vendor, as nvidia.com/gpu does."
            )));
        }
        compute.set(&gpu.name, gpu.quantity);
    }
    let prefix = format!("spark.{role}.resource.");
    for (key, amount) in conf.under(&prefix) {
        let Some(name) = key.strip_suffix(".amount") else {
            continue;
        };
        let key = format!("{prefix}{name}.vendor");
        let Some(vendor) = conf.text(&key) else {
            return Err(amount.invalid(&format!("needs {key}, such as nvidia.com.")));
        };
        compute.set(&format!("{vendor}/{name}"), amount.count()?);
    }
    Ok(compute)
}

/// A container's requests, which default to its limits.
fn requests_of(role: Role, container: &Container) -> Result<Amounts> {
    let lists = (container.resources.iter()).flat_map(|r| [&r.limits, &r.requests]);
    let name = Some(&*container.name).filter(|name| !name.is_empty());
    let name = name.unwrap_or(role.container());
    amounts(lists.flatten(), &format!("container {name} in spec.{role}"))
}

/// Reads lists of quantities. A later list beats an earlier one.
pub fn amounts<'a>(
    lists: impl IntoIterator<Item = &'a BTreeMap<String, Quantity>>,
    whose: &str,
) -> Result<Amounts> {
    let mut amounts = Amounts::default();
    for (resource, text) in lists.into_iter().flatten() {
        let amount = quantity::parse(resource, &text.0)
            .map_err(|error| invalid(format!("The {resource} of {whose}: {error}.")))?;
        amounts.set(resource, amount);
    }
    Ok(amounts)
}
