package dev.bobbin.conformance;

import java.util.List;
import java.util.Optional;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * YARN's validation and rounding of a request.
 *
 * <p>With REFUSAL, what could never start is not submitted, where YARN would let it wait for ever:
 * the largest node is the largest that the request can reach, some such node must hold all of it,
 * and a driver must fit its queue's maximum.
 */
final class Sizing {
  private Sizing() {}

  /** `cores` is what it takes of a node. The memory calculator drops that from the charge. */
  record Size(Resource charge, int cores, String label) {
    Resource footprint() {
      return Resource.newInstance(charge.getMemorySize(), cores);
    }
  }

  static Optional<Size> of(Cluster cluster, String queue, Scenario.Request asked, boolean driver) {
    Resource raw = Resource.newInstance(asked.memory(), asked.cores());
    var request =
        ResourceRequest.newInstance(
            Priority.UNDEFINED, ResourceRequest.ANY, raw, 1, true, asked.label());
    Resource maximum = cluster.scheduler.getMaximumResourceCapability(queue);
    try {
      SchedulerUtils.normalizeAndValidateRequest(request, maximum, queue, cluster, null, true);
    } catch (InvalidResourceRequestException refused) {
      return Optional.empty();
    }
    String label = request.getNodeLabelExpression();
    if (!cluster.scenario.compensates(Scenario.Compensation.REFUSAL)) {
      return Optional.of(round(cluster, raw, maximum, label));
    }
    boolean borrows = label.isEmpty() && !driver;
    List<Resource> reached =
        cluster.nodes.stream()
            .filter(
                n ->
                    n.getPartition().equals(label) || borrows && cluster.isShared(n.getPartition()))
            .map(SchedulerNode::getTotalResource)
            .toList();
    Resource largest = reached.stream().reduce(Resources.none(), Resources::componentwiseMax);
    Size size = round(cluster, raw, Resources.componentwiseMin(maximum, largest), label);
    boolean fits =
        Resources.fitsIn(raw, largest)
            && reached.stream().anyMatch(node -> Resources.fitsIn(size.footprint(), node));
    return fits ? Optional.of(size) : Optional.empty();
  }

  private static Size round(Cluster cluster, Resource raw, Resource maximum, String label) {
    Resource charge = cluster.scheduler.getNormalizedResource(raw, maximum);
    return new Size(charge, (cluster.countsCores() ? charge : raw).getVirtualCores(), label);
  }

  static boolean isOutsized(Cluster cluster, CSQueue queue, Size driver) {
    return cluster.scenario.compensates(Scenario.Compensation.REFUSAL)
        && !Resources.fitsIn(
            cluster.scheduler.getResourceCalculator(),
            driver.charge(),
            queue.getEffectiveMaxCapacity(driver.label()));
  }
}
