apiVersion: v2
name: quorumbench
description: The Experiment CRD, its controller, the workflow templates and the results volume.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
