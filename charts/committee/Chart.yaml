apiVersion: v2
name: committee
description: One committee of idle validators, each with its load generator. The runner renders it for every run.
type: application
version: 0.1.0
appVersion: 0.1.0
