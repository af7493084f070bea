-- Argo CD's health check for a BatchJob. docs/gitops.md says how to install it.
local HEALTH = {
  Completed = "Healthy",
  Scheduled = "Healthy",
  Idle = "Healthy",
  Stopped = "Suspended",
  Failed = "Degraded",
  Abandoned = "Degraded",
}

local status = obj.status or {}
if status.phase == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator" }
end

local health = HEALTH[status.phase] or "Progressing"
if status.reason == "Invalid" then
  health = "Degraded"
elseif obj.spec.suspend and (status.phase == "Pending" or status.phase == "Scheduled" or status.phase == "Idle") then
  health = "Suspended"
end
return { status = health, message = status.message }
