images:
  # Where `make push` put the images. `localhost` suits images that were loaded onto the nodes.
  registry: localhost
  # The chart's appVersion when empty.
  tag: ""
  # For the runner and for validators.
  pullPolicy: IfNotPresent
  # Names of Secrets that hold registry credentials.
  pullSecrets: []
crd:
  # Switch off to use `argo submit` alone, or where another installation has the CRD.
  install: true
controller:
  # Take Experiments from every namespace. Switch off to need no ClusterRole, or beside another installation.
  allNamespaces: true
  # The controller's resources.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
runner:
  # The resources of a workflow's steps.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  # How long a committee may take to be scheduled and started.
  deployTimeoutSeconds: 600
# Node labels for the controller. Steps run on its node, since they share its volume.
nodeSelector: {}
# Tolerations of the controller and the steps.
tolerations: []
results:
  # A claim to use in place of the chart's own, which is kept when the chart is removed.
  existingClaim: ""
  # The cluster's default when empty.
  storageClass: ""
  # The size of the chart's own claim.
  size: 10Gi
# Values for the committee chart in every run: nodeSelector, tolerations, resources, loadResources, scrapers.
committee: {}
