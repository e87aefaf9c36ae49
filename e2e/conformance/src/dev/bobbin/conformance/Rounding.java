package dev.bobbin.conformance;

import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.UsersManager;

/**
 * With ROUNDING, the error of YARN's 32-bit floats is taken out of the fractions that it stores.
 * Left in, it turns 35% of 1000 into 349, and so costs or wins a whole container.
 */
final class Rounding {
  /** A few units in a float's last place. */
  private static final double ERROR = 3e-7;

  private final Cluster cluster;
  private final boolean compensated;

  Rounding(Cluster cluster) {
    this.cluster = cluster;
    compensated = cluster.scenario.compensates(Scenario.Compensation.ROUNDING);
  }

  /** The share that a leaf's users hold is rounded up, so it must not be a hair too large. */
  void mendUsage() throws ReflectiveOperationException {
    if (!compensated) {
      return;
    }
    for (AbstractLeafQueue leaf : cluster.leaves) {
      UsersManager users = leaf.getUsersManager();
      for (String label : cluster.labels()) {
        users.updateUsageRatio(label, cluster.scheduler.getClusterResource());
        float least = (float) (users.getUsageRatio(label) * (1 - ERROR));
        if (least > 0) {
          MethodUtils.invokeMethod(users, true, "setUsageRatio", label, least);
        }
      }
      users.userLimitNeedsRecompute();
    }
  }
}
