# Health checks for Argo CD:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file examples/argocd/health.yaml
data:
  resource.customizations.health.bobbin.dev_Queue: &declaration |
    local found = {}
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      found[condition.type] = condition
    end
    local ready = found.Ready
    if ready == nil or ready.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Bobbin"}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = (found.Warning or {}).message}
    end
    -- The parent may be a moment behind, and Degraded would fail the sync.
    if ready.reason == "ParentMissing" then
      return {status = "Progressing", message = ready.message}
    end
    return {status = "Degraded", message = ready.message}
  resource.customizations.health.bobbin.dev_NodePartition: *declaration
  resource.customizations.health.bobbin.dev_SparkApplication: |
    local status = obj.status or {}
    if status.applicationState == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Bobbin"}
    end
    local health = {
      RUNNING = "Healthy",
      COMPLETED = "Healthy",
      FAILING = "Degraded",
      FAILED = "Degraded",
      SUSPENDED = "Suspended",
    }
    -- Argo CD takes a hook to have ended once it is Healthy or Degraded.
    if (obj.metadata.annotations or {})["argocd.argoproj.io/hook"] then
      health.RUNNING, health.FAILING = nil, nil
    end
    local message = status.applicationState.errorMessage
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Waiting" and condition.status == "True" then
        message = message or condition.message
      end
    end
    return {status = health[status.applicationState.state] or "Progressing", message = message}
  resource.customizations.health.bobbin.dev_ScheduledSparkApplication: |
    local status = obj.status or {}
    if status.scheduleState == nil then
      return {status = "Progressing", message = "Waiting for Bobbin"}
    end
    if status.scheduleState == "FailedValidation" then
      return {status = "Degraded", message = status.reason}
    end
    return {status = obj.spec.suspend and "Suspended" or "Healthy", message = status.reason}
  resource.customizations.health.bobbin.dev_SparkConnect: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Bobbin"}
    end
    -- One that has stopped for being idle has done as it was told.
    local health = {Ready = "Healthy", Stopped = "Healthy", Failed = "Degraded"}
    return {status = health[status.state] or "Progressing", message = status.message}
