# The platform chart installs this, with its own image, claim, resources and tolerations.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: quorumbench
spec:
  entrypoint: experiment
  onExit: clean-up
  arguments:
    # Argo expands braces inside a value, so users' text comes in base64. No step has a shell.
    parameters:
      - name: manifest
        description: An Experiment manifest, in base64.
      - name: sets
        description: A JSON list of `path=value` overrides, in base64.
        value: ""
      - name: resume
        description: The name of stored results to add the missing runs to.
        value: ""
  workflowMetadata:
    labels: {app.kubernetes.io/name: quorumbench}
  serviceAccountName: quorumbench-runner
  synchronization:
    mutexes: [{name: quorumbench}]
  podGC: {strategy: OnPodCompletion}
  podMetadata:
    labels: {app.kubernetes.io/name: quorumbench, app.kubernetes.io/component: runner}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  # The controller's node has the results volume.
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app.kubernetes.io/name: quorumbench, app.kubernetes.io/component: controller}
  volumes:
    - {name: results, persistentVolumeClaim: {claimName: quorumbench-results}}
    - {name: site, configMap: {name: quorumbench}}
    - {name: tmp, emptyDir: {}}
    # A cloud's other clusters accept one of these tokens, and the hub itself none.
    - name: identity
      projected:
        sources:
          - serviceAccountToken: {audience: quorumbench, path: token}
          - secret: {name: quorumbench-runner-tokens, optional: true}

  templates:
    - name: nightly
      steps:
        - - name: scaling
            template: experiment
            arguments:
              parameters: [{name: plan, value: plan-night}]

    # A night's exit handler, so that one which meets its deadline is compared as far as it got.
    - name: end-night
      steps:
        - - name: clean-up
            template: step
            arguments:
              parameters: [{name: step, value: clean-up}]
          - name: compare
            template: step
            arguments:
              parameters: [{name: step, value: compare}]

    - name: experiment
      inputs:
        parameters: [{name: plan, value: plan}]
      parallelism: 1
      steps:
        - - name: plan
            template: step
            arguments:
              parameters:
                - {name: step, value: "{{inputs.parameters.plan}}"}
                - {name: manifest, value: "{{workflow.parameters.manifest}}"}
        - - name: run
            template: run
            withParam: "{{steps.plan.outputs.parameters.answer}}"
            arguments:
              parameters: [{name: run, value: "{{item}}"}]
            continueOn: {failed: true, error: true}
        - - name: simulations
            template: simulations
            arguments:
              parameters: [{name: runs, value: "{{steps.plan.outputs.parameters.simulations}}"}]
        - - name: report
            template: step
            arguments:
              parameters: [{name: step, value: report}]

    # One pod deploys, impairs, measures and tears down, since each further pod would add seconds to every run.
    # A DAG, since its status is half the size of that of steps.
    - name: run
      inputs:
        parameters: [{name: run}]
      dag:
        failFast: false
        tasks:
          - name: measure
            template: step
            arguments:
              parameters: [{name: step, value: run}, {name: run, value: "{{inputs.parameters.run}}"}]
          - name: tear-down
            depends: measure.Failed || measure.Errored
            template: step
            arguments:
              parameters: [{name: step, value: tear-down}, {name: run, value: "{{inputs.parameters.run}}"}]

    # Argo counts a template's own children against its `parallelism`, so that of `experiment` does not reach these.
    - name: simulations
      inputs:
        parameters: [{name: runs}]
      parallelism: 4
      steps:
        - - name: simulate
            template: simulation
            withParam: "{{inputs.parameters.runs}}"
            arguments:
              parameters: [{name: run, value: "{{item}}"}]
            continueOn: {failed: true, error: true}

    - name: conform
      steps:
        - - name: conform
            template: step
            arguments:
              parameters:
                - {name: step, value: conform}
                - {name: manifest, value: "{{workflow.parameters.manifest}}"}

    # Makes the night that `resume` names the start of a new baseline.
    - name: accept
      steps:
        - - name: accept
            template: step
            arguments:
              parameters: [{name: step, value: accept}]

    # Argo skips this after a termination or a deletion; then the controller cleans up.
    - name: clean-up
      steps:
        - - name: clean-up
            template: step
            arguments:
              parameters: [{name: step, value: clean-up}]

    - name: step
      inputs:
        parameters:
          - {name: step}
          - {name: run, value: "0"}
          - {name: manifest, value: ""}
      outputs:
        parameters:
          - {name: answer, valueFrom: {path: /tmp/answer, default: done}}
          - {name: simulations, valueFrom: {path: /tmp/simulations, default: "[]"}}
      container: &step
        image: localhost/quorumbench-runner:0.1.0
        command: [quorumbench, step, --volume=/results, --site=/site/site.json, --answer=/tmp/answer]
        env:
          - {name: STEP, value: "{{inputs.parameters.step}}"}
          - {name: RUN, value: "{{inputs.parameters.run}}"}
          - {name: MANIFEST, value: "{{inputs.parameters.manifest}}"}
          - {name: SETS, value: "{{workflow.parameters.sets}}"}
          - {name: RESUME, value: "{{workflow.parameters.resume}}"}
          - {name: WORKFLOW_NAME, value: "{{workflow.name}}"}
          - {name: WORKFLOW_UID, value: "{{workflow.uid}}"}
          - {name: NAMESPACE, value: "{{workflow.namespace}}"}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: results, mountPath: /results}
          - {name: site, mountPath: /site}
          - {name: tmp, mountPath: /tmp}
          - {name: identity, mountPath: /identity}

    # A step with other resources.
    - name: simulation
      inputs:
        parameters:
          - {name: step, value: simulate}
          - {name: run}
          - {name: manifest, value: ""}
      container: *step
