images:
  # Where `make push` put the images. `localhost` suits images that were loaded onto the nodes.
  registry: localhost
  # The chart's appVersion when empty.
  tag: ""
  # For the runner and for validators.
  pullPolicy: IfNotPresent
  # Names of Secrets that hold registry credentials.
  pullSecrets: []
  # What the tags stood for when `make install` had a node look them up, as in sha256:0123…. Pulled images are then
  # named by digest, and a change restarts the controller and the shaper.
  digests: {runner: "", validator: ""}
  # Render the pod that looks them up. It is for `helm template`, and no part of a release.
  lookUp: false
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
simulations:
  # How many runs of an Experiment with `simulate: true` go side by side. Each keeps one core busy.
  parallelism: 4
  # The resources of each one's pod. Sharing a core slows a simulation, and does not change its result.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
shaper:
  # Run the shaper on every node, from namespace NAMESPACE-chaos, which must admit privileged pods. Chaos Mesh needs
  # it for delay and loss; without it, `auto` means the built-in emulator. `make install` sets this beside a Chaos Mesh.
  enabled: false
  # The folder in which a node's container runtime keeps its pods' network namespaces.
  networkNamespaces: /var/run/netns
  # The shaper's resources.
  resources:
    requests: {cpu: 5m, memory: 16Mi}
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
  # With a ReadWriteMany claim, simulations run on any node, and not only on the controller's.
  accessMode: ReadWriteOnce
# Values for the committee chart in every run: nodeSelector, tolerations, resources, loadResources, scrapers.
committee: {}
# What `quorumbench cloud check` prints for a platform.json, which `make install` passes.
cloud: {}
# For the runner, the controller and Prometheus: the token that each other cluster has issued to it, by site, in base64.
spokeTokens: {runner: {}, controller: {}, prometheus: {}}
monitoring:
  # Where people reach Grafana, for each run's link. Empty for no links. Where there is a Grafana, `make install`
  # gives the address that `make dashboard` forwards it to.
  grafanaUrl: ""
  # NetworkPolicy peers that may reach the controller's metrics, our Prometheus and our Grafana: a Prometheus of
  # your own, or an ingress controller.
  readers: []
  # Whether a Prometheus scrapes the validators. Load then waits until it has found them. `make install` sets this
  # when it installs Prometheus, and `operator.enabled` implies it.
  scraped: false
  # How often validators are scraped: 1 to 4 seconds, since the dashboards' rates span 8.
  scrapeSeconds: 2
  operator:
    # Create PodMonitors and a PrometheusRule, for a cluster's own Prometheus Operator.
    enabled: false
    # The labels by which its Prometheus selects PodMonitors.
    labels: {}
    # Those by which it selects rules.
    ruleLabels: {}
nightly:
  # Install the CronWorkflow.
  enabled: true
  # Start no night by the clock. `make install NIGHTLY=on` sets this to false.
  suspend: true
  # When a night starts, in cron's format.
  schedule: "0 0 * * *"
  # The schedule's time zone.
  timezone: UTC
  # A night is stopped after this long.
  deadlineHours: 12
  # The alert for a missed night fires this long after the last one ended.
  overdueHours: 36
  # The validator image, by a tag that is looked up each night. The platform's own when empty.
  image: ""
  # The committee sizes; those of the manifest when empty.
  validators: []
  # Overrides of the manifest, as for `--set`, such as [repeats=3, load.rate=2000].
  sets: []
  # A manifest's text, in place of experiments/nightly/scaling.yaml.
  manifest: ""
  # How many earlier nights make the baseline.
  baselineNights: 7
  # A change of up to this many percent is no regression.
  marginPercent: 5
  # How many earlier nights stay on the results volume.
  keepNights: 30
