# Values for the upstream argo-workflows chart. It watches the benchmark's namespace alone.
singleNamespace: true
createAggregateRoles: false
images:
  pullPolicy: IfNotPresent
crds:
  # The full ones are downloaded by a job in the cluster.
  full: false
workflow:
  rbac: {create: false}
controller:
  workflowNamespaces: []
  clusterWorkflowTemplates: {enabled: false}
  extraEnv:
    # The default of ten seconds would be added to every step.
    - {name: DEFAULT_REQUEUE_TIME, value: 2s}
server:
  clusterWorkflowTemplates: {enabled: false}
