"""Real Spark jobs that lose executors, to preemption and to crashes."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.commands import browse, serving
from harness.kube import Object, apply, get, kubectl, resource, until
from harness.servers import injector
from harness.spark import SUM_BELOW_A_MILLION, Job, declare_queue, queues_are_ready, sleeper, submit

pytestmark = pytest.mark.usefixtures("cluster")

NOTHING_RUN_AGAIN = f"first={SUM_BELOW_A_MILLION} second={SUM_BELOW_A_MILLION} map_runs=8"


def share(a: int, b: int) -> None:
    """Guarantees queues a and b this many 1 GiB slots. Either may borrow the other's, and no more."""

    def slots(guaranteed: int) -> Object:
        return {
            "batch": {
                "capacity": f"memory={guaranteed}Gi,cpu=0",
                "maximumCapacity": f"memory={a + b}Gi,cpu=100%",
            }
        }

    declare_queue(partitions=slots(a + b))
    for name, guaranteed in (("a", a), ("b", b)):
        spec = {"capacity": "50%", "defaultPartition": "batch", "partitions": slots(guaranteed)}
        apply(resource("Queue", f"root.test.{name}", spec))
    kubectl(
        "patch",
        "bq",
        "root",
        "--type=merge",
        '--patch={"spec":{"cluster":{"preemption":{"waitBeforeKill":"5s"}}}}',
    )
    queues_are_ready()


def used(queue: str) -> str:
    return str(get("bq", queue)["status"]["partitions"]["batch"]["used"]["memory"])


def ids(executors: list[Object]) -> set[int]:
    return {int(pod["metadata"]["labels"]["spark-exec-id"]) for pod in executors}


def busy(job: Job) -> set[int]:
    return ids([pod for pod in job.running("executor") if "GATE busy" in job.log(pod["metadata"]["name"])])


def test_a_fixed_job_is_preempted_to_its_guarantee_idle_executors_first_and_reruns_nothing() -> None:
    share(a=3, b=2)
    big = submit(
        "busy",
        queue="a",
        # The youngest are busy, since they would otherwise be the first to go.
        arguments=["3"],
        executor={"instances": 4},
        dynamicAllocation={"enabled": False},
        sparkConf={
            "spark.ui.enabled": "true",
            # So that every executor writes shuffle output, which is then read through the service.
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "5min",
            "spark.shuffle.readHostLocalDisk": "false",
        },
    )
    big.until("two executors are busy", lambda: busy(big) == {3, 4})
    assert big.status()["shuffle"]["mode"] == "Service"
    # The first request to Spark's REST API can take longer than this test's waitBeforeKill.
    kubectl("get", "--raw", "/api/v1/namespaces/etl/pods/busy-driver:4040/proxy/api/v1/applications")

    late = submit("hold", namespace="analytics", queue="b", executor={"instances": 1})
    late.reaches("started")
    late.until("its executor runs", lambda: late.running("executor"))
    assert ids(big.running("executor")) == {3, 4}
    big.until("its queue is down to its guarantee", lambda: used("root.test.a") == "3072Mi")
    big.until("its losses are counted", lambda: big.status().get("preempted", {}).get("executors") == 2)
    assert big.status()["preempted"]["lostTaskSeconds"] == 0

    big.open("busy", role="executor")
    assert big.result() == NOTHING_RUN_AGAIN
    late.open("started")
    assert late.result() == "100"
    with serving("kubectl", "proxy", "--port=0") as (_, said):
        browse("preempted", f"http://{said.split()[-1]}")


@pytest.fixture(params=["declared", "injected"])
def sidecars(request: pytest.FixtureRequest, cluster: None, tmp_path: Path) -> Iterator[list[Object]]:
    """Those that the job must declare, for its executors to have one."""
    if request.param == "declared":
        yield [sleeper("16Mi")]
    else:
        with injector(sleeper("0"), tmp_path):
            yield []


def test_a_job_with_a_sidecar_survives_more_preemptions_than_it_may_have_failures(
    sidecars: list[Object],
) -> None:
    share(a=1, b=1)
    job = submit(
        "busy",
        queue="a",
        arguments=["1"],
        executor={"instances": 1, "sidecars": sidecars},
        sparkConf={"spark.executor.maxNumFailures": "1", "spark.task.maxFailures": "1"},
    )
    claimant = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "claimant", "namespace": "default", "labels": {"bobbin.dev/queue": "b"}},
        "spec": {
            "schedulerName": "bobbin",
            "terminationGracePeriodSeconds": 1,
            "containers": [sleeper("1Gi")],
        },
    }
    job.until("its first executor is busy", lambda: busy(job) == {1})
    assert len(job.running("executor")[0]["spec"]["containers"]) == 2
    for _ in range(3):
        apply(claimant)
        try:
            until("the claimant has a node", lambda: get("pod", "claimant")["spec"].get("nodeName"))
            assert not job.running("executor")
        finally:
            kubectl("delete", "pod", "claimant")
        job.until("its task runs again", lambda: busy(job))
    job.open("busy", role="executor")
    assert job.result() == NOTHING_RUN_AGAIN


def test_executors_that_keep_crashing_beside_a_sidecar_fail_the_job_with_their_cause() -> None:
    declare_queue()
    job = submit(
        "hold",
        executor={
            "instances": 1,
            "javaOptions": "-Xss1k",
            "sidecars": [sleeper("16Mi")],
            "terminationGracePeriodSeconds": 1,
        },
        sparkConf={"spark.executor.maxNumFailures": "1"},
    )
    end = job.end()
    assert (end["state"], job.status()["reason"]) == ("FAILED", "ExecutorsFailed")
    assert "thread stack size specified is too small" in end["errorMessage"]
